package decode_test

import (
	"slices"
	"strings"
	"testing"
)

func TestFiles(t *testing.T) {
	straceFormat.check(t, []example{
		{every, "openat", of(cwd, "/etc/hosts", 0o2000000, 0o777), 3, `openat(AT_FDCWD</cwd>, "/etc/hosts", O_RDONLY|O_CLOEXEC) = 3</f3>`},
		{every, "openat", of(4, "new", 0o1101|0x40000000, 0o644), -13, `openat(4</f4>, "new", O_WRONLY|O_CREAT|O_TRUNC|0x40000000, 0644) = -1 EACCES (Permission denied)`},
		{x86, "open", of("d", 0o200000), 3, `open("d", O_RDONLY|O_DIRECTORY) = 3</f3>`},
		{arm64, "openat", of(3, "d", 0o200000), 4, `openat(3</f3>, "d", O_RDONLY|O_DIRECT) = 4</f4>`},
		{every, "openat2", of(cwd, "f", mem{[]uint64{0o100, 0o600, 4}}, 24), 6, `openat2(AT_FDCWD</cwd>, "f", {flags=O_RDONLY|O_CREAT, mode=0600, resolve=RESOLVE_NO_SYMLINKS}, 24) = 6</f6>`},
		{every, "close", of(200), -9, `close(200) = -1 EBADF (Bad file descriptor)`},
		{every, "pipe2", of(wrote{[]int32{3, 4}}, 0o2000000), 0, `pipe2([3</f3>, 4</f4>], O_CLOEXEC) = 0`},
		{every, "lseek", of(3, -5, 2), 10, `lseek(3</f3>, -5, SEEK_END) = 10`},
		{i386, "_llseek", of(3, 1, 2, wrote{int64(1<<32 + 2)}, 0), 0, `_llseek(3</f3>, 4294967298, [4294967298], SEEK_SET) = 0`},
		{every, "fallocate", of(3, 3, int64(1<<33), int64(7)), 0, `fallocate(3</f3>, FALLOC_FL_KEEP_SIZE|FALLOC_FL_PUNCH_HOLE, 8589934592, 7) = 0`},
		{every, "faccessat", of(cwd, "f", 0), 0, `faccessat(AT_FDCWD</cwd>, "f", F_OK) = 0`},
		{every, "getcwd", of(wrote{raw("/tmp\x00")}, 100), 5, `getcwd("/tmp", 100) = 5`},
		{every, "mknodat", of(3, "n", 0o20644, 0x103), 0, `mknodat(3</f3>, "n", S_IFCHR|0644, makedev(0x1, 0x3)) = 0`},
		{every, "umask", of(0o22), 0o77, `umask(022) = 077`},
		{every, "utimensat", of(3, 0, mem{1, 1<<30 - 1, 0, 0}, 0), 0, `utimensat(3</f3>, NULL, [UTIME_NOW, {tv_sec=0, tv_nsec=0}], 0) = 0`},
		{every, "name_to_handle_at", of(3, "f", wrote{int32(2), int32(1), raw("\x01\x02")}, wrote{int32(9)}, 0), 0, `name_to_handle_at(3</f3>, "f", {handle_bytes=2, handle_type=1, f_handle="\x01\x02"}, [9], 0) = 0`},
		{every, "fgetxattr", of(3, "user.a", wrote{raw("ab\x00")}, 20), 3, `fgetxattr(3</f3>, "user.a", "ab", 20) = 3`},
		{every, "getxattr", of("f", "user.a", wrote{raw("old")}, 0), 3, `getxattr("f", "user.a", ADDR, 0) = 3`},
		{every, "getxattrat", of(3, "f", 0, "user.a", mem{wide{wrote{raw("v")}}, int32(8), int32(0)}, 16), 1, `getxattrat(3</f3>, "f", 0, "user.a", {value="v", size=8, flags=0}, 16) = 1`},
		{every, "inotify_add_watch", of(3, "f", 0x102), 1, `inotify_add_watch(3</f3>, "f", IN_MODIFY|IN_CREATE) = 1`},
		{every, "fanotify_mark", of(3, 1, int64(2), 4, "f"), 0, `fanotify_mark(3</f3>, FAN_MARK_ADD, FAN_MODIFY, 4</f4>, "f") = 0`},
		{every, "mount", of("none", "/mnt", "tmpfs", 6, "size=1m"), 0, `mount("none", "/mnt", "tmpfs", MS_NOSUID|MS_NODEV, "size=1m") = 0`},
		{every, "mount", of("/a", "/b", "none", 0x1000, 0), 0, `mount("/a", "/b", ADDR, MS_BIND, NULL) = 0`},
		{every, "fsconfig", of(3, 5, "source", 0, 4), 0, `fsconfig(3</f3>, FSCONFIG_SET_FD, "source", NULL, 4</f4>) = 0`},
		{every, "quotactl", of(0x80000401, "/dev/a", 0, wrote{int32(2)}), 0, `quotactl(Q_GETFMT|GRPQUOTA, "/dev/a", [QFMT_VFS_V0]) = 0`},
	})
}

