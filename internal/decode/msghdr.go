package decode

import (
	"sysreel/internal/abi"
	"sysreel/internal/event"
)

var (
	messageFlags = flags(u32, abi.MessageFlags)

	sentHeader = messageHeader(socketAddress(follow, by("msg_namelen")), i32, iovecs(by("msg_iovlen")), ulong)

	// sentMessages is the array of sendmmsg. The kernel adds the length of each
	// message that it sent.
	sentMessages = in(pairedMessages(sentMessage, by("vlen"), func(d *Decoder) *event.Snapshot {
		if d.succeeded() {
			return &d.call.Out
		}
		return &noCall.Out
	})).alsoCapturing(out(array(sentMessage.capturedBy(nil), byResult))).with(func(k *kind) {
		k.written, k.wrote = true, func(*Decoder) bool { return false }
	})
	sentMessage = structure(fields{
		{"msg_hdr", sentHeader},
		{"msg_len", u32.shownBy(func(d *Decoder, _ datum) { d.w.Uint(d.get("other_len")) }).showIf(hasCounterpart)},
	})

	// emptyHeader is a msghdr as it is given to be filled.
	emptyHeader = structure(fields{
		{"msg_name", ptr}, {"msg_namelen", i32}, {"msg_iov", ptr}, {"msg_iovlen", ulong}, {"msg_control", ptr}, {"msg_controllen", ulong},
	})
	emptyElement = structure(fields{{"msg_hdr", emptyHeader}, {"", inline(ulong, 2).hidden()}})

	receivedMessage = withCounterpart(answered(structure(fields{{"", ptr.hidden()}, {"msg_namelen", i32}}), receivedHeader(byResult))).
			capturedBy(in(emptyHeader).alsoCapturing(out(receivedHeader(byResult))).capture).orRefusedAtEntry(emptyHeader.verbose())

	emptyElements    = array(emptyElement, by("vlen"))
	receivedElement  = structure(fields{{"msg_hdr", receivedHeader(by("msg_len"))}, {"msg_len", u32}})
	receivedMessages = out(pairedMessages(receivedElement, byResult, func(d *Decoder) *event.Snapshot { return &d.call.In })).
				alsoCapturing(in(emptyElements)).orRefusedAtEntry(emptyElements.verbose())
)

func messageHeader(name, nameLength, data, controlLength *kind) *kind {
	control := follow(controlMessages).showIf(func(d *Decoder) bool { return d.get("msg_controllen") != 0 })
	return structure(fields{
		{"msg_name", name}, {"msg_namelen", nameLength}, {"msg_iov", follow(data)}, {"msg_iovlen", ulong},
		{"msg_control", control}, {"msg_controllen", controlLength}, {"msg_flags", messageFlags},
	})
}

// receivedHeader is a msghdr into which total bytes were received. Its two
// lengths gave the room for the address and for control messages. Now they give
// the address's true size, and the room that was used.
func receivedHeader(total length) *kind {
	size := by("msg_namelen")
	name := socketAddress(follow, size.atMost("other_namelen")).capturedBy(socketAddress(follow, size).capture)
	filled, untouched := filledIovecs(by("msg_iovlen"), total), array(memoryRange, by("msg_iovlen"))
	data := filled.shownBy(func(d *Decoder, v datum) {
		if copiesData(d) {
			filled.show(d, v)
		} else {
			untouched.show(d, v)
		}
	})
	return messageHeader(name, changedLength(i32, "other_namelen", "given_namelen"), data,
		changedLength(ulong, "other_controllen", "given_controllen").briefly(ulong))
}

// changedLength is a length in a msghdr, with the value that it had at the entry
// if the kernel changed it. In a uniform format the length stays a number, and
// the earlier value follows as the field named given.
func changedLength(k *kind, other, given string) *kind {
	return k.shownBy(func(d *Decoder, v datum) {
		switch _, room := d.lookUp(other); {
		case room == nil || word(room) == v.n:
			k.show(d, v)
		case d.w.Uniform():
			k.show(d, v)
			d.w.Field(given)
			k.show(d, datumOf(room))
		default:
			d.w.BeginChange()
			k.show(d, datumOf(room))
			d.w.Changed()
			k.show(d, v)
			d.w.EndChange()
		}
	})
}

// counterpart is the shape of the other copy of a struct mmsghdr: the copy from the entry
// when the one from the exit is shown, and the reverse. It is pushed as an outer frame, so
// that fields can refer to it by name.
var counterpart = perABI(func(id abi.ID) *shape {
	return binder{abi: id}.bind(&record{fields: fields{
		{"", ptr}, {"other_namelen", u32}, {"", inline(ulong, 3)}, {"other_controllen", ulong}, {"", ulong}, {"other_len", u32},
	}}, nil)
})

func (d *Decoder) showPaired(k *kind, v datum, other []byte) {
	d.frames = append(d.frames, frame{counterpart[d.abi](), other})
	k.show(d, v)
	d.frames = d.frames[:len(d.frames)-1]
}

// hasCounterpart reports whether showPaired has the other copy of the struct whose field
// is being shown.
func hasCounterpart(d *Decoder) bool { return len(d.frames[len(d.frames)-2].data) > 0 }

// withCounterpart is k, a pointer to a msghdr, paired with what it was at the entry.
func withCounterpart(k *kind) *kind {
	return k.shownBy(func(d *Decoder, v datum) {
		d.showPaired(k, v, bytesAt(&d.call.In, v.n, sentHeader.size(d.abi)))
	})
}

// pairedMessages is the n messages of the argument mmsg, each paired with what
// the other snapshot has of it.
func pairedMessages(k *kind, n length, other func(*Decoder) *event.Snapshot) *kind {
	return array(k, n).shownBy(func(d *Decoder, v datum) {
		unit, others := k.size(d.abi), bytesAt(other(d), d.get("mmsg"), len(v.b))
		d.w.BeginList()
		for end := unit; end <= len(v.b); end += unit {
			var pair []byte
			if end <= len(others) {
				pair = others[end-unit : end]
			}
			d.showPaired(k, datumOf(v.b[end-unit:end]), pair)
		}
		total := v.size / uint64(unit)
		d.w.EndList(uint64(len(v.b)/unit) < total, total)
	})
}
