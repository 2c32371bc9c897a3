package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// compile runs a script in the scene's directory, in which $src has the programs to probe.
func (s *scene) compile(script string) {
	s.Helper()
	src, err := filepath.Abs("../internal/probe/testdata")
	s.must(err)
	s.command("sh", "-ec", script).withEnv("src=" + src).exits(0)
}

func (s *scene) probe(args ...string) *process {
	return s.command(append([]string{"sysreel", "probe"}, args...)...)
}

// eventGroup returns a group of the test's own, whose events are deleted when the test ends.
func (s *scene) eventGroup() string {
	group := fmt.Sprintf("%s_%d", s.Name(), os.Getpid())
	if !inGuest {
		s.Cleanup(func() { s.probe("-d", group+"*:*").status() })
	}
	return group
}

func (s *scene) traceProbes(command string, definitions ...string) *trace {
	s.Helper()
	var args []string
	for _, d := range definitions {
		args = append(args, "--probe", d)
	}
	return s.json(append(args, "--", command)...).exits(0).trace().whole()
}

func TestProbeArgumentsFromEachCompiler(t *testing.T) {
	for _, compiler := range []string{
		"gcc -gdwarf-5 -O0", "gcc -gdwarf-4 -O0 -no-pie -fstack-protector-all", "gcc -gdwarf-5 -O2 -no-pie", "gcc -gdwarf-4 -O2",
		"clang-19 -gdwarf-5 -O0 -no-pie", "clang-19 -gdwarf-4 -O0", "clang-19 -gdwarf-5 -O2 -fuse-ld=lld", "clang-19 -gdwarf-4 -O2 -no-pie",
	} {
		t.Run(compiler, func(t *testing.T) {
			s := begin(t, needHost)
			s.compile(compiler + " $src/calc.c -o calc")
			got := s.traceProbes("./calc", "parse", "parse%return", "parse:3 length total", "note", "drain", "twice arg1:s32", "forget:4 early",
				"run job->limits.steps[2] job->retries job->next->name job->tag job->mode job->id job->limits.low wait stacked")
			const event = "name=probe_calc:"
			got.has(12, event+"parse args.expr=1+2").has(1, event+"parse args.base=11").has(12, event+"parse__return args.retval=3")
			got.has(12, event+"parse_L3 args.length=3 args.total=7")
			got.has(2, event+"note").inOrder(event+"note args.value=101", event+"note args.value=201")
			got.has(1, event+"drain").has(1, event+"drain args.left=5")
			got.has(1, event+"twice").has(1, event+"twice args.arg1=21")
			got.one(event + "run args.steps=30 args.retries=19 args.name=second args.tag=tag args.mode=SLOW args.id=77 args.low=-3 args.wait=true args.stacked=55")
			// Optimised, it is gone by then.
			if strings.Contains(compiler, "-O0") {
				got.one(event + "forget_L4 args.early=1")
			} else {
				got.one(event + `forget_L4 args.early.absent="optimised out"`)
			}
		})
	}
}

func TestProbeResultsAreNotGuessed(t *testing.T) {
	for _, compiler := range []string{"gcc -g", "gcc", "clang-19 -g"} {
		t.Run(compiler, func(t *testing.T) {
			s := begin(t, needHost)
			s.compile(compiler + " -O2 $src/results.c -o results")
			s.traceProbes("./results", "ignored%return").has(2, `args.retval.absent="not known in a copy that the compiler changed"`)
		})
	}
	t.Run("rustc", func(t *testing.T) {
		s := begin(t, needHost)
		src, err := filepath.Abs("../internal/probe/testdata/results.rs")
		s.must(err)
		s.command("rustc", "-g", src).withEnv(os.Environ()...).exits(0)
		const event = "name=probe_results:results_"
		s.traceProbes("./results", "results::*%return").inOrder(event+"nothing__return !args.retval",
			event+"negate__return args.retval=-5", event+`half__return args.retval.absent="in a floating-point register"`)
	})
}

// Bitfields are checked by their values alone: perf 6.1 counts their offsets from the wrong end.
// Clang's lines are compared in DWARF 4: perf 6.1 crashes on a line of DWARF 5's file number 0.
func TestProbeDefinitionsAgreeWithPerf(t *testing.T) {
	const members = "run job->limits.steps[2] job->next->name:string job->tag:string job->limits.low:x stacked"
	common := []string{"parse", "parse%return $retval", "e=parse expr:string n=base", "note value", "drain %sp +8(%sp):u16", members}
	for compiler, definitions := range map[string][]string{
		"gcc -g -O2":               common,
		"gcc -gdwarf-4 -O2":        {"run job->next->limits.high", "drain $params"},
		"clang-19 -g -O0":          {"parse expr:string base", "note value", members},
		"clang-19 -gdwarf-4 -O0":   {"parse:2 length", "calc.c:42 length", "sum pair.right"},
		"gcc -O2 -fno-pie -no-pie": {"parse", "run%return"},
	} {
		t.Run(compiler, func(t *testing.T) {
			s := begin(t, needHost, needAMD64)
			s.compile(compiler + " $src/calc.c -o calc")
			args := []string{"-x", s.path("calc")}
			for _, d := range definitions {
				args = append(args, "-D", d)
			}
			// perf numbers the events of one run that share a name, and the sites of one event too.
			normal := func(text string) []string {
				return lines(regexp.MustCompile(`(?m)^(\S+?)(_\d+)? `).ReplaceAllString(text, "$1 "))
			}
			theirs := s.command(append([]string{"perf", "probe"}, args...)...).withMounts(mountTracefs + `exec "$@"`).exits(0).stdout()
			if ours := s.probe(args...).exits(0).stdout(); !slices.Equal(normal(ours), normal(theirs)) || ours == "" {
				t.Errorf("sysreel:\n%sperf:\n%s", ours, theirs)
			}
		})
	}
}

