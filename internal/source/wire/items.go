package wire

import (
	"bytes"
	"slices"

	"sysreel/internal/event"
)

// Kinds of item.
const (
	itemBytes = iota
	itemString
	itemStrings
	itemPath
	itemPathAgain
	itemPipe
	itemSocket
	itemAnonymous
	itemNamespace
	itemSince
	itemCgroup
	itemKernelFrames
	itemUserFrames
	itemUserStack
	itemChild
)

const itemRuntime = 16

// Kinds of item that make up a payload.
const (
	itemPosition = iota + 25
	itemPayload
	itemMessage
	itemLastClose
)

// Flags of an item.
const (
	itemCut       = 0x01
	itemFault     = 0x02
	itemUncounted = 0x04
	itemDeleted   = 0x08
	itemRetry     = 0x10
	itemCompat    = 0x20
)

const (
	itemHeader = 16
	nameSlots  = 256
	// socketSize is that of a struct socket_name up to its path.
	socketSize   = 64
	userRegsSize = 32
)

// Paths holds the paths that one writer has sent, which it then refers to by
// slot. It must see the items of all that writer's records, in order.
type Paths [nameSlots][]byte

// Builder gives a call the items of its records.
type Builder struct {
	Call event.Call
	// Held says that the kernel kept the entry back until the exit.
	Held  bool
	names []byte
}

// Reset drops the items, keeping their memory for another call.
func (s *Builder) Reset() {
	c := &s.Call
	c.In.Regions, c.In.FDs = c.In.Regions[:0], c.In.FDs[:0]
	c.Out.Regions, c.Out.FDs = c.Out.Regions[:0], c.Out.FDs[:0]
	c.Payload.Pieces, c.Payload.Positioned, c.Payload.Last = c.Payload.Pieces[:0], false, false
	if c.Stack.PC != 0 {
		c.Stack = event.Stack{Kernel: c.Stack.Kernel[:0], User: c.Stack.User[:0], Frames: c.Stack.Frames[:0]}
	}
	if c.Evidence != nil {
		c.Evidence = nil
	}
	c.Cgroup, c.Child, s.Held, s.names = 0, 0, false, s.names[:0]
}

// Add takes the items of an entry or, if exit is set, of an exit. The
// call goes on to refer to those bytes.
func (s *Builder) Add(items []byte, exit bool, paths *Paths) error {
	given := len(s.Call.In.Regions)
	for len(items) > 0 {
		if len(items) < itemHeader {
			return ErrMalformed
		}
		key, n := le.Uint64(items), int(le.Uint32(items[8:]))
		kind, flags, slot := items[12], items[13], int(le.Uint16(items[14:]))
		if n > len(items)-itemHeader {
			return ErrMalformed
		}
		data := items[itemHeader : itemHeader+n : itemHeader+n]
		items = items[min(len(items), itemHeader+(n+7)&^7):]

		to := &s.Call.In
		if exit && flags&itemRetry == 0 {
			to = &s.Call.Out
		}
		var ok bool
		switch {
		case kind >= itemSince:
			ok = s.readFact(kind, flags, key, data)
		case kind <= itemStrings:
			r := grow(&to.Regions)
			r.Addr, r.Data = key, data
			ok = readRegion(r, kind, flags)
		default:
			fd := grow(&to.FDs)
			fd.Number, fd.Deleted, fd.Cut = int32(key), flags&itemDeleted != 0, flags&itemCut != 0
			ok = s.readFD(fd, kind, data, paths, slot)
		}
		if !ok {
			return ErrMalformed
		}
	}
	if exit && len(s.Call.In.Regions) > given {
		s.dropOverwritten(given)
	}
	return nil
}

// grow adds a zero element, to be filled in place. Appending a filled one would build
// it on the stack first, and reading that back at once stalls the CPU.
func grow[T any](s *[]T) *T {
	var zero T
	*s = append(*s, zero)
	return &(*s)[len(*s)-1]
}

// dropOverwritten takes back the regions, of those from first on, that were read
// again only after the kernel had written there.
func (s *Builder) dropOverwritten(first int) {
	in := s.Call.In.Regions
	kept := slices.DeleteFunc(in[first:], func(r event.Region) bool {
		return slices.ContainsFunc(s.Call.Out.Regions, func(out event.Region) bool {
			return r.Addr < out.Addr+uint64(len(out.Data)) && out.Addr < r.Addr+uint64(len(r.Data))
		})
	})
	s.Call.In.Regions = in[:first+len(kept)]
}

