package digest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unsafe"

	"sysreel/internal/event"
)

// maxExamples is how many descriptors of a row are named.
const maxExamples = 3

// descriptorRows groups open descriptors by their holders' name, their kind and their call site.
type descriptorRows struct {
	rows  *table[descriptorRow]
	other uint64
}

type descriptorRow struct {
	event.OpenDescriptors
	// most counts those of the process PID.
	most int
}

func newDescriptorRows() *descriptorRows {
	r := &descriptorRows{}
	r.rows = newTable(digestLimits, func(row *descriptorRow) { r.other += row.Count }, func(row *descriptorRow) uint64 { return row.Count })
	return r
}

func (o *opening) kind() string {
	switch {
	case !o.named:
		return "unknown"
	case o.fd.Kind == event.File:
		return "file"
	case o.fd.Kind == event.Pipe:
		return "pipe"
	case o.fd.Kind == event.Socket:
		return cmp.Or(o.fd.Socket.ProtocolName(), "socket")
	case o.fd.Kind == event.Namespace:
		return "namespace"
	}
	return strings.Trim(string(o.fd.Name), "[]")
}

// add counts all that a process holds.
func (r *descriptorRows) add(h *holder) {
	groups := map[string][]openDescriptor{}
	var key []byte
	for _, d := range h.table {
		key = appendFlag(appendText(appendText(append(key[:0], h.task.Comm[:]...), d.kind()), d.site.key), d.inherited)
		key = appendLabel(key, h.task.Workload)
		groups[string(key)] = append(groups[string(key)], d)
	}
	for key, held := range groups {
		e, isNew := r.rows.get([]byte(key))
		row, d := &e.row, held[0]
		if isNew {
			row.OpenDescriptors = event.OpenDescriptors{Comm: string(h.task.Name()), Kind: d.kind(), Call: d.site.call, Stack: d.site.stack, Inherited: d.inherited}
			row.Workload = h.task.Workload
			r.rows.grow(e, len(row.Stack.Frames)*int(unsafe.Sizeof(event.Frame{})))
		}
		row.Count += uint64(len(held))
		if row.Processes++; h.ended {
			row.AtExit += uint64(len(held))
		}
		if cmp.Or(cmp.Compare(len(held), row.most), cmp.Compare(row.PID, h.task.PID)) > 0 {
			row.most, row.PID, row.Examples = len(held), h.task.PID, oldest(held)
		}
	}
}

func oldest(held []openDescriptor) (examples []event.FD) {
	slices.SortFunc(held, func(a, b openDescriptor) int {
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.fd.Number, b.fd.Number))
	})
	for _, d := range held[:min(len(held), maxExamples)] {
		examples = append(examples, d.fd)
	}
	return examples
}

// take returns the rows, and starts anew.
func (r *descriptorRows) take(most int) *event.Descriptors {
	t := &event.Descriptors{Other: r.other}
	for i, e := range slices.SortedFunc(maps.Values(r.rows.entries), func(a, b *entry[descriptorRow]) int {
		return cmp.Or(cmp.Compare(b.row.Count, a.row.Count), cmp.Compare(a.key, b.key))
	}) {
		if most == 0 || i < most {
			t.Rows = append(t.Rows, e.row.OpenDescriptors)
		} else {
			t.Other += e.row.Count
		}
		t.Incomplete = t.Incomplete || e.partial
	}
	r.other = 0
	r.rows.reset()
	return t
}
