package decode

import (
	"bytes"

	"sysreel/internal/abi"
	"sysreel/internal/event/value"
)

var (
	atFlags     = flags(u32, abi.AtFlags)
	accessMode  = flags(u32, abi.AccessModes)
	renameFlags = flags(u32, abi.RenameFlags)

	// device is a dev_t as the kernel encodes it for user space.
	device = u32.shownBy(func(d *Decoder, v datum) {
		d.w.BeginStruct(value.Device)
		d.w.Field("major")
		d.w.Uint(v.n>>8&0xfff | v.n>>32&^0xfff)
		d.w.Field("minor")
		d.w.Uint(v.n&0xff | v.n>>12&0xffffff00)
		d.w.EndStruct(false)
	})
	nodeDevice = device.showIf(func(d *Decoder) bool { return isDevice(d.get("mode")) })

	// linkTarget is a path and so is not cut, except in the strace format, where it is cut
	// like a buffer.
	linkTarget = &kind{
		measure: measured(1, 1),
		show:    func(d *Decoder, v datum) { d.w.String(v.b, v.cut()) },
		extent: &extent{length: byResult, limit: func(o *Options, _ int) int {
			if o.Strace {
				return o.StringLimit
			}
			return pathMax
		}},
	}
	workingDirectory = blob(byResult, pathMax, func(d *Decoder, v datum) {
		d.w.String(bytes.TrimSuffix(v.b, []byte{0}), v.cut())
	})

	fileAttr = structure(append(fields{{"fa_xflags", flags(u64, abi.FileXflags)}},
		each(u32, "fa_extsize fa_nextents fa_projid fa_cowextsize")...))
)

func isDevice(mode uint64) bool {
	const fileType, character, block = 0o170000, 0o020000, 0o060000
	return mode&fileType == character || mode&fileType == block
}

// pathCalls act on the names of files, and on their attributes.
var pathCalls = []*row{
	sys("access", args{{"filename", path}, {"mode", accessMode}}),
	sys("faccessat", args{{"dfd", dirFD}, {"filename", path}, {"mode", accessMode}}),
	sys("faccessat2", args{{"dfd", dirFD}, {"filename", path}, {"mode", accessMode}, {"flags", flags(u32, abi.AccessAtFlags)}}),

	sys("getcwd", args{{"buf", out(workingDirectory)}, {"size", ulong}}).in(groupFile),
	sys("chdir", args{{"filename", path}}),
	sys("fchdir", args{{"fd", fd}}),
	sys("chroot", args{{"filename", path}}),
	sys("fchroot", args{{"fd", fd}, {"flags", hex(u32)}}),

	sys("mkdir", args{{"pathname", path}, {"mode", mode}}),
	sys("mkdirat", args{{"dfd", dirFD}, {"pathname", path}, {"mode", mode}}),
	sys("mknod", args{{"filename", path}, {"mode", mode}, {"dev", nodeDevice}}),
	sys("mknodat", args{{"dfd", dirFD}, {"filename", path}, {"mode", mode}, {"dev", nodeDevice}}),
	sys("rmdir", args{{"pathname", path}}),
	sys("unlink", args{{"pathname", path}}),
	sys("unlinkat", args{{"dfd", dirFD}, {"pathname", path}, {"flag", atFlags}}),
	sys("rename", args{{"oldname", path}, {"newname", path}}),
	sys("renameat", args{{"olddfd", dirFD}, {"oldname", path}, {"newdfd", dirFD}, {"newname", path}}),
	sys("renameat2", args{{"olddfd", dirFD}, {"oldname", path}, {"newdfd", dirFD}, {"newname", path}, {"flags", renameFlags}}),
	sys("link", args{{"oldname", path}, {"newname", path}}),
	sys("linkat", args{{"olddfd", dirFD}, {"oldname", path}, {"newdfd", dirFD}, {"newname", path}, {"flags", atFlags}}),
	sys("symlink", args{{"oldname", path}, {"newname", path}}),
	sys("symlinkat", args{{"oldname", path}, {"newdfd", dirFD}, {"newname", path}}),
	sys("readlink", args{{"path", path}, {"buf", out(linkTarget)}, {"bufsiz", i32}}),
	sys("readlinkat", args{{"dfd", dirFD}, {"pathname", path}, {"buf", out(linkTarget)}, {"bufsiz", i32}}),

	sys("umask", args{{"mask", mode}}).returns(mode),
	sys("chmod", args{{"filename", path}, {"mode", mode}}),
	sys("fchmod", args{{"fd", fd}, {"mode", mode}}),
	sys("fchmodat", args{{"dfd", dirFD}, {"filename", path}, {"mode", mode}}),
	sys("fchmodat2", args{{"dfd", dirFD}, {"filename", path}, {"mode", mode}, {"flags", atFlags}}),
	sys("fchownat", args{{"dfd", dirFD}, {"filename", path}, {"user", owner}, {"group", owner}, {"flag", atFlags}}),
	sys("file_getattr", args{{"dfd", dirFD}, {"filename", path}, {"ufattr", out(sized(fileAttr, by("usize")))}, {"usize", ulong}, {"at_flags", atFlags}}),
	sys("file_setattr", args{{"dfd", dirFD}, {"filename", path}, {"ufattr", in(extensible(fileAttr, by("usize")))}, {"usize", ulong}, {"at_flags", atFlags}}),

	sys("utime", args{{"filename", path}, {"times", in(structure(each(seconds, "actime modtime")))}}),
	sys("utimes", args{{"filename", path}, {"utimes", in(inline(dated(timeval, 6), 2))}}),
	sys("futimesat", args{{"dfd", dirFD}, {"filename", path}, {"utimes", in(inline(dated(timeval, 6), 2))}}),
	sys("utimensat", args{{"dfd", dirFD}, {"filename", path}, {"utimes", fileTimes(timespec)}, {"flags", atFlags}}),
	sys("utimensat_time64", args{{"dfd", dirFD}, {"filename", path}, {"utimes", fileTimes(timespec64)}, {"flags", atFlags}}),
}

// fileTimes points to two of spec, each of which may be UTIME_NOW or UTIME_OMIT.
func fileTimes(spec *kind) *kind {
	date := dated(spec, 9)
	return in(inline(spec.shownBy(func(d *Decoder, v datum) {
		if name, ok := d.constant(abi.UtimeSpecials, word(v.b[len(v.b)/2:]), anyBit); ok {
			d.w.Enum(name)
		} else {
			date.show(d, v)
		}
	}), 2))
}
