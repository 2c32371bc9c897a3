package perfevent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// pmuRoot has a directory for each of the kernel's sources of events.
var pmuRoot = "/sys/bus/event_source/devices"

// otherAUXPMUs are the name prefixes of PMUs that write to an AUX area, and that are not recorded.
var otherAUXPMUs = []string{"cs_etm", "hisi_ptt"}

// A pmu is the sysfs directory of a PMU.
type pmu string

// pmuNamed returns "" if there is none, and an error for one that cannot be sampled.
func pmuNamed(name string) (pmu, error) {
	p := pmu(filepath.Join(pmuRoot, name))
	if name == "arm_spe" && p.read("type") == "" {
		p += "_0"
	}
	switch {
	case auxKindOf(name) != 0 && p.read("type") == "":
		return "", fmt.Errorf("this machine has no %s: the CPU lacks it, a hypervisor hides it, or its driver is not loaded", name)
	case auxKindOf(name) != 0:
	case slices.ContainsFunc(otherAUXPMUs, func(prefix string) bool { return strings.HasPrefix(name, prefix) }), p.read("nr_addr_filters") != "":
		return "", fmt.Errorf("%s writes to an AUX area, which sysreel captures only for intel_pt, intel_bts and arm_spe; use perf record", name)
	case p.read("type") == "":
		return "", nil
	case name == "tracepoint" || name == "kprobe" || name == "uprobe" || name == "breakpoint":
		return "", fmt.Errorf("the %s PMU cannot be given by its terms; see sysreel list and sysreel probe", name)
	}
	return p, nil
}

func (p pmu) read(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(string(p), filepath.Join(path...)))
	return strings.TrimSpace(string(text))
}

func (p pmu) list(dir string) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(string(p), dir))
	for _, e := range entries {
		// Such files as NAME.scale describe an event.
		if !strings.Contains(e.Name(), ".") {
			names = append(names, e.Name())
		}
	}
	return names
}

// configure sets the type and the configs of s, and returns the terms that are
// not the PMU's.
func (p pmu) configure(s *Spec, terms []string) (others []string, err error) {
	typ, err := strconv.ParseUint(p.read("type"), 10, 32)
	if err != nil {
		return nil, fmt.Errorf("read the PMU's type: %w", err)
	}
	s.Type = uint32(typ)
	for _, term := range terms {
		parts := []string{term}
		if slices.Contains(p.list("events"), term) {
			parts = strings.Split(p.read("events", term), ",")
		} else if c, ok := counterNamed(term); ok && c.hardware() && (p.name() == "cpu" || p.read("cpus") != "") {
			p.setCounter(s, c)
			continue
		}
		for _, part := range parts {
			known, err := p.setTerm(s, part)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", part, err)
			} else if !known {
				others = append(others, part)
			}
		}
	}
	if s.Type == unix.PERF_TYPE_SOFTWARE && s.Config == unix.PERF_COUNT_SW_DUMMY {
		return nil, errors.New("the dummy event has no samples")
	}
	return others, nil
}

func (p pmu) setTerm(s *Spec, term string) (known bool, err error) {
	configs := map[string]*uint64{"config": &s.Config, "config1": &s.config1, "config2": &s.config2}
	key, text, hasValue := strings.Cut(term, "=")
	layout := p.read("format", key)
	if configs[key] != nil {
		layout = key + ":0-63"
	}
	// A term whose value is "?" must be given by the user.
	if layout == "" || text == "?" {
		return layout != "", nil
	}
	value := uint64(1)
	if hasValue {
		if value, err = strconv.ParseUint(text, 0, 64); err != nil {
			return true, errors.New("want a number")
		}
	}
	name, ranges, _ := strings.Cut(layout, ":")
	if configs[name] == nil {
		return true, fmt.Errorf("it lies in %s, which sysreel does not set", name)
	}
	return true, deposit(configs[name], ranges, value)
}

// deposit spreads a value over ranges of bits such as "0-7,32-35".
func deposit(config *uint64, ranges string, value uint64) error {
	var width uint64
	for item := range strings.SplitSeq(ranges, ",") {
		first, last, isRange := strings.Cut(item, "-")
		if !isRange {
			last = first
		}
		low, lowErr := strconv.ParseUint(first, 10, 6)
		high, highErr := strconv.ParseUint(last, 10, 6)
		if lowErr != nil || highErr != nil || low > high {
			return fmt.Errorf("the kernel gives it the bits %q", ranges)
		}
		mask := uint64(1)<<(high-low+1) - 1
		*config = *config&^(mask<<low) | value>>width&mask<<low
		width += high - low + 1
	}
	if value>>width != 0 {
		return fmt.Errorf("want a number of at most %d bits", width)
	}
	return nil
}

// offers lists the PMU's terms, for an error.
func (p pmu) offers() string {
	return strings.Join(slices.Concat(p.list("events"), p.list("format"), []string{"config", "config1", "config2"}), ", ")
}
