package decode

import (
	"bytes"

	"sysreel/internal/event"
)

// Operand returns the argument of c that has that name in the table.
func (d *Decoder) Operand(c *event.Call, name string) (v uint64, ok bool) {
	_, fr := d.begin(nil, c, All)
	if f := fr.shape.slot(name); f != nil {
		return word(f.bytes(fr.data)), true
	}
	return 0, false
}

// Descriptor returns what the argument of that name referred to, or nil.
func (d *Decoder) Descriptor(c *event.Call, name string) *event.FD {
	if len(c.In.FDs) == 0 || isRegistered(c, name) {
		return nil
	}
	if n, ok := d.Operand(c, name); ok {
		return c.In.FD(int32(n))
	}
	return nil
}

// UsesRegisteredFile reports whether an io_uring operation names a file by its
// index in the ring, which tells nothing of the file.
func (d *Decoder) UsesRegisteredFile(c *event.Call) bool {
	return isRegistered(c, "fd") || c.Uring && d.Name(c) == "splice" && isRegistered(c, "fd_in")
}

func isRegistered(c *event.Call, operand string) bool {
	if operand == "fd_in" {
		return c.Uring && c.Args[event.UringOpFlags]&spliceFixedIn != 0
	}
	return c.Uring && c.Args[event.UringFlags]&sqeFixedFile != 0
}

// Argv returns the arguments that an execve was given, or nil if none were read.
func (d *Decoder) Argv(c *event.Call) *event.Region {
	addr, _ := d.Operand(c, "argv")
	return c.In.Region(event.Strings, addr)
}

// Environment returns the variables that an execve was given, each with its NUL, or nil
// unless all were captured.
func (d *Decoder) Environment(c *event.Call) []byte {
	addr, _ := d.Operand(c, "envp")
	if r := c.In.Region(event.Strings, addr); r != nil && !r.Cut && !r.Fault && bytes.Count(r.Data, []byte{0}) == int(r.Count) {
		return r.Data
	}
	return nil
}

// ForksThread reports whether a fork or clone asked for a thread.
func (d *Decoder) ForksThread(c *event.Call) bool {
	const cloneThread = 0x10000
	return d.CloneFlags(c)&cloneThread != 0
}

// SocketError returns what a getsockopt of SO_ERROR reported.
func (d *Decoder) SocketError(c *event.Call) (errno int, ok bool) {
	const levelSocket, optionError = 1, 4
	d.begin(nil, c, All)
	if !d.succeeded() || uint32(d.get("level")) != levelSocket || uint32(d.get("optname")) != optionError {
		return 0, false
	}
	b := bytesAt(&c.Out, d.get("optval"), 4)
	return int(int32(word(b))), len(b) == 4
}

// Address returns the struct sockaddr that c binds, connects or sends to, or has
// received from, or nil. Of several messages it is that of the first.
func (d *Decoder) Address(c *event.Call) []byte {
	name, _ := d.begin(nil, c, All)
	mem, addr := &c.In, uint64(0)
	switch name {
	case "bind":
		addr = d.get("umyaddr")
	case "connect":
		addr = d.get("uservaddr")
	case "sendto", "send", "send_zc":
		addr = d.get("addr")
	case "recvfrom":
		mem, addr = &c.Out, d.get("addr")
	case "sendmsg", "sendmsg_zc", "sendmmsg":
		addr = word(bytesAt(mem, d.get("msg")|d.get("mmsg"), d.abi.WordSize()))
	case "recvmsg", "recvmmsg", "recvmmsg_time64":
		mem = &c.Out
		addr = word(bytesAt(mem, d.get("msg")|d.get("mmsg"), d.abi.WordSize()))
	}
	if r := mem.Region(event.Bytes, addr); addr != 0 && r != nil && !r.Fault {
		return r.Data
	}
	return nil
}

// MessageBytes adds up the lengths of the messages that a sendmmsg or recvmmsg
// moved, and counts those that were not captured.
func (d *Decoder) MessageBytes(c *event.Call) (n, unmeasured uint64) {
	d.begin(nil, c, All)
	if !foundSome(d) {
		return 0, 0
	}
	unmeasured = uint64(c.Ret)
	unit, length := sentMessage.size(d.abi), sentHeader.size(d.abi)
	for b := bytesAt(&c.Out, d.get("mmsg"), int(min(c.Ret, 1024))*unit); len(b) >= unit; b = b[unit:] {
		n += uint64(le.Uint32(b[length:]))
		unmeasured--
	}
	return n, unmeasured
}

// UnixName formats the path of a unix socket's address; an abstract one starts with @.
func UnixName(path []byte) string {
	if len(path) > 0 && path[0] == 0 {
		return "@" + string(bytes.TrimRight(path[1:], "\x00"))
	}
	name, _, _ := bytes.Cut(path, []byte{0})
	return string(name)
}
