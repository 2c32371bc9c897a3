package test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"sysreel/test/internal/build"
)

// pollers starts the processes of stalls.c.
func pollers(s *scene) *process {
	p := s.alone("stalls", "all")
	p.says("ready")
	return p
}

func TestStuckSamplesARunningThread(t *testing.T) {
	s := begin(t, needHost)
	// The shared test programs are stripped.
	_, err := build.Output(exec.Command("gcc", "-O1", "-D_GNU_SOURCE", "-pthread", "-o", s.path("stalls"), "testdata/stalls.c"))
	s.must(err)
	p := s.alone("./stalls", "all")
	p.says("ready")
	r := s.goReport(p, "--name", "spinner")
	if len(r.Threads) != 1 {
		t.Fatalf("threads: %+v", r.Threads)
	}
	total := 0
	for _, spot := range r.Threads[0].Samples {
		total += spot.Count
	}
	if stack := r.Threads[0].Stack; total != 8 || len(stack) < 2 || stack[0].Symbol != "spin" || r.Threads[0].StackCut {
		t.Errorf("%d samples: %+v", total, r.Threads[0])
	}
	s.matches(s.stuckBeside(p, "--name", "spinner").exits(0).stdout(), `^spinner/\d+: running\n  8 samples: \d in spin.*\n {6}spin\+`)
}

func TestStuckFollowsAPollOnOneDescriptor(t *testing.T) {
	s := begin(t, needHost)
	p := pollers(s)
	s.matches(s.stuckBeside(p, "--name", "client").exits(0).stdout(),
		`^  waits for data from unix socket:\[\d+\], whose other end is held by server/`,
		`^server/\d+ \(outside the tree\): sleeping`, `^DEADLOCK: 2 threads wait for each other`)
	s.matches(s.stuckBeside(p, "--name", "impatient").exits(0).stdout(), `^patient/\d+ \(outside the tree\): sleeping`, `^No deadlock`)
}

func TestStuckGivesAReasonOnce(t *testing.T) {
	s := begin(t, needHost)
	text := s.stuckBeside(pollers(s), "--name", "futex-*").exits(0).stdout()
	if strings.Count(text, "records no owner") != 1 || strings.Count(text, "waits for a futex [1]\n") != 2 {
		t.Errorf("the reason is not given once, for two threads:\n%s", text)
	}
}

func TestStuckTakesTheTargetsOfTrace(t *testing.T) {
	s := begin(t, needHost)
	p := pollers(s)
	ids := map[string]string{}
	for _, thread := range s.goReport(p, "1").Threads {
		ids[thread.Comm] = fmt.Sprint(thread.TID)
	}
	for args, want := range map[string]string{
		"--no-inherit 1":                  "stalls worker",
		"-t " + ids["worker"]:             "worker",
		"-p 1 -u 4242":                    "futex-b",
		"-p 1 --name futex-* --name spi*": "futex-a futex-b spinner",
		"-p 1 --name futex-* --filter-pids " + ids["futex-a"]: "futex-b",
	} {
		var names []string
		for _, thread := range s.goReport(p, append(strings.Fields(args), "--max-stack=0")...).Threads {
			names = append(names, thread.Comm)
		}
		if slices.Sort(names); strings.Join(names, " ") != want {
			t.Errorf("stuck %s shows %q, want %q", args, names, want)
		}
	}
	s.matches(s.stuckBeside(p, "--name", "nobody").exits(125).stderr(), "no running process is among the targets")
	s.matches(s.stuckBeside(p, "-t", "99999").exits(125).stderr(), "no such thread: 99999")
}

func TestStuckTakesACgroup(t *testing.T) {
	s := beginWide(t)
	outside := s.target("family", "steps", "outside")
	inside := s.target("sh", "-ec", s.cgroup("jam/below")+"exec family steps inside")
	text := s.command("sysreel", "stuck", "--timeout=1m", "--max-stack=0", "-G", "jam").exits(0).stdout()
	if s.matches(text, `^family/`+inside.id()+`: sleeping`); strings.Contains(text, "family/"+outside.id()+":") {
		t.Errorf("a process outside the cgroup is shown:\n%s", text)
	}
}
