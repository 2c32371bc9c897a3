package symbol

import (
	"fmt"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"sysreel/internal/host/opath"
	"sysreel/internal/host/procfs"
)

// A version tells the contents of files apart.
type version struct {
	device, inode, size uint64
	modified            unix.StatxTimestamp
}

// versionOf fails for all but regular files.
func versionOf(f *os.File) (version, bool) {
	var st unix.Statx_t
	const mask = unix.STATX_TYPE | unix.STATX_INO | unix.STATX_SIZE | unix.STATX_MTIME
	err := unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, mask, &st)
	v := version{unix.Mkdev(st.Dev_major, st.Dev_minor), st.Ino, st.Size, st.Mtime}
	return v, err == nil && st.Mode&unix.S_IFMT == unix.S_IFREG
}

func (v version) describes(f *os.File) bool {
	now, ok := versionOf(f)
	return ok && now == v
}

// A root is the root directory of processes in another mount namespace or a chroot.
type root struct {
	id   rootID
	dir  *os.File
	refs int
}

type rootID struct{ mount, inode uint64 }

func rootIDOf(dir int, path string) (rootID, bool) {
	var st unix.Statx_t
	err := unix.Statx(dir, path, unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_INO|unix.STATX_MNT_ID, &st)
	return rootID{st.Mnt_id, st.Ino}, err == nil
}

func procPath(pid uint32, name string) string {
	return "/proc/" + strconv.FormatUint(uint64(pid), 10) + "/" + name
}

// holdRoot returns the root of a process, or nil if that is ours or the process is gone.
func (f *Files) holdRoot(pid uint32) *root {
	if f.ownRoot == (rootID{}) {
		f.ownRoot, _ = rootIDOf(unix.AT_FDCWD, "/")
	}
	path := procPath(pid, "root")
	id, ok := rootIDOf(unix.AT_FDCWD, path)
	if !ok || id == f.ownRoot {
		return nil
	}
	r := f.roots[id]
	if r == nil {
		if len(f.roots) >= min(maxRoots, f.limit) {
			return nil
		}
		dir, err := opath.LookUp(nil, path)
		if err != nil {
			return nil
		}
		if opened, _ := rootIDOf(int(dir.Fd()), ""); opened != id {
			dir.Close()
			return nil
		}
		r = &root{id: id, dir: dir}
		f.roots[id] = r
	}
	r.refs++
	return r
}

// directory is nil for a nil root, which is our own.
func (r *root) directory() *os.File {
	if r == nil {
		return nil
	}
	return r.dir
}

// search returns a handle to the very file of a mapping, or nil.
func (f *Files) search(p *pin) (handle *os.File, v version) {
	m := &p.mapping
	try := func(r *root, path string, own bool) bool {
		if handle, _ = opath.LookUp(r.directory(), path); handle == nil {
			return false
		}
		var regular bool
		if v, regular = versionOf(handle); regular && isInode(handle, v, m.Device, m.Inode, own) {
			return true
		}
		handle.Close()
		handle = nil
		return false
	}
	// map_files takes more privilege than exe does; both reach deleted files.
	if try(nil, procPath(m.PID, fmt.Sprintf("map_files/%x-%x", m.Start, m.Start+m.Size)), true) ||
		p.root != nil && try(p.root, m.Path, true) ||
		try(nil, m.Path, false) ||
		try(nil, procPath(m.PID, "exe"), true) {
		return handle, v
	}
	// A process that is gone may have shared its root with one that is not.
	for _, r := range f.roots {
		if r != p.root && try(r, m.Path, false) {
			break
		}
	}
	return handle, v
}

// isInode reports whether a file is the one that the kernel gave as the device
// and inode of a mapping. own says that it was reached through the process.
func isInode(handle *os.File, v version, device, inode uint64, own bool) bool {
	if v.device == device && v.inode == inode {
		return true
	}
	// For stat, btrfs and overlayfs make up devices, and overlayfs inode numbers too.
	var fs unix.Statfs_t
	if unix.Fstatfs(int(handle.Fd()), &fs) != nil || fs.Type != unix.OVERLAYFS_SUPER_MAGIC && fs.Type != unix.BTRFS_SUPER_MAGIC {
		return false
	}
	// Some kernels give perf the layer's device and /proc the overlay's, so nothing shows the former.
	if own && v.inode == inode {
		return true
	}
	mappedDevice, mappedInode := asMapped(handle)
	return mappedDevice == device && mappedInode == inode
}

// asMapped maps a file, to learn the device and inode that the kernel gives for mappings of it.
func asMapped(handle *os.File) (device, inode uint64) {
	f, err := opath.Reopen(handle)
	if err != nil {
		return 0, 0
	}
	defer f.Close()
	page, err := unix.Mmap(int(f.Fd()), 0, 1, unix.PROT_NONE, unix.MAP_PRIVATE)
	if err != nil {
		return 0, 0
	}
	defer unix.Munmap(page) //nolint:errcheck // it cannot fail for a whole mapping
	start := uint64(uintptr(unsafe.Pointer(&page[0])))
	for _, m := range procfs.Mappings(procfs.Self) {
		if m.Start == start {
			return m.Device, m.Inode
		}
	}
	return 0, 0
}
