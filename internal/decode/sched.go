package decode

import (
	"slices"

	"sysreel/internal/abi"
	"sysreel/internal/event/value"
)

// schedFirstSize is the size of the first struct sched_attr, for which a size of 0 stands.
const schedFirstSize = 48

var (
	schedPolicy = bitfield(u32, oneOf(0xff, abi.SchedPolicies), anyOf(abi.SchedPolicyFlags))
	schedAttr   = structure(slices.Concat(fields{
		{"size", u32}, {"sched_policy", schedPolicy}, {"sched_flags", flags(u64, abi.SchedFlags)},
		{"sched_nice", i32}, {"sched_priority", u32},
	}, each(u64, "sched_runtime sched_deadline sched_period"), each(u32, "sched_util_min sched_util_max")))

	priorityWhich = enum(u32, abi.PriorityWhich)
	ioprioWho     = enum(u32, abi.IoprioWho)
	ioprioClass   = enum(u32, abi.IoprioClasses)
	ioPriority    = u32.shownBy(func(d *Decoder, v datum) {
		const classShift = 13
		d.w.BeginStruct(value.IOPriority)
		d.w.Field("class")
		ioprioClass.show(d, datum{n: v.n >> classShift, b: v.b})
		d.w.Field("data")
		d.w.Uint(v.n & (1<<classShift - 1))
		d.w.EndStruct(false)
	})
)

var schedCalls = append(alike("sched_get_priority_max sched_get_priority_min", args{{"policy", schedPolicy}}),
	sys("sched_yield", nil),
	sys("sched_setparam", args{{"pid", i32}, {"param", in(i32)}}),
	sys("sched_getparam", args{{"pid", i32}, {"param", out(i32)}}),
	sys("sched_setscheduler", args{{"pid", i32}, {"policy", schedPolicy}, {"param", in(i32)}}),
	sys("sched_getscheduler", args{{"pid", i32}}).namedBy(abi.SchedPolicies),
	sys("sched_setattr", args{{"pid", i32}, {"uattr", in(extensible(schedAttr, ownSize(0, schedFirstSize)))}, {"flags", u32}}),
	sys("sched_getattr", args{{"pid", i32}, {"uattr", out(sized(schedAttr, by("usize")))}, {"usize", u32}, {"flags", u32}}),
	sys("sched_rr_get_interval", args{{"pid", i32}, {"interval", out(timespec)}}),
	sys("sched_rr_get_interval_time64", args{{"pid", i32}, {"interval", out(timespec64)}}),
	sys("sched_setaffinity", args{{"pid", i32}, {"len", u32}, {"user_mask_ptr", in(bitset(by("len")))}}),
	sys("sched_getaffinity", args{{"pid", i32}, {"len", u32}, {"user_mask_ptr", out(bitset(byResult))}}),
	sys("getcpu", args{{"cpup", out(u32)}, {"nodep", out(u32)}, {"unused", ptr}}),

	sys("nice", args{{"increment", i32}}),
	sys("getpriority", args{{"which", priorityWhich}, {"who", i32}}),
	sys("setpriority", args{{"which", priorityWhich}, {"who", i32}, {"niceval", i32}}),
	sys("ioprio_get", args{{"which", ioprioWho}, {"who", i32}}).explained(i32, "", ioPriority).returns(i32),
	sys("ioprio_set", args{{"which", ioprioWho}, {"who", i32}, {"ioprio", ioPriority}}),
)
