package decode

import (
	"slices"

	"sysreel/internal/abi"
)

// Bits of mount's flags.
const (
	mountMagic, mountMagicValue = 0xffff0000, 0xc0ed0000
	mountRemount                = 0x20
	mountChanges                = 0x1000 | 0x2000 | 0x1e0000 // bind, move, propagation
)

var (
	mountAttributes = flags(u64, abi.MountAttributes)
	openTreeFlags   = bitfield(u32, anyOf(abi.OpenTreeFlags), anyOf(abi.AtFlags))

	mountAttr = in(extensible(structure(fields{
		{"attr_set", mountAttributes}, {"attr_clr", mountAttributes},
		{"propagation", flags(u64, abi.MountFlags)}, {"userns_fd", fd.storedAs(u64)},
	}), by("usize")))

	mountRequest = in(extensible(structure(fields{
		{"size", u32}, {"mnt_ns_fd", u32}, {"mnt_id", hex(u64)}, {"param", hex(u64)}, {"mnt_ns_id", hex(u64).nonzero()},
	}), ownSize(0, 0)))

	// The kernel leaves the fields at 0 that the mask does not have.
	statmount = sized(structure(slices.Concat(
		fields{{"size", u32}, {"", pad(4)}, {"mask", flags(u64, abi.StatmountMask)}},
		ifInMask(statmountSuperblock, each(u32, "sb_dev_major sb_dev_minor"),
			fields{{"sb_magic", special(hex(u64), abi.FSMagics)}, {"sb_flags", flags(u32, abi.MountFlags)}}),
		ifInMask(statmountMount, each(hex(alignedU64), "mnt_id mnt_parent_id"), each(u32, "mnt_id_old mnt_parent_id_old"),
			fields{{"mnt_attr", mountAttributes}, {"mnt_propagation", flags(u64, abi.MountFlags)}}, each(u64, "mnt_peer_group mnt_master")),
		ifInMask(statmountPropagation, each(u64, "propagate_from")),
	)).abridged(), by("bufsize"))
)

// Bits of statmount's mask.
const statmountSuperblock, statmountMount, statmountPropagation = 0x1, 0x2, 0x4

func ifInMask(bit uint64, parts ...fields) fields {
	f := slices.Concat(parts...)
	for i := range f {
		f[i].kind = f[i].kind.ifSet("mask", bit)
	}
	return f
}

// mountString is a string that mount ignores with some flags, and that is then
// shown as an address.
func mountString(k *kind, used func(flags uint64) bool) *kind {
	return k.shownBy(func(d *Decoder, v datum) {
		flags := d.get("flags")
		// The magic number of old programs overlaps the bits of propagation.
		if flags&mountMagic == mountMagicValue {
			flags &^= mountMagic
		}
		if used(flags) {
			k.show(d, v)
		} else {
			d.w.Pointer(v.n)
		}
	})
}

func usesType(flags uint64) bool { return flags&(mountRemount|mountChanges) == 0 }
func usesData(flags uint64) bool { return flags&mountRemount != 0 || usesType(flags) }

var mountCalls = []*row{
	sys("mount", args{
		{"dev_name", path}, {"dir_name", path}, {"type", mountString(label, usesType)},
		{"flags", bitfield(ulong, oneOf(mountMagic, abi.MountMagic), anyOf(abi.MountFlags))},
		{"data", mountString(text, usesData)},
	}),
	sys("umount", args{{"name", path}}),
	sys("umount2", args{{"name", path}, {"flags", flags(u32, abi.UmountFlags)}}),
	sys("pivot_root", args{{"new_root", path}, {"put_old", path}}),

	sys("fsopen", args{{"_fs_name", label}, {"flags", flags(u32, abi.FsopenFlags)}}).returns(fd),
	sys("fspick", args{{"dfd", dirFD}, {"path", path}, {"flags", flags(u32, abi.FspickFlags)}}).returns(fd),
	sys("fsconfig", args{{"fd", fd}, {"cmd", enum(u32, abi.FsconfigCommands)}, {"_key", ptr}, {"_value", ptr}, {"aux", i32}}).on("cmd", abi.FsconfigCommands,
		is("FSCONFIG_SET_FLAG", args{{"_key", label}, {"_value", ptr}, {"aux", i32}}),
		is("FSCONFIG_SET_STRING", args{{"_key", label}, {"_value", label}, {"aux", i32}}),
		is("FSCONFIG_SET_BINARY", args{{"_key", label}, {"_value", in(binary(by("aux")))}, {"aux", i32}}),
		is("FSCONFIG_SET_PATH FSCONFIG_SET_PATH_EMPTY", args{{"_key", label}, {"_value", path}, {"aux", dirFD}}),
		is("FSCONFIG_SET_FD", args{{"_key", label}, {"_value", ptr}, {"aux", fd}}),
	).in(groupFile | groupString),
	sys("fsmount", args{{"fs_fd", fd}, {"flags", flags(u32, abi.FsmountFlags)}, {"attr_flags", flags(u32, abi.MountAttributes)}}).returns(fd),
	sys("open_tree", args{{"dfd", dirFD}, {"filename", path}, {"flags", openTreeFlags}}).returns(fd),
	sys("open_tree_attr", args{{"dfd", dirFD}, {"filename", path}, {"flags", openTreeFlags}, {"uattr", mountAttr}, {"usize", ulong}}).returns(fd),
	sys("move_mount", args{
		{"from_dfd", dirFD}, {"from_pathname", path}, {"to_dfd", dirFD}, {"to_pathname", path}, {"flags", flags(u32, abi.MoveMountFlags)},
	}),
	sys("mount_setattr", args{{"dfd", dirFD}, {"path", path}, {"flags", atFlags}, {"uattr", mountAttr}, {"usize", ulong}}),
	sys("statmount", args{{"req", mountRequest}, {"buf", out(statmount)}, {"bufsize", ulong}, {"flags", hex(u32)}}),
	sys("listmount", args{
		{"req", mountRequest}, {"mnt_ids", out(array(hex(u64), byResult))}, {"nr_mnt_ids", ulong}, {"flags", flags(u32, abi.ListmountFlags)},
	}),

	sys("swapon", args{{"specialfile", path}, {"swap_flags", flags(u32, abi.SwapFlags)}}),
	sys("swapoff", args{{"specialfile", path}}),
	sys("sysfs", args{{"option", i32}, {"arg1", hex(ulong)}, {"arg2", hex(ulong)}}).on("option", nil,
		is("1", args{{"arg1", label}}),
		is("2", args{{"arg1", u32}, {"arg2", ptr}}),
		is("3", nil),
	),

	quotaCall("quotactl", field{"cmd", quotaCommand}, field{"special", path}),
	quotaCall("quotactl_fd", field{"fd", fd}, field{"cmd", quotaCommand}),
}

