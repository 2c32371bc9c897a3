package stuck

import (
	"time"

	"sysreel/internal/event"
	"sysreel/internal/symbol"
	"sysreel/internal/symbol/hotspot"
)

// runtimes lists the readers of language runtimes. Each is called once for each process,
// after its native stacks have been unwound, and returns nil if the process does not use
// its runtime. They run in the unwinder's goroutine, which is abandoned at the deadline,
// so they must change nothing of the report themselves.
var runtimes = []func(*subject) *findings{readGo, readPython}

// A subject is a process as the reader of a runtime sees it.
type subject struct {
	pid int
	// threads are those that have not ended; there is at least one. Their Party, Call, name
	// and status may be read. The other fields are being written meanwhile.
	threads []*Thread
	// stacks has the unwound stacks by thread id. They may not be changed.
	stacks   map[int]event.Stack
	mappings []event.Mapping
	resolver *symbol.Live
	java     *hotspot.Runtime
	// maxFrames is 0 if no stacks are wanted.
	maxFrames int
	deadline  time.Time
}

// ReadAt fills b from the memory of the process.
func (s *subject) ReadAt(b []byte, addr int64) (int, error) {
	if len(b) == 0 {
		return 0, nil
	}
	n := readMemory(s.threads[0].TID, uint64(addr), b)
	if n < len(b) {
		return n, errUnreadable
	}
	return n, nil
}

// findings are what a runtime adds to the report. The maps are keyed by thread id.
type findings struct {
	// stacks replace the native ones.
	stacks map[int]event.Stack
	// spots are where running threads were found, the most frequent first.
	spots map[int][]Spot
	// waits replace what was concluded from the syscalls of sleeping threads, and take
	// part in the search for deadlocks.
	waits map[int]runtimeWait
	// remarks are shown on a line of their own, such as "holds the GIL".
	remarks map[int]string
	section section
	notes   []string
}

// A runtimeWait is a wait that a runtime has explained. timed replaces what the syscall
// says, since a runtime may wake up periodically in a wait that has no end.
type runtimeWait struct {
	Wait
	timed bool
	// steady says that the runtime has shown the wait to last, even if the thread wakes now and
	// then to check on it. Such a thread can be in a deadlock although it has run.
	steady bool
}

// A section is a part of the report that belongs to one runtime in one process.
type section interface {
	// complete is called in the main goroutine, and may use the inspector to find holders.
	complete(q *inspector)
	// appendText appends whole paragraphs, each followed by an empty line.
	appendText(b []byte, bold, reset string) []byte
	addJSON(doc *jsonReport)
}

// apply adds the findings of a runtime to the report.
func (q *inspector) apply(pid int, f *findings) {
	for _, t := range q.byProcess[pid] {
		if s, ok := f.stacks[t.TID]; ok {
			t.Stack = s
		}
		if spots := f.spots[t.TID]; spots != nil {
			t.Stack, t.LanguageSpots = spots[0].Stack, spots
		}
		if w, ok := f.waits[t.TID]; ok && t.Call != nil {
			t.Waits, t.Timed, t.Watching, t.Unlisted = []Wait{w.Wait}, w.timed, false, 0
			t.steady = w.steady
		}
		if remark := f.remarks[t.TID]; remark != "" {
			t.Remarks = append(t.Remarks, remark)
		}
	}
	if f.section != nil {
		f.section.complete(q)
		q.sections = append(q.sections, f.section)
	}
	for _, note := range f.notes {
		q.note("%s", note)
	}
}
