package decode

import (
	"slices"
	"strings"

	"sysreel/internal/abi"
)

// statOf is a struct stat. A brief format shows its mode and then its size, or
// for a device its number.
func statOf(parts ...fields) *kind {
	f := slices.Concat(parts...)
	for i := range f {
		switch k := f[i].kind; f[i].name {
		case "st_mode":
		case "st_size":
			f[i].kind = k.showIf(func(d *Decoder) bool { return !d.w.Brief() || !isDevice(d.get("st_mode")) })
		case "st_rdev":
			f[i].kind = k.showIf(func(d *Decoder) bool { return isDevice(d.get("st_mode")) })
		default:
			f[i].kind = k.verbose()
		}
	}
	return structure(f).printedAs("st_mode st_size st_rdev st_uid st_gid st_nlink st_dev st_ino")
}

var (
	mode32    = mode.storedAs(u32)
	device64  = device.storedAs(u64)
	statTimes = each(long, "st_atime st_atime_nsec st_mtime st_mtime_nsec st_ctime st_ctime_nsec")

	stat = statOf(fields{
		{"st_dev", device64}, {"st_ino", u64}, {"st_nlink", u64}, {"st_mode", mode32}, {"st_uid", owner}, {"st_gid", owner},
		{"st_rdev", device64}, {"st_size", i64}, {"st_blksize", i64}, {"st_blocks", i64},
	}, statTimes).except(abi.ARM64, statOf(fields{
		{"st_dev", device64}, {"st_ino", u64}, {"st_mode", mode32}, {"st_nlink", u32}, {"st_uid", owner}, {"st_gid", owner},
		{"st_rdev", device64}, {"", pad(8)}, {"st_size", i64}, {"st_blksize", i32}, {"st_blocks", i64},
	}, statTimes)).except(abi.I386, statOf(fields{
		{"st_dev", device}, {"st_ino", u32}, {"st_mode", mode}, {"st_nlink", u16}, {"st_uid", owner16}, {"st_gid", owner16},
		{"st_rdev", device}, {"st_size", u32}, {"st_blksize", u32}, {"st_blocks", u32},
	}, statTimes))

	stat64 = statOf(fields{
		{"st_dev", device64}, {"", pad(8)}, {"st_mode", mode32}, {"st_nlink", u32}, {"st_uid", owner}, {"st_gid", owner},
		{"st_rdev", device64}, {"", pad(4)}, {"st_size", i64}, {"st_blksize", u32}, {"st_blocks", u64},
	}, statTimes, fields{{"st_ino", u64}})

	oldStat = statOf(fields{
		{"st_dev", device.storedAs(u16)}, {"st_ino", u16}, {"st_mode", mode}, {"st_nlink", u16},
		{"st_uid", owner16}, {"st_gid", owner16}, {"st_rdev", device.storedAs(u16)}, {"st_size", u32},
	}, each(u32, "st_atime st_mtime st_ctime"))
)

