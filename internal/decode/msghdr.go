package decode

import (
	"sysreel/internal/abi"
	"sysreel/internal/event"
)

var (
	messageFlags = flags(u32, abi.MessageFlags)

	sentHeader = messageHeader(socketAddress(follow, by("msg_namelen")), u32, iovecs(by("msg_iovlen")))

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

	receivedMessage = withCounterpart(answered(
		structure(fields{{"", ptr.hidden()}, {"msg_namelen", u32}}), receivedHeader(byResult)))

	receivedElement  = structure(fields{{"msg_hdr", receivedHeader(by("msg_len"))}, {"msg_len", u32}})
	receivedMessages = out(pairedMessages(receivedElement, byResult, func(d *Decoder) *event.Snapshot { return &d.call.In })).
				alsoCapturing(in(array(receivedElement.capturedBy(nil), by("vlen"))))
)

func messageHeader(name, nameLength, data *kind) *kind {
	control := follow(controlMessages).showIf(func(d *Decoder) bool { return d.get("msg_controllen") != 0 })
	return structure(fields{
		{"msg_name", name}, {"msg_namelen", nameLength}, {"msg_iov", follow(data)}, {"msg_iovlen", ulong},
		{"msg_control", control}, {"msg_controllen", ulong}, {"msg_flags", messageFlags},
	})
}

// receivedHeader is a msghdr into which total bytes were received. Its
// msg_namelen was the room for the address, and is now the address's true size.
func receivedHeader(total length) *kind {
	size := by("msg_namelen")
	name := socketAddress(follow, size.atMost("other_namelen")).capturedBy(socketAddress(follow, size).capture)
	nameLength := u32.shownBy(func(d *Decoder, v datum) {
		room := d.get("other_namelen")
		if room == v.n || room == 0 || d.w.Uniform() {
			d.w.Uint(v.n)
			return
		}
		d.w.BeginChange()
		d.w.Uint(room)
		d.w.Changed()
		d.w.Uint(v.n)
		d.w.EndChange()
	})
	return messageHeader(name, nameLength, filledIovecs(by("msg_iovlen"), total))
}

// counterpart is the shape of a struct mmsghdr as it was at the other end of the
// call. While one is shown, this is the frame around it.
var counterpart = perABI(func(id abi.ID) *shape {
	return binder{abi: id}.bind(&record{fields: fields{
		{"", ptr}, {"other_namelen", u32}, {"", inline(ulong, 5)}, {"other_len", u32},
	}}, nil)
})

func (d *Decoder) showPaired(k *kind, v datum, other []byte) {
	d.frames = append(d.frames, frame{counterpart[d.abi](), other})
	k.show(d, v)
	d.frames = d.frames[:len(d.frames)-1]
}

// hasCounterpart is for the fields of the struct that showPaired was given.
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
