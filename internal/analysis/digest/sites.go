package digest

import (
	"cmp"
	"encoding/binary"
	"slices"
	"unsafe"

	"sysreel/internal/event"
)

// sites counts the events of a summary by their stacks.
type sites struct {
	rows *table[site]
	key  []byte
}

type site struct {
	row
	name  rowKey
	group *entry[group]
	stack event.Stack
}

// newSites takes the function that receives each site that is left out.
func newSites(fold func(*site)) *sites {
	return &sites{rows: newTable(digestLimits, fold,
		func(s *site) uint64 { return s.total }, func(s *site) uint64 { return s.calls }, func(s *site) uint64 { return s.errors })}
}

// row returns the counts of one syscall or event, from one stack, in one group.
func (ss *sites) row(g *entry[group], name rowKey, stack *event.Stack) *row {
	b := appendText(appendText(binary.AppendUvarint(ss.key[:0], g.row.number), name.name), name.abi)
	b = appendStackKey(appendFlag(b, name.uring), stack)
	ss.key = b
	e, isNew := ss.rows.get(b)
	if isNew {
		e.row = site{name: name, group: g, stack: event.Stack{Frames: slices.Clone(stack.Frames), Cut: stack.Cut}}
		ss.rows.grow(e, len(stack.Frames)*int(unsafe.Sizeof(event.Frame{})))
	}
	return &e.row.row
}

// appendStackKey appends bytes that tell a call site from every other.
func appendStackKey(b []byte, stack *event.Stack) []byte {
	b = appendFlag(b, stack.Cut)
	for i := range stack.Frames {
		// A place in a file is the same in every process, wherever that has mapped it.
		f := &stack.Frames[i]
		place := f.ObjectOffset
		if f.Language != 0 {
			b, place = appendText(b, f.File), uint64(f.Line)
		} else if f.Object == "" || f.InKernel() {
			place = f.Addr
		}
		b = appendText(appendText(appendText(binary.AppendUvarint(b, place), f.Object), f.BuildID), f.Symbol)
	}
	return b
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func appendFlag(b []byte, set bool) []byte {
	if set {
		return append(b, 1)
	}
	return append(b, 0)
}

// take returns the sites of each group, with the greatest total time first, and starts anew.
func (ss *sites) take() map[*entry[group]][]event.CallSite {
	all := make([]*entry[site], 0, len(ss.rows.entries))
	for _, e := range ss.rows.entries {
		if e.row.group.removed {
			ss.rows.fold(&e.row)
		} else {
			all = append(all, e)
		}
	}
	ss.rows.reset()
	slices.SortFunc(all, func(a, b *entry[site]) int {
		return cmp.Or(cmp.Compare(b.row.total, a.row.total), cmp.Compare(b.row.calls, a.row.calls), cmp.Compare(a.key, b.key))
	})
	byGroup := map[*entry[group]][]event.CallSite{}
	for _, e := range all {
		s := &e.row
		byGroup[s.group] = append(byGroup[s.group], event.CallSite{Row: s.summed(s.name), Stack: s.stack, Partial: e.partial})
	}
	return byGroup
}
