package digest

import (
	"bytes"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"sysreel/internal/decode"
	"sysreel/internal/event"
)

// action is what a syscall or an io_uring operation means to the digests.
type action uint8

const (
	uses action = iota // its paths or its descriptor, if it has any
	opens
	looksUp
	creates // its last path
	asks    // of a descriptor, where an error is an answer and no failure
	moves
	forks
	execs
	manages // processes
	binds
	connects
	accepts
	getsOption
	getsPeer
	polls
)

type meaning struct {
	action action
	// from and to name the descriptor arguments between which data moves.
	from, to string
	// flagged says that its argument "flags" holds MSG_ flags, and batched that its
	// result counts messages.
	flagged, batched bool
}

var meanings = sync.OnceValue(func() map[string]meaning {
	all := map[string]meaning{}
	for names, m := range map[string]meaning{
		"open openat openat2 creat open_by_handle_at": {action: opens},
		`stat lstat stat64 lstat64 oldstat oldlstat newfstatat fstatat64 statx statfs statfs64 access faccessat
		faccessat2 readlink readlinkat chdir getxattr lgetxattr inotify_add_watch`: {action: looksUp},
		"mkdir mkdirat mknod mknodat rename renameat renameat2 link linkat symlink symlinkat": {action: creates},
		"ioctl lseek _llseek fgetxattr": {action: asks},

		"read pread64 readv preadv preadv2 read_fixed readv_fixed read_multishot": {action: moves, from: "fd"},
		"write pwrite64 writev pwritev pwritev2 write_fixed writev_fixed":         {action: moves, to: "fd"},
		"recv recvfrom recvmsg recv_zc":                                           {action: moves, from: "fd", flagged: true},
		"recvmmsg recvmmsg_time64":                                                {action: moves, from: "fd", flagged: true, batched: true},
		"send sendto sendmsg send_zc sendmsg_zc":                                  {action: moves, to: "fd"},
		"sendmmsg":                                                                {action: moves, to: "fd", batched: true},
		"sendfile sendfile64":                                                     {action: moves, from: "in_fd", to: "out_fd"},
		"splice copy_file_range":                                                  {action: moves, from: "fd_in", to: "fd_out"},

		"fork vfork clone clone3": {action: forks},
		"execve execveat":         {action: execs},
		"exit exit_group wait4 waitid waitpid kill tkill tgkill": {action: manages},

		"bind":           {action: binds},
		"connect":        {action: connects},
		"accept accept4": {action: accepts},
		"getsockopt":     {action: getsOption},
		"getpeername":    {action: getsPeer},
		`poll ppoll ppoll_time64 select _newselect pselect6 pselect6_time64 epoll_wait epoll_pwait epoll_pwait2
		poll_add`: {action: polls},
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = m
		}
	}
	return all
})

// call is a finished call with what several digests need of it.
type call struct {
	*event.Call
	meaning
	decoder *decode.Decoder

	name  string
	errno int
	took  uint64 // 0 if it is not known
	paths []decode.Path
	// fd is what a call that moves nothing acts on; source and sink are the ends of one that does.
	fd, source, sink *event.FD
	moved            uint64
	unmeasured       uint64 // messages that moved lacks
}

func (c *call) read(d *decode.Decoder, finished *event.Call) {
	if name := d.Name(finished); name != c.name {
		c.name, c.meaning = name, meanings()[name]
	}
	c.Call, c.decoder, c.errno = finished, d, finished.Errno()
	c.took, _ = finished.Duration()
	c.paths, c.fd, c.source, c.sink, c.moved, c.unmeasured = c.paths[:0], nil, nil, nil, 0, 0

	switch c.action {
	case moves:
		c.readTransfer()
	case forks, manages, polls:
	default:
		c.fd = d.Descriptor(finished, "fd")
		if len(c.In.Regions) > 0 && c.action != connects && c.action != binds {
			c.paths = d.AppendPaths(c.paths, finished)
		}
	}
}

func (c *call) readTransfer() {
	if c.from != "" {
		c.source = c.decoder.Descriptor(c.Call, c.from)
	}
	if c.to != "" {
		c.sink = c.decoder.Descriptor(c.Call, c.to)
	}
	if !c.succeeded() {
		return
	}
	if c.flagged {
		if flags, _ := c.decoder.Operand(c.Call, "flags"); flags&(unix.MSG_PEEK|unix.MSG_ERRQUEUE) != 0 {
			return
		}
	}
	if c.moved = uint64(c.Ret); c.batched {
		c.moved, c.unmeasured = c.decoder.MessageBytes(c.Call)
	}
}

func (c *call) succeeded() bool { return c.Outcome == event.Returned && c.errno == 0 }

// result returns the descriptor that the call made, or nil.
func (c *call) result() *event.FD {
	if !c.succeeded() {
		return nil
	}
	return c.Out.FD(int32(c.Ret))
}

// interrupted reports whether a signal ended the call, or the program cancelled it.
func (c *call) interrupted() bool {
	const firstRestart, lastRestart = 512, 516
	return c.errno == int(unix.EINTR) || c.errno >= firstRestart && c.errno <= lastRestart ||
		c.Uring && c.errno == int(unix.ECANCELED)
}

// failure returns the call's error, unless that only says to try again or answers a question.
func (c *call) failure() int {
	if c.errno == 0 || c.action == asks || c.interrupted() || c.errno == int(unix.EAGAIN) || c.saysNoLink() {
		return 0
	}
	return c.errno
}

// connectsAgain reports whether the socket was already connected or connecting.
func (c *call) connectsAgain() bool {
	return c.errno == int(unix.EISCONN) || c.errno == int(unix.EALREADY)
}

// connectsBySending reports whether c is a send that opens a TCP connection with its first data.
func (c *call) connectsBySending(fd *event.FD) bool {
	if fd.Socket.Type != unix.SOCK_STREAM || fd.Socket.Family == unix.AF_UNIX || !strings.HasPrefix(c.name, "send") || c.connectsAgain() {
		return false
	}
	flags, _ := c.decoder.Operand(c.Call, "flags")
	return flags&unix.MSG_FASTOPEN != 0
}

// asksForFastOpen reports whether c has set TCP_FASTOPEN_CONNECT.
func (c *call) asksForFastOpen() bool {
	if c.name != "setsockopt" || !c.succeeded() {
		return false
	}
	level, _ := c.decoder.Operand(c.Call, "level")
	option, _ := c.decoder.Operand(c.Call, "optname")
	return uint32(level) == unix.SOL_TCP && uint32(option) == unix.TCP_FASTOPEN_CONNECT
}

func (c *call) saysNoLink() bool {
	return c.errno == int(unix.EINVAL) && strings.HasPrefix(c.name, "readlink")
}

func is(fd *event.FD, kind event.FDKind) bool { return fd != nil && fd.Kind == kind }

// appendPath appends p, made absolute if its directory is known, without empty
// and "." components. ".." stays: what it leads to depends on symbolic links.
func appendPath(b []byte, p decode.Path) []byte {
	start, rooted := len(b), bytes.HasPrefix(p.Name, []byte("/"))
	if !rooted && is(p.Dir, event.File) && !p.Dir.Cut {
		b, rooted = append(b, bytes.TrimSuffix(p.Dir.Name, []byte("/"))...), true
	}
	for part := range bytes.SplitSeq(p.Name, []byte("/")) {
		if len(part) == 0 || string(part) == "." {
			continue
		}
		if rooted || len(b) > start {
			b = append(b, '/')
		}
		b = append(b, part...)
	}
	switch {
	case len(b) > start:
		return b
	case rooted:
		return append(b, '/')
	}
	return append(b, '.')
}
