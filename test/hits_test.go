package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"sysreel/internal/source/capture"
	"sysreel/test/internal/build"
)

// ownCopy puts a file into the scene under a name, so that no other test meets its probes.
func (s *scene) ownCopy(file, name string) {
	s.Helper()
	data, err := os.ReadFile(file)
	s.must(err)
	// A fork elsewhere would hold the file open for writing, and so keep it from being run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	s.must(os.WriteFile(s.path(name), data, 0o755))
}

// beginHits is begin with ./hits in the scene.
func beginHits(t *testing.T, needs ...need) *scene {
	t.Helper()
	s := begin(t, needs...)
	s.ownCopy(filepath.Join(binDir, "hits"), "hits")
	return s
}

const (
	parseHit    = "type=event name=probe_hits:parse"
	parseReturn = "type=event name=probe_hits:parse__return"
)

func TestHitsShowValuesAmongSyscalls(t *testing.T) {
	s := beginHits(t)
	trace := s.json("-e", "chdir", "--probe", "parse", "--probe", "parse%return", "--probe", "draw", "./hits", "values").finish()
	trace.inOrder(
		marked("before"),
		parseHit+" args.expr=untouched args.depth=0 !duration_ns",
		parseReturn+" args.retval=0",
		parseHit+" args.expr=null args.depth=1",
		parseReturn+" args.retval=-1",
		parseHit+" args.expr.unreadable=8192",
		parseHit+` args.expr="\u001b[2J\n"`,
		`name=probe_hits:draw args.colour=GREEN args.alpha=200 args.shape={"name":"box","colour":"BLUE","area":1.5,"small":-3,"corners":[1,2,3],"next":null}`,
		marked("after"))
	entries := trace.all(parseHit)
	for i, r := range trace.has(len(entries), parseReturn).all(parseReturn) {
		if r.number("time_ns")-r.number("duration_ns") != entries[i].number("time_ns") {
			t.Errorf("%s does not start at %s", r.line, entries[i].line)
		}
	}
}

func TestHitsInText(t *testing.T) {
	s := beginHits(t, needAnyKernel)
	probes := []string{"--probe", "parse expr:string depth", "--probe", "parse%return $retval:s32", "./hits", "values"}
	out := s.text(probes...).exits(0).stderr()
	s.matches(out,
		`^ +0\.000 \( +\): hits/\d+ probe_hits:parse\(expr: "untouched", depth: 0\)$`,
		`^ +\d+\.\d+ \( *\d+\.\d+ ms\): hits/\d+ probe_hits:parse__return\(retval: -1\)$`,
		`parse\(expr: 0x2000 /\* unreadable \*/, depth: 2\)`, `parse\(expr: "\\x1b\[2J\\n"`)
	if n := len(lines(out)); n != 8 {
		t.Errorf("%d lines, want the 8 hits alone", n)
	}
	s.matches(s.text(append([]string{"--format=strace"}, probes...)...).exits(0).stderr(),
		`probe_hits:parse\(expr=NULL, depth=1\)$`, `probe_hits:parse__return\(retval=-1\) <\d+\.\d{6}>$`)
}

func TestHitsHaveStacks(t *testing.T) {
	s := beginHits(t, needAnyKernel)
	s.json("-k", "--probe", "parse", "./hits", "twelve").finish().has(12, parseHit+" stack.0.symbol=parse !stack_cut")
}

func TestHitsOfOthersStayOut(t *testing.T) {
	s := beginHits(t, needAnyKernel)
	target, bystander := s.target("./hits", "watched"), s.target("./hits", "watched")
	sysreel := s.json("-p", target.id(), "--probe", "parse").attached()
	bystander.step().says("step1")
	target.step().says("step1")
	sysreel.signal(syscall.SIGINT).finish().has(1, "type=event").has(1, parseHit+" args.depth=1 pid="+target.id())
}

func TestHitsAreShownOrCounted(t *testing.T) {
	s := beginHits(t)
	threads, calls := 4, scaled(5000, 500)
	target := s.target("./hits", "storm", fmt.Sprint(threads), fmt.Sprint(calls))
	sysreel := s.json(tinyRings, "-p", target.id(), "--probe", "descend", "--probe", "descend%return").attached()
	sysreel.suspendedDuring(func() { target.step().says("done") })
	target.step().exits(0)
	if sysreel.exits(0).trace().accountsFor(2*threads*calls) == 0 {
		t.Error("nothing was lost")
	}
}

