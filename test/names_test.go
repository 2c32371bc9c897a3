package test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// swapped is the address of the code that the program mapped moves around.
const swapped = 0x50000000

// frameInSwapped returns a key of the frame there, or "?" if the stack does not get that far or the frame lacks the key.
func frameInSwapped(o object, key string) string {
	for i, text := range frames(o, key) {
		if o.number("stack."+strconv.Itoa(i)+".address")&^0xfff == swapped {
			return text
		}
	}
	return "?"
}

func TestNoStaleNamesAfterLostMappings(t *testing.T) {
	s := begin(t)
	check := func(tr *trace) {
		tr.has(1, "type=lost mappings=true count=0").has(1, "type=end lost=0 maybe_missed=false lost_mappings=true")
		named := 0
		for _, o := range tr.all("chdir") {
			want := strings.Replace(o.text("args.filename"), "last", "B", 1)
			if got := filepath.Base(frameInSwapped(o, "object")); got == want {
				named++
			} else if got != "?" || o.text("args.filename") == "last" {
				t.Errorf("a frame in %s, want %s: %s", got, want, o.line)
			}
		}
		if calls := len(tr.all("chdir")); calls != 41 || named < 2 || named == calls {
			t.Errorf("%d of %d calls have names", named, calls)
		}
	}
	target := s.target("mapped", "swap")
	live := s.json("--strict", "-k", "-e", "chdir", "-p", target.id()).attached()
	recording := s.text("record", "--strict", "-k", "-e", "chdir", "-o", "t.reel", "-p", target.id()).start().logs("attached to")
	live.suspendedDuring(func() { recording.suspendedDuring(func() { target.step().says("swapped") }) })
	live.shows("type=lost")
	s.await("the gap in the reel", func() bool {
		replay := s.json("-i", "t.reel")
		replay.status()
		return len(replay.trace().all("type=lost")) > 0
	})
	target.step().step().exits(0)
	check(live.exits(125).trace())
	recording.exits(125).logs("changes to memory mappings were lost")
	check(s.json("--strict", "-i", "t.reel").exits(125).trace())
}

func TestNoStaleNamesInARecording(t *testing.T) {
	s := begin(t)
	target := s.target("mapped", "swap")
	sysreel := s.record("--strict", "-d", "-e", "page-faults:u", "--filter", inArena, "-p", target.id()).recording()
	sysreel.suspendedDuring(func() { target.step().says("swapped") })
	sysreel.until("the end of the gap", func() bool { return strings.Contains(read(s.path("perf.data")), "MAPSBACK") })
	target.step().step().exits(0)
	sysreel.exits(125).logs("memory mappings were lost").recorded(41)

	script := s.reading("script -F +addr").exits(0).logs("memory mappings were lost")
	right := regexp.MustCompile(`^ *mapped .* (60000000 .*/A|60010000 .*/B)\)$`)
	samples := lines(script.stdout())
	for _, line := range samples {
		if !right.MatchString(line) && !strings.HasSuffix(line, " ([unknown])") {
			t.Errorf("a stale name: %s", line)
		}
	}
	if !right.MatchString(samples[0]) || right.MatchString(samples[39]) || !right.MatchString(samples[40]) {
		t.Errorf("want names before and after the gap, and none in it:\n%s", script.stdout())
	}
	if !inGuest {
		s.matches(s.perfReader("report", "--stats").exits(0).stdout(), `SAMPLE events: +41\b`)
	}
}

func TestGeneratedCodeHasNames(t *testing.T) {
	s := begin(t)
	target := s.target("mapped", "jit")
	live := s.json("-k", "-e", "chdir", "-p", target.id()).attached()
	recording := s.record("-N", "-e", "page-faults:u", "--filter", inArena, "-p", target.id()).recording()
	target.step().says("compiled")
	live.shows(marked("first"))
	recording.signal(syscall.SIGINT).exits(0)
	s.matches(s.reported("report --format=folded"), `\Amapped;first function 1\n\z`)

	target.step().says("recompiled")
	live.shows(marked("second"))
	s.reading("report").exits(0).logs(`perf-1.map has several functions for some addresses`)
	target.step().exits(0)
	tr := live.finish()
	for label, want := range map[string]string{"first": "first function", "second": "second"} {
		if o := tr.one(marked(label)); frameInSwapped(o, "symbol") != want || frameInSwapped(o, "jit") != "true" {
			t.Errorf("want %q in %s", want, o.line)
		}
	}
}

