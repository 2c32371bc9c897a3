// Package value defines the interface through which decoders pass values to output
// formats. Decoders emit structure and never format text; each output format implements
// Writer once, for every syscall.
package value

import (
	"net/netip"
	"strings"

	"sysreel/internal/event"
)

// Name is a constant's name, whole, and the length of the prefix that perf's
// layout leaves out: {"O_CLOEXEC", 2}.
type Name struct {
	Full   string
	Prefix uint8
}

// Short returns the name without its prefix.
func (n Name) Short() string { return n.Full[n.Prefix:] }

// Printable makes a name fit for writers, which escape only the target's text.
func Printable(name string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' || r == '"' || r == '\\' {
			return '?'
		}
		return r
	}, name)
}

// Notation says what a struct stands for, where C has a way of its own to write
// it. A writer may ignore it: the fields say the same.
type Notation uint8

// The notations, with their fields in order.
const (
	Plain      Notation = iota
	Device              // major, minor
	Ioctl               // dir (Flags), type, nr, size
	WaitStatus          // one of: exited; signaled, core_dumped; stopped, event; continued
	IOPriority          // class, data
	Swapped             // one field, which the target holds in network byte order; only for a Brief writer
	Arguments           // those of a call that takes them in memory
	Tail                // first, last, bytes: a range of a struct's bytes that follow its known fields
)

// Writer receives values. It keeps nothing that it is given.
//
// Arguments are the fields of a struct that the writer has already opened.
// Inside a struct, Field comes before each value; inside a list the values
// just follow one another.
type Writer interface {
	// Field names the next value.
	Field(name string)
	// Label names the next value, an argument that even a format without
	// argument names shows as name=value.
	Label(name string)
	BeginStruct(n Notation)
	// EndStruct closes it; more says that fields were left out.
	EndStruct(more bool)
	BeginList()
	// EndList closes it; more says that elements were left out, and total how
	// many there are in all, or 0 if that is not known.
	EndList(more bool, total uint64)
	// BeginSet opens a list of the members of a bit set. EndList closes it.
	BeginSet()
	// BeginRef and EndRef enclose a scalar that was read through a pointer.
	BeginRef()
	EndRef()
	// BeginChange, Changed and EndChange enclose two values: what the kernel was
	// given, and what it left in the same place. For a Uniform writer, Changed
	// and the second are missing if the kernel left nothing.
	BeginChange()
	Changed()
	EndChange()
	// Brief reports whether the format wants only the main fields of large structs, as
	// strace prints them by default.
	Brief() bool
	// Uniform reports whether the format wants a value that the kernel may change to be
	// emitted as a change even if it stayed the same, so that an argument always has one
	// shape.
	Uniform() bool

	Bool(v bool)
	Int(v int64)
	Uint(v uint64)
	Hex(v uint64)
	// Date says that the value which has just ended is that wall-clock time,
	// with so many digits after the second. A writer may ignore it.
	Date(sec, nsec int64, digits int)
	// Pointer is an address whose memory is not shown, or NULL.
	Pointer(addr uint64)
	// Unreadable is an address whose memory should be shown but was not read.
	Unreadable(addr uint64)
	// Elided is an array that is only counted, such as "vars" or "entries".
	Elided(addr, count uint64, unit string)

	// Enum is one constant.
	Enum(n Name)
	// Unnamed is a value for which the set with that prefix has no name.
	Unnamed(v uint64, prefix string)
	// Flags is a set of constants and the bits that none of them covers.
	Flags(names []Name, rest uint64)
	// Mode is a file's type and permission bits.
	Mode(mode uint64)
	// Limit is a resource limit; all ones is no limit.
	Limit(v uint64)
	// Signal is a signal's number.
	Signal(n int32)
	// SignalSet has bit n-1 set for signal n.
	SignalSet(set uint64)

	// String is text from the target; cut says that it goes on.
	String(b []byte, cut bool)
	// Buffer is data from the target; cut says that it goes on.
	Buffer(b []byte, cut bool)
	// Binary is data that is never text, such as random bytes.
	Binary(b []byte, cut bool)

	// FD is a descriptor, or AT_FDCWD, and what it referred to, or nil.
	FD(number int32, fd *event.FD)
	// Port is a number that the target holds in network byte order.
	Port(port uint16)
	// IP is an address, of version 4 or 6.
	IP(addr netip.Addr)
}