func TestHitsOfManyThreads(t *testing.T) {
	s := beginHits(t)
	sysreel := s.json("--probe", "descend%return", "./hits", "storm", "16", "1000").start().step().step()
	sysreel.finish().has(8000, "args.retval=1").has(8000, "args.retval=2").has(0, "duration_ns=null")
}

// The kernel drops these returns without a word.
func TestHitsPastTheDepthOfReturnProbes(t *testing.T) {
	s := beginHits(t)
	trace := s.json("--probe", "dispatch%return", "./hits", "nested").exits(0).trace()
	if lost := trace.accountsFor(100); lost != 36 {
		t.Errorf("%d lost, want all but 64", lost)
	}
	trace.notes("64 deep")
}

func TestHitsByScope(t *testing.T) {
	t.Run("file", func(t *testing.T) {
		s := beginHits(t, needAnyKernel)
		s.json("-x", "./hits", "--probe", "parse", "sh", "-c", "./hits twelve; ./hits twelve & wait").finish().has(24, parseHit)
	})
	t.Run("process", func(t *testing.T) {
		s := beginHits(t)
		bystander := s.target("./hits", "watched")
		sysreel := s.json("--probe-scope=process", "--probe", "parse", "./hits", "family").start().shows(parseHit + " args.expr=child")
		if before, now := bystander.says("ready"), bystander.step().says("step1"); before != now {
			t.Errorf("a bystander went from %s to %s", before, now)
		}
		trace := sysreel.step().exits(0).trace()
		trace.has(1, parseHit+" args.expr=parent").has(3, parseHit+" args.expr=often").has(1, "type=end lost=0 maybe_missed=true")
		trace.notes("first hits of a new child may be missing")
	})
}

func TestHitsLeaveNothingAfterKill(t *testing.T) {
	s := beginHits(t)
	target := s.target("./hits", "watched")
	args := []string{"-p", target.id(), "--probe", "parse", "--probe", "%hits:tick"}
	sysreel := s.json(args...).attached()
	before, during := target.says("ready"), target.step().says("step1")
	// The kernel raises it once for each mapping of the probe's page, of which there may be two.
	if strings.HasPrefix(during, "semaphore=0 ") || strings.Fields(during)[1] == strings.Fields(before)[1] {
		t.Errorf("before the probes %s, with them %s", before, during)
	}
	sysreel.shows("name=sdt_hits:tick args.arg1=1").signal(syscall.SIGKILL).exits(-1)
	// The kernel frees a link some time after its descriptor is closed.
	step := 1
	s.await("the probes to go", func() bool {
		step++
		return target.step().says(fmt.Sprint("step", step)) == before
	})
	if inGuest {
		return
	}
	again := s.json(args...).attached()
	target.step().says(fmt.Sprint("step", step+1))
	again.signal(syscall.SIGINT).finish().has(1, parseHit).has(1, "name=sdt_hits:tick")
	if after := target.step().says(fmt.Sprint("step", step+2)); after != before {
		t.Errorf("before the probes %s, after them %s", before, after)
	}
}

func TestHitsOfReturnsUnderSeccomp(t *testing.T) {
	s := beginHits(t, needAMD64)
	s.json("--probe", "parse%return", "./hits", "strict").finish().has(1, parseReturn+" args.retval=-5")
	sysreel := s.json("--probe", "dispatch%return", "./hits", "strict")
	if capture.SeccompSeesUretprobes() {
		sysreel.status()
		s.matches(sysreel.stderr(), `^sysreel: .*seccomp`)
		return
	}
	sysreel.finish().has(1, "name=probe_hits:dispatch__return args.retval=8")
}

// buildHits makes a ./hits that is linked dynamically.
func (s *scene) buildHits(flags ...string) {
	s.Helper()
	_, err := build.Output(exec.Command("clang-19", append(flags, "-O1", "-D_GNU_SOURCE", "-o", s.path("hits"), "testdata/hits.c")...))
	s.must(err)
}

func TestHitsBehindASemaphore(t *testing.T) {
	ticks := func(s *scene) {
		s.json("--probe", "%hits:tick", "./hits", "ticks").finish().has(5, "name=sdt_hits:tick").has(1, "args.arg1=4")
	}
	t.Run("static", func(t *testing.T) { ticks(beginHits(t, needAnyKernel)) })
	for _, linker := range []string{"bfd", "lld"} {
		t.Run(linker, func(t *testing.T) {
			s := begin(t, needHost)
			s.buildHits("-fuse-ld=" + linker)
			ticks(s)
		})
	}
}

