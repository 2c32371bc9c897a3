package decode

import (
	"slices"

	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
)

// The flags of open that make it read its mode, O_CREAT and __O_TMPFILE, and its
// access mode. They are the same on every ABI.
const (
	openCreates = 0o100 | 0o20000000
	openAccess  = 0o3
)

var (
	fileOpenFlags = bitfield(u32, oneOf(openAccess, abi.OpenAccess), anyOf(abi.OpenFlags))
	// statusFlags are open flags with no access mode.
	statusFlags = flags(u32, abi.OpenFlags)
	createMode  = mode.ifSet("flags", openCreates)

	openHow = in(extensible(structure(fields{
		{"flags", fileOpenFlags.storedAs(u64)},
		{"mode", mode.storedAs(u64).showIf(func(d *Decoder) bool {
			return d.get("flags")&openCreates != 0 || d.get("mode") != 0
		})},
		{"resolve", flags(u64, abi.ResolveFlags)},
	}), by("usize")))

	fileHandle = structure(fields{
		{"handle_bytes", u32}, {"handle_type", i32},
		{"f_handle", octets(maxHandleSize).trailing().shownBy(func(d *Decoder, v datum) {
			n := d.get("handle_bytes")
			d.w.Binary(v.b[:min(n, uint64(len(v.b)))], n > uint64(len(v.b)))
		})},
	})

	fallocateMode = flags(u32, abi.FallocateModes)
	fileAdvice    = enum(u32, abi.FadviseAdvice)
	syncRangeMode = flags(u32, abi.SyncFileRangeFlags)
)

const (
	maxHandleSize = 128
	uniqueMountID = 0x1 // AT_HANDLE_MNT_ID_UNIQUE
)

// fileCalls open and close files, or act on open ones.
var fileCalls = slices.Concat([]*row{
	sys("open", args{{"filename", path}, {"flags", fileOpenFlags}, {"mode", createMode}}).returns(fd),
	sys("openat", args{{"dfd", dirFD}, {"filename", path}, {"flags", fileOpenFlags}, {"mode", createMode}}).returns(fd),
	sys("openat2", args{{"dfd", dirFD}, {"filename", path}, {"how", openHow}, {"usize", ulong}}).returns(fd),
	sys("creat", args{{"pathname", path}, {"mode", mode}}).returns(fd),
	sys("name_to_handle_at", args{
		{"dfd", dirFD}, {"name", path}, {"handle", filledHandle},
		{"mnt_id", either("flag", uniqueMountID, out(u64), out(i32))}, {"flag", flags(u32, abi.HandleAtFlags)},
	}),
	sys("open_by_handle_at", args{{"mountdirfd", dirFD}, {"handle", in(handleOfAnySize)}, {"flags", fileOpenFlags}}).returns(fd),
	sys("close", args{{"fd", fd}}).flagged(plan.Closes),
	sys("close_range", args{{"fd", u32}, {"max_fd", u32}, {"flags", flags(u32, abi.CloseRangeFlags)}}),
	sys("dup", args{{"fildes", fd}}).returns(fd),
	sys("dup2", args{{"oldfd", fd}, {"newfd", fd}}).returns(fd),
	sys("dup3", args{{"oldfd", fd}, {"newfd", fd}, {"flags", statusFlags}}).returns(fd),
	sys("pipe", args{{"fildes", out(inline(fd, 2))}}),
	sys("pipe2", args{{"fildes", out(inline(fd, 2))}, {"flags", statusFlags}}),

	sys("lseek", args{{"fd", fd}, {"offset", long}, {"whence", enum(u32, abi.SeekWhence)}}),
	sys("_llseek", args{{"fd", fd}, {"offset", i64}, {"result", out(i64)}, {"whence", enum(u32, abi.SeekWhence)}}).registers(0, 2, 1, 3, 4),
	sys("truncate", args{{"path", path}, {"length", long}}),
	sys("truncate64", args{{"path", path}, {"length", i64}}),
	sys("ftruncate", args{{"fd", fd}, {"length", long}}),
	sys("ftruncate64", args{{"fd", fd}, {"length", i64}}),
	sys("fallocate", args{{"fd", fd}, {"mode", fallocateMode}, {"offset", i64}, {"len", i64}}),
	sys("fadvise64", args{{"fd", fd}, {"offset", i64}, {"len", ulong}, {"advice", fileAdvice}}),
	sys("fadvise64_64", args{{"fd", fd}, {"offset", i64}, {"len", i64}, {"advice", fileAdvice}}),
	sys("readahead", args{{"fd", fd}, {"offset", i64}, {"count", ulong}}),
	sys("flock", args{{"fd", fd}, {"cmd", flags(u32, abi.FlockOps)}}),
	sys("cachestat", args{
		{"fd", fd}, {"cstat_range", in(structure(fields{{"off", u64}, {"len", u64}}))},
		{"cstat", out(structure(each(u64, "nr_cache nr_dirty nr_writeback nr_evicted nr_recently_evicted")))},
		{"flags", hex(u32)},
	}),

	sys("sync", nil),
	sys("sync_file_range", args{{"fd", fd}, {"offset", i64}, {"nbytes", i64}, {"flags", syncRangeMode}}),
}, alike("fsync fdatasync syncfs", args{{"fd", fd}}))

var (
	handleOfAnySize = sized(fileHandle, fixed(8+maxHandleSize))
	// handleRoom is captured at the entry, because EOVERFLOW overwrites it.
	handleRoom   = structure(fields{{"handle_bytes", u32}})
	filledHandle = out(handleOfAnySize).alsoCapturing(in(handleRoom)).orRefusedAtEntry(handleRoom)
)
