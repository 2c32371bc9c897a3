package perfevent

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/host/target"
)

// A hybrid machine has a PMU for each kind of core, and a PMU's events can be opened only on its own CPUs.

// corePMUs returns the PMU of each kind of core, or nothing if all cores are alike.
func corePMUs() (cores []pmu) {
	entries, _ := os.ReadDir(pmuRoot)
	for _, e := range entries {
		if p := pmu(filepath.Join(pmuRoot, e.Name())); p.read("cpus") != "" {
			cores = append(cores, p)
		}
	}
	if len(cores) < 2 {
		return nil
	}
	return cores
}

func (p pmu) name() string { return filepath.Base(string(p)) }

// cpus returns the list of CPUs on which the PMU's events are opened, or "" for all.
// A PMU that several CPUs share names one of them in cpumask.
func (p pmu) cpus() string { return cmp.Or(p.read("cpus"), p.read("cpumask")) }

func (c counter) hardware() bool {
	return c.typ == unix.PERF_TYPE_HARDWARE || c.typ == unix.PERF_TYPE_HW_CACHE || c.typ == unix.PERF_TYPE_RAW
}

// setCounter makes s a generic or raw hardware event of this PMU.
func (p pmu) setCounter(s *Spec, c counter) {
	typ, _ := strconv.ParseUint(p.read("type"), 10, 32)
	switch s.Type, s.Config = c.typ, c.config; {
	case c.typ == unix.PERF_TYPE_RAW:
		s.Type = uint32(typ)
	case strings.HasPrefix(p.name(), "cpu_"):
		// Intel's driver wants its PMU named. Arm's goes by the CPU, and before Linux 6.6 refuses a name.
		s.Config |= typ << 32
	}
}

// OnEachCore returns a generic or raw hardware event once for each kind of core of
// a hybrid machine, under names such as cpu_atom/cycles/. Else it returns s alone.
func (s *Spec) OnEachCore() []Spec {
	c := counter{s.Type, s.Config}
	if !c.hardware() || strings.Contains(s.Event, "/") {
		return []Spec{*s}
	}
	var specs []Spec
	for _, p := range corePMUs() {
		own := *s
		own.Event, own.cpus, own.Optional = p.name()+"/"+s.Event+"/", p.cpus(), true
		p.setCounter(&own, c)
		specs = append(specs, own)
	}
	if specs == nil {
		return []Spec{*s}
	}
	return specs
}

func (s *Spec) runsOn(cpu int) bool {
	if s.cpus == "" {
		return true
	}
	cpus, err := target.ParseCPUs([]string{s.cpus})
	return err != nil || slices.Contains(cpus, cpu)
}
