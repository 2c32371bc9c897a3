// Package strace prints a trace as strace -f -y does.
package strace

import (
	"cmp"
	"io"
	"strings"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
)

// Options says what the lines have besides the calls.
type Options struct {
	// Timestamps adds the time by Clock: Wall is strace's -tt, Unix its -ttt and
	// Delta its -r.
	Timestamps bool
	Clock      output.Clock
	// Bracketed names threads as strace does on stderr: "[pid N] ", and not at all
	// while there is only one. Otherwise each line starts with "N ", as with -o.
	Bracketed bool
	ShowCPU   bool
	// Durations ends the line of each call that returned with its time, as strace's -T does.
	Durations bool
	Samples   output.Samples
}

// New returns a sink that writes to w. If the traced program writes there too,
// wrap w in output.Shared.
func New(w io.Writer, d *decode.Decoder, o Options) event.Sink {
	o.Samples.Tracepoints = output.OrDefault(o.Samples.Tracepoints, d)
	l := &layout{
		decoder: d,
		options: o,
		stamper: output.Stamper{Clock: o.Clock, Span: output.AppendSeconds, SpanWidth: 13},
	}
	lines := output.NewLines(w, l)
	if !o.Bracketed {
		return lines
	}
	l.threads = &threadTracker{Lines: lines, alive: map[uint32]struct{}{}}
	return l.threads
}

const (
	resultColumn = 40
	tidWidth     = 5
	unfinished   = " <unfinished ...>"
)

type layout struct {
	decoder *decode.Decoder
	options Options
	values  writer
	stamper output.Stamper
	threads *threadTracker // if options.Bracketed
	native  abi.ID
}

func (l *layout) Begin(h *event.Header) {
	l.native, l.stamper.UnixZero = h.ABI, h.UnixZero
}

func (l *layout) Call(b []byte, at output.Place, c *event.Call, stage output.Stage) []byte {
	b = l.appendLine(b, at, c, stage)
	if len(c.Why) > 0 {
		b = output.AppendReasons(b, c.Why)
	}
	if len(c.Stack.Frames) > 0 && stage != output.Continued {
		b = appendStack(b, &c.Stack)
	}
	return b
}

func (l *layout) appendLine(b []byte, at output.Place, c *event.Call, stage output.Stage) []byte {
	start := len(b)
	b = l.appendPrefix(b, at, &c.Task, c.CPU)
	if c.Uring {
		b = append(b, "[io_uring] "...)
	}

	var more bool
	if stage == output.Continued {
		b, more = l.appendResumed(b, c)
	} else {
		b, more = l.appendEntry(b, c)
	}
	switch {
	case stage == output.Unfinished:
		return append(b, unfinished+"\n"...)
	case c.Outcome == event.Detached:
		return append(b, " <detached ...>\n"...)
	case more:
		b = append(b, unfinished...)
	}
	b = append(b, ") "...)
	b = append(output.AppendSpaces(b, start+resultColumn-len(b)), "= "...)
	b = output.AppendReplaced(l.appendResult(b, c), c, stage)
	if ns, known := c.Duration(); known && l.options.Durations {
		b = appendDuration(b, ns)
	}
	return append(b, '\n')
}

func appendDuration(b []byte, ns uint64) []byte {
	return append(output.AppendSeconds(append(b, " <"...), ns, 0), '>')
}

// appendEntry appends a call from its name on; more says that it stopped at an
// argument that the kernel has not written.
func (l *layout) appendEntry(b []byte, c *event.Call) (_ []byte, more bool) {
	name := l.decoder.Name(c)
	b = append(appendName(b, name, c), '(')
	if name == "restart_syscall" {
		b = append(b, "<... resuming interrupted "...)
		return append(append(b, cmp.Or(l.decoder.Resumes(c), "system call")...), " ...>"...), false
	}
	part := decode.Head
	if c.Outcome == event.Returned {
		part = decode.All
	}
	l.values.start(b)
	if l.decoder.Args(&l.values, c, part) {
		return l.values.Next(), true
	}
	return l.values.B, false
}

// appendResumed appends the arguments that appendEntry left out. more says that there are
// such arguments, but the call ended before the kernel wrote them.
func (l *layout) appendResumed(b []byte, c *event.Call) (_ []byte, more bool) {
	b = append(appendName(append(b, "<... "...), l.decoder.Name(c), c), " resumed>"...)
	l.values.start(b)
	if c.Outcome != event.Returned {
		more = l.decoder.Args(&l.values, c, decode.Head)
		return l.values.B[:len(b)], more
	}
	l.decoder.Args(&l.values, c, decode.Tail)
	return l.values.B, false
}

func appendName(b []byte, name string, c *event.Call) []byte {
	const unknown = "syscall_"
	if strings.HasPrefix(name, unknown) {
		return output.AppendHex(append(b, unknown...), uint64(uint32(c.Nr)))
	}
	return append(b, name...)
}

func (l *layout) appendResult(b []byte, c *event.Call) []byte {
	if c.Outcome != event.Returned {
		return append(b, '?')
	}
	if errno := c.Errno(); errno != 0 {
		return output.AppendError(b, errno)
	}
	l.values.start(b)
	l.decoder.Result(&l.values, c)
	b = output.AppendRemark(l.values.B, l.decoder.Remark(c))

	l.values.start(append(b, " ("...))
	l.values.inAside = true
	l.decoder.Aside(&l.values, c)
	if !l.values.Follows {
		return l.values.B[:len(b)]
	}
	return append(l.values.B, ')')
}

func (l *layout) Signal(b []byte, at output.Place, s *event.Signal) []byte {
	b = append(l.appendPrefix(b, at, &s.Task, s.CPU), "--- "...)
	l.values.start(append(output.AppendSignal(b, s.Number), ' '))
	l.decoder.Siginfo(&l.values, l.native, s.Info[:])
	return append(l.values.B, " ---\n"...)
}

func (l *layout) Exit(b []byte, at output.Place, e *event.Exit) []byte {
	return append(output.AppendExit(l.appendPrefix(b, at, &e.Task, e.CPU), output.Status(e.Status)), '\n')
}

func (l *layout) Loss(b []byte, loss *event.Loss) []byte {
	return output.AppendLoss(b, loss, output.OwnPrefix, "")
}

func (l *layout) appendPrefix(b []byte, at output.Place, t *event.Task, cpu uint16) []byte {
	if b = output.AppendWorkload(b, t.Workload); !l.options.Bracketed {
		end := len(b) + tidWidth
		b = output.AppendUint(b, uint64(t.TID))
		b = append(output.AppendSpaces(b, end-len(b)), ' ')
	} else if !l.threads.alone(t, at.Time) {
		b = append(output.AppendRight(append(b, "[pid "...), uint64(t.TID), tidWidth), "] "...)
	}
	if l.options.Timestamps {
		b = append(l.stamper.Append(b, at, at.Time), ' ')
	}
	if l.options.ShowCPU {
		b = output.AppendCPU(b, cpu)
	}
	return b
}
