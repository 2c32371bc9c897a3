package why

import (
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
)

// intent says what a call wants of the file that a path names. The low bits are
// the permissions that it needs on that file.
type intent uint16

const (
	executes intent = 1 << iota
	writes
	reads

	runs      // it is a program, and may have an interpreter
	directory // it must be one
	changes   // its attributes, which a read-only mount forbids
	creates   // it, if it is missing
	removes   // it from its directory
	noFollow  // a symbolic link in the last place
	realIDs   // are checked in place of the effective ones
	ignored   // the argument is not looked up

	permissions = executes | writes | reads
)

// pathUse is one path of a call.
type pathUse struct {
	name string
	// from is where a relative name starts, as a path in the thread's mount namespace.
	from string
	intent
}

// intents returns one for each path argument of the call, or nil if it is not known
// how the call uses its paths.
func (f *failure) intents() []intent {
	switch f.name {
	case "open", "openat":
		return []intent{f.openIntent(f.operand("flags"))}
	case "openat2":
		// The flags of struct open_how come first, and its rules for resolving the path third.
		r := f.call.In.Region(event.Bytes, f.operand("how"))
		if r != nil && len(r.Data) >= 24 && binary.LittleEndian.Uint64(r.Data[16:])&unix.RESOLVE_IN_ROOT == 0 {
			return []intent{f.openIntent(binary.LittleEndian.Uint64(r.Data))}
		}
	case "creat":
		return []intent{writes | creates}
	case "access", "faccessat", "faccessat2":
		if f.operand("flags")&unix.AT_EACCESS == 0 {
			return []intent{intent(f.operand("mode"))&permissions | realIDs}
		}
		return []intent{intent(f.operand("mode")) & permissions}
	case "execve", "execveat":
		return []intent{executes | runs}
	case "chdir", "chroot":
		return []intent{executes | directory}
	case "truncate", "truncate64", "connect":
		return []intent{writes}
	case "inotify_add_watch":
		return []intent{reads}
	case "mkdir", "mkdirat", "mknod", "mknodat", "bind":
		return []intent{creates | noFollow}
	case "symlink", "symlinkat":
		return []intent{ignored, creates | noFollow}
	case "link", "linkat":
		return []intent{noFollow, creates | noFollow}
	case "unlink", "unlinkat":
		return []intent{removes | noFollow}
	case "rmdir":
		return []intent{removes | noFollow | directory}
	case "rename", "renameat", "renameat2":
		return []intent{removes | noFollow, creates | removes | noFollow}
	case "chmod", "fchmodat", "fchmodat2", "chown", "chown32", "fchownat", "utime", "utimes", "futimesat", "utimensat",
		"utimensat_time64", "setxattr", "removexattr":
		return []intent{changes}
	case "lchown", "lchown32", "lsetxattr", "lremovexattr":
		return []intent{changes | noFollow}
	case "stat", "stat64", "newstat", "newfstatat", "fstatat64", "statx", "statfs", "statfs64", "getxattr", "listxattr",
		"umount", "umount2", "open_tree", "name_to_handle_at", "swapon", "swapoff":
		return []intent{0}
	case "lstat", "lstat64", "newlstat", "readlink", "readlinkat", "lgetxattr", "llistxattr":
		return []intent{noFollow}
	case "mount":
		// The source is a path only for some kinds of mount, and may be NULL.
		if f.call.Args[0] == 0 {
			return []intent{0}
		}
		return []intent{ignored, 0}
	}
	return nil
}

// openIntent takes flags that have the same values in every ABI of this kernel.
func (f *failure) openIntent(flags uint64) (i intent) {
	if flags&unix.O_DIRECTORY != 0 {
		i |= directory
	}
	if flags&unix.O_NOFOLLOW != 0 {
		i |= noFollow
	}
	switch {
	case flags&unix.O_PATH != 0:
		return i
	case flags&unix.O_TMPFILE == unix.O_TMPFILE:
		return i | writes | executes
	case flags&unix.O_CREAT != 0:
		i |= creates
	}
	if flags&unix.O_ACCMODE != unix.O_WRONLY {
		i |= reads
	}
	if flags&(unix.O_ACCMODE|unix.O_TRUNC) != 0 {
		i |= writes
	}
	return i
}

// pathUses returns the paths that are worth a look, first to last.
func (f *failure) pathUses() (uses [2]pathUse) {
	switch f.errno {
	case unix.ENOENT, unix.ENOTDIR, unix.EACCES, unix.EROFS, unix.ELOOP, unix.EADDRINUSE:
	default:
		return uses
	}
	intents, paths := f.intents(), f.decoder.AppendPaths(nil, f.call)
	if len(paths) != len(intents) {
		return uses
	}
	n := 0
	for i, p := range paths {
		use := pathUse{name: string(p.Name), intent: intents[i]}
		if use.name == "" || use.intent == ignored {
			continue
		}
		if !strings.HasPrefix(use.name, "/") {
			if d := p.Dir; d == nil || d.Kind != event.File || d.Cut || d.Deleted || d.Replaced {
				continue
			}
			use.from = string(p.Dir.Name)
		}
		uses[n] = use
		n++
	}
	return uses
}
