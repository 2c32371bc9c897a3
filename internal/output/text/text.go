// Package text prints a trace in perf trace's layout.
package text

import (
	"cmp"
	"io"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/event/value"
	"sysreel/internal/output"
)

// Options says how the lines look.
type Options struct {
	Color    bool
	Clock    output.Clock
	HideTask bool // leave out comm/tid
	HideComm bool // show the bare tid (--no-comm)
	ShowCPU  bool
	// NoSyscalls says that none are traced, so tracepoints need no blank duration.
	NoSyscalls bool
	Samples    output.Samples

	// The rest are perfconfig's keys. Alignment is the column of the result, counted
	// from the call's name; 0 is for the default.
	Alignment              int
	HideTime, HideDuration bool
	// HideNames is about arguments and the fields of tracepoints, not of structs.
	HideNames bool
	// HideZeros leaves out those that are 0 or NULL, but never a descriptor or a
	// constant. HideNames overrides it.
	HideZeros bool
	Prefixes  bool // O_CLOEXEC and AT_FDCWD, not CLOEXEC and CWD
}

// New returns a sink that writes to w. If the traced program writes there too,
// wrap w in output.Shared.
func New(w io.Writer, d *decode.Decoder, o Options) event.Sink {
	return output.NewLines(w, newLayout(d, o))
}

func newLayout(d *decode.Decoder, o Options) *layout {
	o.Alignment = cmp.Or(o.Alignment, defaultAlignment)
	o.HideZeros = o.HideZeros && !o.HideNames
	o.Samples.Tracepoints = output.OrDefault(o.Samples.Tracepoints, d)
	l := &layout{
		decoder: d,
		options: o,
		stamper: output.Stamper{Clock: o.Clock, Span: output.AppendMillis, SpanWidth: 10},
		cache:   new(callCache),

		templateLimit: o.templateLimit(),
	}
	l.writer, l.styled = &l.values, styled{writer: &l.values, options: &l.options}
	if o.HideNames || o.HideZeros || o.Prefixes {
		l.writer = &l.styled
	}
	if o.Color {
		l.colors = ansi
	}
	return l
}

const (
	defaultAlignment = 70
	// dots end an unfinished call, just before the column of results.
	dots = "..."

	noDuration = "(         ): "

	// Durations from these up, in nanoseconds, stand out.
	slow     = 10e3
	verySlow = 1e6
)

// palette holds escape sequences, which are all empty without colour.
type palette struct{ name, warning, alarm, notice, reset string }

var ansi = palette{name: "\x1b[1m", warning: "\x1b[33m", alarm: "\x1b[31m", notice: "\x1b[35m", reset: "\x1b[m"}

// paint is append, but cheaper for the empty string.
func paint(b []byte, color string) []byte {
	if color == "" {
		return b
	}
	return append(b, color...)
}

type layout struct {
	decoder *decode.Decoder
	options Options
	values  writer
	styled  styled
	writer  value.Writer // one of those two
	stamper output.Stamper
	colors  palette
	native  abi.ID

	task     event.Task // of the last line
	taskText []byte

	template      prefixTemplate
	templateLimit uint64
	cache         *callCache
}

func (l *layout) Begin(h *event.Header) {
	l.options.NoSyscalls = l.options.NoSyscalls && !h.Requests
	for i := range h.Sources {
		l.options.NoSyscalls = l.options.NoSyscalls && h.Sources[i].Kind != event.ProbeReturn
	}
	l.native, l.stamper.UnixZero = h.ABI, h.UnixZero
}

func (l *layout) Call(b []byte, at output.Place, c *event.Call, stage output.Stage) []byte {
	b = l.appendPrefix(b, at, c)
	if stage != output.Whole || c.Outcome != event.Returned {
		b = l.appendBody(b, c, stage)
	} else if cached := l.cache.entry(c); cached.holds(c) {
		b = append(b, cached.text...)
	} else {
		start := len(b)
		b = l.appendBody(b, c, stage)
		cached.offer(c, b[start:])
	}
	if len(c.Why) > 0 {
		b = output.AppendReasons(b, c.Why)
	}
	if len(c.Stack.Frames) > 0 && stage != output.Continued {
		b = appendStack(b, &c.Stack)
	}
	return b
}

