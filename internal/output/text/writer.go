package text

import (
	"math"
	"net/netip"

	"sysreel/internal/event"
	"sysreel/internal/event/value"
	"sysreel/internal/output"
)

var (
	quoted = output.TerminalEscaper(`\"`)
	bare   = output.TerminalEscaper(`\<>`) // for the names of threads and files
)

// writer is the value.Writer of the text format.
type writer struct {
	output.Values
	depth int // of structs
	// inIoctl says that the fields are the operands of _IOC, which have no names.
	inIoctl bool
	// optional says that styled removes the last argument if it turns out to be zero.
	optional bool
}

func (w *writer) start(b []byte) {
	w.Start(b)
	w.depth, w.optional = 0, false
}

func (w *writer) Field(name string) {
	if w.inIoctl {
		return
	}
	b := w.Next()
	if w.depth > 0 {
		b = append(b, '.')
	}
	w.Start(append(append(b, name...), ": "...))
}

func (w *writer) Label(name string) { w.Field(name) }

func (w *writer) BeginStruct(n value.Notation) {
	w.depth++
	if w.inIoctl = n == value.Ioctl; w.inIoctl {
		w.Open("_IOC(")
	} else {
		w.Open("{ ")
	}
}

func (w *writer) EndStruct(more bool) {
	w.depth--
	if w.inIoctl {
		w.inIoctl = false
		w.Close(")")
		return
	}
	if more {
		w.Word("...")
	}
	if w.Follows {
		w.B = append(w.B, ' ')
	}
	w.Close("}")
}

func (w *writer) EndList(more bool, total uint64) {
	if more {
		w.Word("...")
		if total > 0 {
			w.B = append(output.AppendUint(append(w.B, " /* "...), total), " in all */"...)
		}
	}
	w.Close("]")
}

func (w *writer) Brief() bool { return false }

func (w *writer) Unreadable(addr uint64) {
	w.Pointer(addr)
	w.Close(" /* unreadable */")
}

func (w *writer) Enum(n value.Name)                     { w.Word(n.Short()) }
func (w *writer) Unnamed(v uint64, _ string)            { w.Hex(v) }
func (w *writer) Flags(names []value.Name, rest uint64) { w.Joined(names, rest, true) }
func (w *writer) Mode(mode uint64)                      { w.FileMode(mode, len("S_")) }
func (w *writer) Signal(n int32)                        { w.B = output.AppendShortSignal(w.Next(), n) }
func (w *writer) String(b []byte, cut bool)             { w.Quoted(quoted, b, cut) }
func (w *writer) Buffer(b []byte, cut bool)             { w.Quoted(quoted, b, cut) }
func (w *writer) Port(port uint16)                      { w.Uint(uint64(port)) }
func (w *writer) IP(addr netip.Addr)                    { w.B = addr.AppendTo(w.Next()) }

func (w *writer) Limit(v uint64) {
	if v == math.MaxUint64 {
		w.Word("INFINITY")
	} else {
		w.Uint(v)
	}
}

func (w *writer) FD(number int32, fd *event.FD) {
	if number == output.WorkingDirectory {
		w.Word("CWD")
		return
	}
	w.Int(int64(number))
	switch {
	case fd == nil:
	case fd.Kind == event.Socket && fd.Socket.ProtocolName() != "":
		w.B = appendSocket(w.B, fd)
	default:
		w.B = output.AppendReferent(w.B, fd, bare)
	}
}

// appendSocket names a socket by its addresses, or by its inode while it has
// none: <TCP:10.0.0.1:443->10.0.0.2:5123>, <UNIX:[17->18,"/run/x"]>.
func appendSocket(b []byte, fd *event.FD) []byte {
	b = append(append(append(b, '<'), fd.Socket.ProtocolName()...), ':')
	if local, peer := fd.Socket.Endpoints(); local.IsValid() {
		b = local.AppendTo(b)
		if peer.IsValid() {
			b = peer.AppendTo(append(b, "->"...))
		}
		return append(b, '>')
	}
	b = output.AppendUint(append(b, '['), fd.Inode)
	if fd.Socket.PeerInode != 0 {
		b = output.AppendUint(append(b, "->"...), fd.Socket.PeerInode)
	}
	if name := fd.Name; len(name) > 0 {
		b = append(b, ',')
		if name[0] == 0 {
			b, name = append(b, '@'), name[1:]
		}
		b = quoted.Quote(b, name)
	}
	return append(b, "]>"...)
}
