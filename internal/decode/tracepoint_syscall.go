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

// syscallEntry is what an event syscalls:sys_enter_X has of a call. The kernel
// makes those for its own ABI only.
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

// pointersOnly is for a call of which no memory was asked: none is unreadable.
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

// argumentValue finds the constant of that name, whole or short, among those of
// a syscall's argument. A row only prints constants, so it is shown each small
// number and each single bit in turn.
func (t *Tracepoints) argumentValue(s *syscallEntry, f *format.Field, name string) (n uint64, ok bool) {
	const small = 1 << 12
	i := slices.Index(s.args, f)
	for w := (&nameSeeker{argument: f.Name, name: name}); i >= 0; {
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

// nameSeeker is a Writer that looks out for one constant in one argument.
type nameSeeker struct {
	argument, name string
	within, found  bool
}

func (w *nameSeeker) Field(name string) { w.within = name == w.argument }
func (w *nameSeeker) Label(name string) { w.Field(name) }
func (w *nameSeeker) Brief() bool       { return false }
func (w *nameSeeker) Uniform() bool     { return false }

func (w *nameSeeker) Enum(n value.Name) {
	w.found = w.found || w.within && (n.Full == w.name || n.Short() == w.name)
}

func (w *nameSeeker) Flags(names []value.Name, _ uint64) {
	for _, n := range names {
		w.Enum(n)
	}
}

func (*nameSeeker) BeginStruct(value.Notation)    {}
func (*nameSeeker) EndStruct(bool)                {}
func (*nameSeeker) BeginList()                    {}
func (*nameSeeker) EndList(bool, uint64)          {}
func (*nameSeeker) BeginSet()                     {}
func (*nameSeeker) BeginRef()                     {}
func (*nameSeeker) EndRef()                       {}
func (*nameSeeker) BeginChange()                  {}
func (*nameSeeker) Changed()                      {}
func (*nameSeeker) EndChange()                    {}
func (*nameSeeker) Bool(bool)                     {}
func (*nameSeeker) Int(int64)                     {}
func (*nameSeeker) Uint(uint64)                   {}
func (*nameSeeker) Hex(uint64)                    {}
func (*nameSeeker) Date(int64, int64, int)        {}
func (*nameSeeker) Pointer(uint64)                {}
func (*nameSeeker) Unreadable(uint64)             {}
func (*nameSeeker) Elided(uint64, uint64, string) {}
func (*nameSeeker) Unnamed(uint64, string)        {}
func (*nameSeeker) Mode(uint64)                   {}
func (*nameSeeker) Limit(uint64)                  {}
func (*nameSeeker) Signal(int32)                  {}
func (*nameSeeker) SignalSet(uint64)              {}
func (*nameSeeker) String([]byte, bool)           {}
func (*nameSeeker) Buffer([]byte, bool)           {}
func (*nameSeeker) Binary([]byte, bool)           {}
func (*nameSeeker) FD(int32, *event.FD)           {}
func (*nameSeeker) Port(uint16)                   {}
func (*nameSeeker) IP(netip.Addr)                 {}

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
