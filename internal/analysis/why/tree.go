package why

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
)

// rootKey identifies the root directory of a thread, and the mounts below it.
type rootKey struct {
	namespace, mount uint32
	inode            uint64
}

func rootOf(c *event.Circumstances) rootKey {
	return rootKey{c.MountNamespace, c.RootMount, c.RootInode}
}

// node is a file. It is held by an O_PATH descriptor, which opens no device or FIFO.
type node struct {
	fd int
	unix.Statx_t
	// name is the way by which it was reached, or "" for where a relative path starts.
	name string
}

func (n *node) is(kind uint16) bool { return n.Mode&unix.S_IFMT == kind }

func (n *node) same(other *node) bool { return n.Mnt_id == other.Mnt_id && n.Ino == other.Ino }

func (n *node) procPath() string { return "/proc/self/fd/" + strconv.Itoa(n.fd) }

// tree is the files as a thread sees them. Its descriptors keep mounts busy, so it
// lasts only for one look.
type tree struct {
	*inquiry
	root    *node
	witness string // a directory in /proc
	held    []int
}

// openTree returns nil if no task that is left has the thread's root.
func (in *inquiry) openTree() *tree {
	for dir := range in.witnesses("mnt", in.MountNamespace) {
		t := &tree{inquiry: in, witness: dir}
		fd, err := unix.Open(dir+"/root", unix.O_PATH|unix.O_CLOEXEC, 0)
		if err == nil {
			t.root, err = t.hold(fd, "/")
		}
		if err == nil && t.root.Mnt_id == uint64(in.RootMount) && t.root.Ino == in.RootInode {
			return t
		}
		t.close()
	}
	return nil
}

func (t *tree) close() {
	for _, fd := range t.held {
		_ = unix.Close(fd)
	}
}

func (t *tree) hold(fd int, name string) (*node, error) {
	t.held = append(t.held, fd)
	n := &node{fd: fd, name: name}
	const wanted = unix.STATX_TYPE | unix.STATX_MODE | unix.STATX_UID | unix.STATX_GID | unix.STATX_INO | unix.STATX_MNT_ID
	return n, unix.Statx(fd, "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, wanted, &n.Statx_t)
}

// errUnknown says that an answer would take a question to a file system that may never
// reply, or would be another for us than for the thread.
var errUnknown = errors.New("cannot tell")

// maxHeld bounds the steps of one look, and so its descriptors.
const maxHeld = 512

// child takes one step, and follows no link. Of a remote file system it sees only what
// the kernel has cached.
func (t *tree) child(dir *node, component string) (*node, error) {
	name := component
	if dir.name != "" {
		name = strings.TrimSuffix(dir.name, "/") + "/" + component
	}
	if component == ".." && dir.same(t.root) {
		component = "."
	}
	// What is below /proc/sys depends on the namespaces of whoever looks.
	if len(t.held) == maxHeld || component == "sys" && t.fileSystem(dir) == "proc" {
		return nil, errUnknown
	}
	const flags, resolveCached = unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, 0x20
	fd, err := unix.Openat2(dir.fd, component, &unix.OpenHow{Flags: flags, Resolve: resolveCached})
	if err != nil && !errors.Is(err, unix.ENOENT) && t.isLocal(dir) {
		fd, err = unix.Openat(dir.fd, component, flags, 0)
	}
	if errors.Is(err, unix.ENOENT) {
		return &node{fd: -1, name: name}, err
	} else if err != nil {
		return nil, errUnknown
	}
	n, err := t.hold(fd, name)
	if err != nil {
		return nil, errUnknown
	}
	return n, nil
}

// target returns "" if it cannot tell. The links of /proc lead elsewhere for us.
func (t *tree) target(link *node) string {
	if !t.isLocal(link) || t.fileSystem(link) == "proc" {
		return ""
	}
	var b [unix.PathMax]byte
	n, _ := unix.Readlinkat(link.fd, "", b[:])
	return string(b[:max(n, 0)])
}

// directory returns the directory at a path of the mount namespace, or nil.
func (t *tree) directory(path string) *node {
	// The root of a thread that has called chroot is not that of its namespace.
	root, _ := os.Readlink(t.witness + "/root")
	path, inside := strings.CutPrefix(path+"/", strings.TrimSuffix(root, "/")+"/")
	if root == "" || !inside {
		return nil
	}
	at := t.root
	for _, component := range components(path) {
		var err error
		if at, err = t.child(at, component); err != nil || at.is(unix.S_IFLNK) {
			return nil
		}
	}
	return at
}

func components(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

// mount is a line of mountinfo.
type mount struct {
	point      string // "" if the thread cannot see it
	fileSystem string
	options    []string // its own and those of its file system
}

// mountKey has the device as well as the id. The kernel reuses both, so what is known
// by this key is soon forgotten.
type mountKey struct {
	id           uint64
	major, minor uint32
}

// mountOf returns the zero mount if it finds none.
func (t *tree) mountOf(n *node) mount {
	id := fmt.Sprint(n.Mnt_id, " ")
	// After chroot, a task's list lacks the mount that its root is in.
	for _, dir := range []string{t.witness, "/proc/self"} {
		text, _ := os.ReadFile(dir + "/mountinfo")
		for line := range strings.Lines(string(text)) {
			if !strings.HasPrefix(line, id) {
				continue
			}
			own, shared, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " - ")
			ownFields, sharedFields := strings.Split(own, " "), strings.Split(shared, " ")
			if len(ownFields) < 6 || len(sharedFields) < 3 {
				continue
			}
			m := mount{fileSystem: sharedFields[0], options: strings.Split(ownFields[5]+","+sharedFields[2], ",")}
			if dir == t.witness {
				m.point = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(ownFields[4])
			}
			return m
		}
	}
	return mount{}
}

func (t *tree) fileSystem(n *node) string {
	key := mountKey{n.Mnt_id, n.Dev_major, n.Dev_minor}
	name, known := t.fileSystems[key]
	if !known {
		name = t.mountOf(n).fileSystem
		t.fileSystems[key] = name
	}
	return name
}

// isLocal reports whether the kernel answers for a file by itself, with no server or daemon.
func (t *tree) isLocal(n *node) bool {
	const local = "ext2 ext3 ext4 xfs btrfs f2fs zfs bcachefs vfat exfat ntfs3 squashfs erofs iso9660 overlay " +
		"tmpfs devtmpfs ramfs rootfs proc sysfs cgroup cgroup2 devpts mqueue bpf debugfs tracefs securityfs"
	return slices.Contains(strings.Fields(local), t.fileSystem(n))
}
