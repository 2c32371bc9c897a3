package jsonl

import (
	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/event"
)

// This file lets JSON documents that are not traces write values in the same form as a
// trace.

// AppendText appends a string, or its base64 in an object if it is not UTF-8.
func AppendText(b []byte, text string) []byte { return appendString(b, text) }

// AppendPending appends an object for a call that has not returned.
func AppendPending(b []byte, d *decode.Decoder, native abi.ID, c *event.Call) []byte {
	var values writer
	values.start(append(appendWord(append(b, `{"name":`...), d.Name(c)), `,"args":{`...))
	d.Args(&values, c, decode.Given)
	b = values.fds.appendTo(append(values.b, '}'))
	if c.ABI != native {
		b = appendWord(append(b, `,"abi":`...), c.ABI.String())
	}
	if resumed := d.Resumes(c); resumed != "" {
		b = appendWord(append(b, `,"resumes":`...), resumed)
	}
	return append(b, '}')
}

// AppendFrames appends an array of at least one frame.
func AppendFrames(b []byte, frames []event.Frame) []byte {
	return appendEach(b, "[", frames, appendFrame, ']')
}