func TestTransfers(t *testing.T) {
	long := strings.Repeat("x", 32)
	straceFormat.check(t, []example{
		{every, "read", of(3, wrote{raw("hello, and stale")}, 100), 5, `read(3</f3>, "hello", 100) = 5`},
		{every, "read", of(3, wrote{}, 100), 0, `read(3</f3>, "", 100) = 0`},
		{every, "read", of(3, mem{raw("stale")}, 5), -11, `read(3</f3>, ADDR, 5) = -1 EAGAIN (Resource temporarily unavailable)`},
		{every, "write", of(3, mem{raw(long)}, 32), 32, `write(3</f3>, "` + long + `", 32) = 32`},
		{every, "write", of(3, mem{raw(long + "y")}, 33), 33, `write(3</f3>, "` + long + `"..., 33) = 33`},
		{every, "pwrite64", of(3, mem{raw("a")}, 1, int64(1<<32)), 1, `pwrite64(3</f3>, "a", 1, 4294967296) = 1`},
		{every, "writev", of(3, mem{"ab", 2, 0, 0}, 2), 2, `writev(3</f3>, [{iov_base="ab", iov_len=2}, {iov_base=NULL, iov_len=0}], 2) = 2`},
		{every, "readv", of(3, mem{wrote{raw("ab")}, 2, wrote{raw("cdef")}, 4, wrote{raw("g")}, 1}, 3), 3,
			`readv(3</f3>, [{iov_base="ab", iov_len=2}, {iov_base="c", iov_len=4}, {iov_base="", iov_len=1}], 3) = 3`},
		{bits64, "pwritev2", of(3, mem{"a", 1}, 1, -1, 0, 2), 1, `pwritev2(3</f3>, [{iov_base="a", iov_len=1}], 1, -1, RWF_DSYNC) = 1`},
		{i386, "pwritev2", of(3, mem{"a", 1}, 1, -1, -1, 2), 1, `pwritev2(3</f3>, [{iov_base="a", iov_len=1}], 1, -1, RWF_DSYNC) = 1`},
		{every, "sendfile", of(4, 3, changed{mem{0}, mem{5}}, 5), 5, `sendfile(4</f4>, 3</f3>, [0] => [5], 5) = 5`},
		{every, "io_submit", of(0x10, 1, mem{mem{int64(7), int64(0), int16(1), int16(0), int32(3), wide{"hi"}, []int64{2, 9, 0, 0}}}), 1,
			`io_submit(0x10, 1, [{aio_data=0x7, aio_lio_opcode=IOCB_CMD_PWRITE, aio_fildes=3</f3>, aio_buf="hi", aio_nbytes=2, aio_offset=9}]) = 1`},
	})
}

func TestMissingMemoryIsMarked(t *testing.T) {
	textFormat.check(t, []example{
		{every, "chdir", of(unmapped), -14, `chdir(filename: 0xbad000 /* unreadable */) = -1 EFAULT (Bad address)`},
		{every, "chdir", of(mem{raw("no end")}), -14, `chdir(filename: ADDR /* unreadable */) = -1 EFAULT (Bad address)`},
		{every, "chdir", of(""), -2, `chdir(filename: "") = -1 ENOENT (No such file or directory)`},
		{every, "write", of(3, unmapped, 4), 0, `write(fd: 3</f3>, buf: 0xbad000 /* unreadable */, count: 4) = 0`},
		{every, "write", of(3, mem{raw("ab")}, 4), 2, `write(fd: 3</f3>, buf: "ab"..., count: 4) = 2`},
		{every, "nanosleep", of(mem{1}, 0), 0, `nanosleep(rqtp: ADDR /* unreadable */, rmtp: NULL) = 0`},
		{every, "setgroups", of(3, mem{}), 0, `setgroups(gidsetsize: 3, grouplist: ADDR /* unreadable */) = 0`},
		{bits64, "setgroups", of(3, mem{int32(1)}), 0, `setgroups(gidsetsize: 3, grouplist: [1, ... /* 3 in all */]) = 0`},
		{every, "execve", of("/x", mem{"a", unmapped, "c", 0}, unmapped), 0, `execve(filename: "/x", argv: ["a", ... /* 3 in all */], envp: 0xbad000 /* unreadable */) = 0`},
	})
}

