package digest

import (
	"time"

	"sysreel/internal/decode"
	"sysreel/internal/event"
)

// Tables says which tables to make of a trace, and how often.
type Tables struct {
	// Summary is nil if there is to be none, and Digests has no kinds if there are to be none.
	Summary *Options
	Digests Request
	// Interval, unless it is 0, gives tables for each period of that length. The
	// periods are counted from Header.Start, and a call belongs to the one in which it ends.
	Interval time.Duration
	// StartsLate says that the start of the trace is missing, as in a flight recorder's
	// dump. The periods before the first event are then left out, and not shown as empty.
	StartsLate bool
}

// Fold returns a sink that makes the tables for a format, or the format itself if
// none is asked for. For digests the format must be an event.DigestSink, and for
// periods an event.PeriodSink.
func Fold(format event.Sink, d *decode.Decoder, t Tables) event.Sink {
	p := &periods{Sink: format, length: uint64(t.Interval), waiting: t.StartsLate}
	if next, ok := format.(event.DigestSink); ok && t.Digests.Kinds != 0 {
		p.digests = New(next, d, t.Digests)
		p.Sink = p.digests
	}
	if t.Summary != nil {
		options := *t.Summary
		options.Lines = options.Lines || p.digests != nil
		p.summary = NewSummary(p.Sink, d, options)
		p.Sink = p.summary
	}
	if p.format, _ = format.(event.PeriodSink); p.format == nil || p.length == 0 {
		return p.Sink
	}
	return p
}

// maxEmptyPeriods bounds the output for one gap in a recording. The rest of a
// longer gap is one period.
const maxEmptyPeriods = 1000

// periods has the tables written whenever the time of the trace passes the end of a period.
type periods struct {
	event.Sink
	format  event.PeriodSink
	summary *Summary // or nil
	digests *Digests // or nil

	length  uint64
	current event.Period
	now     uint64
	// waiting says that the first period has not begun.
	waiting bool
	err     error
}

func (p *periods) Begin(h *event.Header) {
	p.current.Start, p.now = h.Start, h.Start
	p.Sink.Begin(h)
}

// reach ends the periods that are over at that time.
func (p *periods) reach(now uint64) {
	p.now = max(p.now, now)
	waiting := p.waiting
	if p.waiting = false; p.now-p.current.Start < p.length {
		return
	}
	over := (p.now - p.current.Start) / p.length
	if waiting {
		p.current.Number, p.current.Start = over, p.current.Start+over*p.length
		return
	}
	for ended := 0; over > 0 && p.err == nil; ended++ {
		n := uint64(1)
		if ended == maxEmptyPeriods {
			n = over
		}
		period := p.current
		period.End = period.Start + n*p.length
		p.current, over = event.Period{Number: period.Number + n, Start: period.End}, over-n
		p.format.Period(&period)
		if p.summary != nil {
			p.err = p.summary.endPeriod(p.current.Number)
		}
		if p.digests != nil {
			p.digests.write(period.Start, period.End, period.Lossy, false)
		}
	}
}

func (p *periods) Enter(c *event.Call) {
	// A dump starts with the calls that are pending, however old they are.
	if !p.waiting {
		p.reach(c.Entry)
	}
	p.Sink.Enter(c)
}

func (p *periods) Finish(c *event.Call) {
	p.reach(c.Exit)
	p.Sink.Finish(c)
}

func (p *periods) Sample(s *event.Sample) {
	p.reach(s.Time)
	p.Sink.Sample(s)
}

func (p *periods) Span(s *event.Span) {
	p.reach(s.End())
	p.Sink.Span(s)
}

func (p *periods) Signal(s *event.Signal) {
	p.reach(s.Time)
	p.Sink.Signal(s)
}

func (p *periods) Exit(e *event.Exit) {
	p.reach(e.Time)
	p.Sink.Exit(e)
}

// Loss does not move the clock, since a loss can be reported ahead of the watermark.
func (p *periods) Loss(l *event.Loss) {
	p.current.Lossy = p.current.Lossy || l.Events > 0 || l.Notices > 0 || l.MaybeMissed
	p.Sink.Loss(l)
}

func (p *periods) Advance(now uint64) error {
	p.reach(now)
	if err := p.Sink.Advance(now); err != nil {
		return err
	}
	return p.err
}

func (p *periods) End(t *event.Totals) error {
	if p.err != nil {
		return p.err
	}
	// A recording that is cut has no loss to say so.
	p.current.End, p.current.Lossy = p.now, p.current.Lossy || t.Damaged && t.MaybeMissed
	p.format.Period(&p.current)
	if p.digests != nil {
		p.digests.lastPeriod = &p.current
	}
	return p.Sink.End(t)
}
