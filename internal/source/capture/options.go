package capture

import (
	"io"
	"time"

	"github.com/cilium/ebpf/btf"

	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
)

// Options say what to capture.
type Options struct {
	// Plans is called while the kernel's types are being read. types waits for them, and returns
	// nil if there are none.
	Plans func(types func() *btf.Spec) (*plan.Set, error)
	// RingBytes is the size of all rings together; 0 is the default.
	RingBytes uint64
	// CopyBytes is how much of a buffer a call copies at most. The default rings grow with it.
	CopyBytes int
	// Hooks says how to attach.
	Hooks HookChoice
	// LargeRecords gives a record room for two copies of the greatest size, not one.
	LargeRecords bool
	// Payloads says that the plans copy what calls move through sockets. Records get all the room that they can have.
	Payloads bool

	Targets
	Filter Filter
	Stacks Stacks
	// Summary is nil unless there is to be one.
	Summary *Summary
	// Notices says that signals and exits are wanted.
	Notices bool
	// Evidence adds to a call what is known of why it failed.
	Evidence bool
	// Timing is nil unless spans are wanted.
	Timing *Timing
	// Announce adds Task records, by which the timeline knows whose samples to keep.
	Announce bool
	// WithCgroup gives every event and tally its cgroup, as a summary by cgroup does.
	WithCgroup bool
	Probes     Probes

	// snapshotsOnly loads the task iterator alone.
	snapshotsOnly bool
}

// Targets say which threads to trace: those that are followed, while they are
// in Scope.
type Targets struct {
	// Processes and Threads are followed from Attach on.
	Processes, Threads []int
	// Wide follows every task of our PID namespace but our own.
	Wide bool
	// Launches says that Launch comes after Attach. The command is followed
	// unless there are Processes or Threads.
	Launches bool
	// Inherit follows the children of what is followed.
	Inherit bool

	Scope
}

// Scope narrows the targets down. Each part that is set must hold.
type Scope struct {
	CPUs []int
	UID  *uint32
	// Cgroups and NamedCgroups hold up to MaxCgroups, one of which is a target's own or an ancestor's.
	Cgroups      []uint64
	NamedCgroups []NamedCgroup
	// Provisional also takes each cgroup whose name is long enough for a container's, until
	// SetCgroups refuses it.
	Provisional bool
	Names       *Names
	// Excluded holds ids of processes and threads. Their children are not excluded.
	Excluded []int
	// Pipes holds the inodes of those that carry the trace. A process whose stdin
	// is one of the first eight is excluded, with all that it starts.
	Pipes []uint64
	// Delay is the time from Attach or Launch until anything is selected.
	Delay time.Duration
}

// Named reports whether there are targets by id.
func (t *Targets) Named() bool { return len(t.Processes)+len(t.Threads) > 0 }

// Attaches reports whether running tasks can be targets.
func (t *Targets) Attaches() bool { return t.Wide || t.Named() }

// Selective reports whether the scope asks anything of a thread itself.
func (s *Scope) Selective() bool { return s.UID != nil || s.byCgroup() || s.Names != nil }

func (s *Scope) byCgroup() bool { return len(s.Cgroups)+len(s.NamedCgroups) > 0 || s.Provisional }

// Filter selects calls by how they end. The zero value selects all.
type Filter struct {
	Failure, Success bool
	Errnos           []int
	MinDuration      time.Duration
}

// Active reports whether f rejects anything.
func (f *Filter) Active() bool {
	return f.Failure || f.Success || len(f.Errnos) > 0 || f.MinDuration > 0
}

// Stacks say how much of a thread's stacks each call takes along.
type Stacks struct {
	KernelFrames int
	// UserFrames are found by frame pointers. UserBytes, at most plan.MaxCopy,
	// is how much of the stack is copied instead.
	UserFrames, UserBytes int
	// RuntimeFrames is how many frames of a language runtime are taken besides.
	RuntimeFrames int
}

// runtimeBytes is RUNTIME_BYTES.
const runtimeBytes = 32 << 10

// runtimeRoom returns what a record needs for the frames of a runtime.
func (s *Stacks) runtimeRoom() int {
	if s.RuntimeFrames == 0 {
		return 0
	}
	return runtimeBytes + itemSlack
}

// Summary says what the kernel does towards one.
type Summary struct {
	By event.Grouping
	// Calls has calls counted in the kernel instead of sent; Errnos and Buckets
	// add detail to that. A call that cannot be counted is sent after all.
	Calls, Errnos, Buckets bool
	// Runtime counts CPU time.
	Runtime bool
	// Interval, unless it is 0, keeps the counts of each period of that length apart.
	// The first period begins at Header.Start.
	Interval time.Duration
}

// Other is a further source of records, which is drained along with the rings.
type Other interface {
	// FDs are the descriptors to wake on, edge-triggered.
	FDs() []int
	// Drain writes the frames of records, in any order.
	Drain(w io.Writer) error
	// Stop ends the making of records. One last Drain follows.
	Stop()
}

func (o *Options) withCgroup() bool {
	return o.WithCgroup || o.Summary != nil && o.Summary.By == event.ByCgroup
}

func (o *Options) tallies() bool { return o.Summary != nil && o.Summary.Calls }

// holds reports whether entries wait in the kernel for their exits.
func (o *Options) holds() bool { return o.Filter.Active() || o.tallies() }