func TestStat(t *testing.T) {
	times := mem{11, 12, 13, 14, 15, 16}
	const regular, dev = uint32(0o100644), uint64(0x801)
	ids := []uint32{5, 6}
	onAMD64 := append(wrote{dev, 2, 1, regular, ids, gap(4), 0, 77, 4096, 8}, times...)
	onARM64 := append(wrote{dev, 2, regular, int32(1), ids, 0, 0, 77, int32(4096), gap(4), 8}, times...)
	onI386 := append(wrote{0x801, 2, []uint16{0o100644, 1, 5, 6}, 0, 77, 4096, 8}, times...)
	large := slices.Concat(wrote{dev, 0, 99, regular, 1, ids, int64(0), 0, int64(77), 4096, int64(8)}, wrote(times), wrote{int64(2)})
	const all = `(fd: 3</f3>, statbuf: { .st_mode: IFREG|0644, .st_size: 77, .st_uid: 5, .st_gid: 6, .st_nlink: 1, .st_dev: { .major: 8, .minor: 1 }, .st_ino: 2, .st_blksize: 4096, .st_blocks: 8, ` +
		`.st_atime: 11, .st_atime_nsec: 12, .st_mtime: 13, .st_mtime_nsec: 14, .st_ctime: 15, .st_ctime_nsec: 16 }) = 0`
	textFormat.check(t, []example{
		{amd64, "fstat", of(3, onAMD64), 0, "fstat" + all},
		{arm64, "fstat", of(3, onARM64), 0, "fstat" + all},
		{i386, "fstat", of(3, onI386), 0, "fstat" + all},
		{i386, "fstat64", of(3, large), 0, "fstat64" + all},
	})

	null := append(wrote{dev, 2, 1, uint32(0o20666), ids, gap(4), 0x103, 0, 4096, 0}, times...)
	straceFormat.check(t, []example{
		{amd64, "newfstatat", of(3, "", onAMD64, 0x1000), 0, `newfstatat(3</f3>, "", {st_mode=S_IFREG|0644, st_size=77, ...}, AT_EMPTY_PATH) = 0`},
		{amd64, "stat", of("/dev/null", null), 0, `stat("/dev/null", {st_mode=S_IFCHR|0666, st_rdev=makedev(0x1, 0x3), ...}) = 0`},
		{every, "statx", of(3, "d", 0x100, 0x7ff, wrote{[]uint32{0x17ff, 4096, 0x2000, 0, 1, 0, 0, 0o40755}, []uint64{2, 4096}, [208]byte{}}), 0,
			`statx(3</f3>, "d", AT_STATX_SYNC_AS_STAT|AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, ` +
				`{stx_mask=STATX_BASIC_STATS|STATX_MNT_ID, stx_attributes=STATX_ATTR_MOUNT_ROOT, stx_mode=S_IFDIR|0755, stx_size=4096, ...}) = 0`},
		{every, "statfs", of("/", wrote{0xef53, 4096, 1, 2, 3, 4, 5, []int32{6, 7}, 255, 512, 0x1020}), 0,
			`statfs("/", {f_type=EXT2_SUPER_MAGIC, f_bsize=4096, f_blocks=1, f_bfree=2, f_bavail=3, f_files=4, f_ffree=5, ` +
				`f_fsid={val=[0x6, 0x7]}, f_namelen=255, f_frsize=512, f_flags=ST_VALID|ST_RELATIME}) = 0`},
	})
}