func TestProbeLastingEvents(t *testing.T) {
	s := begin(t, needHost)
	s.compile("gcc -g -O2 $src/calc.c -o calc")
	group := s.eventGroup()
	listed := func() string { return s.probe("-l", group+"*:*").exits(0).stdout() }

	s.matches(s.probe("-n", "-x", "calc", group+":parse=parse").exits(0).stderr(), `Would add new event:`)
	s.matches(s.probe("-x", "calc", "-a", group+":good=parse", "-a", group+":bad=prase").exits(125).stderr(), `did you mean "parse"`)
	// Only the kernel refuses an argument for its length.
	s.matches(s.probe("-x", "calc", "-a", group+":good=parse", "-a", group+":bad=parse +"+strings.Repeat("0", 300)+"(%sp)").exits(125).stderr(), `add \w+:bad: .*\(.+\)`)
	if left := listed(); left != "" {
		t.Fatalf("a dry run and failures left:\n%s", left)
	}

	s.matches(s.probe("-x", "calc", group+":parse=parse", "expr:string", "total").exits(0).stderr(), `Added new event:`, `:parse +\(on parse in /.*/calc with expr_string total\)`)
	s.matches(s.probe("-x", "calc", group+":parse=note").exits(125).stderr(), `:parse exists`)
	if said := s.probe("-qf", "-x", "calc", "-a", group+":parse=note value", "-a", group+"_other:parse=drain").exits(0).stderr(); said != "" {
		t.Errorf("-q says %q", said)
	}
	s.json("-e", group+":*", "--", "./calc").exits(0).trace().whole().
		has(12, "name="+group+":parse args.expr_string=1+2 args.total=7").has(2, "name="+group+":parse_1")
	s.matches(listed(), `:parse +\(on parse@calc.c in \S+ with expr_string total\)  12 hits`, `:parse_1 +\(on note\S*@calc.c .*\)  1 hit\b`, `_other:parse .* 0 hits`)

	script := s.command("perf", "record", "-qN", "-e", group+":parse", "./calc").withMounts(mountTracefs + `"$@"; perf script -i perf.data`).exits(0).stdout()
	if n := strings.Count(script, `expr_string="1+2"`); n != 12 {
		t.Errorf("perf shows %d of 12 hits:\n%s", n, script)
	}

	s.matches(s.probe("-d", group+":*").exits(0).stderr(), `Removed event: \w+:parse\b`, `Removed event: \w+:parse_1`)
	if left := lines(listed()); len(left) != 1 || !strings.Contains(left[0], "_other:parse") {
		t.Errorf("left: %q", left)
	}
	s.matches(s.probe("-d", group+":*").exits(125).stderr(), `no probe event matches`)
}

func TestProbeShows(t *testing.T) {
	s := begin(t, needHost)
	s.compile("cp $src/calc.c .; gcc -g -O2 calc.c -o calc; mkdir moved; mv calc.c moved")
	s.matches(s.probe("-x", "calc", "-V", "forget:4", "--externs").exits(0).stdout(), `@<forget\+\d+>`, `\tearly\t\(optimised out\)`, `\tint\ttotal`)
	s.matches(s.probe("-x", "calc", "-L", "parse").exits(125).stderr(), `-s DIR`)
	s.matches(s.probe("-x", "calc", "-s", "moved", "-L", "parse:2+2").exits(0).stdout(), `<parse@/.*/calc.c:2>\n      2  \tint length.*\n      3  .*parsed\n\z`)
	if got := s.probe("-x", "calc", "-F", "twice* & !*plain").exits(0).stdout(); got != "twice\ntwice_shift\n" {
		t.Errorf("-F shows %q", got)
	}
	s.matches(s.probe("-x", "calc", "--max-probes", "1", "-D", "note").exits(125).stderr(), `2 sites`)
	s.matches(s.probe("-x", "calc", "--no-inlines", "-D", "note").exits(125).stderr(), `inlined everywhere`)
	s.probe("-x", "calc", "--filter", "n*", "-D", "note").refuses(`--filter goes with -F or -V`)
}

