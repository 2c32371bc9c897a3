package text

import (
	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
)

// CallFormatter returns a function that formats a finished call and its result as its line
// would. native gives the kernel's own ABI, once the trace has begun.
func CallFormatter(d *decode.Decoder, native func() abi.ID) func(*event.Call) (text, result string) {
	l := &layout{decoder: d}
	l.writer, l.styled = &l.values, styled{writer: &l.values, options: &l.options}
	var b []byte
	return func(c *event.Call) (text, result string) {
		l.native = native()
		b = l.appendCall(b[:0], c, output.Whole)
		text = string(b)
		return text, string(l.appendResult(b[:0], c))
	}
}