const quotaType = 0xff

var (
	quotaCommand = bitfield(u32, oneOf(^uint64(quotaType), abi.QuotaCommands), oneOf(quotaType, abi.QuotaTypes))
	quotaFields  = append(
		each(u64, "dqb_bhardlimit dqb_bsoftlimit dqb_curspace dqb_ihardlimit dqb_isoftlimit dqb_curinodes dqb_btime dqb_itime"),
		field{"dqb_valid", flags(u32, abi.QuotaFields)})
	quotaInfo = structure(append(each(u64, "dqi_bgrace dqi_igrace"), each(hex(u32), "dqi_flags dqi_valid")...))
)

func quotaCall(name string, first, second field) *row {
	rest := func(id, addr *kind) args {
		if first.name == "cmd" {
			return args{second, {"id", id}, {"addr", addr}}
		}
		return args{{"id", id}, {"addr", addr}}
	}
	format := enum(u32, abi.QuotaFormats)
	return sys(name, args{first, second, {"id", owner}, {"addr", ptr}}).onBits("cmd", ^uint64(quotaType), abi.QuotaCommands,
		is("Q_QUOTAON", rest(format, path)),
		is("Q_SYNC Q_QUOTAOFF", rest(ignored, ignored)),
		is("Q_GETFMT", rest(ignored, out(format))),
		is("Q_GETINFO", rest(ignored, out(quotaInfo))),
		is("Q_SETINFO", rest(ignored, in(quotaInfo))),
		is("Q_GETQUOTA", rest(owner, out(structure(quotaFields)))),
		is("Q_SETQUOTA", rest(owner, in(structure(quotaFields)))),
		is("Q_GETNEXTQUOTA", rest(owner, out(structure(slices.Concat(quotaFields, fields{{"dqb_id", owner}}))))),
	).also(func() []*record { return xfsQuotaCases(rest) })
}

// xfsQuotaCases declares the commands that began with XFS. rest gives a case its arguments.
func xfsQuotaCases(rest func(id, addr *kind) args) []*record {
	i8, state, types := signed(u8), flags(u32, abi.XFSQuotaFlags), flags(u32, abi.XFSQuotaTypes)
	limits := structure(slices.Concat(
		fields{{"d_version", i8}, {"d_flags", types.storedAs(u8)}, {"d_fieldmask", flags(u16, abi.XFSQuotaFields)}, {"d_id", u32}},
		each(u64, "d_blk_hardlimit d_blk_softlimit d_ino_hardlimit d_ino_softlimit d_bcount d_icount"),
		each(i32, "d_itimer d_btimer"), each(u16, "d_iwarns d_bwarns"), each(i8.nonzero(), "d_itimer_hi d_btimer_hi d_rtbtimer_hi"),
		each(u64, "d_rtb_hardlimit d_rtb_softlimit d_rtbcount"), fields{{"d_rtbtimer", i32}, {"d_rtbwarns", u16}}))
	file := fields{{"qfs_ino", u64}, {"qfs_nblks", u64}, {"qfs_nextents", u32}}
	head := fields{{"qs_version", i8}, {"qs_flags", state.storedAs(u16)}}
	tail := append(each(i32, "qs_btimelimit qs_itimelimit qs_rtbtimelimit"), each(u16, "qs_bwarnlimit qs_iwarnlimit")...)
	status := structure(slices.Concat(head, fields{{"", pad(1)}}, each(structure(file), "qs_uquota qs_gquota"), fields{{"qs_incoredqs", u32}}, tail))
	versioned := structure(slices.Concat(head, fields{{"qs_incoredqs", u32}},
		each(structure(slices.Concat(file, fields{{"", pad(4)}})), "qs_uquota qs_gquota qs_pquota"), tail))
	unusedID := owner.showIf(unusedArg.visible)
	with := func(id, addr *kind) args { return rest(id, refined("addr", ptr, addr).kind) }
	return []*record{
		is("Q_XQUOTAON Q_XQUOTAOFF", with(unusedID, in(state))),
		is("Q_XQUOTARM", with(unusedID, in(types))),
		is("Q_XGETQUOTA Q_XGETNEXTQUOTA", with(owner, out(limits))),
		is("Q_XSETQLIM", with(owner, in(limits))),
		is("Q_XGETQSTAT", with(unusedID, out(status))),
		is("Q_XGETQSTATV", with(unusedID, out(versioned))),
		is("Q_XQUOTASYNC", rest(unusedID, ptr.showIf(unusedArg.visible))),
	}
}