func (s *Builder) readFact(kind, flags uint8, key uint64, data []byte) bool {
	stack := &s.Call.Stack
	switch kind {
	case itemSince:
		s.Call.Entry, s.Held = key, true
	case itemCgroup:
		s.Call.Cgroup = key
	case itemChild:
		s.Call.Child = uint32(key)
	case itemFailure, itemSaid, itemVerifierLog:
		return s.readEvidence(kind, key, data)
	case itemPosition:
		s.Call.Payload.Position, s.Call.Payload.Positioned = uint32(key), true
	case itemLastClose:
		s.Call.Payload.Last = true
	case itemPayload, itemMessage:
		piece := grow(&s.Call.Payload.Pieces)
		piece.Data, piece.Len, piece.Message = data, key, kind == itemMessage
		return piece.Message || uint64(len(data)) <= key
	case itemRuntime:
		stack.Runtime = data
	case itemKernelFrames:
		stack.Kernel = appendWords(stack.Kernel[:0], data)
	case itemUserFrames, itemUserStack:
		if len(data) < userRegsSize {
			return false
		}
		stack.PC, stack.SP, stack.FP, stack.LR = le.Uint64(data), le.Uint64(data[8:]), le.Uint64(data[16:]), le.Uint64(data[24:])
		stack.Compat = flags&itemCompat != 0
		if data = data[userRegsSize:]; kind == itemUserStack && len(data) > 0 {
			stack.Memory = data
		} else {
			stack.User = appendWords(append(stack.User[:0], stack.PC), data)
		}
	default:
		return false
	}
	return true
}

// ItemData returns the data of the item that the kernel has put in b, or nil if b is empty.
func ItemData(b []byte) []byte {
	if len(b) == 0 {
		return nil
	}
	return b[itemHeader:][:le.Uint32(b[8:])]
}

func appendWords(words []uint64, b []byte) []uint64 {
	for ; len(b) >= 8; b = b[8:] {
		words = append(words, le.Uint64(b))
	}
	return words
}

func readRegion(r *event.Region, kind, flags uint8) bool {
	r.Cut = flags&itemCut != 0
	r.Fault = flags&itemFault != 0
	switch kind {
	case itemString:
		r.Form = event.String
	case itemStrings:
		if len(r.Data) < 8 {
			return false
		}
		r.Form = event.Strings
		r.Count, r.Data = uint32(le.Uint64(r.Data)), r.Data[8:]
		r.Uncounted = flags&itemUncounted != 0
	}
	return true
}

func (s *Builder) readFD(fd *event.FD, kind uint8, data []byte, paths *Paths, slot int) bool {
	if kind == itemPipe || kind == itemSocket || kind == itemNamespace {
		if len(data) < 8 {
			return false
		}
		fd.Inode = le.Uint64(data)
	}
	start := len(s.names)
	switch kind {
	case itemPath:
		s.names = appendPath(s.names, data)
		fd.Name = s.names[start:]
		if slot < nameSlots {
			paths[slot] = append(paths[slot][:0], fd.Name...)
		}
	case itemPathAgain:
		if slot >= nameSlots || len(paths[slot]) == 0 {
			return false
		}
		// A copy, since the slot may hold another path before the call ends.
		s.names = append(s.names, paths[slot]...)
		fd.Name = s.names[start:]
	case itemPipe:
		fd.Kind = event.Pipe
	case itemSocket:
		if len(data) < socketSize {
			return false
		}
		fd.Kind, fd.Name = event.Socket, data[socketSize:]
		fd.Socket = event.SocketInfo{
			PeerInode: le.Uint64(data[8:]),
			Family:    le.Uint16(data[16:]),
			Type:      le.Uint16(data[18:]),
			Protocol:  le.Uint16(data[20:]),
			LocalPort: le.Uint16(data[22:]),
			PeerPort:  le.Uint16(data[24:]),
			Local:     [16]byte(data[32:]),
			Peer:      [16]byte(data[48:]),
		}
		// The kernel counts a path's NUL; an abstract name starts with one.
		if len(fd.Name) > 0 && fd.Name[0] != 0 {
			fd.Name = trimNUL(fd.Name)
		}
	case itemAnonymous:
		fd.Kind, fd.Name = event.Anonymous, trimNUL(data)
	case itemNamespace:
		fd.Kind, fd.Name = event.Namespace, trimNUL(data[8:])
	default:
		return false
	}
	return true
}

func trimNUL(b []byte) []byte { return bytes.TrimSuffix(b, []byte{0}) }

// appendPath joins components, which come last first, each with its NUL.
func appendPath(b, components []byte) []byte {
	if len(components) == 0 {
		return append(b, '/')
	}
	for len(components) > 0 {
		components = components[:len(components)-1]
		start := bytes.LastIndexByte(components, 0) + 1
		b = append(append(b, '/'), components[start:]...)
		components = components[:start]
	}
	return b
}
