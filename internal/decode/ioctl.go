package decode

import (
	"slices"

	"sysreel/internal/abi"
	"sysreel/internal/event/value"
)

var ioctlCalls = []*row{
	sys("ioctl", args{{"fd", fd}, {"cmd", ioctlCommand}, {"arg", hex(ulong)}}).on("cmd", abi.IoctlCommands,
		slices.Concat(terminalIoctls, fileIoctls, blockIoctls, socketIoctls, otherIoctls)...),
}

// sharedIoctls are the commands whose number has two names. strace prints both names, or
// the one that sysreel does not use.
var sharedIoctls = map[uint64]string{
	0x5402:     "SNDCTL_TMR_START or TCSETS",
	0x5403:     "SNDCTL_TMR_STOP or TCSETSW",
	0x5404:     "SNDCTL_TMR_CONTINUE or TCSETSF",
	0x40046602: "FS_IOC32_SETFLAGS",
	0x80046601: "FS_IOC32_GETFLAGS",
	0x40049409: "BTRFS_IOC_CLONE or FICLONE",
	0x4020940d: "BTRFS_IOC_CLONE_RANGE or FICLONERANGE",
}

var (
	namedIoctl   = special(u32.shownBy(showIoctlParts), abi.IoctlCommands)
	ioctlCommand = namedIoctl.briefly(u32.shownBy(func(d *Decoder, v datum) {
		if names, ok := sharedIoctls[v.n]; ok {
			d.w.Enum(value.Name{Full: names})
		} else {
			namedIoctl.show(d, v)
		}
	}))
	ioctlDirection = flags(u32, abi.IoctlDirections)
)

func showIoctlParts(d *Decoder, v datum) {
	d.w.BeginStruct(value.Ioctl)
	d.w.Field("dir")
	ioctlDirection.show(d, datum{n: v.n >> 30})
	d.w.Field("type")
	d.w.Hex(v.n >> 8 & 0xff)
	d.w.Field("nr")
	d.w.Hex(v.n & 0xff)
	d.w.Field("size")
	d.w.Uint(v.n >> 16 & 0x3fff)
	d.w.EndStruct(false)
}

var (
	inodeFlags = flags(u32, abi.InodeFlags)
	fsxattr    = structure(append(fields{{"fsx_xflags", flags(u32, abi.FileXflags)}},
		each(u32, "fsx_extsize fsx_nextents fsx_projid fsx_cowextsize")...))
)

var fileIoctls = []*record{
	is("FIOCLEX FIONCLEX FIFREEZE FITHAW", nil),
	is("FIONREAD FIGETBSZ FS_IOC_GETVERSION FS_IOC32_GETVERSION", argument(out(i32))),
	is("FIONBIO FIOASYNC FS_IOC_SETVERSION FS_IOC32_SETVERSION", argument(in(i32))),
	is("FIOQSIZE", argument(out(i64))),
	is("FIBMAP", argument(inout(i32))),
	is("FICLONE", argument(fd.briefly(i32))),
	is("FICLONERANGE", argument(in(structure(append(
		fields{{"src_fd", fd}, {"", pad(4)}}, each(u64, "src_offset src_length dest_offset")...))))),
	is("FITRIM", argument(in(structure(fields{{"start", hex(u64)}, {"len", u64}, {"minlen", u64}})))),
	is("FS_IOC_GETFLAGS FS_IOC32_GETFLAGS", argument(out(inodeFlags))),
	is("FS_IOC_SETFLAGS FS_IOC32_SETFLAGS", argument(in(inodeFlags))),
	is("FS_IOC_FSGETXATTR", argument(out(fsxattr))),
	is("FS_IOC_FSSETXATTR", argument(in(fsxattr))),
	is("FS_IOC_GETFSLABEL", argument(out(chars(256)))),
	is("FS_IOC_SETFSLABEL", argument(label)),
	is("FS_IOC_FIEMAP", argument(typed(updated, "fiemap"))),
}

