package decode

import (
	"sync"

	"sysreel/internal/abi"
	"sysreel/internal/event/value"
)

// The protocols whose messages have decoders.
const (
	netlinkRoute   = 0
	netlinkDiag    = 4
	netlinkGeneric = 16
)

// The layout of a message, and the types and flags that all protocols share.
const (
	netlinkHeaderSize = 16
	netlinkErrorSize  = netlinkHeaderSize + 4
	netlinkAlignment  = 4

	netlinkError, netlinkDone, firstProtocolType = 2, 3, 16

	netlinkRequest, netlinkCapped, netlinkHasAttributes = 0x1, 0x100, 0x200
)

// netlinkState is what a Decoder knows while it shows netlink messages.
type netlinkState struct {
	protocol uint16
	// family is the address family of the message that is being shown.
	family uint8
	// midMessage says that the last buffer of a vector did not end where a message does.
	midMessage bool
	// generic has the generic families that the kernel's replies have described, by id.
	generic map[uint16]genericFamily
}

// slice returns the bytes of v from start to end, as far as v has them.
func (v datum) slice(start, end uint64) datum {
	have := uint64(len(v.b))
	b := v.b[min(start, have):min(max(start, end), have)]
	return datum{word(b), b, end - min(start, end)}
}

func (v datum) from(start uint64) datum { return v.slice(start, v.size) }

func netlinkAligned(n uint64) uint64 { return (n + netlinkAlignment - 1) &^ (netlinkAlignment - 1) }

// showMessages shows the messages of a buffer, which holds at least a header.
func (d *Decoder) showMessages(v datum) {
	brief, first := d.w.Brief(), uint64(le.Uint32(v.b))
	listed := !brief || first >= netlinkHeaderSize && netlinkAligned(first) < v.size
	if listed {
		d.w.BeginList()
	}
	for n := 0; len(v.b) >= netlinkHeaderSize && n < d.opts.elements(); n++ {
		size := uint64(le.Uint32(v.b))
		if size < netlinkHeaderSize {
			// The kernel stops here. ip, for one, sends zeros after its requests.
			if brief || n == 0 || !isZero(v.b) {
				d.showMessage(v.slice(0, netlinkHeaderSize), false)
			}
			v, d.netlink.midMessage = datum{}, true
			break
		}
		d.showMessage(v.slice(0, size), false)
		d.netlink.midMessage = size > v.size
		v = v.from(netlinkAligned(size))
	}
	if v.size > 0 {
		d.netlink.midMessage = true
	}
	if listed {
		d.w.EndList(v.size > 0, 0)
	}
}

// A netlinkBody describes what follows the header of a message.
type netlinkBody struct {
	fixed *kind // a struct
	attrs *attributes
}

// netlinkHeader is a struct nlmsghdr.
type netlinkHeader struct {
	size        uint32
	kind, flags uint16
}

func headerOf(b []byte) netlinkHeader {
	return netlinkHeader{le.Uint32(b), le.Uint16(b[4:]), le.Uint16(b[6:])}
}

// showMessage shows a message of which v has at least the header. A brief format has it as a
// list of its parts, as strace does, and the others as a struct.
func (d *Decoder) showMessage(v datum, quoted bool) {
	h, body, brief := headerOf(v.b), v.from(netlinkHeaderSize), d.w.Brief()
	if brief && body.size > 0 {
		d.w.BeginList()
	}
	d.w.BeginStruct(value.Plain)
	d.showHeader(h, v.b)
	if brief {
		d.w.EndStruct(false)
	}
	switch {
	case len(body.b) == 0:
	case (h.kind == netlinkError || h.kind == netlinkDone) && len(body.b) >= 4 && !quoted:
		d.showAcknowledgement(h, body)
	default:
		d.showBody(d.bodyOf(h, body), body)
	}
	if !brief {
		d.w.EndStruct(body.cut())
	} else if body.size > 0 {
		d.w.EndList(len(body.b) == 0, 0)
	}
}

// messagePart names the next part of a message, unless the format lists them without names.
func (d *Decoder) messagePart(name string) {
	if !d.w.Brief() {
		d.w.Field(name)
	}
}

func (d *Decoder) showHeader(h netlinkHeader, b []byte) {
	t := netlinkKinds()
	types, modifiers := t.types, t.plainFlags
	switch {
	case h.kind == netlinkError || h.kind == netlinkDone:
		modifiers = t.ackFlags
	case h.kind < firstProtocolType:
	case d.netlink.protocol == netlinkRoute:
		// The types come in fours: new, delete, get and set.
		types, modifiers = t.routeTypes, [...]*kind{t.newFlags, t.deleteFlags, t.getFlags, t.plainFlags}[h.kind%4]
	case d.netlink.protocol == netlinkDiag:
		types, modifiers = t.diagTypes, t.getFlags
	case d.netlink.protocol == netlinkGeneric:
		types, modifiers = t.genericTypes, t.getFlags
	default:
		types = t.otherTypes
	}
	d.w.Field("nlmsg_len")
	d.w.Uint(uint64(h.size))
	d.w.Field("nlmsg_type")
	types.show(d, datumOf(b[4:6]))
	d.w.Field("nlmsg_flags")
	modifiers.show(d, datumOf(b[6:8]))
	d.w.Field("nlmsg_seq")
	d.w.Uint(word(b[8:12]))
	d.w.Field("nlmsg_pid")
	if port := datumOf(b[12:16]); d.w.Brief() {
		showInt(d, port)
	} else {
		showUint(d, port)
	}
}

