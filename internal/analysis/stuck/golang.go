package stuck

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"sysreel/internal/binary/goroutine"
	"sysreel/internal/binary/object"
	"sysreel/internal/event"
	"sysreel/internal/output/text"
)

// goroutines is the section of a Go process.
type goroutines struct {
	process Party
	// thread is any living one, through which its descriptors are read.
	thread  *Thread
	version string
	groups  []*goroutineGroup
	// system counts those of the runtime, which are not listed.
	system int
	// names has the symbols of the locks that are global variables. nameOf finds one, while
	// the file is open.
	names  map[uint64]string
	nameOf func(addr uint64) string
	// incomplete says why the holders of descriptors may not all have been found.
	incomplete string
}

// A goroutineGroup has the goroutines that are in one state and have one stack.
type goroutineGroup struct {
	state   string
	stack   event.Stack
	creator []event.Frame // one frame, or none
	members []groupMember
}

type groupMember struct {
	goroutine.Goroutine
	// These are set by complete. tid is 0 if it has no thread.
	tid   int
	waits []Wait
}

// readGo lists the goroutines of a Go process.
func readGo(s *subject) (found *findings) {
	failed := func(why any) *findings {
		return &findings{notes: []string{fmt.Sprintf("the goroutines of %s are not shown: %v", s.threads[0].Comm, why)}}
	}
	// debug/elf does not promise to withstand hostile files.
	defer func() {
		if recover() != nil {
			found = failed("its file is malformed")
		}
	}()
	file, isItsCode := s.goFile()
	if file == nil {
		return nil
	}
	defer file.Close()
	image, err := object.OpenFile(file)
	if err != nil {
		return nil
	}
	program, err := goroutine.Open(image)
	if errors.Is(err, goroutine.ErrNotGo) {
		return nil
	} else if err != nil {
		return failed(err)
	}
	i := slices.IndexFunc(s.mappings, isItsCode)
	if i < 0 {
		return failed("its code is not mapped from its file")
	}
	bias, ok := loadBias(image, &s.mappings[i])
	if !ok {
		return failed("its code is not mapped from its file")
	}
	reader := program.Attach(s, bias, s.maxFrames)
	records, err := reader.List()
	if err != nil {
		return failed(err)
	}
	section := &goroutines{process: process(s.pid), thread: s.threads[0], version: program.Version, names: map[uint64]string{}}
	variables := image.Variables()
	section.nameOf = func(addr uint64) string {
		name, start := variables(addr - bias)
		if name != "" && start != addr-bias {
			return fmt.Sprintf("%s+%#x", name, addr-bias-start)
		}
		return name
	}
	found = &findings{section: section, waits: idleGoThreads(s)}
	if left := section.read(s, reader, records); left > 0 {
		found.notes = []string{fmt.Sprintf("up to %s of %s not read in time; allow more with --timeout",
			count(left, "goroutine", "goroutines"), section.process.label())}
	}
	return found
}

// goFile opens the file that may have Go's runtime: a library in which a thread is, or else
// the program. It also returns a test for the mappings of that file's code.
func (s *subject) goFile() (*os.File, func(event.Mapping) bool) {
	tid := s.threads[0].TID
	program, _ := os.Readlink(procPath("%d/exe", tid))
	program = strings.TrimSuffix(program, " (deleted)")
	name, path := program, procPath("%d/exe", tid)
	isItsCode := func(m event.Mapping) bool { return m.Executable && strings.TrimSuffix(m.Path, " (deleted)") == name }
	for _, t := range s.threads {
		for _, f := range s.stacks[t.TID].Frames {
			if name == program && f.Symbol == "runtime.futex" {
				name = strings.TrimSuffix(f.Object, " (deleted)")
			}
		}
	}
	if i := slices.IndexFunc(s.mappings, isItsCode); name != program && i >= 0 {
		path = procPath("%d/map_files/%x-%x", tid, s.mappings[i].Start, s.mappings[i].Start+s.mappings[i].Size)
	}
	file, _ := os.Open(path)
	return file, isItsCode
}

// loadBias returns how far a file was loaded from its own addresses, given a mapping of its code.
func loadBias(image *object.File, m *event.Mapping) (uint64, bool) {
	for _, p := range image.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && p.Off < m.Offset+m.Size && m.Offset < p.Off+p.Filesz {
			return m.Start - m.Offset + p.Off - p.Vaddr, true
		}
	}
	return 0, false
}

// idleGoThreads explains the futexes in which the scheduler parks threads that have nothing to run.
func idleGoThreads(s *subject) map[int]runtimeWait {
	waits := map[int]runtimeWait{}
	for tid, stack := range s.stacks {
		if slices.ContainsFunc(stack.Frames, func(f event.Frame) bool {
			return slices.Contains([]string{"runtime.stopm", "runtime.stoplockedm", "runtime.templateThread", "runtime.sysmon"}, f.Symbol)
		}) && slices.ContainsFunc(stack.Frames, func(f event.Frame) bool { return f.Symbol == "runtime.futexsleep" }) {
			waits[tid] = runtimeWait{Wait: Wait{Kind: Futex, what: "work from Go's scheduler"}}
		}
	}
	return waits
}

