package test

import (
	"strconv"
	"testing"
)

func TestMinorFaults(t *testing.T) {
	begin(t).verify("-F", "min", "events", "faults").has(0, "type=syscall")
}

func TestFaultsOfARunningProcess(t *testing.T) {
	s := begin(t)
	target := s.target("events", "held_faults")
	sysreel := s.json("--pf=all", "-p", target.id()).attached()
	target.step().exits(0)
	sysreel.finish().fulfils(target)
}

func TestMajorFaults(t *testing.T) {
	s := begin(t)
	sysreel := s.json("-F", "events", "major")
	trace := sysreel.finish().has(0, "type=fault major=false")
	// A file system in memory has none.
	counted, err := strconv.Atoi(sysreel.says("major"))
	s.must(err)
	trace.has(counted, "type=fault data.object="+s.path("data"))
}

func TestFaultInText(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.matches(s.text("-F", "all", "events", "faults").exits(0).stderr(), `events/\d+ minfault \[.*events@0x[0-9a-f]+\] => .*data@0x5 \(d\.\)$`)
}