// glibc's DWARF calls malloc __libc_malloc, and is found by build id.
func TestProbeAliasInLibrary(t *testing.T) {
	s := begin(t, needHost)
	s.compile(`cp "$(gcc -print-file-name=libc.so.6)" .; gcc -fno-builtin $src/calc.c -o calc -Wl,-rpath,$PWD`)
	s.json("-x", "./libc.so.6", "--probe", "malloc bytes", "--probe", "strlen text=arg1:string", "--", "./calc").exits(0).trace().whole().
		has(1, "name=probe_libc:malloc args.bytes=4242").has(12, "name=probe_libc:strlen args.text=1+2")
}

func TestProbeAddressInStrippedProgram(t *testing.T) {
	for _, flag := range []string{"-pie", "-no-pie"} {
		t.Run(flag, func(t *testing.T) {
			s := begin(t, needHost)
			s.compile("gcc -O2 " + flag + ` $src/calc.c -o calc; nm calc | sed -n 's/ T drain$//p' >address; strip calc`)
			register := map[string]string{"amd64": "%di", "arm64": "%x0"}[runtime.GOARCH]
			s.traceProbes("./calc", "0x"+strings.TrimSpace(read(s.path("address")))+" left="+register+":s32").has(1, "type=event").has(1, "args.left=5")
		})
	}
}

func TestProbeUSDTSemaphore(t *testing.T) {
	for _, compiler := range []string{"gcc", "clang-19 -fuse-ld=lld"} {
		t.Run(compiler, func(t *testing.T) {
			s := begin(t, needHost)
			s.compile(compiler + " -O2 $src/marks.c -o marks")
			target := s.command("./marks", "wait").start()
			reported := func(n int, want string) {
				t.Helper()
				target.until("a report", func() bool { return strings.Count(target.stdout(), "\n") == n })
				if got := lines(target.stdout())[n-1]; got != want {
					t.Errorf("report %d is %q", n, got)
				}
			}
			reported(1, "semaphore 0")
			tracer := s.json("-p", target.id(), "--probe", "%shop:sale arg1:string arg2 arg3").attached()
			target.step()
			reported(2, "semaphore 1")
			tracer.signal(syscall.SIGINT).finish().has(3, "name=sdt_shop:sale args.arg1=pear args.arg3=5").has(1, "args.arg2=-2")
			target.step()
			reported(3, "semaphore 0")
		})
	}
}

func TestProbeGoValues(t *testing.T) {
	s := begin(t, needHost)
	src, err := filepath.Abs("../internal/probe/testdata/shop")
	s.must(err)
	s.command("go", "build", "-C", src, "-buildvcs=false", "-o", s.path("shop")).withEnv(append(os.Environ(), "CGO_ENABLED=0")...).exits(0)
	const event = "name=probe_shop:main_"
	got := s.traceProbes("./shop", "main.(*cart).add", "main.(*cart).add:2 c.items", "main.(*cart).add%return", "main.weigh", "main.weigh%return",
		"main.larger", "main.bump", "main.descend", "main.descend%return")
	got.one(event + "cart_add args.c.owner=ann args.name=pear args.prices.1=4 args.count=5")
	got.one(event + "cart_add_L2 args.items=5")
	got.one(event + "cart_add__return args.retval0=6")
	got.one(event + "weigh args.c.items=5 args.c.open=true args.pair.1=9 args.last=7")
	got.one(event + "weigh__return args.retval=ann")
	got.one(event + "larger args.a=1 args.b=2")
	got.one(event + "bump")
	got.has(2001, event+"descend").has(2001, event+"descend__return").one(event + "descend__return args.retval=2000")
}

func TestProbeInAnotherNamespace(t *testing.T) {
	s := begin(t, needHost)
	s.compile("gcc -g -O2 $src/marks.c -o marks; mkdir hidden")
	target := s.command(s.path("hidden/link"), "wait").
		withMounts(`mount -t tmpfs none hidden; cp marks hidden; ln -s "$PWD/hidden/marks" hidden/link; exec "$@"`).start()
	target.says("semaphore")
	s.probe("-x", s.path("hidden/link"), "-D", "main").exits(125)
	s.matches(s.probe("--target-ns", target.id(), "-x", s.path("hidden/link"), "-D", "main argc").exits(0).stdout(),
		`p:probe_marks/main /proc/`+target.id()+`/root/.*/hidden/marks:0x\w+ argc=`)
}

func TestProbeKernelFunction(t *testing.T) {
	s := begin(t, needGuest, needAMD64)
	group := s.eventGroup()
	s.probe("-a", group+":enter=do_mkdirat name->name:string mode:u16", "-a", group+":leave=do_mkdirat%return ret=$retval:s32").exits(0)
	s.json("-e", group+":*", "--", "busybox", "mkdir", "no/such").exits(1).trace().whole().
		inOrder("name="+group+":enter args.name=no/such args.mode_u16=511", "name="+group+":leave args.ret=-2")
	s.matches(s.probe("-l", group+":*").exits(0).stdout(), `:enter +\(on do_mkdirat with name mode_u16\)  [1-9]\d* hit`, `\(on do_mkdirat%return with ret\)`)
	s.matches(s.probe("-d", group+":*").exits(0).stderr(), `Removed event: \w+:enter`, `Removed event: \w+:leave`)
}