var blockIoctls = []*record{
	is("BLKRRPART BLKFLSBUF BLKTRACESTART BLKTRACESTOP BLKTRACETEARDOWN LOOP_CLR_FD LOOP_SET_CAPACITY LOOP_CTL_GET_FREE", nil),
	is("BLKROGET BLKSSZGET BLKBSZGET BLKALIGNOFF", argument(out(i32))),
	is("BLKIOMIN BLKIOOPT BLKPBSZGET BLKDISCARDZEROES BLKGETZONESZ BLKGETNRZONES", argument(out(u32))),
	is("BLKSECTGET BLKROTATIONAL", argument(out(u16))),
	is("BLKGETSIZE BLKRAGET BLKFRAGET", argument(out(ulong))),
	is("BLKGETSIZE64 BLKGETDISKSEQ", argument(out(u64))),
	is("BLKROSET BLKBSZSET", argument(in(i32))),
	is("BLKRASET BLKFRASET LOOP_SET_DIRECT_IO LOOP_SET_BLOCK_SIZE", argument(ulong)),
	is("LOOP_CTL_ADD LOOP_CTL_REMOVE", argument(i32)),
	is("BLKDISCARD BLKSECDISCARD BLKZEROOUT", argument(in(inline(u64, 2)))),
	is("BLKPG", argument(typed(in, "blkpg_ioctl_arg"))),
	is("LOOP_SET_FD LOOP_CHANGE_FD", argument(fd)),
	is("LOOP_GET_STATUS64", argument(typed(out, "loop_info64"))),
	is("LOOP_SET_STATUS64", argument(typed(in, "loop_info64"))),
	is("LOOP_CONFIGURE", argument(typed(in, "loop_config"))),
}

var (
	interfaceName  = field{"ifr_name", chars(16)}
	interfaceFlags = flags(u16, abi.InterfaceFlags)
	// shortAddress is a struct sockaddr in its own 16 bytes.
	shortAddress    = octets(16).shownBy(sockaddr.show)
	hardwareAddress = structure(fields{{"sa_family", enum(u16, abi.HardwareTypes)}, {"sa_data", octets(14).shownBy(showHardwareAddress)}})

	// interfaceEntry is a whole struct ifreq, whose union is as large as a struct ifmap.
	interfaceEntry = structure(fields{interfaceName, {"ifr_addr", shortAddress}, {"", pad(8).except(abi.I386, absent)}})
	interfaceList  = answered(
		structure(fields{{"ifc_len", i32}, {"ifc_buf", ptr}}),
		structure(fields{{"ifc_len", i32}, {"ifc_buf", follow(array(interfaceEntry, by("ifc_len").inBytes()))}}))
)

// showHardwareAddress shows all 14 bytes if the family's address length is not known.
func showHardwareAddress(d *Decoder, v datum) {
	const ethernet, loopback, macSize = 1, 772, 6
	if family := d.get("sa_family"); family == ethernet || family == loopback {
		v.b = v.b[:macSize]
	}
	d.w.Binary(v.b, false)
}

// property declares the commands that get and set one member of a struct ifreq.
func property(get, set, name string, k *kind) []*record {
	request := structure(fields{interfaceName, {name, k}})
	return []*record{is(get, argument(answered(structure(fields{interfaceName}), request))), is(set, argument(in(request)))}
}

