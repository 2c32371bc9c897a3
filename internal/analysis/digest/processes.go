package digest

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
)

const (
	// maxArgv is how many bytes are kept of a command line.
	maxArgv = 4096
	// maxCommands is how many are kept of one process, which may exec for ever.
	maxCommands = 32
)

type process struct {
	event.Process
	birth  uint32
	comm   [16]byte
	parent *process
	listed bool
	// first is when it was first seen.
	first uint64
	// For the tree.
	kept     bool
	children []*process
}

// fork is one whose child has not been seen yet.
type fork struct {
	parent *process
	time   uint64
}

// processes folds forks, execs and exits into a tree.
type processes struct {
	rows []*process
	room room
	// byPID has the last process with each id. One without a row goes at its exit.
	byPID map[uint32]*process
	last  *process
	// forks makes no rows, since a child may not be traced.
	forks              recent[uint32, fork]
	other, otherFailed uint64
}

func newProcesses() *processes { return &processes{byPID: map[uint32]*process{}} }

// see returns the living process of a thread.
func (ps *processes) see(t *event.Task, now uint64) *process {
	p := ps.last
	if p == nil || p.PID != t.PID || p.birth != t.ProcessBirth || p.Ended {
		if p = ps.byPID[t.PID]; p == nil || p.birth != t.ProcessBirth || p.Ended {
			p = ps.meet(t, now)
		}
		ps.last = p
	}
	if t.TID == t.PID {
		p.comm = t.Comm
	}
	return p
}

func (ps *processes) meet(t *event.Task, now uint64) *process {
	p := &process{Process: event.Process{PID: t.PID, Start: now}, birth: t.ProcessBirth, comm: t.Comm, first: now}
	// In a damaged file time can run backwards, and a process become its own ancestor.
	if f, ok := ps.forks.get(t.PID); ok && now >= f.parent.first {
		ps.forks.remove(t.PID)
		p.descend(f)
	}
	if p.listed = ps.room.take(0); p.listed {
		ps.rows = append(ps.rows, p)
	} else {
		ps.other++
	}
	ps.byPID[t.PID] = p
	return p
}

func (p *process) descend(f fork) {
	p.Parent, p.Start, p.Started = f.parent.PID, f.time, true
	if f.parent.listed {
		p.parent = f.parent
	}
}

func (ps *processes) exit(e *event.Exit) {
	p := ps.see(&e.Task, e.Time)
	p.End, p.Ended, p.Status = e.Time, true, e.Status
	if !p.listed {
		delete(ps.byPID, p.PID)
		if p.Failed() {
			ps.otherFailed++
		}
	}
}

func (ps *processes) add(c *call) {
	if c.action != forks && c.action != execs || c.Outcome != event.Returned {
		return
	}
	switch p := ps.byPID[c.PID]; {
	case p == nil:
	case c.action == execs:
		ps.exec(p, c)
	case c.Ret > 0 && !c.decoder.ForksThread(c.Call):
		ps.fork(cmp.Or(c.Child, uint32(c.Ret)), fork{p, c.Entry})
	}
}

// fork takes a child that may have run, and even ended, before its parent returned.
func (ps *processes) fork(pid uint32, f fork) {
	child := ps.byPID[pid]
	if child != nil && child.first > f.time && child.first > f.parent.first && child.Parent == 0 {
		child.descend(f)
	} else {
		ps.forks.put(pid, f)
	}
}

func (ps *processes) exec(p *process, c *call) {
	if !p.listed {
		return
	}
	p.Started = p.Started || c.Origin == event.Seen && c.Entry == p.first
	command, size := commandOf(c)
	if n := len(p.Commands); n > 0 && p.OtherCommands == 0 {
		if last := &p.Commands[n-1]; last.Errno != 0 && slices.Equal(last.Argv, command.Argv) {
			// As for execvp, any other error says more than that a place was empty.
			if last.Tries++; c.errno != int(unix.ENOENT) || last.Errno == int(unix.ENOENT) {
				last.Path, last.Errno = command.Path, c.errno
			}
			return
		}
	}
	if len(p.Commands) < maxCommands && p.OtherCommands == 0 && ps.room.text+size <= maxText {
		ps.room.text += size
		p.Commands = append(p.Commands, command)
	} else {
		p.OtherCommands++
	}
}

// commandOf also returns about how much memory the command takes.
func commandOf(c *call) (command event.Command, size int) {
	command = event.Command{Time: c.Entry, Tries: 1, Errno: c.errno, Cut: true}
	if len(c.paths) > 0 {
		command.Path = string(appendPath(nil, c.paths[0]))
	}
	if r := c.decoder.Argv(c.Call); r != nil {
		text := r.Data[:min(len(r.Data), maxArgv)]
		whole := bytes.Count(text, []byte{0})
		if len(text) > 0 {
			command.Argv = strings.Split(string(bytes.TrimSuffix(text, []byte{0})), "\x00")
		}
		if command.Cut = whole < int(r.Count) || r.Fault || r.Uncounted; !r.Fault && !r.Uncounted {
			command.Argc = r.Count
		}
		size = len(text)
	}
	const commandSize, stringSize = 80, 16
	return command, size + len(command.Path) + commandSize + stringSize*len(command.Argv)
}

func (ps *processes) tree(end uint64, most int) *event.Processes {
	t := &event.Processes{Other: ps.other, OtherFailed: ps.otherFailed}
	for _, p := range ps.rows {
		task := event.Task{Comm: p.comm}
		if p.Comm = string(task.Name()); !p.Ended {
			p.End = end
		}
	}
	ps.keep(cmp.Or(most, len(ps.rows)))

	// Latest first, as a stack gives them back.
	slices.SortStableFunc(ps.rows, func(a, b *process) int {
		return cmp.Or(cmp.Compare(b.Start, a.Start), cmp.Compare(b.PID, a.PID))
	})
	var stack []*process
	for _, p := range ps.rows {
		switch {
		case !p.kept:
			if t.Other++; p.Failed() {
				t.OtherFailed++
			}
		case p.parent == nil:
			stack = append(stack, p)
		default:
			p.parent.children = append(p.parent.children, p)
		}
	}
	for len(stack) > 0 {
		p := stack[len(stack)-1]
		stack = append(stack[:len(stack)-1], p.children...)
		if p.parent != nil {
			p.Depth = p.parent.Depth + 1
		}
		t.Tree = append(t.Tree, p.Process)
	}
	return t
}

// keep chooses so many processes: those that failed, then the longest, each with its ancestors.
func (ps *processes) keep(most int) {
	rank := func(p *process) int {
		if p.Failed() {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(ps.rows, func(a, b *process) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.End-b.Start, a.End-a.Start))
	})
	var line []*process
	for _, p := range ps.rows {
		for line = line[:0]; p != nil && !p.kept; p = p.parent {
			line = append(line, p)
		}
		for _, p := range slices.Backward(line) {
			if most == 0 {
				return
			}
			p.kept = true
			most--
		}
	}
}
