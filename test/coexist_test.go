package test

import (
	"fmt"
	"testing"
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

func TestBesidePerf(t *testing.T) {
	s := begin(t, needHost)
	perf := s.command("perf", "trace", "-e", "getppid", "-o", "perf.txt", "load", "mixed", fmt.Sprint(mixedCalls))
	s.watchMixed(perf.withMounts(mountTracefs + `exec "$@"`).start())
	if shown, lost := tally(read(s.path("perf.txt")), "getppid"); shown != mixedCalls {
		t.Errorf("perf shows %d of %d calls, and %d lost", shown, mixedCalls, lost)
	}
}

func TestTracerUnderATracer(t *testing.T) {
	s := begin(t)
	outer := s.json("-e", "chdir", "sysreel", "trace", "--format=json", "-o", "inner", "family", "mark", "label")
	outer.finish().fulfils(outer)
	s.parse(read(s.path("inner"))).whole().fulfils(outer)
}
