package perfevent

import (
	"cmp"
	"fmt"
	"math/bits"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// This file has what is particular to each PMU that writes a trace to an AUX area.

// An auxKind is the number by which a perf.data names the decoder of a trace.
type auxKind uint32

const (
	intelPT  auxKind = 1
	intelBTS auxKind = 2
	armSPE   auxKind = 4
)

// auxKindOf returns 0 for a PMU whose trace is not recorded, or that has none.
func auxKindOf(name string) auxKind {
	switch {
	case name == "intel_pt":
		return intelPT
	case name == "intel_bts":
		return intelBTS
	case strings.HasPrefix(name, "arm_spe"):
		return armSPE
	}
	return 0
}

// AUX reports whether s writes a trace to an AUX area instead of samples.
func (s *Spec) AUX() bool { return s.auxPMU != "" }

func (s *Spec) auxKind() auxKind { return auxKindOf(s.auxPMU.name()) }

// number reads a file of the PMU, and returns 0 if there is none.
func (p pmu) number(base int, path ...string) uint64 {
	n, _ := strconv.ParseUint(p.read(path...), base, 64)
	return n
}

// mask returns the bits of config that a term has, or 0 if the PMU lacks it.
func (p pmu) mask(term string) (mask uint64) {
	if ranges, ok := strings.CutPrefix(p.read("format", term), "config:"); ok {
		_ = deposit(&mask, ranges, ^uint64(0)) // It fills the ranges before it finds the value too wide.
	}
	return mask
}

// auxDefaults returns the terms that hold unless the user sets them. They are those of perf.
func (p pmu) auxDefaults() (terms []string) {
	switch auxKindOf(p.name()) {
	case intelPT:
		terms = []string{"pt", "branch", "tsc"}
		if periods := p.number(16, "caps", "mtc_periods"); periods != 0 && p.read("caps", "mtc") != "0" {
			terms = append(terms, "mtc", fmt.Sprint("mtc_period=", nearestSetting(periods)))
			if periods := p.number(16, "caps", "psb_periods"); periods != 0 && p.read("caps", "psb_cyc") != "0" {
				terms = append(terms, fmt.Sprint("psb_period=", nearestSetting(periods)))
			}
		}
	case armSPE:
		terms = []string{"ts_enable"}
	}
	return slices.DeleteFunc(terms, func(term string) bool {
		name, _, _ := strings.Cut(term, "=")
		return p.mask(name) == 0
	})
}

// nearestSetting picks from a bitmap of settings the greatest up to 3, or else the least.
func nearestSetting(valid uint64) int {
	if low := valid & 0b1111; low != 0 {
		return bits.Len64(low) - 1
	}
	return bits.TrailingZeros64(valid)
}

// checkSettings names the valid values of Intel PT's terms, since the kernel only says EINVAL.
func (p pmu) checkSettings(config uint64) error {
	for _, term := range [...]struct{ name, valid string }{{"cyc_thresh", "cycle_thresholds"}, {"mtc_period", "mtc_periods"}, {"psb_period", "psb_periods"}} {
		mask, valid := p.mask(term.name), p.number(16, "caps", term.valid)|1
		if value := config & mask >> bits.TrailingZeros64(mask); valid>>value&1 == 0 {
			var values []string
			for ; valid != 0; valid &= valid - 1 {
				values = append(values, strconv.Itoa(bits.TrailingZeros64(valid)))
			}
			return fmt.Errorf("%s=%d: this CPU takes %s", term.name, value, strings.Join(values, ", "))
		}
	}
	return nil
}

// configure sets the attribute of the event that traces.
func (t *auxTrace) configure(s *source) {
	a := &s.attr
	s.aux, t.source = t, s
	*a = unix.PerfEventAttr{
		Type: a.Type, Config: a.Config, Ext1: a.Ext1, Ext2: a.Ext2, Bits: a.Bits &^ (unix.PerfBitFreq | unix.PerfBitExcludeCallchainUser),
		Sample: 1, Sample_type: trailerBits | unix.PERF_SAMPLE_IP,
	}
	s.Stacks = Stacks{}
	if !t.opts.Snapshots {
		a.Aux_watermark = uint32(t.size / 4)
	}
	if t.confined != nil {
		a.Bits |= unix.PerfBitContextSwitch | lifeBits
	}
	switch t.kind {
	case intelPT:
		// In this mode KVM gives its guests their own PT, and the driver insists on leaving them out.
		if mode, _ := os.ReadFile("/sys/module/kvm_intel/parameters/pt_mode"); strings.TrimSpace(string(mode)) == "1" {
			a.Bits |= unix.PerfBitExcludeGuest
		}
	case armSPE:
		a.Sample = cmp.Or(s.period, s.auxPMU.number(10, "caps", "min_interval"), 4096)
		// These tell perf what the samples that it decodes will have.
		if a.Sample_type |= unix.PERF_SAMPLE_DATA_SRC; a.Config&s.auxPMU.mask("pa_enable") != 0 {
			a.Sample_type |= unix.PERF_SAMPLE_PHYS_ADDR
		}
	}
}

func flag(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// decoderInfo returns the words that perf's decoder of this kind expects in PERF_RECORD_AUXTRACE_INFO.
func (t *auxTrace) decoderInfo() []uint64 {
	const noSwitches, switchesOfTasks, switchesOfCPUs = 0, 2, 3
	p, perCPU := t.source.auxPMU, !t.rec.opts.PerThread
	clock := cmp.Or(t.rec.opts.Clock.cycles, &cycleConversion{})
	head := []uint64{uint64(t.source.Type), clock.shift, clock.mult, clock.zero, flag(clock.mult != 0)}
	switch t.kind {
	case armSPE:
		return []uint64{uint64(t.source.Type), flag(perCPU)}
	case intelBTS:
		return append(head, flag(t.opts.Snapshots))
	}
	switches := uint64(noSwitches)
	if perCPU && t.rec.reader.wide != nil && t.confined == nil {
		switches = switchesOfCPUs
	} else if perCPU {
		switches = switchesOfTasks
	}
	numerator, denominator := crystalRatio()
	const addressFilterLength = 0
	return append(head, p.mask("tsc"), p.mask("noretcomp"), switches, flag(t.opts.Snapshots), flag(perCPU),
		p.mask("mtc"), p.mask("mtc_period"), numerator, denominator, p.mask("cyc"),
		p.number(10, "max_nonturbo_ratio"), addressFilterLength, p.number(10, "caps", "event_trace"))
}

// wholeRecords drops the end of the piece before an area's wrap that holds no whole record.
// Only BTS leaves such an end, since its records take 24 bytes.
func (k auxKind) wholeRecords(piece []byte) []byte {
	if k == intelBTS {
		return piece[:len(piece)-len(piece)%24]
	}
	return piece
}
