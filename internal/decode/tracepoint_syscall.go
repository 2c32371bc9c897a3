package decode

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"sysreel/internal/abi"
	"sysreel/internal/decode/format"
	"sysreel/internal/event"
	"sysreel/internal/event/value"
)

const syscallNumber = "__syscall_nr"

// syscallEntry holds the number and the argument fields of a syscalls:sys_enter_X
// tracepoint. The kernel has these tracepoints only for its own ABI.
type syscallEntry struct {
	nr   int32
	args []*format.Field
}

// syscallEntryOf returns nil unless e is the entry of a call that has a row.
func syscallEntryOf(e *format.Event, kernel abi.ID) *syscallEntry {
	name, isEntry := strings.CutPrefix(e.Name, "sys_enter_")
	name = cmp.Or(aliases[name], name)
	nr := slices.Index(kernel.Syscalls(), name)
	if !isEntry || nr < 0 || e.Field(syscallNumber) == nil || rowFor(kernel, name) == nil {
		return nil
	}
	s := &syscallEntry{nr: int32(nr)}
	for i := range e.Fields {
		if f := &e.Fields[i]; !f.Common() && f.Name != syscallNumber && !f.Array {
			s.args = append(s.args, f)
		}
	}
	if len(s.args) > maxArgs {
		return nil
	}
	return s
}

// pointersOnly shows unreadable memory as a plain address. It is for calls whose memory
// nobody tried to capture.
type pointersOnly struct{ value.Writer }

func (w *pointersOnly) Unreadable(addr uint64) { w.Pointer(addr) }

func (t *Tracepoints) showSyscall(w value.Writer, s *syscallEntry, record []byte) {
	t.call = event.Call{ABI: t.d.opts.kernel(), Nr: s.nr}
	for i, f := range s.args {
		b, ok := f.Bytes(record)
		if !ok {
			return
		}
		t.call.Args[i] = word(b)
	}
	t.bare.Writer = w
	t.d.Args(&t.bare, &t.call, Given)
}

// argumentValue finds the constant of that name, whole or short, among those of a
// syscall's argument. A row can only turn values into names, so each small number and each
// single bit is tried in turn.
func (t *Tracepoints) argumentValue(s *syscallEntry, f *format.Field, name string) (n uint64, ok bool) {
	const small = 1 << 12
	i := slices.Index(s.args, f)
	for w := (&constantFinder{argument: f.Name, name: name}); i >= 0; {
		t.call = event.Call{ABI: t.d.opts.kernel(), Nr: s.nr}
		t.call.Args[i] = n
		if t.d.Args(w, &t.call, Given); w.found {
			return n, true
		}
		if n < small {
			n++
		} else if n <<= 1; n == 0 {
			break
		}
	}
	return 0, false
}

// constantFinder is a Writer that searches for one constant in one argument.
type constantFinder struct {
	argument, name string
	within, found  bool
}

func (w *constantFinder) Field(name string) { w.within = name == w.argument }
func (w *constantFinder) Label(name string) { w.Field(name) }
func (w *constantFinder) Brief() bool       { return false }
func (w *constantFinder) Uniform() bool     { return false }

func (w *constantFinder) Enum(n value.Name) {
	w.found = w.found || w.within && (n.Full == w.name || n.Short() == w.name)
}

func (w *constantFinder) Flags(names []value.Name, _ uint64) {
	for _, n := range names {
		w.Enum(n)
	}
}

func (*constantFinder) BeginStruct(value.Notation)    {}
func (*constantFinder) EndStruct(bool)                {}
func (*constantFinder) BeginList()                    {}
func (*constantFinder) EndList(bool, uint64)          {}
func (*constantFinder) BeginSet()                     {}
func (*constantFinder) BeginRef()                     {}
func (*constantFinder) EndRef()                       {}
func (*constantFinder) BeginChange()                  {}
func (*constantFinder) Changed()                      {}
func (*constantFinder) EndChange()                    {}
func (*constantFinder) Bool(bool)                     {}
func (*constantFinder) Int(int64)                     {}
func (*constantFinder) Uint(uint64)                   {}
func (*constantFinder) Hex(uint64)                    {}
func (*constantFinder) Date(int64, int64, int)        {}
func (*constantFinder) Pointer(uint64)                {}
func (*constantFinder) Unreadable(uint64)             {}
func (*constantFinder) Elided(uint64, uint64, string) {}
func (*constantFinder) Unnamed(uint64, string)        {}
func (*constantFinder) Mode(uint64)                   {}
func (*constantFinder) Limit(uint64)                  {}
func (*constantFinder) Signal(int32)                  {}
func (*constantFinder) SignalSet(uint64)              {}
func (*constantFinder) String([]byte, bool)           {}
func (*constantFinder) Buffer([]byte, bool)           {}
func (*constantFinder) Binary([]byte, bool)           {}
func (*constantFinder) FD(int32, *event.FD)           {}
func (*constantFinder) Port(uint16)                   {}
func (*constantFinder) IP(netip.Addr)                 {}

// Arguments returns the names of a syscall's arguments on an ABI.
func Arguments(id abi.ID, name string) (names []string) {
	r := rowFor(id, name)
	if r == nil {
		return nil
	}
	for _, f := range callBinder(id).bind(r, nil).slots {
		names = append(names, f.name)
	}
	return names
}
