package digest

import (
	"cmp"
	"slices"

	"sysreel/internal/event"
)

// budget is how many more processes may be kept, and how many bytes of their commands.
type budget struct{ rows, text int }

// keep marks processes in that order, each after its ancestors, until the budget is spent.
func (ps *processes) keep(left budget, order func(a, b *process) int) {
	slices.SortFunc(ps.rows, func(a, b *process) int { return cmp.Or(order(a, b), cmp.Compare(a.number, b.number)) })
	var line []*process
	for _, p := range ps.rows {
		for line = line[:0]; p != nil && !p.kept; p = p.parent {
			line = append(line, p)
		}
		for _, p := range slices.Backward(line) {
			if left.rows, left.text = left.rows-1, left.text-p.size; left.rows < 0 || left.text < 0 {
				return
			}
			p.kept = true
		}
	}
}

func failedFirst(a, b *process) int {
	rank := func(p *process) int {
		if p.Failed() {
			return 0
		}
		return 1
	}
	return cmp.Compare(rank(a), rank(b))
}

func longestFirst(a, b *process) int { return cmp.Compare(b.End-b.Start, a.End-a.Start) }
func newestFirst(a, b *process) int  { return cmp.Compare(b.number, a.number) }

// evict frees a quarter of the limits. It keeps the latest failures, the longest
// processes and the newest.
func (ps *processes) evict(now uint64) {
	ps.prepare(now)
	quarter := budget{maxRows / 4, maxText / 4}
	ps.keep(quarter, func(a, b *process) int { return cmp.Or(failedFirst(a, b), newestFirst(a, b)) })
	ps.keep(quarter, longestFirst)
	ps.keep(quarter, newestFirst)
	ps.foldOthers()
}

// trim folds the processes that can no longer be among the most that are shown.
func (ps *processes) trim(now uint64, most int) {
	if most == 0 || len(ps.rows) <= most {
		return
	}
	ps.prepare(now)
	ps.keep(budget{most, ps.text}, worthShowing)
	for _, p := range ps.rows {
		// The fork of a process can return after its exit.
		if !p.Ended || p.Parent == 0 {
			for ; p != nil && !p.kept; p = p.parent {
				p.kept = true
			}
		}
	}
	ps.foldOthers()
}

func worthShowing(a, b *process) int { return cmp.Or(failedFirst(a, b), longestFirst(a, b)) }

// foldOthers takes away the rows that are not kept.
func (ps *processes) foldOthers() {
	ps.remove(func(p *process) bool {
		if !p.kept {
			if ps.other++; p.Failed() {
				ps.otherFailed++
			}
			p.trail = trail{}
		}
		return !p.kept
	})
	for _, p := range ps.rows {
		p.forker = p.forker.heir()
	}
}

// prepare readies the rows for keep. A running process has lasted until now.
func (ps *processes) prepare(now uint64) {
	for _, p := range ps.rows {
		if p.kept, p.children = false, nil; !p.Ended {
			p.End = max(now, p.Start)
		}
	}
}

// remove takes the rows away for which gone returns true.
func (ps *processes) remove(gone func(*process) bool) {
	ps.rows = slices.DeleteFunc(ps.rows, func(p *process) bool {
		if !gone(p) {
			return false
		}
		if ps.byPID[p.id.Key()] == p {
			if delete(ps.byPID, p.id.Key()); !p.Ended {
				ps.folded.put(p.id.Key(), p)
			}
		}
		ps.text -= p.size
		p.listed, p.Commands, p.parent, p.children = false, nil, nil, nil
		return true
	})
	for _, p := range ps.rows {
		if p.parent != nil && !p.parent.listed {
			p.parent = nil
		}
	}
}

// take returns the tree of a period that ends now. Only the processes that still
// run remain for the next.
func (ps *processes) take(now uint64, most int) *event.Processes {
	t := &event.Processes{Other: ps.other, OtherFailed: ps.otherFailed}
	ps.other, ps.otherFailed = 0, 0
	ps.prepare(now)
	ps.keep(budget{cmp.Or(most, len(ps.rows)), ps.text}, worthShowing)

	// The latest comes first, so that the stack below gives the earliest back first.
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
		if p.Depth = 0; p.parent != nil {
			p.Depth = p.parent.Depth + 1
		}
		row, task := p.Process, event.Task{Comm: p.comm}
		row.Comm, row.Commands = string(task.Name()), slices.Clone(p.Commands)
		if t.Tree = append(t.Tree, row); ps.lineage {
			p.row, ps.shown = len(t.Tree), append(ps.shown, p)
		}
	}
	ps.remove(func(p *process) bool { return p.Ended })
	return t
}
