package why

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/host/monotonic"
	"sysreel/internal/host/procfs"
)

const (
	// A look asks no remote file system, but a local one can rest on a dead device or
	// mount. patience is how long a look is waited for, and maxStalls how often in vain.
	patience  = 2 * time.Second
	maxStalls = 2

	maxAnswers = 1024
)

// looker finds reasons by looking at the machine after a call has ended.
type looker struct {
	known  *knowledge
	stalls int
	told   bool

	// answers were all found after the time since, so they serve for any call that ended before it.
	answers map[question][]event.Reason
	since   uint64
}

// knowledge is what one look leaves for the next. A look that stalls keeps it for itself.
type knowledge struct {
	fileSystems map[mountKey]string
	names       map[ownerKey]string
}

// question has all that a look needs of a call. It shares no memory with the call,
// which a look may outlive.
type question struct {
	errno unix.Errno
	tid   uint32
	// These stand for the circumstances, which can change between two calls of a thread.
	root         rootKey
	fsuid, fsgid uint32
	effective    uint64

	paths [2]pathUse
	port  binding
}

func newLooker() *looker {
	return &looker{known: newKnowledge(), answers: map[question][]event.Reason{}}
}

func newKnowledge() *knowledge {
	return &knowledge{fileSystems: map[mountKey]string{}, names: map[ownerKey]string{}}
}

// gaveUp reports, once, that there will be no more looks.
func (l *looker) gaveUp() bool {
	news := l.stalls == maxStalls && !l.told
	l.told = l.told || news
	return news
}

func (l *looker) look(f *failure) []event.Reason {
	q := question{
		errno: f.errno, tid: f.call.TID, root: rootOf(f.Circumstances), fsuid: f.FSUID, fsgid: f.FSGID, effective: f.Effective,
		paths: f.pathUses(), port: f.binding(),
	}
	if q.paths[0].name == "" && !q.port.address.IsValid() || l.stalls == maxStalls {
		return nil
	}
	if f.call.Exit > l.since || len(l.answers) == maxAnswers {
		clear(l.answers)
		clear(l.known.fileSystems)
		l.since = monotonic.Now()
	}
	why, asked := l.answers[q]
	if !asked {
		why = l.ask(&inquiry{question: q, Circumstances: f.Circumstances, knowledge: l.known, time: f.call.Exit})
		l.answers[q] = why
	}
	return why[:len(why):len(why)]
}

func (l *looker) ask(in *inquiry) []event.Reason {
	answer := make(chan []event.Reason, 1)
	go func() { answer <- in.run() }()
	select {
	case why := <-answer:
		return why
	case <-time.After(patience):
		l.known = newKnowledge()
		l.stalls++
		return nil
	}
}

// inquiry is one look.
type inquiry struct {
	question
	*event.Circumstances
	*knowledge
	time uint64 // when the call ended
}

func (in *inquiry) run() (why []event.Reason) {
	if in.port.address.IsValid() {
		why = in.portHolder()
	} else {
		why = in.pathFault()
	}
	for i := range why {
		why[i].Afterwards = true
	}
	return why
}

// witnesses yields the directories in /proc of the tasks that are in the thread's namespace of
// a kind, and through which that can be seen. The thread itself has often gone by now.
func (in *inquiry) witnesses(kind string, namespace uint32) func(func(dir string) bool) {
	return func(yield func(string) bool) {
		for _, id := range append([]uint32{self, in.tid}, in.Ancestors[:]...) {
			dir := "/proc/self"
			if id != self {
				dir = fmt.Sprint("/proc/", id)
			}
			var st unix.Stat_t
			if unix.Stat(dir+"/ns/"+kind, &st) != nil || st.Ino != uint64(namespace) {
				continue
			}
			// The kernel reuses the numbers of namespaces, as it does pids.
			if (id == self || !procfs.StartedAfter(int(id), in.time)) && !yield(dir) {
				return
			}
		}
	}
}

// self stands for this process among the witnesses.
const self = ^uint32(0)
