package test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const mixedCalls = 300

// watchMixed attaches three tracers with different filters to `load mixed`,
// lets it run, and checks that each saw what it would have seen alone.
func (s *scene) watchMixed(target *process) {
	s.Helper()
	pid := target.says("ready")
	parents := s.json("-e", "getppid", "-p", pid).attached()
	yields := s.json("-e", "sched_yield", "-p", pid).attached()
	both := s.json("-e", "getppid,sched_yield", "-p", pid).attached()
	target.step().says("done")
	target.step().exits(0)
	parents.finish().has(mixedCalls, "getppid").has(0, "sched_yield")
	yields.finish().has(0, "getppid").has(mixedCalls, "sched_yield")
	both.finish().has(mixedCalls, "getppid").has(mixedCalls, "sched_yield")
}

func TestSeveralTracers(t *testing.T) {
	s := begin(t)
	first := s.json("-e", "getppid", "load", "mixed", fmt.Sprint(mixedCalls)).start()
	s.watchMixed(first)
	first.finish().has(mixedCalls, "getppid")
}

// The witness is perf record, on the tracepoints that perf trace uses: perf
// trace drops a call now and then even when it runs alone.
func TestBesidePerf(t *testing.T) {
	s := begin(t, needHost)
	const enter, exit = "raw_syscalls:sys_enter", "raw_syscalls:sys_exit"
	getppid := fmt.Sprint("id==", unix.SYS_GETPPID)
	perf := s.command("perf", "record", "-qBN", "--no-bpf-event", "-e", enter, "--filter", getppid, "-e", exit, "--filter", getppid,
		"load", "mixed", fmt.Sprint(mixedCalls))
	s.watchMixed(perf.withMounts(mountTracefs + `exec "$@"`).start())
	events := s.perfSays("script -F event")
	for _, name := range []string{enter, exit} {
		if n := strings.Count(events, name); n != mixedCalls {
			t.Errorf("perf has %s for %d of %d calls", name, n, mixedCalls)
		}
	}
}

func TestTracerUnderATracer(t *testing.T) {
	s := begin(t)
	outer := s.json("-e", "chdir", "sysreel", "trace", "--format=json", "-o", "inner", "family", "mark", "label")
	outer.finish().fulfils(outer)
	s.parse(read(s.path("inner"))).whole().fulfils(outer)
}
