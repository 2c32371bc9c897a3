package text

import (
	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
)

// CallSpeller returns a function that spells a finished call with its result, as
// its line would, but without time, task and padding.
func CallSpeller(d *decode.Decoder, native func() abi.ID) func(*event.Call) string {
	l := &layout{decoder: d}
	l.writer, l.styled = &l.values, styled{writer: &l.values, options: &l.options}
	var b []byte
	return func(c *event.Call) string {
		l.native = native()
		b = l.appendResult(append(l.appendCall(b[:0], c, output.Whole), " = "...), c)
		return string(b)
	}
}