func TestHitsByAddressInAStrippedFile(t *testing.T) {
	for _, kind := range []string{"-pie", "-no-pie"} {
		t.Run(kind, func(t *testing.T) {
			s := begin(t, needHost)
			s.buildHits(kind)
			address := regexp.MustCompile(`(\w+) T nap\n`).FindStringSubmatch(s.command("nm", "hits").exits(0).stdout())[1]
			s.command("strip", "hits").exits(0)
			s.json("--probe", "0x"+address+" ms=arg1:s32", "./hits", "naps").finish().has(2, "type=event").inOrder("args.ms=0", "args.ms=60")
		})
	}
}

func TestHitsOfLongCalls(t *testing.T) {
	s := beginHits(t, needAnyKernel)
	trace := s.json("--duration", "50", "--probe", "nap%return", "./hits", "naps").finish()
	if len(trace.all("type=event")) == 0 {
		t.Error("the long call is hidden")
	}
	for _, o := range trace.all("type=event") {
		if o.number("duration_ns") < 50e6 {
			t.Errorf("too short: %s", o.line)
		}
	}
}

func TestHitsOfReturnsLetExceptionsPass(t *testing.T) {
	for _, compiler := range []string{"g++", "clang++-19"} {
		t.Run(compiler, func(t *testing.T) {
			s := begin(t, needHost)
			_, err := build.Output(exec.Command(compiler, "-O2", "-g", "-o", s.path("throws"), "testdata/throws.cc"))
			s.must(err)
			s.json("--probe", "risky%return", "./throws").finish().has(2, "type=event").has(0, "duration_ns=null").
				inOrder("args.retval=10", "args.retval=30")
		})
	}
}

func TestHitsWithBadFlags(t *testing.T) {
	s := beginHits(t, needAnyKernel)
	for want, args := range map[string][]string{
		`did you mean "?parse`: {"--probe", "prase"},
		`%bad is not %return`:  {"--probe", "parse%bad"},
		`none follows`:         {"-x", "./hits"},
		`want file or process`: {"--probe", "parse", "--probe-scope=thread"},
		`--probe-scope is for`: {"--probe-scope=file"},
		`no such file`:         {"-x", "./none", "--probe", "parse"},
	} {
		s.matches(s.text(append(args, "./hits", "twelve")...).exits(125).stderr(), `\Asysreel: .*`+want)
	}
}

func TestHitsInALibrary(t *testing.T) {
	s := begin(t, needHost)
	libc, err := build.Output(exec.Command("clang-19", "-print-file-name=libc.so.6"))
	s.must(err)
	s.ownCopy(strings.TrimSpace(libc), "libc.so.6")
	s.buildHits("-Wl,-rpath," + s.dir)
	s.json("-x", "./libc.so.6", "--probe", "malloc size=arg1", "--probe", "malloc%return", "./hits", "allocate").finish().
		has(1, "name=probe_libc:malloc args.size=123457").has(0, "duration_ns=null")
}

func TestHitsInGo(t *testing.T) {
	s := begin(t, needHost)
	_, err := build.Output(exec.Command("go", "build", "-o", s.path("gohits"), "./testdata/gohits"))
	s.must(err)
	sysreel := s.json("--probe", "down=main.descend", "--probe", "up=main.descend%return", "--probe", "greet=main.greet", "./gohits")
	trace := sysreel.finish()
	s.matches(sysreel.stdout(), `\A2001000\n2001000\n\z`)
	trace.has(2*2001, "name=probe_gohits:down").has(2*2001, "name=probe_gohits:up").has(0, "duration_ns=null")
	trace.has(1, `args={"name":"gopher","data":"bytes","words":["a","bc"],"numbers":[1,-2]}`)

	// Each return leads back to the entry that has its argument.
	type entry struct{ time, sum int }
	entries := map[entry]bool{}
	for _, o := range trace.all("name=probe_gohits:down") {
		n := o.number("args.n")
		entries[entry{o.number("time_ns"), n * (n + 1) / 2}] = true
	}
	for _, o := range trace.all("name=probe_gohits:up") {
		if !entries[entry{o.number("time_ns") - o.number("duration_ns"), o.number("args.retval")}] {
			t.Fatalf("no entry for %s", o.line)
		}
	}
}

func TestHitsInTheKernel(t *testing.T) {
	s := begin(t, needGuest, needSolitude)
	s.json("-e", "chdir", "-x", "kernel", "--probe", "getname_flags", "--probe", "getname_flags%return", "family", "mark", "label").finish().
		has(1, "name=probe:getname_flags args.filename=label").
		has(1, "name=probe:getname_flags__return args.retval.name=label").has(0, "type=event duration_ns=null")
}
