package test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sysreel/test/internal/build"
)

func TestProbeInEachLayoutOfDWARF(t *testing.T) {
	const packaged = "; dwp -e calc; rm *.dwo"
	for _, c := range []struct{ compiler, then string }{
		{"gcc -gdwarf-4 -fdebug-types-section", ""},
		{"gcc -gdwarf-5 -fdebug-types-section", ""},
		{"gcc -gdwarf-5 -gsplit-dwarf", ""},
		{"gcc -gdwarf-5 -gsplit-dwarf -fdebug-types-section", ""},
		{"gcc -gdwarf-4 -gsplit-dwarf -fdebug-types-section", ""},
		{"gcc -gdwarf-4 -gsplit-dwarf -fdebug-types-section", packaged},
		{"clang-19 -gdwarf-5 -gsplit-dwarf", ""},
		{"clang-19 -gdwarf-4 -gsplit-dwarf", packaged},
	} {
		t.Run(c.compiler+c.then, func(t *testing.T) {
			s := begin(t, needHost)
			s.compile(c.compiler + " -O2 -c $src/calc.c; gcc calc.o -o calc" + c.then)
			got := s.traceProbes("./calc", "parse", "parse:3 length total", "note", "run job->limits.steps[2] job->next->name job->mode")
			const event = "name=probe_calc:"
			got.has(12, event+"parse args.expr=1+2").has(12, event+"parse_L3 args.length=3 args.total=7")
			got.inOrder(event+"note args.value=101", event+"note args.value=201").one(event + "run args.steps=30 args.name=second args.mode=SLOW")
		})
	}
}

func TestProbeUSDTOperands(t *testing.T) {
	for _, compiler := range []string{"gcc -O2", "gcc -O2 -fno-pie -no-pie", "gcc -O0", "clang-19 -O2"} {
		t.Run(compiler, func(t *testing.T) {
			s := begin(t, needHost, needAMD64)
			s.buildNative(compiler + " -w -g -DSECOND -c $src/operands.c; " + compiler + " -g $src/operands.c operands.o -o app")
			s.traceProbes("./app", "%shop:*").inOrder(
				"name=sdt_shop:first args.arg1=111", "name=sdt_shop:second args.arg1=222",
				`name=sdt_shop:indexed args={"arg1":11,"arg2":-4,"arg3":12,"arg4":12,"arg5":13}`,
				`name=sdt_shop:local args={"arg1":33,"arg2":7,"arg3":6}`)
		})
	}
}

func TestProbeGoInterfaces(t *testing.T) {
	s := begin(t, needHost)
	_, err := build.Output(exec.Command("go", "build", "-o", s.path("goerrors"), "./testdata/goerrors"))
	s.must(err)
	s.reported("trace record -o errors.reel --probe main.fail --probe main.odd ./goerrors")
	tr := s.verify("--probe", "main.fail", "--probe", "main.fail%return", "--probe", "main.odd", "--probe", "main.hold", "./goerrors")
	tr.inOrder(
		"args.n=100 args.err=null",
		"args.n=101 args.err.type=*main.ownError !args.err.text",
		`args.n=102 args.err.text={"text":"open own: ","cut":true}`,
		`args.n=103 args.err.text.cut=true`)
	tr.has(1, `args.r.out.type=*os.File args.r.err.text=EOF args.values.0={"type":"string","value":"text"} args.values.1.value=-5 `+
		`args.values.2.value=true args.values.3.value=1.5 args.values.4=null args.values.5.type=*fs.PathError !args.values.6.type`)

	for filter, want := range map[string]int{`err != nil`: 3, `err == nil`: 1, `err.type ~ "*PathError"`: 2, `err.text ~ "open own*"`: 1} {
		s.json("-i", "errors.reel", "-e", "probe_goerrors:main_odd", "--filter", filter).finish().has(want, "type=event")
	}
	s.matches(s.reading("trace -i errors.reel").exits(0).stderr(), `err: \{ \.type: "syscall.Errno", \.text: "broken pipe" \}`)
}

// The program is only in the container, where a shell has started it.
func TestProbeInAContainer(t *testing.T) {
	s := beginWide(t)
	id := "beef01" + strings.Repeat("0", 58)
	for _, flags := range [][]string{{"-x", s.path("bin/hits")}, nil} {
		target := s.command("hits").withMounts(s.cgroup("probed/docker-"+id+".scope") +
			"mkdir -p bin; mount -t tmpfs tmpfs bin; cp " + filepath.Join(binDir, "hits") + " bin; bin/hits watched; true").start()
		target.says("ready")
		sysreel := s.json(append(flags, "--container", id[:6], "--probe", "parse")...).attached()
		target.step().says("step1")
		sysreel.signal(syscall.SIGINT).finish().has(1, "type=event").has(1, parseHit+" args.depth=1")
		target.input.Close()
		target.status()
	}
}