// read reads and groups the goroutines. It returns how many records it had no time for.
func (gs *goroutines) read(s *subject, reader *goroutine.Process, records []uint64) (left int) {
	type key struct {
		state string
		stack *goroutine.Stack
	}
	// What is handed over after the deadline is dropped, so this stops a little before.
	deadline := s.deadline.Add(-time.Until(s.deadline) / 8)
	byStack, byText := map[key]*goroutineGroup{}, map[string]*goroutineGroup{}
	for i, record := range records {
		if time.Now().After(deadline) {
			left = len(records) - i
			break
		}
		g, alive := reader.Read(record)
		if alive && g.System && !hasFrames(g.Stack) {
			gs.system++
			continue
		} else if !alive {
			continue
		}
		// Stacks that differ only in frames which are not shown belong to one group.
		group := cached(byStack, key{g.State, g.Stack}, func() *goroutineGroup {
			group := newGoroutineGroup(&g)
			return cached(byText, string(group.appendCreator(text.AppendStack([]byte(g.State), &group.stack, ""))), func() *goroutineGroup {
				gs.groups = append(gs.groups, group)
				return group
			})
		})
		group.members = append(group.members, groupMember{Goroutine: g})
		for _, w := range g.Waits {
			if w.Kind >= goroutine.Mutex && w.Kind <= goroutine.Semaphore {
				cached(gs.names, w.Addr, func() string { return gs.nameOf(w.Addr) })
			}
		}
	}
	for _, group := range gs.groups {
		slices.SortFunc(group.members, func(a, b groupMember) int { return cmp.Compare(a.ID, b.ID) })
	}
	// The largest groups come last, where a terminal keeps them in view.
	slices.SortFunc(gs.groups, func(a, b *goroutineGroup) int {
		return cmp.Or(len(a.members)-len(b.members), cmp.Compare(a.members[0].ID, b.members[0].ID))
	})
	return left
}

// hasFrames reports whether a goroutine of the runtime is in the program's code, as in a finalizer.
func hasFrames(s *goroutine.Stack) bool {
	return slices.ContainsFunc(s.Frames, func(f goroutine.Frame) bool {
		return !strings.HasPrefix(f.Name, "runtime.") && !strings.HasPrefix(f.Name, "internal/") && !strings.HasPrefix(f.Name, "unique.")
	})
}

func newGoroutineGroup(g *goroutine.Goroutine) *goroutineGroup {
	frame := func(f goroutine.Frame) event.Frame {
		return event.Frame{Addr: f.Addr, Language: event.Go, Symbol: f.Name, File: f.File, Line: f.Line}
	}
	group := &goroutineGroup{state: g.State, stack: event.Stack{Cut: g.Stack.Cut}}
	for _, f := range g.Stack.Frames {
		group.stack.Frames = append(group.stack.Frames, frame(f))
	}
	if g.Stack.Creator.Name != "" {
		group.creator = []event.Frame{frame(g.Stack.Creator)}
	}
	return group
}

func (gs *goroutines) complete(q *inspector) {
	for _, group := range gs.groups {
		accepts := slices.ContainsFunc(group.stack.Frames, func(f event.Frame) bool { return f.Symbol == "internal/poll.(*FD).Accept" })
		for i := range group.members {
			m := &group.members[i]
			if t := q.sibling(gs.thread, m.Thread); t != nil {
				if m.tid = t.TID; m.State == "syscall" && statusOf(t.PID, t.TID) == t.status {
					m.waits = t.Waits
				}
			}
			for _, w := range m.Waits {
				m.waits = append(m.waits, gs.describe(q, w, accepts))
			}
		}
	}
	gs.incomplete = q.files.incomplete()
}

func (gs *goroutines) describe(q *inspector, w goroutine.Wait, accepts bool) Wait {
	object := fmt.Sprintf("%#x", w.Addr)
	lock := func(kind Kind, noun string) Wait {
		what := "the " + noun + " at " + object
		if name := gs.names[w.Addr]; name != "" {
			what += " (" + name + ")"
		}
		return Wait{Kind: kind, Object: object, what: what}
	}
	dir := reading
	switch w.Kind {
	case goroutine.Channel:
		what := "the channel at " + object
		if w.Elem != "" && w.Capacity == 0 {
			what += fmt.Sprintf(" (chan %s, unbuffered)", w.Elem)
		} else if w.Elem != "" {
			what += fmt.Sprintf(" (chan %s, %d of %d queued)", w.Elem, w.Length, w.Capacity)
		}
		return Wait{Kind: GoChannel, Object: object, what: what}
	case goroutine.Mutex:
		return lock(Mutex, "sync.Mutex")
	case goroutine.RWMutex:
		return lock(RWMutex, "sync.RWMutex")
	case goroutine.WaitGroup:
		return lock(WaitGroup, "sync.WaitGroup")
	case goroutine.Semaphore:
		return lock(Semaphore, "semaphore")
	case goroutine.Writable:
		dir = writing
	default:
		if accepts {
			dir = accepting
		}
	}
	if !q.files.inTime() {
		return Wait{Kind: Descriptor, what: fmt.Sprint(string(dir), "descriptor ", w.Addr), Unknown: q.files.incomplete()}
	}
	return q.channel(gs.thread, gs.thread.descriptor(int(w.Addr)), nil, dir)
}
