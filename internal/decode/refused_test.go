package decode_test

import (
	"strings"
	"testing"

	"sysreel/internal/abi"
	"sysreel/internal/output/outputtest"
)

func TestResultsThatOnlyLookLikeErrors(t *testing.T) {
	const getOwner = 9
	textFormat.check(t, []example{
		{every, "fcntl", of(3, getOwner), -1, `fcntl(fd: 3</f3>, cmd: GETOWN) = -1`},
		{every, "fcntl", of(200, getOwner), -9, `fcntl(fd: 200, cmd: GETOWN) = -1 EBADF (Bad file descriptor)`},
		{amd64, "modify_ldt", of(9, 0, 0), 0xffffffda, `modify_ldt(func: 9, ptr: NULL, bytecount: 0) = -1 ENOSYS (Function not implemented)`},
		{amd64, "lseek", of(3, 0, 1), 0xffffffda, `lseek(fd: 3</f3>, offset: 0, whence: CUR) = 4294967258`},
		{i386, "getuid32", nil, -2, `getuid32() = 4294967294`},
		{i386, "times", of(0), -1 << 31, `times(tbuf: NULL) = 2147483648`},
	})
}

func TestValuesOfOtherKernels(t *testing.T) {
	const setPipeSize, uniqueMountID = 1031, 1
	textFormat.check(t, []example{
		{bits64, "fcntl", of(3, setPipeSize, uint64(1<<32|4096)), -22, `fcntl(fd: 3</f3>, cmd: SETPIPE_SZ, arg: 4294971392) = -1 EINVAL (Invalid argument)`},
		{bits64, "fcntl", of(3, setPipeSize, uint64(1<<32|4096)), 4096, `fcntl(fd: 3</f3>, cmd: SETPIPE_SZ, arg: 4096) = 4096`},
		{every, "name_to_handle_at", of(3, "f", changed{mem{uint32(0)}, mem{uint32(8)}}, wrote{uint64(1 << 32)}, uniqueMountID), -75,
			`name_to_handle_at(dfd: 3</f3>, name: "f", handle: { .handle_bytes: 0 }, mnt_id: ADDR, flag: HANDLE_MNT_ID_UNIQUE) = -1 EOVERFLOW (Value too large for defined data type)`},
		{every, "name_to_handle_at", of(3, "f", 0, wrote{uint64(1 << 32)}, uniqueMountID), 0,
			`name_to_handle_at(dfd: 3</f3>, name: "f", handle: NULL, mnt_id: [4294967296], flag: HANDLE_MNT_ID_UNIQUE) = 0`},
		{every, "listmount", of(mem{uint32(24), uint32(0), uint64(1), uint64(2), uint64(99)}, 0, 0, 0), 0,
			`listmount(req: { .size: 24, .mnt_ns_fd: 0, .mnt_id: 0x1, .param: 0x2 }, mnt_ids: NULL, nr_mnt_ids: 0, flags: 0) = 0`},
		{every, "listmount", of(mem{uint32(40), uint32(0), uint64(1), uint64(2), uint64(3), uint64(4)}, 0, 0, 0), -7,
			`listmount(req: { .size: 40, .mnt_ns_fd: 0, .mnt_id: 0x1, .param: 0x2, .mnt_ns_id: 0x3, .tail: { .first: 32, .last: 32, .bytes: "\x04" } }, ` +
				`mnt_ids: NULL, nr_mnt_ids: 0, flags: 0) = -1 E2BIG (Argument list too long)`},
		{every, "getxattrat", of(3, "f", 0, "n", mem{uint64(0), uint32(1), uint32(2)}, 12), -22,
			`getxattrat(dfd: 3</f3>, pathname: "f", at_flags: 0, name: "n", uargs: { .value: NULL, .size: 1 }, usize: 12) = -1 EINVAL (Invalid argument)`},
		{every, "get_mempolicy", of(0, wrote{uint64(1), uint64(0xff)}, 65, 0, 0), 0,
			`get_mempolicy(policy: NULL, nmask: [0], maxnode: 65, addr: NULL, flags: 0) = 0`},
	})
}

// An older recording holds only the fields of a struct that were known then.
func TestUncapturedTailIsMarked(t *testing.T) {
	p, c := newCall(abi.AMD64, outputtest.Number(abi.AMD64, "openat2"), of(3, "f", mem{0, 0, 0, 0x77}, 32))
	p.run(planFor(t, abi.AMD64, textFormat.options), c, -7)
	how := &c.In.Regions[len(c.In.Regions)-1]
	how.Data = how.Data[:24]
	if got, want := textFormat.line(c), "how: { .flags: RDONLY, .resolve: 0, ... }"; !strings.Contains(got, want) {
		t.Errorf("got %s, want %s in it", got, want)
	}
}
