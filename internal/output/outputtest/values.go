package outputtest

import (
	"math"
	"net/netip"

	"sysreel/internal/event"
	"sysreel/internal/event/value"
)

// Value emits one value, as a decoder would.
type Value func(w value.Writer)

func structOf(n value.Notation, more bool, fields ...any) Value {
	return func(w value.Writer) {
		w.BeginStruct(n)
		for i := 0; i < len(fields); i += 2 {
			w.Field(fields[i].(string))
			fields[i+1].(Value)(w)
		}
		w.EndStruct(more)
	}
}

func listOf(more bool, total uint64, items ...Value) Value {
	return func(w value.Writer) {
		w.BeginList()
		for _, item := range items {
			item(w)
		}
		w.EndList(more, total)
	}
}

func number(v uint64) Value { return func(w value.Writer) { w.Uint(v) } }
func signal(n int32) Value  { return func(w value.Writer) { w.Signal(n) } }
func yes(v bool) Value      { return func(w value.Writer) { w.Bool(v) } }
func port(w value.Writer)   { w.Port(80) }
func ip(s string) Value     { return func(w value.Writer) { w.IP(netip.MustParseAddr(s)) } }
func mode(m uint64) Value   { return func(w value.Writer) { w.Mode(m) } }
func limit(v uint64) Value  { return func(w value.Writer) { w.Limit(v) } }
func fd(d event.FD) Value   { return func(w value.Writer) { w.FD(d.Number, &d) } }

func text(s string, cut bool) Value { return func(w value.Writer) { w.String([]byte(s), cut) } }

func flags(rest uint64, names ...value.Name) Value {
	return func(w value.Writer) { w.Flags(names, rest) }
}

func socket(name string, s event.SocketInfo) Value {
	return fd(event.FD{Number: 5, Kind: event.Socket, Inode: 17, Name: []byte(name), Socket: s})
}

var (
	readWrite   = value.Name{Full: "O_RDWR", Prefix: 2}
	closeOnExec = value.Name{Full: "O_CLOEXEC", Prefix: 2}
)

// Values has a sample of all that a value.Writer can be given, in order.
var Values = []struct {
	Name string
	Emit Value
}{
	{"numbers", listOf(false, 0, func(w value.Writer) { w.Int(-1); w.Uint(math.MaxUint64); w.Hex(0); w.Hex(255); w.Bool(true) })},
	{"pointers", listOf(false, 0, func(w value.Writer) { w.Pointer(0); w.Pointer(16); w.Unreadable(16) })},
	{"elided", listOf(false, 0, func(w value.Writer) { w.Elided(16, 20, "vars"); w.Elided(16, 1, "vars"); w.Elided(16, 1, "entries") })},
	{"constants", listOf(false, 0, func(w value.Writer) { w.Enum(readWrite); w.Unnamed(77, "SEEK_") })},
	{"flags", listOf(false, 0, flags(0), flags(0, readWrite, closeOnExec), flags(16, closeOnExec))},
	{"modes", listOf(false, 0, mode(0), mode(7), mode(0o22), mode(0o4755), mode(0o100644), mode(0o27644), mode(0o170644))},
	{"limits", listOf(false, 0, limit(1024), limit(1025), limit(8<<20), limit(math.MaxUint64))},
	{"signals", listOf(false, 0, signal(0), signal(2), signal(99))},
	{"signal sets", listOf(false, 0, func(w value.Writer) { w.SignalSet(0); w.SignalSet(1<<1 | 1<<14) })},
	{"full signal set", func(w value.Writer) { w.SignalSet(^uint64(3 << 31)) }},
	{"strings", listOf(false, 0, text("", false), text("ab", true), text("\xff", true))},
	{"escapes", text("\x001\x00a\x008\r\v\f\a\x1b\x7f\"\\<>é\u009b\u202e\u2028", false)},
	{"binary", listOf(false, 0, func(w value.Writer) { w.Binary([]byte("a\x00"), false); w.Binary([]byte("a"), true) })},
	{"cut lists", listOf(true, 5000, text("a", false), listOf(true, 0), listOf(false, 0))},
	{"structs", structOf(value.Plain, true, "a", structOf(value.Plain, false), "b", structOf(value.Plain, true), "c", number(1))},
	{"change", func(w value.Writer) {
		w.BeginRef()
		w.BeginChange()
		w.Uint(128)
		w.Changed()
		w.Uint(16)
		w.EndChange()
		w.EndRef()
	}},
	{"device", structOf(value.Plain, false, "dev", structOf(value.Device, false, "major", number(1), "minor", number(0)), "n", number(10))},
	{"ioctl", structOf(value.Ioctl, false, "dir", flags(0, value.Name{Full: "_IOC_READ", Prefix: 5}), "type", number(0x99), "nr", number(0), "size", number(8))},
	{"exited", structOf(value.WaitStatus, false, "exited", number(13))},
	{"signaled", structOf(value.WaitStatus, false, "signaled", signal(11), "core_dumped", yes(true))},
	{"killed", structOf(value.WaitStatus, false, "signaled", signal(9), "core_dumped", yes(false))},
	{"stopped", structOf(value.WaitStatus, false, "stopped", signal(19))},
	{"continued", structOf(value.WaitStatus, false, "continued", yes(true))},
	{"inet", structOf(value.Plain, false, "sin_port", Value(port), "sin_addr", ip("127.0.0.1"))},
	{"inet6", structOf(value.Plain, false, "sin6_flowinfo", number(0), "sin6_addr", ip("::1"), "sin6_scope_id", number(0))},
	{"abstract", structOf(value.Plain, false, "sun_path", text("\x00abc", false))},
	{"no name", func(w value.Writer) { w.FD(-1, nil) }},
	{"cwd", fd(event.FD{Number: -100, Name: []byte("/tmp")})},
	{"deleted", fd(event.FD{Number: 3, Name: []byte("/a<b>\"c\\\n\xff1"), Deleted: true})},
	{"long path", fd(event.FD{Number: 3, Name: []byte("/end"), Cut: true})},
	{"eventfd", fd(event.FD{Number: 4, Kind: event.Anonymous, Name: []byte("[eventfd]")})},
	{"namespace", fd(event.FD{Number: 4, Kind: event.Namespace, Name: []byte("net"), Inode: 9})},
	{"tcp", socket("", event.SocketInfo{Family: 2, Type: 1, Protocol: 6, LocalPort: 443, PeerPort: 5123, Local: [16]byte{10, 0, 0, 1}, Peer: [16]byte{10, 0, 0, 2}})},
	{"udp6", socket("", event.SocketInfo{Family: 10, Type: 2, Protocol: 17, LocalPort: 53})},
	{"unbound", socket("", event.SocketInfo{Family: 2, Type: 1, Protocol: 6})},
	{"unix", socket("\x00bus", event.SocketInfo{Family: 1, Type: 1, PeerInode: 18})},
	{"other socket", socket("", event.SocketInfo{Family: 38})},
}