type headerKinds struct {
	types, routeTypes, diagTypes, genericTypes, otherTypes *kind
	plainFlags, getFlags, newFlags, deleteFlags, ackFlags  *kind
	errorAttributes                                        *attributes
}

var netlinkKinds = sync.OnceValue(func() *headerKinds {
	with := func(set *abi.Set) *kind { return bitfield(u16, anyOf(abi.NetlinkFlags), anyOf(set)) }
	return &headerKinds{
		enum(u16, abi.NetlinkTypes), enum(u16, abi.RouteMessages), enum(u16, abi.DiagMessages), u16.shownBy(showGenericType), hex(u16),
		flags(u16, abi.NetlinkFlags), with(abi.NetlinkGetFlags), with(abi.NetlinkNewFlags), with(abi.NetlinkDeleteFlags), with(abi.NetlinkAckFlags),
		attributesOf(abi.NetlinkErrorAttributes, fields{{"MSG", textAttribute()}, {"OFFS MISS_TYPE MISS_NEST", u32}}),
	}
})

// bodyOf returns the description of a body of at least one byte. It is empty if there is none.
func (d *Decoder) bodyOf(h netlinkHeader, body datum) netlinkBody {
	d.netlink.family = body.b[0]
	switch {
	case h.kind < firstProtocolType:
	case d.netlink.protocol == netlinkRoute:
		return routeBodies()[h.kind/4*4]
	case d.netlink.protocol == netlinkDiag:
		return diagBody(h, d.netlink.family)
	case d.netlink.protocol == netlinkGeneric:
		return d.genericBody(h, body)
	}
	return netlinkBody{}
}

func (d *Decoder) showBody(b netlinkBody, v datum) {
	if b.fixed != nil {
		size := uint64(b.fixed.size(d.abi))
		d.messagePart("header")
		b.fixed.show(d, v.slice(0, min(size, v.size)))
		v = v.from(netlinkAligned(size))
	}
	d.showRest(b.attrs, v)
}

// showRest shows the end of a message: attributes, or bytes if attrs is nil.
func (d *Decoder) showRest(attrs *attributes, v datum) {
	switch {
	case v.size == 0:
	case attrs == nil:
		d.messagePart("data")
		d.showBytes(v)
	default:
		d.messagePart("attrs")
		attrs.show(d, v)
	}
}

// showBytes shows data that has no decoder, up to the string limit.
func (d *Decoder) showBytes(v datum) {
	b := v.b[:min(len(v.b), d.opts.StringLimit)]
	d.w.Binary(b, uint64(len(b)) < v.size)
}

// splitAcknowledgement returns the parts that follow the errno in the body of NLMSG_ERROR or NLMSG_DONE.
func splitAcknowledgement(h netlinkHeader, v datum) (request, rest datum) {
	rest = v.from(4)
	if h.kind != netlinkError || len(rest.b) < netlinkHeaderSize {
		return datum{}, rest
	}
	size := uint64(netlinkHeaderSize)
	if h.flags&netlinkCapped == 0 {
		size = min(max(size, uint64(le.Uint32(rest.b))), rest.size)
	}
	return rest.slice(0, size), rest.from(netlinkAligned(size))
}

// showAcknowledgement shows the body of NLMSG_ERROR or NLMSG_DONE: an errno, for the former the
// request that it answers, and the attributes that explain it.
func (d *Decoder) showAcknowledgement(h netlinkHeader, v datum) {
	code := int32(le.Uint32(v.b))
	request, rest := splitAcknowledgement(h, v)
	var attrs *attributes
	if h.flags&netlinkHasAttributes != 0 && (h.kind == netlinkDone || request.size > 0) {
		attrs = netlinkKinds().errorAttributes
	}

	wrapped := d.w.Brief() && h.kind == netlinkError
	if wrapped && rest.size > 0 {
		d.w.BeginList()
	}
	if wrapped {
		d.w.BeginStruct(value.Plain)
	}
	if wrapped || !d.w.Brief() {
		d.w.Field("error")
	}
	d.showErrorCode(code)
	if request.size > 0 {
		d.w.Field("msg")
		d.showMessage(request, true)
	}
	if wrapped {
		d.w.EndStruct(false)
	}
	d.showRest(attrs, rest)
	if wrapped && rest.size > 0 {
		d.w.EndList(false, 0)
	}
}

// showErrorCode shows 0 or a negative errno.
func (d *Decoder) showErrorCode(code int32) {
	switch name, _ := abi.Errno(-int(code)); {
	case code >= 0 || name == "":
		d.w.Int(int64(code))
	case d.w.Brief():
		d.w.Enum(value.Name{Full: "-" + name})
	default:
		d.w.Enum(value.Name{Full: name})
	}
}
