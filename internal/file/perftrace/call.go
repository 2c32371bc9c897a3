package perftrace

import (
	"encoding/binary"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/abi"
	"sysreel/internal/analysis/samples"
	"sysreel/internal/event"
	"sysreel/internal/file/perfdata"
)

const (
	maxPending = 1 << 17
	// On a 64-bit kernel both tracepoints of raw_syscalls have the common
	// fields, a number, and then the arguments or the result.
	numberAt, valuesAt = 8, 16
)

func isSyscall(e *perfdata.Event, name string) bool {
	return e.Tracepoint() && strings.HasPrefix(e.Format, "name: "+name+"\n") && e.Has(unix.PERF_SAMPLE_RAW)
}

func word(raw []byte, at int) uint64 { return binary.LittleEndian.Uint64(raw[at:]) }

// pending is a call between its entry and its exit.
type pending struct {
	event.Call
	previous, next *pending
	// entered is Entry as the file has it. A merge changes the call's own.
	entered uint64
	// newborn stands for the call that made a thread, whose exit that thread has too.
	newborn bool
}

// A list is a ring of pending calls.
type list struct{ head pending }

func (l *list) init() { l.head.previous, l.head.next = &l.head, &l.head }

func (l *list) first() *pending {
	if l.head.next == &l.head {
		return nil
	}
	return l.head.next
}

func (l *list) push(c *pending) {
	c.previous, c.next = l.head.previous, &l.head
	c.previous.next, c.next.previous = c, c
}

func (c *pending) unlink() { c.previous.next, c.next.previous = c.next, c.previous }

var newborn = &pending{newborn: true}

// abiOf goes by the program. The file does not tell an int $0x80 of a 64-bit one.
func (p *player) abiOf(pid uint32, nr int32) abi.ID {
	const x32 = 1 << 30
	native := p.Header.ABI
	switch compat := p.file.Symbols.Is32Bit(pid); {
	case native == abi.AMD64 && nr > 0 && nr&x32 != 0, compat && native != abi.AMD64:
		return abi.Foreign
	case compat:
		return abi.I386
	}
	return native
}

func nameOf(id abi.ID, nr int32) string {
	if names := id.Syscalls(); nr >= 0 && int(nr) < len(names) {
		return names[nr]
	}
	return ""
}

func (p *player) enter(s *samples.Resolved) error {
	if len(s.Raw) < valuesAt+8*len(event.Call{}.Args) {
		return fmt.Errorf("%s: the record of a syscall is too short", p.file.Name)
	}
	p.finish(s.TID, event.NoReturn)
	if len(p.threads) >= maxPending {
		return fmt.Errorf("%s: more than %d calls at once", p.file.Name, maxPending)
	}
	var c *pending
	if n := len(p.spare); n > 0 {
		c, p.spare = p.spare[n-1], p.spare[:n-1]
	} else {
		c = new(pending)
	}
	c.Call = event.Call{Task: p.taskOf(s), CPU: uint16(s.CPU), Nr: int32(word(s.Raw, numberAt)), Entry: p.now, Stack: c.Stack}
	c.ABI, c.entered = p.abiOf(s.PID, c.Nr), p.now
	for i := range c.Args {
		c.Args[i] = word(s.Raw, valuesAt+8*i) & (1<<(8*c.ABI.WordSize()) - 1)
	}
	if s.TID != s.PID && strings.HasPrefix(nameOf(c.ABI, c.Nr), "execve") {
		p.execs[s.PID] = s.TID
	}
	p.fillStack(&c.Stack, s)
	p.threads[s.TID] = c
	p.waiting.push(c)
	p.sink.Enter(&c.Call)
	return nil
}

func (p *player) leave(s *samples.Resolved) error {
	if len(s.Raw) < valuesAt+8 {
		return fmt.Errorf("%s: the record of a syscall is too short", p.file.Name)
	}
	nr, ret := int32(word(s.Raw, numberAt)), int64(word(s.Raw, valuesAt))
	c := p.threads[s.TID]
	// A return from a signal handler leaves no number, and an exec that of the new program's ABI.
	if c != nil && (c.newborn && ret == 0 || !c.newborn && (nr == c.Nr || nr == -1 || strings.HasPrefix(nameOf(c.ABI, c.Nr), "execve"))) {
		if !c.newborn {
			c.Ret = ret
		}
		p.finish(s.TID, event.Returned)
		return nil
	}
	p.finish(s.TID, event.NoReturn)
	// Its arguments are not known, and a call has no way to say so.
	name := nameOf(p.abiOf(s.PID, nr), nr)
	if name == "" {
		name = fmt.Sprint("syscall ", nr)
	}
	p.note(fmt.Sprintf("%s/%d: %s returned %d; its entry is not in the file", s.Comm, s.TID, name, ret))
	return nil
}

// finish ends the call of a thread, if it is in one.
func (p *player) finish(tid uint32, outcome event.Outcome) {
	c := p.threads[tid]
	if delete(p.threads, tid); c == nil || c.newborn {
		return
	}
	if c.unlink(); c.TID != c.PID && p.execs[c.PID] == c.TID {
		delete(p.execs, c.PID)
	}
	c.Outcome, c.Exit = outcome, p.now
	p.totals.Events++
	p.sink.Finish(&c.Call)
	p.spare = append(p.spare, c)
}

func (p *player) finishAll(outcome event.Outcome) {
	for _, l := range []*list{&p.blocked, &p.waiting} {
		for c := l.first(); c != nil; c = l.first() {
			// After an exec, the call is kept under the id that its thread has taken.
			if p.threads[c.TID] == c {
				p.finish(c.TID, outcome)
			} else {
				p.finish(c.PID, outcome)
			}
		}
	}
}

func (p *player) task(t *perfdata.Task) error {
	if !p.begun && t.Change != perfdata.MappingsLost {
		return nil
	}
	switch t.Change {
	case perfdata.MappingsLost:
		if p.reach(t.Time); !p.mappingsLost {
			p.mappingsLost, p.totals.LostMappings = true, true
			p.sink.Loss(&event.Loss{Time: p.now, Mappings: true})
		}
	case perfdata.MappingsRestored:
		p.mappingsLost = false
	case perfdata.Exited:
		p.reach(t.Time)
		p.finish(t.TID, event.NoReturn)
	case perfdata.Forked:
		p.forks.Fork(t.TID)
		if p.finish(t.TID, event.NoReturn); len(p.threads) < maxPending {
			p.threads[t.TID] = newborn
		}
	case perfdata.Execed:
		// The thread that execs takes the id of its process.
		tid, execing := p.execs[t.PID]
		if c := p.threads[tid]; execing && c != nil && c.PID == t.PID && c.TID == tid {
			p.finish(t.PID, event.NoReturn)
			delete(p.threads, tid)
			p.threads[t.PID] = c
		}
	}
	return nil
}
