package jsonl

import (
	"net/netip"
	"slices"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

// descriptors collects a call's "fds" while its arguments are written.
type descriptors struct {
	numbers []int32
	members []byte // each with a comma after it
}

func (d *descriptors) reset() { d.numbers, d.members = d.numbers[:0], d.members[:0] }

// add records a descriptor, unless its number has been recorded already.
func (d *descriptors) add(number int32, fd *event.FD) {
	if slices.Contains(d.numbers, number) {
		return
	}
	d.numbers = append(d.numbers, number)
	b := append(output.AppendInt(append(d.members, '"'), int64(number)), `":`...)
	d.members = append(appendDescriptor(b, fd), ',')
}

func (d *descriptors) appendTo(b []byte) []byte {
	if len(d.members) == 0 {
		return b
	}
	return append(append(append(b, `,"fds":{`...), d.members[:len(d.members)-1]...), '}')
}

func appendDescriptor(b []byte, fd *event.FD) []byte {
	switch fd.Kind {
	case event.Pipe:
		b = append(b, `{"type":"pipe"`...)
	case event.Socket:
		b = appendSocket(append(b, `{"type":"socket"`...), fd)
	case event.Anonymous:
		b = appendText(append(b, `{"type":"anon_inode","name":`...), fd.Name, false)
	case event.Namespace:
		b = appendText(append(b, `{"type":"namespace","name":`...), fd.Name, false)
	default:
		b = appendText(append(b, `{"type":"file","path":`...), fd.Name, false)
	}
	if fd.Cut {
		b = append(b, `,"path_cut":true`...)
	}
	if fd.Replaced {
		b = append(b, `,"replaced":true`...)
	}
	if fd.Deleted {
		b = append(b, `,"deleted":true`...)
	}
	return append(appendUnlessZero(b, `,"inode":`, fd.Inode), '}')
}

func appendSocket(b []byte, fd *event.FD) []byte {
	if protocol := fd.Socket.ProtocolName(); protocol != "" {
		b = appendWord(append(b, `,"protocol":`...), protocol)
	}
	local, peer := fd.Socket.Endpoints()
	b = appendEndpoint(b, `,"local":`, local)
	b = appendEndpoint(b, `,"peer":`, peer)
	if len(fd.Name) > 0 {
		b = appendText(append(b, `,"path":`...), fd.Name, false)
	}
	return appendUnlessZero(b, `,"peer_inode":`, fd.Socket.PeerInode)
}

func appendEndpoint(b []byte, key string, end netip.AddrPort) []byte {
	if !end.IsValid() {
		return b
	}
	b = end.Addr().AppendTo(append(append(b, key...), `{"address":"`...))
	return append(output.AppendUint(append(b, `","port":`...), uint64(end.Port())), '}')
}
