package decode

import (
	"slices"
	"strings"

	"sysreel/internal/event"
	"sysreel/internal/event/value"
)

// DescriptorCalls selects the calls that add descriptors to a process or take them away.
const DescriptorCalls = "open*,creat,mq_open,socket,socketpair,accept*,pipe*,dup*,close,close_range,fcntl*,ioctl," +
	"recvmsg,recvmmsg*,getsockopt,epoll_create*,eventfd*,signalfd*,timerfd_create,inotify_init*,fanotify_init," +
	"memfd_*,userfaultfd,pidfd_open,pidfd_getfd,perf_event_open,bpf,seccomp,landlock_create_ruleset,io_uring_setup," +
	"fsopen,fspick,fsmount,unshare,%process"

// Opened is a descriptor that a call gave to its process.
type Opened struct {
	Number int32
	// FD is nil if what it refers to was not captured.
	FD          *event.FD
	CloseOnExec bool
}

// alwaysCloseOnExec has the calls whose descriptors get that flag unasked.
var alwaysCloseOnExec = []string{
	"pidfd_open", "pidfd_getfd", "clone", "clone3", "getsockopt", "io_uring_setup", "bpf", "mq_open", "seccomp",
	"landlock_create_ruleset", "ioctl", "fixed_fd_install",
}

// AppendOpened appends the descriptors that c made or received. more says that there
// are others, whose numbers were not captured.
func (d *Decoder) AppendOpened(opened []Opened, c *event.Call) (_ []Opened, more bool) {
	if c.Outcome != event.Returned || c.Errno() != 0 {
		return opened, false
	}
	name := d.Name(c)
	w := &openedFinder{call: c, opened: opened, closeOnExec: slices.Contains(alwaysCloseOnExec, name)}
	switch name {
	case "pipe", "pipe2", "socketpair", "clone", "clone3", "recvmsg", "recvmmsg", "recvmmsg_time64", "getsockopt":
		w.inArguments, w.more = true, c.Uring && name == "pipe"
	case "dup2", "signalfd", "signalfd4":
		if int32(c.Args[0]) == int32(c.Ret) {
			return opened, false
		}
	}
	if c.Uring {
		if slot, _ := d.Operand(c, "file_index"); slot != 0 {
			return opened, false
		}
		if slices.Contains([]string{"openat", "openat2", "accept", "socket", "fixed_fd_install"}, name) {
			w.FD(int32(c.Ret), c.Out.FD(int32(c.Ret)))
		}
	} else if !w.inArguments {
		d.Result(w, c)
	}
	if len(w.opened) == len(opened) && !w.inArguments {
		return opened, false
	}
	w.pastResult = true
	d.Args(w, c, All)
	for i := len(opened); i < len(w.opened); i++ {
		w.opened[i].CloseOnExec = w.opened[i].CloseOnExec || w.closeOnExec
	}
	return w.opened, w.more
}

// openedFinder is a Writer that collects new descriptors and the flag that closes them
// on exec. Every call has its own name for that flag, and all end alike.
type openedFinder struct {
	constantFinder // for the methods that do nothing
	call           *event.Call
	// inArguments says that the descriptors are written to the caller's memory.
	inArguments, pastResult bool

	opened      []Opened
	closeOnExec bool
	// inPidfdMessage and inDescriptors say what the last constant and the last value were.
	inPidfdMessage, inDescriptors bool
	more                          bool
}

func (w *openedFinder) Enum(n value.Name) {
	w.inPidfdMessage = n.Full == "SCM_PIDFD"
	if strings.HasSuffix(n.Full, "_CLOEXEC") {
		w.closeOnExec = !strings.HasSuffix(n.Full, "_NO_CLOEXEC")
	}
}

func (w *openedFinder) Flags(names []value.Name, _ uint64) {
	for _, n := range names {
		w.Enum(n)
	}
}

func (w *openedFinder) FD(number int32, fd *event.FD) {
	given := w.pastResult && (!w.inArguments || w.call.In.FD(number) != nil)
	if w.inDescriptors = !given && number >= 0; w.inDescriptors {
		w.opened = append(w.opened, Opened{number, fd, w.inPidfdMessage})
	}
}

func (w *openedFinder) EndList(more bool, _ uint64) {
	w.more, w.inDescriptors = w.more || more && w.inDescriptors, false
}

// CloneFlags returns the flags of a clone or clone3, or 0 for another call.
func (d *Decoder) CloneFlags(c *event.Call) uint64 {
	if addr, ok := d.Operand(c, "uargs"); ok {
		return word(bytesAt(&c.In, addr, 8))
	}
	flags, _ := d.Operand(c, "clone_flags")
	return flags
}
