package perfevent

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// cgroupSwitches is PERF_COUNT_SW_CGROUP_SWITCHES.
const cgroupSwitches = 11

// counter is an event that is no tracepoint.
type counter struct {
	typ    uint32
	config uint64
}

// counters has perf's names for the kernel's generic events.
var counters = sync.OnceValue(func() map[string]counter {
	all := map[string]counter{}
	add := func(typ uint32, configs map[string]uint64) {
		for names, config := range configs {
			for name := range strings.FieldsSeq(names) {
				all[name] = counter{typ, config}
			}
		}
	}
	add(unix.PERF_TYPE_SOFTWARE, map[string]uint64{
		"cpu-clock":                 unix.PERF_COUNT_SW_CPU_CLOCK,
		"task-clock":                unix.PERF_COUNT_SW_TASK_CLOCK,
		"page-faults faults":        unix.PERF_COUNT_SW_PAGE_FAULTS,
		"minor-faults":              unix.PERF_COUNT_SW_PAGE_FAULTS_MIN,
		"major-faults":              unix.PERF_COUNT_SW_PAGE_FAULTS_MAJ,
		"context-switches cs":       unix.PERF_COUNT_SW_CONTEXT_SWITCHES,
		"cpu-migrations migrations": unix.PERF_COUNT_SW_CPU_MIGRATIONS,
		"alignment-faults":          unix.PERF_COUNT_SW_ALIGNMENT_FAULTS,
		"emulation-faults":          unix.PERF_COUNT_SW_EMULATION_FAULTS,
		"cgroup-switches":           cgroupSwitches,
	})
	add(unix.PERF_TYPE_HARDWARE, map[string]uint64{
		"cycles cpu-cycles":            unix.PERF_COUNT_HW_CPU_CYCLES,
		"instructions":                 unix.PERF_COUNT_HW_INSTRUCTIONS,
		"cache-references":             unix.PERF_COUNT_HW_CACHE_REFERENCES,
		"cache-misses":                 unix.PERF_COUNT_HW_CACHE_MISSES,
		"branches branch-instructions": unix.PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
		"branch-misses":                unix.PERF_COUNT_HW_BRANCH_MISSES,
		"bus-cycles":                   unix.PERF_COUNT_HW_BUS_CYCLES,
		"ref-cycles":                   unix.PERF_COUNT_HW_REF_CPU_CYCLES,

		"stalled-cycles-frontend idle-cycles-frontend": unix.PERF_COUNT_HW_STALLED_CYCLES_FRONTEND,
		"stalled-cycles-backend idle-cycles-backend":   unix.PERF_COUNT_HW_STALLED_CYCLES_BACKEND,
	})
	// Both lists are in the order of the kernel's enums.
	for id, cache := range []string{"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"} {
		for op, names := range [][2]string{{"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}} {
			for result, name := range names {
				all[cache+"-"+name] = counter{unix.PERF_TYPE_HW_CACHE, uint64(id | op<<8 | result<<16)}
			}
		}
	}
	return all
})

// counterNamed also takes a raw hardware event, such as r01c2.
func counterNamed(name string) (counter, bool) {
	// No syscall's name has a digit there.
	if digits, raw := strings.CutPrefix(name, "r"); raw && strings.ContainsAny(digits, "0123456789") {
		if config, err := strconv.ParseUint(digits, 16, 64); err == nil {
			return counter{unix.PERF_TYPE_RAW, config}, true
		}
	}
	c, ok := counters()[name]
	return c, ok
}

// Counters returns the names of the software events and of the hardware events,
// sorted. A machine may have none of the latter.
func Counters() (software, hardware []string) {
	for _, name := range slices.Sorted(maps.Keys(counters())) {
		if counters()[name].typ == unix.PERF_TYPE_SOFTWARE {
			software = append(software, name)
		} else {
			hardware = append(hardware, name)
		}
	}
	return software, hardware
}

// Names reports whether an item of an event list is in the form of a perf
// event's name, and so is no syscall.
func Names(item string) bool {
	_, known := counterNamed(item)
	return known || strings.IndexAny(item, ":/") > 0
}
