package decode

import (
	"net/netip"

	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
)

// This file captures and describes what calls do with the bytes of sockets, for Options.Payloads.

// SocketAction is what a call does that matters to the requests on a socket.
type SocketAction uint8

// The actions.
const (
	NoSocketAction SocketAction = iota
	Moves                       // it sends or receives
	Connects
	Accepts // the descriptors that it returns are new connections
	Closes
	EntersRing // io_uring may move bytes that no call shows
)

// payloadForm says where the bytes are that a call moves.
type payloadForm uint8

const (
	inKernel    payloadForm = iota // as with sendfile
	inBuffer                       // the second and third arguments
	inAddressed                    // the same, with a socket address in the fifth and sixth
	inVector
	inMessage
	inMessages
)

// socketCall describes a call by the places of its arguments, which count from 1.
type socketCall struct {
	action SocketAction
	form   payloadForm
	// sends and receives are descriptors, and flags are those of messages. Each is 0 if there is none.
	sends, receives, flags int
}

func socketCallOf(name string) socketCall {
	switch name {
	case "read":
		return socketCall{Moves, inBuffer, 0, 1, 0}
	case "write":
		return socketCall{Moves, inBuffer, 1, 0, 0}
	case "recv":
		return socketCall{Moves, inBuffer, 0, 1, 4}
	case "send":
		return socketCall{Moves, inBuffer, 1, 0, 4}
	case "recvfrom":
		return socketCall{Moves, inAddressed, 0, 1, 4}
	case "sendto":
		return socketCall{Moves, inAddressed, 1, 0, 4}
	case "readv", "preadv2":
		return socketCall{Moves, inVector, 0, 1, 0}
	case "writev", "pwritev2":
		return socketCall{Moves, inVector, 1, 0, 0}
	case "recvmsg":
		return socketCall{Moves, inMessage, 0, 1, 3}
	case "sendmsg":
		return socketCall{Moves, inMessage, 1, 0, 3}
	case "recvmmsg", "recvmmsg_time64":
		return socketCall{Moves, inMessages, 0, 1, 4}
	case "sendmmsg":
		return socketCall{Moves, inMessages, 1, 0, 4}
	case "sendfile", "sendfile64":
		return socketCall{Moves, inKernel, 1, 2, 0}
	case "splice":
		return socketCall{Moves, inKernel, 3, 1, 0}
	case "connect":
		return socketCall{action: Connects}
	case "accept", "accept4", "socketpair":
		return socketCall{action: Accepts}
	case "close":
		return socketCall{action: Closes}
	case "io_uring_enter":
		return socketCall{action: EntersRing}
	}
	return socketCall{}
}

// needs reports whether a call is captured for its payload, whether or not it is selected.
func (p *planner) needs(s *shape) bool {
	return p.opts.Payloads && socketCallOf(s.name).action != NoSocketAction
}

// socketsOnly plans a call that is needed and not selected. It drops those on other files, and
// copies nothing that only a line would show.
func (p *planner) socketsOnly(s *shape) {
	switch c := socketCallOf(s.name); {
	case c.action != Moves && c.action != Closes:
		p.call(s, true)
	case p.exit:
		p.transferred(s)
	default:
		places, transfer, done := []int{1}, plan.NoTransfer, p.Label()
		if c.action == Closes {
			transfer = plan.Closing
		} else if c.form == inKernel {
			places = []int{c.sends, c.receives}
		}
		for _, place := range places {
			p.IfSocket(p.regs[place-1], transfer, func() {
				p.Name(plan.FD, p.regs[place-1])
				p.Jump(done)
			})
		}
		p.Reject()
		p.Place(done)
	}
}

// transferred ends a plan of a call. At the exit it overwrites the registers of the arguments.
func (p *planner) transferred(s *shape) {
	c := socketCallOf(s.name)
	if p.opts.Payloads && !p.exit && c.action == Closes {
		p.IfSocket(p.regs[0], plan.Closing, func() {})
	}
	if !p.opts.Payloads || !p.exit || c.action != Moves {
		return
	}
	p.onSuccess(func() {
		for t, place := range [...]int{plan.Received: c.receives, plan.Sent: c.sends} {
			transfer := plan.Transfer(t)
			if c.form == inMessages {
				transfer = plan.NoTransfer
			}
			if place != 0 {
				p.IfSocket(p.regs[place-1], transfer, func() { p.moved(&c) })
			}
		}
	})
}

// The members of a struct mmsghdr, which starts with a struct msghdr, in words.
const (
	msgName, msgNameLength, msgVector, msgVectorLength = 0, 1, 2, 3
	msgLength, msgWords                                = 7, 8
)

