package reel

import (
	"errors"
	"maps"
	"math"
	"slices"

	"sysreel/internal/event"
)

var errMalformed = errors.New("malformed chunk")

// player turns the records of chunks into events.
type player struct {
	sink   event.Sink
	header *event.Header
	at     position
	now    uint64 // the latest time so far
	totals event.Totals

	ended, stopped bool
	// skipped says that a chunk began later than the one before it ended.
	skipped bool

	definitions
	symbols   map[uint64]symbol // of the chunk
	cgroups   map[uint64]string
	workloads map[event.Workload]*event.Workload
	runtimes  []event.Tally

	// newest is the call that began last, while it is pending. Most end before
	// the next begins, and so never get into older.
	newest *pending
	older  map[uint64]*pending
	spare  []*pending
	// attached has the calls that went into older during this chunk.
	attached []*pending
	usage    usage
	// refusal says which limit the file has passed, if any.
	refusal error

	sample   event.Sample
	lastSpan event.Span
	// requests is the source of the requests.
	requests event.Source
	causes
}

type symbol struct {
	name   string
	offset uint64
}

type pending struct {
	event.Call
	number  uint64
	blocked bool
	// detached says that it no longer refers to a payload.
	detached bool
	// size is what it adds to usage.pending while it is in older.
	size int
	// index is its place in attached, until it is detached.
	index int
}

func (p *player) begin(h *event.Header, sink event.Sink) {
	p.sink, p.header, p.now = sink, h, h.Start
	p.symbols, p.cgroups, p.older = map[uint64]symbol{}, map[uint64]string{}, map[uint64]*pending{}
	p.workloads = map[event.Workload]*event.Workload{}
	p.requests = event.RequestSource(math.MaxUint16)
	sink.Begin(h)
}

// end shows the calls that are pending where the file is cut or the play stopped.
func (p *player) end() (event.Totals, error) {
	for _, c := range p.takePending() {
		c.Outcome, c.Exit = event.Detached, p.now
		p.totals.Events++
		p.sink.Finish(&c.Call)
	}
	err := p.sink.End(&p.totals) // which a filter changes
	return p.totals, err
}

// play sends a chunk's events, up to any record that is malformed.
func (p *player) play(payload []byte) error {
	defer p.leaveChunk()
	records := fields{b: payload}
	times := fields{b: records.bytes()}
	if records.bad || !records.more() || kind(payload[records.at]) != kindPosition {
		return errMalformed
	}
	var time uint64
	var f fields
	for records.more() && !p.stopped && !p.ended {
		k := kind(payload[records.at])
		records.at++
		f.b, f.at = records.view(records.uint()), 0
		if time += uint64(times.int()); records.bad || times.bad {
			return errMalformed
		}
		p.now = max(p.now, time)
		if err := p.record(k, time, &f); err != nil {
			return err
		}
		if f.bad {
			return errMalformed
		}
	}
	return nil
}

func (p *player) leaveChunk() {
	p.shelveNewest()
	for _, c := range p.attached {
		detach(&c.In)
		c.detached = true
	}
	p.attached = p.attached[:0]
	p.reset()
	p.causes = causes{}
	// Clearing a map takes as long as it once was large.
	if len(p.symbols) > 0 {
		p.symbols = map[uint64]symbol{}
	}
}

// record plays one record. It sends nothing if the record is malformed, and sets f.bad.
func (p *player) record(k kind, time uint64, f *fields) error {
	switch k {
	case kindEnter:
		p.enter(time, f)
	case kindFinish:
		p.finish(time, f)
	case kindWhole:
		p.whole(time, f)
	case kindBlocked:
		if c := p.find(f.uint()); c != nil && !c.blocked {
			c.blocked = true
			p.sink.Blocked(&c.Call)
		}
	case kindDiscard:
		if c := p.find(f.uint()); c != nil {
			p.sink.Discard(&c.Call)
			p.retire(c)
		}
	case kindPosition:
		p.moveTo(readPosition(f), f)
	case kindAdvance, kindEnd:
		p.ended = k == kindEnd
		return p.sink.Advance(time)
	case kindThread, kindDescriptor, kindFrame, kindSymbol, kindCgroup:
		p.define(k, f)
	default:
		p.other(k, time, f)
	}
	return nil
}

