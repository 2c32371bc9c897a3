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
	id     event.Identity
	comm   [16]byte
	parent *process
	// listed says that it has a row.
	listed bool
	// first is when it was first seen, and number is how many were seen before it.
	first, number uint64
	size          int // of its commands and its trail

	// These are for a breakdown. Unlike parent, forker may have lost its row, or be an
	// earlier ancestor. row is one more than its index in the tree, once that is made.
	forker *process
	row    int
	trail  trail

	// These are for choosing rows and making the tree.
	kept     bool
	children []*process
}

// fork is a fork whose child has not been seen yet.
type fork struct {
	parent      *process
	entry, exit uint64
}

// processes folds forks, execs and exits into a tree.
type processes struct {
	rows []*process
	text int
	seen uint64
	// byPID has the last row with each id, and folded the running processes that
	// have lost their rows.
	byPID  map[uint32]*process
	folded cache[uint32, *process]
	last   *process
	// forks makes no rows, since a child may not be traced.
	forks              cache[uint32, fork]
	other, otherFailed uint64
	// lineage says that a breakdown needs each process's forker, and shown, which are those in the tree.
	lineage bool
	shown   []*process
}

func newProcesses() *processes { return &processes{byPID: map[uint32]*process{}} }

func (p *process) runs(t *event.Task) bool {
	return p != nil && p.id == t.Process() && !p.Ended
}

// see returns the process of a thread.
func (ps *processes) see(t *event.Task, now uint64) *process {
	if ps.text > maxText {
		ps.evict(now)
	}
	p := ps.last
	if !p.runs(t) {
		p = ps.byPID[t.Key(t.PID)]
	}
	if !p.runs(t) {
		p, _ = ps.folded.get(t.Key(t.PID))
	}
	if !p.runs(t) {
		p = ps.add(t, now)
	}
	if ps.last = p; t.TID == t.PID {
		p.comm = t.Comm
	}
	p.Workload = t.Workload
	return p
}

// find returns the process of a thread, even if that has ended, or nil if it was never seen.
func (ps *processes) find(t *event.Task) *process {
	p, id := ps.last, t.Process()
	if p == nil || p.id != id {
		p = ps.byPID[id.Key()]
	}
	if p == nil || p.id != id {
		p, _ = ps.folded.get(id.Key())
	}
	if p == nil || p.id != id {
		return nil
	}
	return p
}

// heir returns p if it has a row, and else its nearest ancestor that has one, or nil.
func (p *process) heir() *process {
	for p != nil && !p.listed {
		p = p.forker
	}
	return p
}

func (ps *processes) add(t *event.Task, now uint64) *process {
	if len(ps.rows) >= maxRows {
		ps.evict(now)
	}
	p := &process{Process: event.Process{PID: t.PID, Start: now}, id: t.Process(), comm: t.Comm, listed: true, first: now, number: ps.seen}
	ps.seen++
	// The child of that fork may never have been traced, and have left its id to this
	// process. In a damaged file, time can also run backwards.
	if f, ok := ps.forks.take(t.Key(t.PID)); ok && t.Process().MayBeBornIn(f.entry, f.exit) && now >= f.parent.first {
		ps.descend(p, f)
	}
	ps.rows, ps.byPID[t.Key(t.PID)] = append(ps.rows, p), p
	return p
}

func (ps *processes) descend(p *process, f fork) {
	p.Parent, p.Start, p.Started = f.parent.PID, f.entry, true
	if f.parent.listed {
		p.parent = f.parent
	}
	if ps.lineage {
		p.forker = f.parent.heir()
	}
}

func (ps *processes) exit(e *event.Exit) {
	p := ps.see(&e.Task, e.Time)
	p.End, p.Ended, p.Status = e.Time, true, e.Status
	p.trail.sender = e.Sender
	if before := p.trail.size(); p.listed && !p.Failed() {
		p.trail.forgetWords()
		ps.grow(p, p.trail.size()-before)
	}
	if !p.listed {
		ps.folded.drop(p.id.Key())
		if p.Failed() {
			ps.otherFailed++
		}
	}
}

func (ps *processes) finish(c *call) {
	if c.action != forks && c.action != execs || c.Outcome != event.Returned {
		return
	}
	switch p := ps.see(&c.Task, c.Entry); {
	case c.action == execs:
		ps.exec(p, c)
	case c.Ret > 0 && !c.decoder.ForksThread(c.Call):
		ps.fork(c.Key(cmp.Or(c.Child, uint32(c.Ret))), fork{p, c.Entry, c.Exit})
	}
}

// fork allows for a child that has run, and even ended, before its parent returned.
func (ps *processes) fork(pid uint32, f fork) {
	child := ps.byPID[pid]
	if child != nil && child.first > f.entry && child.first > f.parent.first && child.Parent == 0 {
		ps.descend(child, f)
	} else {
		ps.forks.put(pid, f)
	}
}

func (ps *processes) exec(p *process, c *call) {
	if !p.listed {
		return
	}
	p.Started = p.Started || c.Origin == event.Seen && c.Entry == p.first
	command := commandOf(c)
	if n := len(p.Commands); n > 0 {
		if last := &p.Commands[n-1]; last.Errno != 0 && slices.Equal(last.Argv, command.Argv) {
			// As for execvp, any other error says more than that a place was empty.
			if last.Tries++; c.errno != int(unix.ENOENT) || last.Errno == int(unix.ENOENT) {
				ps.grow(p, len(command.Path)-len(last.Path))
				last.Path, last.Errno = command.Path, c.errno
			}
			return
		}
	}
	if len(p.Commands) == maxCommands {
		// The first command and the latest are kept.
		ps.grow(p, -sizeOf(&p.Commands[1]))
		p.Commands = slices.Delete(p.Commands, 1, 2)
		p.OtherCommands++
	}
	ps.grow(p, sizeOf(&command))
	p.Commands = append(p.Commands, command)
}

func (ps *processes) grow(p *process, size int) {
	p.size += size
	ps.text += size
}

func commandOf(c *call) event.Command {
	command := event.Command{Time: c.Entry, Tries: 1, Errno: c.errno, Cut: true}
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
	}
	return command
}

// sizeOf returns about how much memory a command takes.
func sizeOf(c *event.Command) int {
	const commandSize, stringSize = 80, 16
	size := commandSize + len(c.Path)
	for _, arg := range c.Argv {
		size += stringSize + len(arg)
	}
	return size
}