// moved plans the copy of the bytes that a call has moved.
func (p *planner) moved(c *socketCall) {
	word := uint64(p.abi.WordSize())
	switch c.form {
	case inAddressed:
		addr, length := p.regs[4], p.regs[5]
		p.Unless(plan.JumpEq, addr, plan.Imm(0), func() {
			if c.receives != 0 {
				p.Load(length, length.Plus(0), 4)
			}
			p.Do(plan.Envelope, addr, length.Plus(0))
		})
		fallthrough
	case inBuffer:
		// With MSG_TRUNC the result can exceed the buffer.
		p.Do(plan.Min, p.regs[2], plan.Ret.Plus(0))
		p.Do(plan.Payload, p.regs[1], p.regs[2].Plus(0))
	case inVector:
		p.movedVector(p.regs[1], p.regs[2], plan.Ret)
	case inMessage:
		p.movedMessage(p.regs[1], plan.Ret)
	case inMessages:
		cursor, end, length := p.regs[1], plan.Ret, p.regs[2]
		p.Do(plan.Mul, end, plan.Imm(msgWords*word))
		p.Do(plan.Add, end, cursor.Plus(0))
		p.Loop(cursor, end.Plus(0), msgWords*word, func() {
			p.Load(length, cursor.Plus(msgLength*word), 4)
			p.movedMessage(cursor, length)
		})
	}
}

func (p *planner) movedMessage(header, left plan.Reg) {
	size := p.abi.WordSize()
	word, pointer, n := uint64(size), p.Temp(), p.Temp()
	p.Load(pointer, header.Plus(msgName*word), size)
	p.Load(n, header.Plus(msgNameLength*word), 4)
	p.Do(plan.Envelope, pointer, n.Plus(0))
	p.Load(pointer, header.Plus(msgVector*word), size)
	p.Load(n, header.Plus(msgVectorLength*word), size)
	p.movedVector(pointer, n, left)
}

// movedVector copies the first bytes of an array of struct iovec. It overwrites all three registers.
func (p *planner) movedVector(cursor, count, left plan.Reg) {
	size := p.abi.WordSize()
	word, end, done := uint64(size), count, p.Label()
	p.Do(plan.Mul, end, plan.Imm(2*word))
	p.Do(plan.Add, end, cursor.Plus(0))
	p.Loop(cursor, end.Plus(0), 2*word, func() {
		base, n := p.Temp(), p.Temp()
		p.JumpIf(plan.JumpEq, left, plan.Imm(0), done)
		p.Load(base, cursor.Plus(0), size)
		p.Load(n, cursor.Plus(word), size)
		p.Do(plan.Min, n, left.Plus(0))
		p.Do(plan.Sub, left, n.Plus(0))
		p.Do(plan.Payload, base, n.Plus(0))
	})
	p.Place(done)
}

// SocketUse is what a call does with descriptors that may be sockets.
type SocketUse struct {
	Action SocketAction
	// Sends and Receives are for a call that Moves, and Socket is for one that Connects or Closes. Each may be nil.
	Sends, Receives, Socket *event.FD
	// Batch says that the result counts messages, and not bytes.
	Batch bool
	// Discards says that a stream's bytes are received and not copied.
	Discards bool
	// Empty says that the call may have had no room, so that a result of 0 is not the end of the stream.
	Empty bool
}

// SocketUse describes a call. One that only peeks, or moves bytes beside the stream, has no action.
func (d *Decoder) SocketUse(c *event.Call) (use SocketUse) {
	const outOfBand, peek, truncate, errorQueue = 0x1, 0x2, 0x20, 0x2000
	if c.Uring {
		return use
	}
	name, f := d.begin(nil, c, All)
	call, size := socketCallOf(name), d.abi.WordSize()
	argument := func(place int) uint64 {
		if place == 0 || place*size > len(f.data) {
			return 0
		}
		return word(f.data[(place-1)*size : place*size])
	}
	switch use.Action = call.action; use.Action {
	case Connects, Closes:
		use.Socket = c.In.FD(int32(argument(1)))
	case Moves:
		flags := argument(call.flags)
		if flags&(outOfBand|peek|errorQueue) != 0 {
			return SocketUse{}
		}
		if call.sends != 0 {
			use.Sends = c.In.FD(int32(argument(call.sends)))
		}
		if call.receives != 0 {
			use.Receives, use.Discards = c.In.FD(int32(argument(call.receives))), flags&truncate != 0
		}
		use.Batch = call.form == inMessages
		use.Empty = use.Batch || call.form != inMessage && call.form != inKernel && argument(3) == 0
	}
	return use
}

// InetAddress reads a struct sockaddr. The result is not valid unless that is of IPv4 or IPv6.
func InetAddress(b []byte) netip.AddrPort {
	const familyInet, familyInet6 = 2, 10
	var addr netip.Addr
	switch {
	case len(b) >= 8 && le.Uint16(b) == familyInet:
		addr = netip.AddrFrom4([4]byte(b[4:]))
	case len(b) >= 24 && le.Uint16(b) == familyInet6:
		addr = netip.AddrFrom16([16]byte(b[8:]))
	default:
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(addr, uint16(b[2])<<8|uint16(b[3]))
}
