package perfdata

import (
	"math"

	"golang.org/x/sys/unix"
)

// A sample can have the frames of a language runtime after its last field, where perf does
// not look. They are padded to whole words, and followed by their length and runtimeMagic.
const runtimeMagic = 0x6d726673 // "sfrm"

// AppendWithRuntime appends a sample that has those frames, or that is as it was if a record has no room for them.
func AppendWithRuntime(b, sample, frames []byte) []byte {
	start, padding := len(b), -len(frames)&7
	b = append(b, sample...)
	if len(sample)+len(frames)+padding+8 > math.MaxUint16 {
		return b
	}
	b = append(append(b, frames...), make([]byte, padding)...)
	b = order.AppendUint32(order.AppendUint32(b, uint32(len(frames))), runtimeMagic)
	order.PutUint16(b[start+6:], uint16(len(b)-start))
	return b
}

// runtimeIn returns the frames at the end of what is left of a sample, or nil.
func runtimeIn(rest []byte) []byte {
	end := len(rest) - 8
	if end < 0 || order.Uint32(rest[end+4:]) != runtimeMagic {
		return nil
	}
	n := int(order.Uint32(rest[end:]))
	if start := end - (n+7)&^7; start >= 0 {
		return rest[start : start+n]
	}
	return nil
}

// EventOf returns the event that a reader would find for an attribute.
func EventOf(attr *unix.PerfEventAttr) *Event { return parseAttr(packAttr(nil, *attr)) }

// Parse reads a sample that is yet to be written, and reports whether it is whole.
func (s *Sample) Parse(e *Event, record []byte) bool { return s.parse(e, record) }
