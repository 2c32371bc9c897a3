package test

import "testing"

// On Linux 6.12, the samples of one of two tracers bear the other's id.
func TestFaultsBesideAnotherTracer(t *testing.T) {
	s := begin(t)
	target := s.target("events", "held_faults")
	tracers := []*process{s.json("-F", "min", "-p", target.id()).attached(), s.json("-F", "min", "-p", target.id()).attached()}
	target.step().exits(0)
	var accounted []int
	for _, sysreel := range tracers {
		trace := sysreel.exits(0).trace()
		end := trace.totals()
		if end.number("lost") == 0 {
			trace.fulfils(target)
		} else {
			sysreel.logs("another tracer")
		}
		t.Log(end.line)
		accounted = append(accounted, end.number("events")+end.number("lost"))
	}
	if accounted[0] != accounted[1] {
		t.Errorf("the two tracers show or count %d faults", accounted)
	}
}

func TestFaultsAskedForTwice(t *testing.T) {
	s := begin(t)
	sysreel := s.json("-F", "min", "-e", "minor-faults", "events", "faults")
	if sysreel.status() != 0 {
		sysreel.exits(125).logs("is there twice")
		return
	}
	trace := sysreel.finish().fulfils(sysreel)
	trace.has(len(trace.all("type=fault")), "type=event name=minor-faults")
}
