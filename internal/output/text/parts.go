package text

import (
	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
)

// AppendPending appends the name and arguments of a call that has not returned,
// for a report that is not a trace.
func AppendPending(b []byte, d *decode.Decoder, native abi.ID, c *event.Call) []byte {
	l := &layout{decoder: d, native: native}
	l.writer, l.styled = &l.values, styled{writer: &l.values, options: &l.options}
	return l.appendCall(b, c, output.Unfinished)
}

// AppendStack appends a line for each frame.
func AppendStack(b []byte, s *event.Stack, indent string) []byte {
	return output.AppendStack(b, s, indent, " ", output.AppendFrame)
}
