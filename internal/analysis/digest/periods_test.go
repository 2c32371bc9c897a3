package digest

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
)

// adder is a format that adds up all the tables that it is given.
type adder struct {
	event.Ignore
	sums    map[string]uint64
	periods []event.Period
}

func (a *adder) Period(p *event.Period) { a.periods = append(a.periods, *p) }

func (a *adder) add(name string, numbers ...uint64) {
	for i, n := range numbers {
		if n > 0 {
			a.sums[fmt.Sprint(name, " ", i)] += n
		}
	}
}

func (a *adder) Summary(s *event.Summary) {
	for _, g := range s.Groups {
		for _, r := range g.Rows {
			a.add(fmt.Sprint(g.TID, r.Name), r.Calls, r.Errors, r.Total)
		}
	}
}

func (a *adder) Digest(d *event.Digest) {
	for _, f := range d.Files.Used {
		a.add(f.Path, f.Opens, f.Calls, f.In, f.Time)
	}
	for _, n := range append(d.Files.Missing, d.Files.Searched...) {
		a.add("missed "+n.Name, n.Misses)
	}
	for _, p := range d.Peers.Rows {
		a.add(p.Address, p.Connected, event.SumErrnos(p.Failed), p.Unknown, p.Calls, p.Out, p.Span)
	}
	for _, p := range d.Processes.Tree {
		if p.Ended {
			a.add(fmt.Sprint("process ", p.PID), 1, p.End-p.Start, uint64(len(p.Commands)))
		}
	}
}

func (a *adder) End(t *event.Totals) error {
	a.add("end", t.Events)
	return nil
}

func addUp(tables Tables, script func(*player)) *adder {
	a := &adder{sums: map[string]uint64{}}
	tables.Summary, tables.Digests = &Options{}, Request{Kinds: All}
	p := &player{pid: 100, sink: Fold(a, decode.New(decode.Options{}), tables)}
	p.sink.Begin(&outputtest.Header)
	script(p)
	_ = p.sink.End(&event.Totals{})
	return a
}

func TestPeriodsAddUpToTheWhole(t *testing.T) {
	steps := []func(p *player){
		func(p *player) { p.open("/a/lib", 3) },
		func(p *player) { p.open("/b/lib", fails(unix.ENOENT)) },
		func(p *player) { p.onPath("newfstatat", "/b", fails(unix.ENOENT)) },
		func(p *player) { p.read("/a/lib", 9) },
		func(p *player) { p.connect(1, fails(unix.EINPROGRESS)) },
		func(p *player) { p.run(p.onSocket(1, "write"), 5) },
		func(p *player) { p.socketError(unix.ECONNREFUSED) },
		func(p *player) { p.exec("/bin/x", 0, "x") },
		func(p *player) { p.exit(p.pid, 0) },
		func(p *player) { p.pid ^= 1 },
		func(p *player) { p.us += 200 },
	}
	rapid.Check(t, func(rt *rapid.T) {
		chosen := rapid.SliceOfN(rapid.IntRange(0, len(steps)-1), 1, 60).Draw(rt, "steps")
		script := func(p *player) {
			for _, i := range chosen {
				steps[i](p)
			}
		}
		parts := addUp(Tables{Interval: time.Duration(rapid.IntRange(5, 100).Draw(rt, "us")) * time.Microsecond}, script)
		if whole := addUp(Tables{}, script); fmt.Sprint(parts.sums) != fmt.Sprint(whole.sums) {
			rt.Fatalf("the periods give %v, and the whole %v", parts.sums, whole.sums)
		}
		start := outputtest.Header.Start
		for i, p := range parts.periods {
			if p.Number != uint64(i) || p.Start != start {
				rt.Fatalf("periods %v", parts.periods)
			}
			start = p.End
		}
	})
}

func TestALongSilenceGivesFewPeriods(t *testing.T) {
	script := func(p *player) {
		p.us += 1e12
		p.read("/f", 1)
	}
	same(t, len(addUp(Tables{Interval: time.Millisecond}, script).periods), maxEmptyPeriods+2)
	same(t, len(addUp(Tables{Interval: time.Millisecond, StartsLate: true}, script).periods), 1)
}
