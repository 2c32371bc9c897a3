package decode

import (
	"bytes"

	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
)

// netlinkSocket returns the call's descriptor if that carries netlink messages.
func (d *Decoder) netlinkSocket() *event.FD {
	if fds := d.call.In.FDs; len(fds) > 0 && fds[0].CarriesNetlink() && !fds[0].Replaced && fds[0].Number == int32(d.get("fd")) {
		return &fds[0]
	}
	return nil
}

// payloadLimit is how many bytes of a payload have been captured at most.
func (d *Decoder) payloadLimit() int {
	if d.opts.StringLimit > 0 && d.netlinkSocket() != nil {
		return max(d.opts.StringLimit, plan.MaxNetlink)
	}
	return d.opts.StringLimit
}

// payload is a buffer that a call sends or receives. That of a netlink socket is captured
// whole, and shown as messages.
func payload(n length) *kind {
	k := buffer(n)
	k.extent.payload = true
	k.show = func(d *Decoder, v datum) {
		d.netlink.midMessage = false
		d.showPayload(v)
	}
	return k
}

// vectorPayload is the payload of one element of a vector, which may continue a message.
func vectorPayload(n length) *kind { return payload(n).shownBy((*Decoder).showPayload) }

func (d *Decoder) showPayload(v datum) {
	socket := d.netlinkSocket()
	decoded := socket != nil && !d.netlink.midMessage && len(v.b) >= netlinkHeaderSize
	// strace takes only the data of the socket calls for messages.
	decoded = decoded && (!d.w.Brief() || d.frames[0].shape.groups&groupNetwork != 0)
	if !decoded || d.w.Uniform() {
		shown := v.b[:min(len(v.b), d.opts.StringLimit)]
		d.w.Buffer(shown, uint64(len(shown)) < v.size)
	}
	if !decoded {
		d.netlink.midMessage = d.netlink.midMessage || v.size > 0
		return
	}
	if d.w.Uniform() {
		d.w.Field("netlink")
	}
	d.netlink.protocol = socket.Socket.Protocol
	d.showMessages(v)
}

// Refusal returns the errno in the netlink message with which the data that c has received
// starts, or 0. netlink_refusal does the same in the kernel.
func (d *Decoder) Refusal(c *event.Call) int {
	errno, _ := d.refusal(c)
	return errno
}

// RefusalMessage returns the kernel's explanation of that refusal, or "" if it has none.
func (d *Decoder) RefusalMessage(c *event.Call) string {
	const messageAttribute = 1
	errno, b := d.refusal(c)
	if errno == 0 {
		return ""
	}
	h := headerOf(b)
	if h.flags&netlinkHasAttributes == 0 {
		return ""
	}
	_, attrs := splitAcknowledgement(h, datum{b: b, size: uint64(len(b))}.slice(netlinkHeaderSize, uint64(h.size)))
	for n, data, rest, ok := nextAttribute(attrs); ok; n, data, rest, ok = nextAttribute(rest) {
		if n == messageAttribute && !data.cut() {
			return string(bytes.TrimRight(data.b, "\x00"))
		}
	}
	return ""
}

// refusal also returns the data, if the errno is not 0.
func (d *Decoder) refusal(c *event.Call) (errno int, b []byte) {
	if len(c.In.FDs) == 0 || !c.In.FDs[0].CarriesNetlink() || c.Uring || c.Outcome != event.Returned || c.Ret <= 0 {
		return 0, nil
	}
	d.begin(nil, c, All)
	size := d.abi.WordSize()
	pointerAt := func(addr uint64, index int) uint64 {
		words := bytesAt(&c.Out, addr, (index+1)*size)
		return word(words[min(len(words), index*size):])
	}
	const vectorInHeader = 2
	addr := d.get("buf") | d.get("ubuf")
	if header := d.get("msg") | d.get("mmsg"); header != 0 {
		addr = pointerAt(pointerAt(header, vectorInHeader), 0)
	} else if vector := d.get("vec"); vector != 0 {
		addr = pointerAt(vector, 0)
	}
	b = bytesAt(&c.Out, addr, plan.MaxNetlink)
	if len(b) < netlinkErrorSize {
		return 0, nil
	}
	errno = -int(int32(le.Uint32(b[netlinkHeaderSize:])))
	if t := le.Uint16(b[4:]); t != netlinkError && t != netlinkDone || errno < 0 || errno > maxErrno {
		return 0, nil
	}
	return errno, b
}