func (p *player) define(k kind, f *fields) {
	switch k {
	case kindThread:
		t := readThread(f)
		if f.more() {
			t.Workload = p.readWorkload(f)
		}
		p.threads = append(p.threads, t)
	case kindDescriptor:
		p.descriptors = append(p.descriptors, readDescriptor(f))
	case kindFrame:
		p.frames = append(p.frames, readFrame(f))
	case kindSymbol:
		addr := f.uint()
		p.symbols[addr] = symbol{string(f.bytes()), f.uint()}
	case kindCgroup:
		id := f.uint()
		path := f.bytes()
		if _, known := p.cgroups[id]; !known {
			p.usage.cgroups += cgroupSize
		}
		p.usage.cgroups += len(path) - len(p.cgroups[id])
		p.cgroups[id] = string(path)
	}
	p.checkLimits()
}

// readWorkload returns one value for all the threads of a container.
func (p *player) readWorkload(f *fields) *event.Workload {
	w := event.Workload{ContainerID: string(f.bytes()), Container: string(f.bytes()), Pod: string(f.bytes()), Namespace: string(f.bytes())}
	if p.workloads[w] == nil {
		p.workloads[w] = event.NewWorkload(w)
		p.usage.cgroups += workloadSize + len(w.ContainerID) + 2*len(p.workloads[w].Label())
	}
	return p.workloads[w]
}

func (p *player) other(k kind, time uint64, f *fields) {
	switch k {
	case kindSample:
		p.sample.Time = time
		if p.readSample(f, &p.sample, p.header.Sources); !f.bad {
			p.at.Events++
			p.totals.Events++
			p.sink.Sample(&p.sample)
		}
	case kindRequest:
		p.request(time, f)
	case kindUnparsed:
		p.unparsed(f)
	case kindReasons:
		p.why = readReasons(f)
	case kindSender:
		p.sender = readSender(f)
	case kindSpan:
		p.span(time, f)
	case kindSignal:
		s := event.Signal{Task: refer(f, p.threads).Task, Time: time, CPU: f.uint16(), Number: int32(f.int())}
		if copy(s.Info[:], f.bytes()); !f.bad {
			p.at.Notices++
			s.Sender = p.takeSender()
			p.sink.Signal(&s)
		}
	case kindExit:
		if e := (event.Exit{Task: refer(f, p.threads).Task, Time: time, CPU: f.uint16(), Status: f.uint32(), Process: f.uint()&1 != 0}); !f.bad {
			p.at.Notices++
			e.Sender = p.takeSender()
			p.sink.Exit(&e)
		}
	case kindLoss:
		events, notices, flags := f.uint(), f.uint(), f.uint()
		if l := (event.Loss{Time: time, Events: events, Notices: notices, MaybeMissed: flags&1 != 0, Mappings: flags&2 != 0}); !f.bad {
			p.at.count(&l)
			p.lose(&l)
		}
	case kindNote:
		if text := f.bytes(); !f.bad {
			p.sink.Note(&event.Note{Time: time, Text: string(text)})
		}
	case kindRuntime:
		t := refer(f, p.threads)
		if total := f.uint(); !f.bad {
			p.runtimes = append(p.runtimes, event.Tally{Task: t.Task, Cgroup: t.cgroup, Kind: event.TallyRuntime, Total: total, First: time})
			p.checkLimits()
		}
	}
}

func (p *player) lose(l *event.Loss) {
	p.totals.Lost += l.Events
	p.totals.LostNotices += l.Notices
	p.totals.MaybeMissed = p.totals.MaybeMissed || l.MaybeMissed
	p.totals.LostMappings = p.totals.LostMappings || l.Mappings
	p.sink.Loss(l)
}

// moveTo counts as lost what lies between the last record that was played and
// the chunk that starts now. The pending calls are discarded, since they may have
// ended there. One that has not ended comes again later, in a Whole record.
func (p *player) moveTo(to position, f *fields) {
	gap, ok := to.since(p.at)
	if f.bad = f.bad || !ok; f.bad || gap == (position{}) {
		return
	}
	for _, c := range p.takePending() {
		p.sink.Discard(&c.Call)
	}
	p.at, p.skipped = to, true
	l := event.Loss{Time: p.now, Events: gap.Events + gap.Lost, Notices: gap.Notices + gap.LostNotices, MaybeMissed: gap.Misses > 0}
	if l.Events > 0 || l.Notices > 0 || l.MaybeMissed {
		p.lose(&l)
	}
}

