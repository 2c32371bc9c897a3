package event

import (
	"bytes"
	"strings"
)

// Reason is one established fact that explains why a call failed.
type Reason struct {
	// Kind is one of the words in docs/why.md, such as "capability".
	Kind string
	// Text is a sentence without a full stop. It can hold any bytes of the target's.
	Text string
	// Afterwards says that it was found by looking after the call had ended, when
	// things may have changed.
	Afterwards bool
}

// String returns the text, with a remark if it was found afterwards.
func (r Reason) String() string {
	if r.Afterwards {
		return r.Text + " (found afterwards)"
	}
	return r.Text
}

// JoinReasons returns all the reasons of a call as one text.
func JoinReasons(why []Reason) string {
	texts := make([]string, len(why))
	for i, r := range why {
		texts[i] = r.String()
	}
	return strings.Join(texts, "; ")
}

// Evidence is what was captured during a call in order to explain it.
type Evidence struct {
	// Netlink has the extended acknowledgements.
	Netlink []string
	// Log has the lines that the call added to the kernel's log.
	Log string
	// Verifier is the end of the log that the BPF verifier wrote, from the start of a line.
	Verifier string
	// Failure is nil unless the call failed.
	Failure *Circumstances
}

// Circumstances is the state of a thread at the exit of a call that failed. User and
// group ids are the kernel's own.
type Circumstances struct {
	// Refused and Effective have a bit for each capability. Refused has those that
	// the kernel refused during the call, since it last granted one.
	Refused, Effective     uint64
	UID, GID, FSUID, FSGID uint32
	// Groups has the supplementary ones, or only the first if MoreGroups is set.
	Groups     []uint32
	MoreGroups bool
	// UserNamespace says that the thread is not in the initial one. UIDs and GIDs are
	// then its maps, unless UnknownMaps says that one was too long to capture.
	UserNamespace, UnknownMaps bool
	UIDs, GIDs                 []IDRange
	Seccomp                    bool // it has a filter

	MountNamespace, NetNamespace uint32
	RootMount                    uint32
	RootInode                    uint64
	// Ancestors are its parent, its grandparent and so on; 0 for one that we cannot see.
	Ancestors [4]uint32

	// Reached is a limit that allows no more than Max. Cgroup names the cgroup of a CgroupTasks.
	Reached Limit
	Max     uint64
	Cgroup  string
	// After EMFILE, MaxFiles is RLIMIT_NOFILE, and FreeFiles counts the free descriptors
	// below that. The count may stop at 2.
	MaxFiles  uint64
	FreeFiles uint32

	// After EINVAL, Direct says that the first argument is a file with O_DIRECT, whose
	// offset is Position. Its device's alignments are 0 if they are not known.
	Direct                     bool
	Position                   uint64
	BlockSize, MemoryAlignment uint32
}

// IDRange is a line of a user namespace's map.
type IDRange struct{ Inside, Kernel, Count uint32 }

// Limit names a limit on a count.
type Limit uint32

// The limits.
const (
	NoLimit   Limit = iota
	UserTasks       // RLIMIT_NPROC
	CgroupTasks
	InotifyInstances
	InotifyWatches
)

// SenderKind says what sent a signal.
type SenderKind uint8

// The kinds.
const (
	UnknownSender SenderKind = iota
	ProcessSender
	KernelSender
	OOMKiller
)

// Sender says who sent a signal. Only a ProcessSender has a Process and a Parent.
type Sender struct {
	Kind            SenderKind
	Process, Parent Party
}

// Party is a process as it was when it, or its child, sent a signal.
type Party struct {
	PID  uint32 // 0 if it is outside our PID namespace
	Comm [16]byte
}

// Name returns the name of the process, which can hold any byte but NUL.
func (p *Party) Name() []byte {
	name, _, _ := bytes.Cut(p.Comm[:], []byte{0})
	return name
}
