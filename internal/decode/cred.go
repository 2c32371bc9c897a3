package decode

import (
	"slices"

	"sysreel/internal/abi"
	"sysreel/internal/event/value"
)

var owner16 = owner.storedAs(u16)

// ownerCalls declares the calls that take ids of users and groups. On i386 each
// comes twice: for 16 bits, and with a suffix for 32.
func ownerCalls(suffix string, id *kind) []*row {
	chown := args{{"filename", path}, {"user", id}, {"group", id}}
	rows := slices.Concat(alike("chown lchown", chown), inGroup(groupCreds, append(inGroup(groupPure, alike("getuid geteuid getgid getegid", nil)),
		sys("setuid", each(id, "uid")), sys("setfsuid", each(id, "uid")),
		sys("setgid", each(id, "gid")), sys("setfsgid", each(id, "gid")),
		sys("setreuid", each(id, "ruid euid")), sys("setregid", each(id, "rgid egid")),
		sys("setresuid", each(id, "ruid euid suid")), sys("setresgid", each(id, "rgid egid sgid")),
		sys("getresuid", each(out(id), "ruidp euidp suidp")), sys("getresgid", each(out(id), "rgidp egidp sgidp")),
		sys("setgroups", args{{"gidsetsize", i32}, {"grouplist", in(array(id, by("gidsetsize")))}}),
		sys("getgroups", args{{"gidsetsize", i32}, {"grouplist", either("gidsetsize", anyBit, out(array(id, byResult)), ptr)}}),
	)), []*row{sys("fchown", args{{"fd", fd}, {"user", id}, {"group", id}})})
	for _, r := range rows {
		r.name += suffix
	}
	return rows
}

const (
	capabilityVersion1 = 0x19980330
	// capabilityHalf is the size of the low or high 32 bits of the three sets.
	capabilityHalf = 12
)

var (
	capabilityVersion = special(u32.shownBy(func(d *Decoder, v datum) { d.w.Unnamed(v.n, "_LINUX_CAPABILITY_VERSION_") }), abi.CapabilityVersions)
	capabilityHeader  = in(structure(fields{{"version", capabilityVersion}, {"pid", i32}}))
	capabilitySets    = blob(fixed(2*capabilityHalf), 2*capabilityHalf, showCapabilities)
)

func showCapabilities(d *Decoder, v datum) {
	halves := 2
	if word(bytesAt(&d.call.In, d.get("header"), 4)) == capabilityVersion1 {
		halves = 1
	}
	d.w.BeginStruct(value.Plain)
	if len(v.b) < halves*capabilityHalf {
		d.w.EndStruct(true)
		return
	}
	for i, name := range [...]string{"effective", "permitted", "inheritable"} {
		var set uint64
		for half := range halves {
			set |= uint64(le.Uint32(v.b[half*capabilityHalf+4*i:])) << (32 * half)
		}
		d.names = d.names[:0]
		for _, c := range abi.Capabilities.For(d.abi) {
			if bit := uint64(1) << c.Value; set&bit != 0 {
				d.names = append(d.names, nameOf(abi.Capabilities, c.Name))
				set &^= bit
			}
		}
		d.w.Field(name)
		d.w.Flags(d.names, set)
	}
	d.w.EndStruct(false)
}

var credCalls = slices.Concat(
	ownerCalls("", owner.except(abi.I386, owner16)),
	ownerCalls("32", owner),
	inGroup(groupCreds, []*row{
		sys("capget", args{{"header", capabilityHeader}, {"dataptr", out(capabilitySets)}}),
		sys("capset", args{{"header", capabilityHeader}, {"data", in(capabilitySets)}}),
	}))
