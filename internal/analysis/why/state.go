package why

import (
	"cmp"
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/abi"
	"sysreel/internal/event"
)

// The reasons in this file follow from the thread's state at the end of the call.

// capabilities names those that were refused. explained says that another reason is
// known, beside which those that would override a file's mode are no news.
func (f *failure) capabilities(explained bool) (why []event.Reason) {
	refused := f.Refused
	switch {
	case f.errno == unix.EPERM || f.errno == unix.EACCES:
	case f.errno == unix.ENOMEM && f.is("mlock", "mlock2", "mlockall"), f.errno == unix.EAGAIN && f.is("mmap", "mmap2"):
		refused &= 1 << unix.CAP_IPC_LOCK
	default:
		return nil
	}
	if explained {
		refused &^= 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_DAC_READ_SEARCH
	}
	// These ask for CAP_SYS_ADMIN only to learn whether they may use the last reserve of memory.
	if f.is("execve", "execveat", "mmap", "mmap2", "mremap", "mprotect", "pkey_mprotect", "shmat", "shmget") {
		refused &^= 1 << unix.CAP_SYS_ADMIN
	}
	var lacked, confined []string
	for _, c := range abi.Capabilities.For(abi.Native) {
		switch bit := uint64(1) << c.Value; {
		case refused&bit == 0:
		case f.Effective&bit == 0:
			lacked = append(lacked, c.Name)
		case f.UserNamespace:
			confined = append(confined, c.Name)
		}
	}
	if lacked != nil {
		why = reason("capability", "the process lacks %s", strings.Join(lacked, " and "))
	}
	if confined != nil {
		why = append(why, reason("capability", "the process has %s only in its own user namespace", strings.Join(confined, " and "))...)
	}
	return why
}

func (f *failure) limit() []event.Reason {
	needed := uint32(1)
	if f.is("pipe", "pipe2", "socketpair") {
		needed = 2
	}
	switch {
	case f.Reached == event.InotifyInstances && f.is("inotify_init", "inotify_init1"):
		return reason("limit", "the user has all %d inotify instances that max_user_instances allows", f.Max)
	case f.Reached == event.InotifyWatches && f.is("inotify_add_watch"):
		return reason("limit", "the user has all %d inotify watches that max_user_watches allows", f.Max)
	case f.Reached == event.UserTasks:
		return reason("limit", "RLIMIT_NPROC is %d, and uid %s has at least as many tasks", f.Max, idText(f.Circumstances, f.UIDs, f.UID))
	case f.Reached == event.CgroupTasks:
		return reason("limit", "the cgroup %s has all %d tasks that its pids.max allows", f.Cgroup, f.Max)
	case f.errno != unix.EMFILE || f.FreeFiles >= needed:
		return nil
	case f.FreeFiles == 0:
		return reason("limit", "all %d descriptors that RLIMIT_NOFILE allows are open", f.MaxFiles)
	}
	return reason("limit", "all but one of the %d descriptors that RLIMIT_NOFILE allows are open", f.MaxFiles)
}

// sectorSize divides the block size of every device.
const sectorSize = 512

func (f *failure) misalignment() []event.Reason {
	// For a pipe, O_DIRECT means something else.
	if !f.Direct || len(f.call.In.FDs) == 0 || f.call.In.FDs[0].Kind != event.File {
		return nil
	}
	offset, address, length := f.Position, f.operand("buf"), f.operand("count")
	switch {
	case f.is("read", "write"):
	case f.is("pread64", "pwrite64"):
		offset = f.operand("pos")
	case f.is("readv", "writev"):
		address, length = f.vector()
	case f.is("preadv", "pwritev", "preadv2", "pwritev2") && f.call.ABI.WordSize() == 8:
		if address, length = f.vector(); int64(f.call.Args[3]) != -1 {
			offset = f.call.Args[3]
		}
	default:
		return nil
	}
	block, memory := uint64(cmp.Or(f.BlockSize, sectorSize)), uint64(cmp.Or(f.MemoryAlignment, sectorSize))
	switch {
	case int64(offset) < 0:
	case offset%block != 0:
		return reason("alignment", "the file has O_DIRECT, and the offset %d is not a multiple of %d", offset, block)
	case length%block != 0:
		return reason("alignment", "the file has O_DIRECT, and the length %d is not a multiple of %d", length, block)
	case address%memory != 0:
		return reason("alignment", "the file has O_DIRECT, and the buffer at %#x is not aligned to %d bytes", address, memory)
	}
	return nil
}

// vector returns the least aligned address of a call's iovecs and their total length,
// or zeros if they were not all captured.
func (f *failure) vector() (address, length uint64) {
	const size = 16
	r := f.call.In.Region(event.Bytes, f.call.Args[1])
	if r == nil || f.call.ABI.WordSize() != 8 || uint64(len(r.Data)/size) != f.call.Args[2] {
		return 0, 0
	}
	for b := r.Data; len(b) >= size; b = b[size:] {
		base, n := binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[8:])
		if n > 0 && (address == 0 || base&-base < address&-address) {
			address = base
		}
		length += n
	}
	return address, length
}

func (f *failure) deletedDirectory() []event.Reason {
	if f.errno != unix.ENOENT {
		return nil
	}
	for _, p := range f.decoder.AppendPaths(nil, f.call) {
		// A directory that is deleted still has its parent.
		if name := string(p.Name); p.Dir != nil && p.Dir.Deleted && name != "" && name[0] != '/' && !strings.Contains(name, "..") {
			return reason("missing", "the directory %s, where the path starts, has been deleted", p.Dir.Name)
		}
	}
	return nil
}