// appendBody appends a call's line from its name on.
func (l *layout) appendBody(b []byte, c *event.Call, stage output.Stage) []byte {
	column := len(b) + len(l.colors.name) + len(l.colors.reset) + l.options.Alignment
	b = l.appendCall(b, c, stage)
	if stage == output.Unfinished {
		b = output.AppendSpaces(b, max(1, column-len(dots)-len(b)))
		return append(b, dots+"\n"...)
	}
	b = output.AppendSpaces(b, max(1, column-len(b)))
	return append(output.AppendReplaced(l.appendResult(append(b, "= "...), c), c, stage), '\n')
}

func (l *layout) Signal(b []byte, at output.Place, s *event.Signal) []byte {
	b = output.AppendSignal(append(l.beginNotice(b, at, &s.Task, s.CPU), "--- "...), s.Number)
	l.values.start(append(b, ' '))
	l.decoder.Siginfo(l.writer, l.native, s.Info[:])
	return l.endNotice(append(output.AppendSender(l.values.B, &s.Sender), " ---"...))
}

func (l *layout) Exit(b []byte, at output.Place, e *event.Exit) []byte {
	if !e.Process {
		return b
	}
	return l.endNotice(output.AppendExitBy(l.beginNotice(b, at, &e.Task, e.CPU), output.Status(e.Status), &e.Sender))
}

func (l *layout) Loss(b []byte, loss *event.Loss) []byte {
	return output.AppendLoss(b, loss, l.colors.alarm, l.colors.reset)
}

func (l *layout) beginNotice(b []byte, at output.Place, t *event.Task, cpu uint16) []byte {
	if !l.options.HideTime {
		b = append(l.stamper.Append(b, at, at.Time), ' ')
	}
	if b = l.appendCPU(b, cpu); !l.options.HideDuration {
		b = append(b, noDuration...)
	}
	return paint(l.appendTask(b, t), l.colors.notice)
}

func (l *layout) endNotice(b []byte) []byte {
	return append(paint(b, l.colors.reset), '\n')
}

func (l *layout) appendCPU(b []byte, cpu uint16) []byte {
	if l.options.ShowCPU {
		return output.AppendCPU(b, cpu)
	}
	return b
}

func (l *layout) appendDuration(b []byte, ns uint64, known bool) []byte {
	if !known {
		return append(b, noDuration...)
	}
	var color, reset string
	switch {
	case ns >= verySlow:
		color, reset = l.colors.alarm, l.colors.reset
	case ns >= slow:
		color, reset = l.colors.warning, l.colors.reset
	}
	b = output.AppendMillis(paint(append(b, '('), color), ns, 6)
	return append(paint(append(b, " ms"...), reset), "): "...)
}

func (l *layout) appendTask(b []byte, t *event.Task) []byte {
	if l.options.HideTask {
		return b
	}
	if *t != l.task || l.taskText == nil {
		text := output.AppendWorkload(l.taskText[:0], t.Workload)
		if !l.options.HideComm {
			text = append(bare.Append(text, t.Name()), '/')
		}
		l.task, l.taskText = *t, append(output.AppendUint(text, uint64(t.TID)), ' ')
	}
	return append(b, l.taskText...)
}

var parts = [...]decode.Part{
	output.Whole:      decode.All,
	output.Unfinished: decode.Given,
	output.Continued:  decode.Written,
}

func (l *layout) appendCall(b []byte, c *event.Call, stage output.Stage) []byte {
	if stage == output.Continued {
		b = append(b, " ... [continued]: "...)
	}
	if c.Uring {
		b = append(b, "[io_uring] "...)
	} else if c.ABI != l.native {
		b = append(append(append(b, '['), c.ABI.String()...), "] "...)
	}
	b = paint(append(paint(b, l.colors.name), l.decoder.Name(c)...), l.colors.reset)

	l.values.start(append(b, '('))
	if resumed := l.decoder.Resumes(c); resumed != "" {
		l.values.Field("resuming")
		l.values.Word(resumed)
	}
	part := parts[stage]
	if stage == output.Continued && c.In.Reread() {
		part = decode.All
	}
	l.decoder.Args(l.writer, c, part)
	return append(l.styled.trim(l.values.B), ')')
}

func (l *layout) appendResult(b []byte, c *event.Call) []byte {
	switch {
	case c.Outcome == event.Detached:
		return append(b, "? (detached)"...)
	case c.Outcome != event.Returned:
		return append(b, '?')
	case c.Errno() != 0:
		return paint(output.AppendError(paint(b, l.colors.alarm), c.Errno()), l.colors.reset)
	}
	l.values.start(b)
	l.decoder.Result(l.writer, c)
	return output.AppendRemark(l.values.B, l.decoder.Remark(c))
}
