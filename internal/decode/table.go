package decode

import (
	"slices"
	"sync"

	"sysreel/internal/abi"
	"sysreel/internal/event"
)

// families is the table.
var families = [][]*row{
	fileCalls, pathCalls, transferCalls, statCalls, direntCalls, xattrCalls, notifyCalls, mountCalls, pollCalls,
	memoryCalls, processCalls, ptraceCalls, schedCalls, credCalls, signalCalls, timeCalls,
	systemCalls, keyCalls, aioCalls, uringCalls, retiredCalls,
	networkCalls, ipcCalls, ioctlCalls, fcntlCalls, prctlCalls, futexCalls,
	seccompCalls, bpfCalls, perfCalls, landlockCalls,
}

// rowsByName has the rows of each name, which differ in their ABIs.
var rowsByName = sync.OnceValue(func() map[string][]*row {
	rows := make(map[string][]*row, 512)
	for _, family := range families {
		for i, r := range family {
			if others := rows[r.name]; others != nil {
				rows[r.name] = append(others, r)
			} else {
				rows[r.name] = family[i : i+1 : i+1]
			}
		}
	}
	return rows
})

// rowFor returns the row of a call on an ABI, or nil.
func rowFor(id abi.ID, name string) (general *row) {
	for _, r := range rowsByName()[name] {
		if r.abis == nil {
			general = r
		} else if slices.Contains(r.abis, id) {
			return r
		}
	}
	return general
}

func callBinder(id abi.ID) binder {
	return binder{abi: id, rows: func(name string) *row { return rowFor(id, name) }}
}

// syscalls has the shapes of each ABI's calls, by number.
var syscalls = perABI(func(id abi.ID) []*shape {
	names, b := id.Syscalls(), callBinder(id)
	shapes := make([]*shape, len(names))
	for nr, name := range names {
		if r := b.rows(name); r != nil {
			shapes[nr] = b.bind(r, nil)
		} else if name != "" {
			shapes[nr] = b.bind(sys(name, rawArgs), nil)
		}
	}
	return shapes
})

// perABI computes a value for each ABI when it is first needed.
func perABI[T any](compute func(abi.ID) T) (values [abi.Count]func() T) {
	for id := range values {
		values[id] = sync.OnceValue(func() T { return compute(abi.ID(id)) })
	}
	return values
}

// rawArgs are the arguments of a call that has no row.
var rawArgs = args{
	{"arg0", hex(ulong)}, {"arg1", hex(ulong)}, {"arg2", hex(ulong)},
	{"arg3", hex(ulong)}, {"arg4", hex(ulong)}, {"arg5", hex(ulong)},
}

var unknownCall = perABI(func(id abi.ID) *shape { return callBinder(id).bind(sys("", rawArgs), nil) })

// tables caches the shapes of each ABI, so that a call need not go through sync.Once.
type tables [abi.Count][]*shape

// shapeOf returns the shape of c, and the ABI for which it is laid out.
func (t *tables) shapeOf(c *event.Call) (abi.ID, *shape) {
	if shapes := t[abi.Native]; c.ABI == abi.Native && !c.Uring && uint(c.Nr) < uint(len(shapes)) {
		if s := shapes[c.Nr]; s != nil {
			return abi.Native, s
		}
	}
	return t.find(c)
}

func (t *tables) find(c *event.Call) (abi.ID, *shape) {
	id := min(c.ABI, abi.Foreign)
	if c.Uring {
		return uringShape(c)
	}
	if t[id] == nil {
		t[id] = syscalls[id]()
	}
	if shapes := t[id]; uint(c.Nr) < uint(len(shapes)) && shapes[c.Nr] != nil {
		return id, shapes[c.Nr]
	}
	return id, unknownCall[id]()
}

// unreadableArgs is the shape of a subcall whose arguments were not captured.
func unreadableArgs(s *shape) *shape {
	array := ptr.shownBy(func(d *Decoder, v datum) { d.w.Unreadable(v.n) })
	return &shape{record: s.record, returned: s.returned, slots: []slot{{array, s.pointer.name, 0, s.pointer.width}}}
}
