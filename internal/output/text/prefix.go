package text

import (
	"bytes"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

// prefixTemplate is the start of the last line, up to the call's name. Within one
// millisecond, the short calls of a thread differ there only in the microseconds
// of their time and of their duration, so those six digits are all that is written.
type prefixTemplate struct {
	text   []byte
	task   event.Task
	cpu    uint16
	millis uint64
	// timeAt and durationAt are where the two groups of digits start in text.
	timeAt, durationAt int
}

// templateLimit returns the duration, in nanoseconds, below which a call's prefix
// can come from a template. It is 0 if the options allow none.
func (o *Options) templateLimit() uint64 {
	switch {
	case o.HideTime || o.HideDuration || o.Clock != output.Relative:
		return 0
	case o.Color:
		return slow
	}
	return 1e6
}

// appendPrefix appends the time, CPU, duration and thread of a call.
func (l *layout) appendPrefix(b []byte, at output.Place, c *event.Call) []byte {
	ns, known := c.Duration()
	if !known || ns >= l.templateLimit {
		return l.formatPrefix(b, at, c)
	}
	t, micros := &l.template, (c.Entry-min(c.Entry, at.First))/1e3
	if micros/1e3 != t.millis || c.Task != t.task || c.CPU != t.cpu || t.text == nil {
		t.text, t.task, t.cpu, t.millis = l.formatPrefix(t.text[:0], at, c), c.Task, c.CPU, micros/1e3
		t.timeAt = bytes.IndexByte(t.text, '.') + 1
		t.durationAt = t.timeAt + bytes.IndexByte(t.text[t.timeAt:], '.') + 1
	}
	start := len(b)
	b = append(b, t.text...)
	putThreeDigits(b[start+t.timeAt:], uint32(micros%1e3))
	putThreeDigits(b[start+t.durationAt:], uint32(ns)/1e3)
	return b
}

func putThreeDigits(b []byte, n uint32) {
	b[2], b[1], b[0] = '0'+byte(n%10), '0'+byte(n/10%10), '0'+byte(n/100)
}

func (l *layout) formatPrefix(b []byte, at output.Place, c *event.Call) []byte {
	switch {
	case l.options.HideTime:
	case c.Origin == event.Before:
		b = append(output.AppendSpaces(b, l.stamper.Width()-1), "? "...)
	default:
		b = append(l.stamper.Append(b, at, c.Entry), ' ')
	}
	if b = l.appendCPU(b, c.CPU); !l.options.HideDuration {
		ns, known := c.Duration()
		b = l.appendDuration(b, ns, known)
	}
	return l.appendTask(b, &c.Task)
}
