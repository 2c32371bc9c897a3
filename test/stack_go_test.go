package test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sysreel/test/internal/build"
)

func TestStacksAcrossCgo(t *testing.T) {
	s := begin(t, needHost)
	compile := exec.Command("go", "build", "-o", s.path("gocgo"), "./testdata/gocgo")
	compile.Env = append(os.Environ(), "CGO_ENABLED=1")
	_, err := build.Output(compile)
	s.must(err)

	const fromGo = `runtime.cgocall main._Cfunc_enter main.outer main.main runtime.main runtime.goexit$`
	tr := s.json("-k", "-e", "chdir", "./gocgo").finish()
	for _, label := range []string{"before", "after"} {
		tr.stack(marked(label), `^chdir in_c enter (\S+ )?runtime.asmcgocall `+fromGo)
	}
	tr.stack(marked("back"), ` syscall.Chdir main.back .* runtime.cgocallback runtime.systemstack_switch `+fromGo)

	s.reported("record -q -e page-faults:u -c 1 --call-graph dwarf ./gocgo")
	s.must(os.Remove(s.path("gocgo")))
	s.matches(s.reported("report --format=folded"), `^gocgo;runtime.goexit;.*;main.outer;.*;runtime.asmcgocall;.*enter;touch 1$`)
}

// sysreel is the program in Go that every guest has. It grows its stack as it starts.
func TestStacksAcrossGosSystemStack(t *testing.T) {
	s := begin(t)
	has := func(objects []object, expr string) {
		t.Helper()
		want := regexp.MustCompile(expr)
		var got []string
		for _, o := range objects {
			if !pattern("stack_cut=true")(o) {
				got = append(got, strings.Join(frames(o, "symbol"), " "))
			}
		}
		if !slices.ContainsFunc(got, want.MatchString) {
			t.Errorf("no whole stack matches %s in %.3000s", expr, fmt.Sprint(got))
		}
	}
	// The main goroutine blocks signals to start the thread of sysmon.
	const started = ` runtime.newm \S+ runtime.systemstack runtime.main runtime.goexit$`
	for _, method := range []string{"dwarf", "fp"}[:scaled(2, 1)] {
		has(s.json("--call-graph", method, "-e", "rt_sigprocmask", "sysreel", "--version").finish().all("type=syscall"), started)
	}
	if !inGuest {
		tr := s.json("-k", "-F", "min", "--no-syscalls", "-m", "64M", "sysreel", "--version").exits(0).trace()
		has(tr.all("type=fault"), ` runtime.newstack runtime.morestack .+ runtime.goexit$`)
	}
}
