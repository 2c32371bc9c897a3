// Package mapfile finds the very file that a process has mapped, which may be in
// another mount namespace, deleted, or replaced by another of the same name.
package mapfile

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"sysreel/internal/host/opath"
	"sysreel/internal/host/procfs"
)

// Version tells the contents of files apart. Size and modification time are not
// enough for that: reproducible builds repeat them, and inode numbers are reused.
type Version struct {
	Device, Inode, Size uint64
	modified, changed   unix.StatxTimestamp
}

// VersionOf returns false for all but regular files.
func VersionOf(f *os.File) (Version, bool) {
	var st unix.Statx_t
	const mask = unix.STATX_TYPE | unix.STATX_INO | unix.STATX_SIZE | unix.STATX_MTIME | unix.STATX_CTIME
	err := unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, mask, &st)
	v := Version{unix.Mkdev(st.Dev_major, st.Dev_minor), st.Ino, st.Size, st.Mtime, st.Ctime}
	return v, err == nil && st.Mode&unix.S_IFMT == unix.S_IFREG
}

// Modified returns when the file was last written.
func (v Version) Modified() time.Time { return time.Unix(v.modified.Sec, int64(v.modified.Nsec)) }

// Describes reports whether f still has these contents. It may have been renamed or deleted.
func (v Version) Describes(f *os.File) bool {
	now, ok := VersionOf(f)
	now.changed = v.changed
	return ok && now == v
}

// IsInode reports whether f, of version v, is the file that the kernel gave as the
// device and inode of a mapping. viaProcess says that f was reached through that process.
func IsInode(f *os.File, v Version, device, inode uint64, viaProcess bool) bool {
	if v.Device == device && v.Inode == inode {
		return true
	}
	// For stat, btrfs and overlayfs make up devices, and overlayfs inode numbers too.
	var fs unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &fs) != nil || fs.Type != unix.OVERLAYFS_SUPER_MAGIC && fs.Type != unix.BTRFS_SUPER_MAGIC {
		return false
	}
	// Some kernels give perf events the layer's device and /proc the overlay's, so
	// the device cannot be checked.
	if viaProcess && v.Inode == inode {
		return true
	}
	mappedDevice, mappedInode := asMapped(f)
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
