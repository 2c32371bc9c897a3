package decode

import (
	"slices"

	"sysreel/internal/abi"
)

// utsnameOf is a struct utsname with strings of that size, and the named ones
// after the first two.
func utsnameOf(size int, more string) *kind {
	return out(structure(append(each(chars(size), "sysname nodename"), each(chars(size).verbose(), more)...)))
}

const kexecArch = 0xffff0000

var (
	sysinfo = structure(slices.Concat(
		fields{{"uptime", long}, {"loads", inline(ulong, 3)}},
		each(ulong, "totalram freeram sharedram bufferram totalswap freeswap"),
		fields{{"procs", u16}}, each(ulong, "totalhigh freehigh"), fields{{"mem_unit", u32}}))

	kexecSegment = structure(fields{{"buf", ptr}, {"bufsz", ulong}, {"mem", ptr}, {"memsz", ulong}})

	lsmAttribute = enum(u32, abi.LSMAttributes)
	lsmID        = enum(u64, abi.LSMIDs)
	// Only the first of several contexts is shown.
	lsmContext = structure(fields{
		{"id", lsmID}, {"flags", hex(u64)}, {"len", u64}, {"ctx_len", u64},
		{"ctx", octets(256).trailing().shownBy(func(d *Decoder, v datum) {
			n := d.get("ctx_len")
			d.w.Buffer(v.b[:min(n, uint64(len(v.b)))], n > uint64(len(v.b)))
		})},
	})
)

var systemCalls = append(alike("sethostname setdomainname", args{{"name", in(buffer(by("len")))}, {"len", i32}}),
	sys("uname", args{{"name", utsnameOf(65, "release version machine domainname")}}),
	sys("olduname", args{{"name", utsnameOf(65, "release version machine")}}),
	sys("oldolduname", args{{"name", utsnameOf(9, "release version machine")}}),
	sys("sysinfo", args{{"info", out(sysinfo)}}),
	sys("getrandom", args{{"ubuf", out(binary(byResult))}, {"len", ulong}, {"flags", flags(u32, abi.GetrandomFlags)}}),
	sys("syslog", args{{"type", enum(u32, abi.SyslogActions)}, {"buf", ptr}, {"len", i32}}).on("type", abi.SyslogActions,
		is("SYSLOG_ACTION_READ SYSLOG_ACTION_READ_ALL SYSLOG_ACTION_READ_CLEAR", args{{"buf", out(buffer(byResult))}, {"len", i32}}),
		is("SYSLOG_ACTION_CLOSE SYSLOG_ACTION_OPEN SYSLOG_ACTION_CLEAR SYSLOG_ACTION_CONSOLE_OFF SYSLOG_ACTION_CONSOLE_ON "+
			"SYSLOG_ACTION_SIZE_UNREAD SYSLOG_ACTION_SIZE_BUFFER", nil),
	),
	sys("acct", args{{"name", path}}),
	sys("uselib", args{{"library", path}}),
	sys("vhangup", nil),
	sys("iopl", args{{"level", u32}}),
	sys("ioperm", args{{"from", hex(ulong)}, {"num", hex(ulong)}, {"turn_on", i32}}),
	sys("vm86old", args{{"user_vm86", ptr}}),
	sys("vm86", args{{"cmd", ulong}, {"arg", hex(ulong)}}),

	sys("reboot", append(each(enum(u32, abi.RebootMagics), "magic1 magic2"), field{"cmd", enum(u32, abi.RebootCommands)})).on("cmd", abi.RebootCommands,
		is("LINUX_REBOOT_CMD_RESTART2", args{{"arg", label}}),
	),
	sys("kexec_load", args{
		{"entry", ptr}, {"nr_segments", ulong}, {"segments", in(array(kexecSegment, by("nr_segments")))},
		{"flags", bitfield(ulong, oneOf(kexecArch, abi.KexecArches), anyOf(abi.KexecFlags))},
	}),
	sys("kexec_file_load", args{
		{"kernel_fd", fd}, {"initrd_fd", fd}, {"cmdline_len", ulong}, {"cmdline_ptr", in(buffer(by("cmdline_len")))},
		{"flags", flags(ulong, abi.KexecFileFlags)},
	}),
	sys("init_module", args{{"umod", ptr}, {"len", ulong}, {"uargs", label}}),
	sys("finit_module", args{{"fd", fd}, {"uargs", label}, {"flags", flags(u32, abi.ModuleInitFlags)}}),
	sys("delete_module", args{{"name_user", label}, {"flags", statusFlags}}),

	sys("lsm_get_self_attr", args{
		{"attr", lsmAttribute}, {"ctx", out(sized(lsmContext, behind("size")))}, {"size", inout(u32)}, {"flags", flags(u32, abi.LSMFlags)},
	}),
	sys("lsm_set_self_attr", args{{"attr", lsmAttribute}, {"ctx", in(sized(lsmContext, by("size")))}, {"size", u32}, {"flags", hex(u32)}}),
	sys("lsm_list_modules", args{{"ids", out(array(lsmID, byResult))}, {"size", inout(u32)}, {"flags", hex(u32)}}),
)

// retiredCalls have a number, but no kernel that sysreel runs on implements them.
// Each is shown with as many arguments as it once took.
var retiredCalls = slices.Concat(
	alike("break ftime idle lock mpx prof", nil),
	alike("_sysctl get_kernel_syms", rawArgs[:1]),
	alike("bdflush create_module gtty stty ulimit", rawArgs[:2]),
	alike("nfsservctl security tuxcall", rawArgs[:3]),
	alike("epoll_ctl_old epoll_wait_old profil", rawArgs[:4]),
	alike("afs_syscall getpmsg putpmsg query_module vserver", rawArgs[:5]),
	[]*row{sys("lookup_dcookie", args{{"cookie64", u64}, {"buf", out(buffer(byResult))}, {"len", ulong}})},
)