// The program exists only in its namespace, and in ours another has its name. The recording keeps no names.
func TestReportNamesARunningContainer(t *testing.T) {
	s := begin(t)
	s.must(os.Mkdir(s.path("bin"), 0o755))
	s.must(os.WriteFile(s.path("bin/program"), []byte(read(filepath.Join(binDir, "hits"))), 0o755))
	shell := s.command("stacks").withMounts(`mount -t tmpfs tmpfs bin; cp "$(which stacks)" bin/program
		echo ready; read step; bin/program fault; echo done; read step`).start()
	shell.says("ready")
	sysreel := s.record("-N", "-e", "page-faults:u", "--call-graph", "dwarf", "-p", shell.id()).recording()
	shell.step().says("done")
	sysreel.signal(syscall.SIGINT).exits(0)
	s.matches(s.reported("report --format=folded"), `^program;_start;.*;main;scenario_fault;touch 1$`)

	shell.step().exits(0)
	s.matches(s.reading("report --format=folded").exits(0).logs(`no symbols: \S+/bin/program`).stdout(), `^program;\[program\] \d+$`)
}

// Both runs map one inode, and only the second has the code that is there in the end.
func TestReportOfAProgramThatWasWrittenOver(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.must(os.WriteFile(s.path("program"), []byte(read(filepath.Join(binDir, "mapped"))), 0o755))
	s.must(os.Symlink("program", s.path("first")))
	s.must(os.Symlink("program", s.path("second")))
	// The loop waits for the next tick of the clock that stamps files.
	shell := s.target("sh", "-c", `echo ready; read step; ./first remap; : >before; until touch after; [ after -nt before ]; do :; done
		cat "$(which stacks)" >program; ./second fault`)
	sysreel := s.record("-e", "page-faults:u", "-p", shell.id()).recording()
	shell.step().exits(0)
	sysreel.exits(0)
	report := s.reading("report --format=folded").exits(0).logs("/program was written over")
	s.matches(report.stdout(), `^second;touch 1$`, `^first;\[program\] \d+$`)
	if named := rowsOf(report.stdout(), `^first;(main|_start|__libc_\w+) .*`); len(named) > 0 {
		t.Errorf("the first program has the names of the second: %q", named)
	}
}

func TestRecordDescribesOnlyItsTargets(t *testing.T) {
	s := beginWide(t)
	s.must(os.WriteFile("/sys/fs/cgroup/cgroup.subtree_control", []byte("+pids"), 0))
	for _, name := range []string{"secret-old", "secret-new", "chosen"} {
		s.must(os.WriteFile(s.path(name), []byte(read(filepath.Join(binDir, "stacks"))), 0o755))
	}
	s.target("sh", "-ec", s.cgroup("secret-group")+"exec ./secret-old waiting")
	enter := s.cgroup("inside")
	for _, scope := range [][]string{{"-G", "inside"}, {"-u", "1002"}, {"-a", "--filter", "gid == 5"}} {
		sysreel := s.record(slices.Concat([]string{"--all-cgroups", "--call-graph", "dwarf", "-e", "page-faults:u"}, scope)...).recording()
		s.command("./secret-new", "plain").exits(0)
		// It is forked outside the scope, and is gone before the rings are read.
		chosen := s.command("./chosen", "fault")
		if scope[0] == "-G" {
			chosen.under(enter + `exec "$@"`)
		} else {
			s.must(os.Chmod(s.dir, 0o755))
			chosen.cmd.SysProcAttr.Credential = &syscall.Credential{Uid: 1002, Gid: 5}
		}
		chosen.exits(0)
		sysreel.signal(syscall.SIGINT).exits(0)
		if leak := regexp.MustCompile(`secret-\w+|kthreadd`).FindString(read(s.path("perf.data"))); leak != "" {
			t.Errorf("%q: the file has %s", scope, leak)
		}
		report := s.reading("report --format=folded --sort comm,cgroup").exits(0)
		if s.matches(report.stdout(), `^chosen /\w*;_start;.*;main;scenario_fault;touch 1$`); strings.Contains(report.stderr(), "out of order") {
			t.Errorf("%q: %s", scope, report.stderr())
		}
	}
}

func TestProgramMovedOntoAnonymousMemory(t *testing.T) {
	o := begin(t, needAnyKernel).json("-k", "-e", "chdir", "mapped", "remap").finish().one(marked("remapped"))
	if objects := frames(o, "object"); len(objects) < 5 || len(slices.Compact(objects)) != 1 || pattern("stack_cut=true")(o) {
		t.Errorf("want a whole stack in the program: %s", o.line)
	}
}

func TestCompressedSymbols(t *testing.T) {
	s := begin(t, needHost)
	s.command("sh", "-ec", `objcopy --only-keep-debug "$(which stacks)" full; objcopy -S -K inner -K outer full names; xz names
		objcopy -S --add-section .gnu_debugdata=names.xz "$(which stacks)" mini`).exits(0)
	s.json("-k", "-e", "chdir", "./mini", "plain").finish().stack(marked("plain"), `^\? inner outer \? `)
	s.matches(s.text("--probe", "outer", "./mini", "plain").exits(0).stderr(), `:outer\(`)
}
