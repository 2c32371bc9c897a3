package digest

import (
	"maps"

	"sysreel/internal/event"
)

// openDescriptor is one entry of a process's table of descriptors.
type openDescriptor struct {
	*opening
	closeOnExec, inherited bool
}

// opening is where a descriptor came from. The copies that forks make share it.
type opening struct {
	fd    event.FD
	named bool
	site  *callSite
	time  uint64
}

// callSite is a call with its stack.
type callSite struct {
	key, call string
	stack     event.Stack
}

// descriptorTable has the descriptors of a process whose opening was seen.
type descriptorTable map[int32]openDescriptor

// A tableChange is what one call did to the table of its process.
type tableChange func(descriptorTable)

func opened(o *opening, closeOnExec bool) tableChange {
	return func(t descriptorTable) { t[o.fd.Number] = openDescriptor{opening: o, closeOnExec: closeOnExec} }
}

// closed spares what another thread opened under one of those numbers after the call
// began, since that can return first.
func closed(first, last uint32, began uint64) tableChange {
	return func(t descriptorTable) {
		t.each(first, last, func(n int32, d openDescriptor) {
			if d.time <= began {
				delete(t, n)
			}
		})
	}
}

func flagged(first, last uint32, closeOnExec bool) tableChange {
	return func(t descriptorTable) {
		t.each(first, last, func(n int32, d openDescriptor) {
			d.closeOnExec = closeOnExec
			t[n] = d
		})
	}
}

func executed(t descriptorTable) {
	maps.DeleteFunc(t, func(_ int32, d openDescriptor) bool { return d.closeOnExec })
}

func (t descriptorTable) each(first, last uint32, do func(int32, openDescriptor)) {
	if first == last {
		if d, ok := t[int32(first)]; ok {
			do(int32(first), d)
		}
		return
	}
	for n, d := range t {
		if first <= uint32(n) && uint32(n) <= last {
			do(n, d)
		}
	}
}

// forked returns the table with which a child starts.
func (t descriptorTable) forked() descriptorTable {
	child := make(descriptorTable, len(t))
	for n, d := range t {
		d.inherited = true
		child[n] = d
	}
	return child
}