func TestDirectoryEntries(t *testing.T) {
	entries := wrote{[]int64{2, 1}, int16(24), raw("\x04.\x00\x00\x00\x00"), []int64{7, 2}, int16(24), raw("\x08file\x00")}
	straceFormat.check(t, []example{
		{every, "getdents64", of(3, entries, 4096), 48, `getdents64(3</f3>, ADDR /* 2 entries */, 4096) = 48`},
		{every, "getdents64", of(3, entries, 4096), 0, `getdents64(3</f3>, ADDR /* 0 entries */, 4096) = 0`},
		{every, "getdents64", of(3, entries, 4096), 72, `getdents64(3</f3>, ADDR, 4096) = 72`},
	})
	textFormat.check(t, []example{
		{every, "getdents64", of(3, entries, 99), 72,
			`getdents64(fd: 3</f3>, dirent: [{ .d_ino: 2, .d_off: 1, .d_type: DIR, .d_name: "." }, { .d_ino: 7, .d_off: 2, .d_type: REG, .d_name: "file" }, ...], count: 99) = 72`},
		{i386, "getdents", of(3, wrote{2, 1, int16(16), raw("ab\x00\x00\x00\x08")}, 99), 16,
			`getdents(fd: 3</f3>, dirent: [{ .d_ino: 2, .d_off: 1, .d_type: REG, .d_name: "ab" }], count: 99) = 16`},
	})
}

func TestPolling(t *testing.T) {
	fds := changed{
		mem{int32(3), []int16{1, 0}, int32(-1), []int16{1, 0}, int32(4), []int16{4, 0}},
		mem{int32(3), []int16{1, 0}, int32(-1), []int16{1, 0}, int32(4), []int16{4, 4}},
	}
	const asked = `[{fd=3</f3>, events=POLLIN}, {fd=-1}, {fd=4</f4>, events=POLLOUT}]`
	left := changed{mem{1, 0}, mem{0, 5}}
	set := changed{mem{uint16(1<<3 | 1<<9 | 1<<12)}, mem{uint16(1 << 9)}}
	straceFormat.check(t, []example{
		{x86, "poll", of(fds, 3, -1), 1, `poll(` + asked + `, 3, -1) = 1 ([{fd=4, revents=POLLOUT}])`},
		{x86, "poll", of(fds, 3, 10), 0, `poll(` + asked + `, 3, 10) = 0 (Timeout)`},
		{every, "ppoll", of(fds, 3, left, mem{int64(2)}, 8), 1,
			`ppoll(` + asked + `, 3, {tv_sec=1, tv_nsec=0}, [INT], 8) = 1 ([{fd=4, revents=POLLOUT}], left {tv_sec=0, tv_nsec=5})`},
		{every, "pselect6", of(10, set, 0, 0, left, mem{mem{int64(2)}, 8}), 1,
			`pselect6(10, [3</f3> 9</f9>], NULL, NULL, {tv_sec=1, tv_nsec=0}, {sigmask=[INT], sigsetsize=8}) = 1 (in [9], left {tv_sec=0, tv_nsec=5})`},
		{x86, "epoll_ctl", of(5, 1, 3, mem{int32(1), int64(3)}), 0, `epoll_ctl(5</f5>, EPOLL_CTL_ADD, 3</f3>, {events=EPOLLIN, data={u32=3, u64=3}}) = 0`},
		{every, "epoll_ctl", of(5, 2, 3, mem{}), 0, `epoll_ctl(5</f5>, EPOLL_CTL_DEL, 3</f3>, ADDR) = 0`},
		{arm64, "epoll_pwait", of(5, wrote{4, 1 << 32}, 9, 0, 0, 8), 1, `epoll_pwait(5</f5>, [{events=EPOLLOUT, data={u32=0, u64=4294967296}}], 9, 0, NULL, 8) = 1`},
	})
	textFormat.check(t, []example{
		{x86, "poll", of(fds, 3, -1), 1,
			`poll(ufds: [{ .fd: 3</f3>, .events: IN }, { .fd: -1 }, { .fd: 4</f4>, .events: OUT }] => [{ .fd: 4, .revents: OUT }], nfds: 3, timeout_msecs: -1) = 1`},
		{every, "pselect6", of(10, set, 0, 0, 0, 0), 1, `pselect6(n: 10, inp: [3</f3>, 9</f9>] => [9</f9>], outp: NULL, exp: NULL, tsp: NULL, sig: NULL) = 1`},
	})
}
