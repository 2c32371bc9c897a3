package event

import (
	"cmp"
	"strings"
)

// Workload says where a task runs. It never changes once events refer to it. A task that
// is in no container, in a trace of one machine, has none.
type Workload struct {
	// Namespace and Pod are Kubernetes's. Container is a name, and "" if it is not known.
	Namespace, Pod, Container, ContainerID string
	// Host and Machine are set only where recordings are merged. Machine numbers those from 0.
	Host    string
	Machine uint32

	label string
	plain bool
}

// shortID is how much of a container's id the runtimes print.
const shortID = 12

// NewWorkload returns a copy of w that has its label.
func NewWorkload(w Workload) *Workload {
	w.label = cmp.Or(w.Container, w.ContainerID[:min(len(w.ContainerID), shortID)])
	if w.Pod != "" {
		w.label = w.Namespace + "/" + w.Pod + "/" + w.label
	}
	if w.Host != "" && w.label != "" {
		w.label = ":" + w.label
	}
	w.label = w.Host + w.label
	w.plain = !strings.ContainsFunc(w.label, func(r rune) bool { return r < ' ' || r > '~' || r == '\\' })
	return &w
}

// Label returns a name such as "node-1:shop/web-7d9/app", or "" if w is nil. A container
// keeps its label when it restarts, so tables have a row for each label.
func (w *Workload) Label() string {
	if w == nil {
		return ""
	}
	return w.label
}

// Plain reports whether the label is printable ASCII without a backslash, and so needs no escapes.
func (w *Workload) Plain() bool { return w.plain }

// MaxMachines is how many recordings can be merged.
const MaxMachines = 500

// Machine tells apart the tasks of merged recordings.
func (t *Task) Machine() uint32 {
	if t.Workload == nil {
		return 0
	}
	return t.Workload.Machine
}

// Key turns the id of a process or thread on t's machine into one that no other machine has.
// On the first machine, that is the id itself.
func (t *Task) Key(id uint32) uint32 { return id + t.Machine()*maxID }

// Key is as for a Task.
func (id Identity) Key() uint32 { return id.ID + id.Machine*maxID }
