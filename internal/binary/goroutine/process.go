package goroutine

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
)

// Goroutine is the state of one goroutine.
type Goroutine struct {
	ID uint64
	// State is in the runtime's words: "running", "syscall", "chan receive" and so on.
	State string
	// System says that it belongs to the runtime, whose own dump leaves it out.
	System bool
	// Thread runs it, or is in a syscall for it. It is an id in the program's PID namespace, or 0.
	Thread int
	// Stack is shared by the goroutines that have the same. It is empty for one that runs.
	Stack *Stack
	// Changing says that no two readings in a row agreed, so that only ID is known.
	Changing bool
	Waits    []Wait
}

// Process reads one running program. It is not safe for concurrent use.
type Process struct {
	*Program
	memory    io.ReaderAt
	bias      uint64
	maxFrames int
	reasons   []string

	sites  map[siteKey]*site
	stacks map[string]*Stack
	// slots has, by the return address of a frame, where in it a pointer was last found.
	slots map[uint64]int
	// These are reused for each reading.
	record, stack, key, small []byte
	frames                    []frame
}

// Attach prepares to read a process that has loaded the program bias bytes from its own addresses.
func (p *Program) Attach(memory io.ReaderAt, bias uint64, maxFrames int) *Process {
	return &Process{
		Program: p, memory: memory, bias: bias, maxFrames: maxFrames, record: make([]byte, p.g.size),
		sites: map[siteKey]*site{}, stacks: map[string]*Stack{}, slots: map[uint64]int{},
	}
}

func word(b []byte, at uint64) uint64 { return binary.LittleEndian.Uint64(b[at:]) }

func (p *Process) fill(b []byte, addr uint64) bool {
	n, _ := p.memory.ReadAt(b, int64(addr))
	return n == len(b)
}

// read returns bytes that are valid until its next call, or nil.
func (p *Process) read(addr, size uint64) []byte {
	if p.small = slices.Grow(p.small[:0], int(size))[:size]; addr == 0 || !p.fill(p.small, addr) {
		return nil
	}
	return p.small
}

// load returns the word at an address, or 0.
func (p *Process) load(addr uint64) uint64 {
	if b := p.read(addr, 8); b != nil {
		return word(b, 0)
	}
	return 0
}

// maxListed bounds the list of goroutines that is believed.
const maxListed = 1 << 24

// List returns the addresses of the runtime's records of goroutines, those that have ended too.
func (p *Process) List() ([]uint64, error) {
	for _, addr := range p.nearAll {
		header := p.read(addr+p.bias, 24)
		if header == nil {
			continue
		}
		// Each record points to itself, which tells the list from the function's other variables.
		array, length, capacity := word(header, 0), word(header, 8), word(header, 16)
		if first := p.load(array); length > min(capacity, maxListed) || first == 0 || p.load(first+p.g.self) != first {
			continue
		}
		raw := make([]byte, 8*length)
		if !p.fill(raw, array) {
			continue
		}
		all := make([]uint64, length)
		for i := range all {
			all[i] = word(raw, 8*uint64(i))
		}
		p.readReasons()
		return all, nil
	}
	return nil, errors.New("its list of goroutines could not be read")
}

// readReasons reads the runtime's words for why a goroutine waits. Their numbers change between versions.
func (p *Process) readReasons() {
	const most, longest, ioWait = 128, 64, 2
	text := func(array, i uint64) string {
		header := p.read(array+16*i, 16)
		if header == nil || word(header, 8) > longest {
			return ""
		}
		return string(p.read(word(header, 0), word(header, 8)))
	}
	for _, addr := range p.nearReasons {
		if text(addr+p.bias, ioWait) == "IO wait" {
			p.reasons = make([]string, most)
			for i := range p.reasons {
				p.reasons[i] = text(addr+p.bias, uint64(i))
			}
			return
		}
	}
}

// The states of runtime.g.
const (
	idle, runnable, running, inSyscall, waiting = 0, 1, 2, 3, 4
	dead, preempted, leaked, deadExtra          = 6, 9, 10, 11
	beingScanned                                = 0x1000
)

// Read returns the goroutine whose record is at an address, or false if that is not in use.
// The program goes on meanwhile, so a reading counts only if the next one agrees with it.
func (p *Process) Read(addr uint64) (Goroutine, bool) {
	const attempts = 4
	last, alive := p.readOnce(addr)
	for i := 0; alive && i < attempts; i++ {
		var g Goroutine
		if g, alive = p.readOnce(addr); !g.Changing && g.equal(&last) {
			p.describeChannels(g.Waits)
			return g, alive
		}
		last = g
	}
	return Goroutine{ID: last.ID, State: "changing", System: last.System, Stack: p.noStack(), Changing: true}, alive
}

func (g *Goroutine) equal(other *Goroutine) bool {
	return g.ID == other.ID && g.State == other.State && g.Thread == other.Thread && g.Stack == other.Stack && slices.Equal(g.Waits, other.Waits)
}

func (p *Process) readOnce(addr uint64) (g Goroutine, alive bool) {
	r, at := p.record, &p.g
	if !p.fill(r, addr) {
		return g, false
	}
	g.ID, g.System = word(r, at.id), p.isSystem(word(r, at.start))
	start := frame{pc: word(r, at.pc), sp: word(r, at.sp)}
	lr := word(r, at.lr)
	status := uint32(word(r, at.status)) &^ beingScanned
	switch status {
	case idle, dead, deadExtra:
		return g, false
	case runnable:
		g.State = "runnable"
	case preempted:
		g.State = "preempted"
	case running:
		g.State = "running"
	case inSyscall:
		g.State = "syscall"
	case waiting, leaked:
		g.State = "waiting"
		if reason := int(r[at.reason]); reason < len(p.reasons) && p.reasons[reason] != "" {
			g.State = p.reasons[reason]
		}
	default: // Its stack is being moved.
		g.Changing = true
		return g, true
	}
	if sp := word(r, at.syscallSP); sp != 0 {
		start, lr = frame{pc: word(r, at.syscallPC), sp: sp}, 0
	}
	if m := word(r, at.m); m != 0 && (status == running || status == inSyscall) {
		g.Thread = int(int32(p.load(m + p.threadID)))
	}
	if status == running {
		g.Stack = p.noStack()
		return g, true
	}
	g.Stack = p.unwind(start, lr, word(r, at.stackLow), word(r, at.stackHigh), word(r, at.creator))
	if status == waiting || status == leaked {
		g.Waits = p.waits(addr, g.State)
	}
	return g, true
}

// isSystem reports whether a goroutine that starts at pc is the runtime's own.
func (p *Process) isSystem(pc uint64) bool {
	switch name := p.site(pc, true).Name; name {
	case "runtime.main", "runtime.corostart":
		return false
	default:
		return strings.HasPrefix(name, "runtime.")
	}
}