var (
	statxMask  = flags(u32, abi.StatxMask)
	statxFlags = bitfield(u32, oneOf(statxSyncType, abi.StatxSync), anyOf(abi.AtFlags))
	statxTime  = structure(fields{{"tv_sec", i64}, {"tv_nsec", u32}, {"", pad(4)}}).verbose()

	// Each field counts only if stx_mask has its bit.
	statx = structure(fields{
		{"stx_mask", statxMask}, {"stx_blksize", u32.verbose()}, {"stx_attributes", flags(u64, abi.StatxAttributes)},
		{"stx_nlink", stx(0x4, u32.verbose())}, {"stx_uid", stx(0x8, owner.verbose())}, {"stx_gid", stx(0x10, owner.verbose())},
		{"stx_mode", stx(0x3, mode)}, {"stx_ino", stx(0x100, alignedU64.verbose())},
		{"stx_size", stx(0x200, u64)}, {"stx_blocks", stx(0x400, u64.verbose())},
		{"stx_attributes_mask", flags(u64, abi.StatxAttributes).verbose()},
		{"stx_atime", stx(0x20, statxTime)}, {"stx_btime", stx(0x800, statxTime)},
		{"stx_ctime", stx(0x80, statxTime)}, {"stx_mtime", stx(0x40, statxTime)},
		{"stx_rdev_major", u32.verbose()}, {"stx_rdev_minor", u32.verbose()},
		{"stx_dev_major", u32.verbose()}, {"stx_dev_minor", u32.verbose()},
		{"stx_mnt_id", stx(0x1000|0x4000, u64.verbose())},
		{"stx_dio_mem_align", stx(0x2000, u32.verbose())}, {"stx_dio_offset_align", stx(0x2000, u32.verbose())},
		{"stx_subvol", stx(0x8000, u64.verbose())},
		{"stx_atomic_write_unit_min", stx(0x10000, u32.verbose())}, {"stx_atomic_write_unit_max", stx(0x10000, u32.verbose())},
		{"stx_atomic_write_segments_max", stx(0x10000, u32.verbose())}, {"stx_dio_read_offset_align", stx(0x20000, u32.verbose())},
	})

	statfs   = statfsOf(ulong)
	statfs64 = statfsOf(u64)
)

const statxSyncType = 0x6000

func stx(bits uint64, k *kind) *kind { return k.ifSet("stx_mask", bits) }

func statfsOf(count *kind) *kind {
	return structure(slices.Concat(
		fields{{"f_type", special(hex(ulong), abi.FSMagics)}, {"f_bsize", ulong}},
		each(count, "f_blocks f_bfree f_bavail f_files f_ffree"),
		fields{
			{"f_fsid", structure(fields{{"val", inline(hex(u32), 2)}})},
			{"f_namelen", ulong}, {"f_frsize", ulong}, {"f_flags", flags(ulong, abi.StatfsFlags)},
		}))
}

// statForms declares stat, lstat and fstat for one struct. Each name takes the place of the * in format.
func statForms(format string, k *kind) []*row {
	name := func(call string) string { return strings.Replace(format, "*", call, 1) }
	return []*row{
		sys(name("stat"), args{{"filename", path}, {"statbuf", out(k)}}).in(groupStat),
		sys(name("lstat"), args{{"filename", path}, {"statbuf", out(k)}}).in(groupLstat),
		sys(name("fstat"), args{{"fd", fd}, {"statbuf", out(k)}}).in(groupFstat),
	}
}

var statCalls = slices.Concat(statForms("*", stat), statForms("*64", stat64), statForms("old*", oldStat), []*row{
	sys("newfstatat", args{{"dfd", dirFD}, {"filename", path}, {"statbuf", out(stat)}, {"flag", atFlags}}).in(groupFstat),
	sys("fstatat64", args{{"dfd", dirFD}, {"filename", path}, {"statbuf", out(stat64)}, {"flag", atFlags}}).in(groupFstat),
	sys("statx", args{{"dfd", dirFD}, {"filename", path}, {"flags", statxFlags}, {"mask", statxMask}, {"buffer", out(statx)}}).in(groupFstat),

	sys("statfs", args{{"pathname", path}, {"buf", out(statfs)}}).in(groupStatfs),
	sys("fstatfs", args{{"fd", fd}, {"buf", out(statfs)}}).in(groupFstatfs),
	sys("statfs64", args{{"pathname", path}, {"sz", ulong}, {"buf", out(statfs64)}}).in(groupStatfs),
	sys("fstatfs64", args{{"fd", fd}, {"sz", ulong}, {"buf", out(statfs64)}}).in(groupFstatfs),
	sys("ustat", args{{"dev", device}, {"ubuf", out(structure(fields{{"f_tfree", i32}, {"f_tinode", ulong}}))}}).in(groupUstat),
})