func (p *player) newPending(age uint64) *pending {
	var c *pending
	if n := len(p.spare); n > 0 {
		c, p.spare = p.spare[n-1], p.spare[:n-1]
	} else {
		c = &pending{}
	}
	c.number, c.blocked, c.detached, c.Mark = p.at.Calls-age, false, false, 0
	return c
}

func (p *player) retire(c *pending) {
	if c == p.newest {
		p.newest = nil
	} else if p.older[c.number] == c {
		p.unshelve(c)
	}
	p.recycle(c)
}

func (p *player) unshelve(c *pending) {
	delete(p.older, c.number)
	if p.usage.pending -= c.size; !c.detached {
		last := p.attached[len(p.attached)-1]
		p.attached[c.index], last.index = last, c.index
		p.attached = p.attached[:len(p.attached)-1]
	}
}

// recycle keeps a call's memory for the next, unless that would hold much.
func (p *player) recycle(c *pending) {
	if len(p.spare) < maxSpare && !c.detached && c.listSize() <= maxSpareSize {
		p.spare = append(p.spare, c)
	}
}

func (p *player) shelveNewest() {
	if c := p.newest; c != nil {
		p.older[c.number], p.newest = c, nil
		c.size, c.index, p.attached = c.memory(), len(p.attached), append(p.attached, c)
		p.usage.pending += c.size
		p.checkLimits()
	}
}

// find returns a call by its age, or nil if its start was not played.
func (p *player) find(age uint64) *pending {
	if c := p.newest; c != nil && c.number == p.at.Calls-age {
		return c
	}
	return p.older[p.at.Calls-age]
}

// takePending returns the pending calls, oldest first, and forgets them.
func (p *player) takePending() (calls []*pending) {
	p.shelveNewest()
	for _, number := range slices.Sorted(maps.Keys(p.older)) {
		calls = append(calls, p.older[number])
	}
	p.older, p.attached, p.usage.pending = map[uint64]*pending{}, p.attached[:0], 0
	return calls
}

func (p *player) enter(time uint64, f *fields) {
	age := f.upTo(p.at.Calls)
	c := p.newPending(age)
	p.readEntry(f, &c.Call)
	if f.bad = f.bad || age > 0 && p.find(age) != nil || c.number == 1<<64-1; f.bad {
		return
	}
	if age == 0 {
		p.at.Calls++
	}
	p.shelveNewest()
	c.Entry, p.newest = time, c
	p.sink.Enter(&c.Call)
}

func (p *player) finish(time uint64, f *fields) {
	c := p.find(f.uint())
	if c == nil {
		f.bad = true
		return
	}
	outcome := p.readResult(f, &c.Call)
	if f.bad {
		c.Ret, c.Out = 0, event.Snapshot{}
		return
	}
	p.conclude(c, outcome, time)
}

func (p *player) whole(time uint64, f *fields) {
	age, since := f.upTo(p.at.Calls), f.uint()
	entry, result := fields{b: f.bytes()}, fields{b: f.bytes()}
	read := p.newPending(age)
	p.readEntry(&entry, &read.Call)
	outcome := p.readResult(&result, &read.Call)
	if f.bad = f.bad || entry.bad || result.bad || age == 0; f.bad {
		return
	}
	c := p.find(age)
	if c != nil {
		c.Ret, c.Child = read.Ret, read.Child
		read.detached = c.detached // It takes over the copies.
		c.In, c.Out, read.In, read.Out = read.In, read.Out, c.In, c.Out
		p.recycle(read)
	} else {
		c = read
		ret, out := c.Ret, c.Out
		c.Entry, c.Ret, c.Out = since, 0, event.Snapshot{}
		p.sink.Enter(&c.Call)
		c.Ret, c.Out = ret, out
	}
	p.conclude(c, outcome, time)
}

func (p *player) conclude(c *pending, outcome event.Outcome, time uint64) {
	c.Outcome, c.Exit = outcome, time
	p.at.Events++
	p.totals.Events++
	c.Why = p.why
	p.sink.Finish(&c.Call)
	c.Why, p.why = nil, nil
	p.retire(c)
}