var socketIoctls = slices.Concat(
	property("SIOCGIFINDEX", "SIOCBRADDIF SIOCBRDELIF", "ifr_ifindex", i32),
	property("SIOCGIFFLAGS", "SIOCSIFFLAGS", "ifr_flags", interfaceFlags),
	property("SIOCGIFMTU", "SIOCSIFMTU", "ifr_mtu", i32),
	property("SIOCGIFMETRIC", "SIOCSIFMETRIC", "ifr_metric", i32),
	property("SIOCGIFTXQLEN", "SIOCSIFTXQLEN", "ifr_qlen", i32),
	property("SIOCGIFADDR", "SIOCSIFADDR", "ifr_addr", shortAddress),
	property("SIOCGIFDSTADDR", "SIOCSIFDSTADDR", "ifr_dstaddr", shortAddress),
	property("SIOCGIFBRDADDR", "SIOCSIFBRDADDR", "ifr_broadaddr", shortAddress),
	property("SIOCGIFNETMASK", "SIOCSIFNETMASK", "ifr_netmask", shortAddress),
	property("SIOCGIFHWADDR", "SIOCSIFHWADDR", "ifr_hwaddr", hardwareAddress),
	[]*record{
		is("SIOCGIFNAME", argument(answered(
			structure(fields{{"", pad(16)}, {"ifr_ifindex", i32}}),
			structure(fields{interfaceName, {"ifr_ifindex", i32}}).printedAs("ifr_ifindex")))),
		is("SIOCSIFNAME", argument(in(structure(fields{interfaceName, {"ifr_newname", chars(16)}})))),
		is("SIOCETHTOOL", argument(in(structure(fields{interfaceName, {"ifr_data", ptr}})))),
		is("TUNSETIFF TUNGETIFF", argument(updated(structure(fields{interfaceName, {"ifr_flags", hex(u16)}})))),
		is("SIOCGIFCONF", argument(interfaceList)),
		is("SIOCBRADDBR SIOCBRDELBR", argument(label)),
		is("FIOGETOWN SIOCGPGRP SIOCATMARK SIOCOUTQNSD", argument(out(i32))),
		is("FIOSETOWN SIOCSPGRP", argument(in(i32))),
		is("SIOCGSTAMP_OLD", argument(out(timeval))),
		is("SIOCGSTAMPNS_OLD", argument(out(timespec))),
	},
)

var otherIoctls = []*record{
	is("RNDZAPENTCNT RNDCLEARPOOL RNDRESEEDCRNG TUNDETACHFILTER", nil),
	is("SIOCGSKNS TUNGETDEVNETNS NS_GET_USERNS NS_GET_PARENT", nil).returns(fd),
	is("NS_GET_NSTYPE", nil).explained(hex(u32), "", flags(u32, abi.CloneFlags)),
	is("NS_GET_OWNER_UID RNDGETENTCNT", argument(out(u32))),

	is("PERF_EVENT_IOC_ID", argument(out(u64))),
	is("PERF_EVENT_IOC_PERIOD SECCOMP_IOCTL_NOTIF_ID_VALID", argument(in(u64))),
	is("PERF_EVENT_IOC_SET_OUTPUT PERF_EVENT_IOC_SET_BPF", argument(fd)),
	is("PERF_EVENT_IOC_SET_FILTER", argument(label)),
	is("PERF_EVENT_IOC_MODIFY_ATTRIBUTES", argument(in(perfAttributes))),

	is("SECCOMP_IOCTL_NOTIF_RECV", argument(typed(out, "seccomp_notif"))),
	is("SECCOMP_IOCTL_NOTIF_SEND", argument(typed(in, "seccomp_notif_resp"))),
	is("SECCOMP_IOCTL_NOTIF_ADDFD", argument(typed(in, "seccomp_notif_addfd"))),

	is("UFFDIO_API", argument(typed(updated, "uffdio_api"))),
	is("UFFDIO_REGISTER", argument(typed(updated, "uffdio_register"))),
	is("UFFDIO_UNREGISTER UFFDIO_WAKE", argument(typed(in, "uffdio_range"))),
	is("UFFDIO_COPY", argument(typed(updated, "uffdio_copy"))),
	is("UFFDIO_ZEROPAGE", argument(typed(updated, "uffdio_zeropage"))),
	is("UFFDIO_WRITEPROTECT", argument(typed(in, "uffdio_writeprotect"))),
}
