package perfdata

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// These name the bits of a perf_event_attr's sample_type and of its flags, from the lowest on.
const (
	sampleFieldNames = "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER STACK_USER WEIGHT DATA_SRC " +
		"IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT"
	flagNames = "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap comm freq inherit_stat " +
		"enable_on_exec task watermark - - mmap_data sample_id_all exclude_host exclude_guest exclude_callchain_kernel " +
		"exclude_callchain_user mmap2 comm_exec use_clockid context_switch write_backward namespaces ksymbol bpf_event aux_output " +
		"cgroup text_poke build_id inherit_thread remove_on_exec sigtrap"
)

func namesOfBits(names string, mask uint64) (set []string) {
	for bit, name := range strings.Fields(names) {
		if mask>>bit&1 != 0 && name != "-" {
			set = append(set, name)
		}
	}
	return set
}

// PageFaults reports whether the event's samples have the address of a fault.
func (e *Event) PageFaults() bool {
	return e.Type == unix.PERF_TYPE_SOFTWARE &&
		(e.Config == unix.PERF_COUNT_SW_PAGE_FAULTS || e.Config == unix.PERF_COUNT_SW_PAGE_FAULTS_MIN || e.Config == unix.PERF_COUNT_SW_PAGE_FAULTS_MAJ)
}

// precision is the attribute's precise_ip.
func (e *Event) precision() int { return int(e.flags >> 15 & 3) }

// Settings describes the event's attribute by the kernel's names for its fields.
func (e *Event) Settings() string {
	rate := "sample_period"
	if e.flags&unix.PerfBitFreq != 0 {
		rate = "sample_freq"
	}
	text := fmt.Sprintf("type = %d, config = %#x, %s = %d, sample_type = %s", e.Type, e.Config, rate, e.rate,
		strings.Join(namesOfBits(sampleFieldNames, e.SampleType), "|"))
	for _, name := range namesOfBits(flagNames, e.flags) {
		text += ", " + name + " = 1"
	}
	if e.precision() > 0 {
		text += fmt.Sprint(", precise_ip = ", e.precision())
	}
	return text
}

// modifiers returns such as ":u" for an event whose name must be made from its attribute.
func (e *Event) modifiers() (text string) {
	if e.flags&(unix.PerfBitExcludeKernel|unix.PerfBitExcludeUser|unix.PerfBitExcludeHv) != 0 {
		for i, excluded := range []uint64{unix.PerfBitExcludeKernel, unix.PerfBitExcludeUser, unix.PerfBitExcludeHv} {
			if e.flags&excluded == 0 {
				text += "kuh"[i : i+1]
			}
		}
	}
	if text += strings.Repeat("p", e.precision()); text != "" {
		return ":" + text
	}
	return ""
}
