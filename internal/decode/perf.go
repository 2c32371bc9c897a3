package decode

import (
	"slices"

	"sysreel/internal/abi"
)

const (
	perfFirstSize    = 64 // what a size of 0 stands for
	perfFrequency    = 1 << 10
	perfUseClock     = 1 << 25
	perfPreciseShift = 15
)

// perfSwitches are the bit-fields of struct perf_event_attr, by their bit. The
// gap is precise_ip.
var perfSwitches = [...]string{
	"disabled", "inherit", "pinned", "exclusive", "exclude_user", "exclude_kernel", "exclude_hv", "exclude_idle",
	"mmap", "comm", "freq", "inherit_stat", "enable_on_exec", "task", "watermark", "",
	"", "mmap_data", "sample_id_all", "exclude_host", "exclude_guest", "exclude_callchain_kernel", "exclude_callchain_user", "mmap2",
	"comm_exec", "use_clockid", "context_switch", "write_backward", "namespaces", "ksymbol", "bpf_event", "aux_output",
	"cgroup", "text_poke", "build_id", "inherit_thread", "remove_on_exec", "sigtrap",
}

// showPerfSwitches shows precise_ip and then, as further fields of the struct,
// the bit-fields that are set.
func showPerfSwitches(d *Decoder, v datum) {
	d.w.Uint(v.n >> perfPreciseShift & 3)
	for bit, name := range perfSwitches {
		if name != "" && v.n>>bit&1 != 0 {
			d.w.Field(name)
			d.w.Uint(1)
		}
	}
	if unknown := v.n &^ (1<<len(perfSwitches) - 1); unknown != 0 {
		d.w.Field("unknown_bits")
		d.w.Hex(unknown)
	}
}

func usesClock(d *Decoder) bool { return d.get("precise_ip")&perfUseClock != 0 }

func byFrequency(d *Decoder) bool { return d.get("precise_ip")&perfFrequency != 0 }

// perfFields are those that follow the type, with a config of that kind.
func perfFields(config *kind) fields {
	return slices.Concat(fields{
		{"size", u32.briefly(special(u32, abi.PerfAttrSizes))}, {"config", config},
		// sample_freq and sample_period are a union, so the first is declared with size 0.
		{"sample_freq", octets(0).trailing().shownBy(func(d *Decoder, v datum) { d.w.Uint(le.Uint64(v.b)) }).showIf(byFrequency)},
		{"sample_period", u64.showIf(func(d *Decoder) bool { return !byFrequency(d) })},
		{"sample_type", flags(u64, abi.PerfSampleTypes)}, {"read_format", flags(u64, abi.PerfReadFormats)},
		{"precise_ip", u64.shownBy(showPerfSwitches)},
	}, each(u32.verbose(), "wakeup_events bp_type"), each(hex(u64).verbose(), "config1 config2"), fields{
		{"branch_sample_type", flags(u64, abi.PerfBranchTypes).verbose()}, {"sample_regs_user", hex(u64).verbose()},
		{"sample_stack_user", u32.verbose()}, {"clockid", clockID.verbose().showIf(usesClock)}, {"sample_regs_intr", hex(u64).verbose()},
		{"aux_watermark", u32.verbose()}, {"sample_max_stack", u16.verbose()}, {"__reserved_2", hex(u16).verbose().nonzero()},
		{"aux_sample_size", u32.verbose()}, {"aux_action", hex(u32).verbose().nonzero()},
	}, each(hex(u64).verbose(), "sig_data config3"))
}

var (
	perfLayout = union(append(fields{{"type", special(u32, abi.PerfTypes)}}, perfFields(hex(u64))...), "type", abi.PerfTypes,
		is("PERF_TYPE_HARDWARE", perfFields(special(hex(u64), abi.PerfHardwareEvents))),
		is("PERF_TYPE_SOFTWARE", perfFields(special(hex(u64), abi.PerfSoftwareEvents))),
		is("PERF_TYPE_TRACEPOINT", perfFields(u64)),
	)

	// perfAttributes is a struct perf_event_attr, which holds its own size.
	perfAttributes = extensible(perfLayout, ownSize(4, perfFirstSize))
)

var perfCalls = []*row{
	sys("perf_event_open", args{
		{"attr_uptr", in(perfAttributes)}, {"pid", i32}, {"cpu", i32}, {"group_fd", fd}, {"flags", flags(ulong, abi.PerfOpenFlags)},
	}).returns(fd),
}
