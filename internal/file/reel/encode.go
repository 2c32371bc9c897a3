package reel

import "sysreel/internal/event"

// encoder builds the payload of one chunk after another. Times go into a column
// of their own: they never repeat, and the rest of a busy trace mostly does.
type encoder struct {
	records, times []byte
	time           uint64 // of the last record
	body, payload  []byte

	// These maps give the numbers of the chunk's definitions.
	threads     map[thread]uint64
	descriptors map[string]uint64
	frames      map[event.Frame]uint64

	// These caches save most look-ups in the maps. An entry's number counts from 1.
	recentThread struct {
		thread
		number uint64
	}
	recentFDs [64]struct {
		event.FD
		number uint64
	}
	definition []byte
}

type thread struct {
	event.Task
	cgroup uint64
}

func newEncoder() *encoder {
	return &encoder{threads: map[thread]uint64{}, descriptors: map[string]uint64{}, frames: map[event.Frame]uint64{}}
}

func (e *encoder) size() int { return len(e.records) + len(e.times) }

// take returns the payload, valid until its next call, and forgets the chunk.
func (e *encoder) take() []byte {
	e.payload = append(appendBytes(e.payload[:0], e.times), e.records...)
	e.records, e.times, e.time = e.records[:0], e.times[:0], 0
	clear(e.threads)
	clear(e.descriptors)
	clear(e.frames)
	e.recentThread.number = 0
	for i := range e.recentFDs {
		e.recentFDs[i].number = 0
	}
	return e.payload
}

// record adds a record whose fields were appended to e.body[:0].
func (e *encoder) record(k kind, time uint64, body []byte) {
	e.add(k, time, body)
	e.body = body
}

// define adds a definition, whose fields were appended to e.definition[:0].
func (e *encoder) define(k kind, body []byte) {
	e.add(k, e.time, body)
	e.definition = body
}

func (e *encoder) add(k kind, time uint64, body []byte) {
	e.records = appendBytes(append(e.records, byte(k)), body)
	e.times, e.time = appendInt(e.times, int64(time-e.time)), time
}

func (e *encoder) position(k kind, time uint64, p position) {
	b := e.body[:0]
	for _, n := range p.counters() {
		b = appendUint(b, *n)
	}
	e.record(k, time, b)
}

func (e *encoder) appendThread(b []byte, task *event.Task, cgroup uint64) []byte {
	recent := &e.recentThread
	if recent.number == 0 || recent.Task != *task || recent.cgroup != cgroup {
		recent.thread = thread{*task, cgroup}
		if recent.number = e.threads[recent.thread]; recent.number == 0 {
			recent.number = uint64(len(e.threads) + 1)
			e.threads[recent.thread] = recent.number
			d := appendUint(appendUint(e.definition[:0], uint64(task.PID)), uint64(task.TID))
			d = appendUint(appendBytes(d, task.Name()), cgroup)
			d = appendUint(appendUint(d, uint64(task.ThreadBirth)), uint64(task.ProcessBirth))
			if w := task.Workload; w != nil {
				for _, text := range [...]string{w.ContainerID, w.Container, w.Pod, w.Namespace} {
					d = appendBytes(d, []byte(text))
				}
			}
			e.define(kindThread, d)
		}
	}
	return appendUint(b, recent.number-1)
}

func (e *encoder) appendFD(b []byte, fd *event.FD) []byte {
	recent := &e.recentFDs[uint32(fd.Number)%uint32(len(e.recentFDs))]
	if recent.number == 0 || !recent.Equal(fd) {
		name := append(recent.Name[:0], fd.Name...)
		recent.FD = *fd
		recent.Name = name

		e.definition = appendDescriptor(e.definition[:0], fd)
		if recent.number = e.descriptors[string(e.definition)]; recent.number == 0 {
			recent.number = uint64(len(e.descriptors) + 1)
			e.descriptors[string(e.definition)] = recent.number
			e.define(kindDescriptor, e.definition)
		}
	}
	return appendUint(b, recent.number-1)
}

func appendDescriptor(b []byte, fd *event.FD) []byte {
	b = appendUint(appendInt(b, int64(fd.Number)), uint64(fd.Kind))
	b = appendUint(b, bit(0, fd.Deleted)|bit(1, fd.Cut))
	b = appendUint(appendBytes(b, fd.Name), fd.Inode)
	if s := &fd.Socket; fd.Kind == event.Socket {
		for _, n := range [...]uint16{s.Family, s.Type, s.Protocol, s.LocalPort, s.PeerPort} {
			b = appendUint(b, uint64(n))
		}
		b = appendUint(appendBytes(appendBytes(b, s.Local[:]), s.Peer[:]), s.PeerInode)
	}
	return b
}

func (e *encoder) appendSnapshot(b []byte, s *event.Snapshot) []byte {
	b = appendUint(b, uint64(len(s.Regions)))
	for i := range s.Regions {
		r := &s.Regions[i]
		b = appendUint(appendUint(b, r.Addr), uint64(r.Form))
		b = appendUint(b, bit(0, r.Cut)|bit(1, r.Fault)|bit(2, r.Uncounted))
		b = appendBytes(appendUint(b, uint64(r.Count)), r.Data)
	}
	b = appendUint(b, uint64(len(s.FDs)))
	for i := range s.FDs {
		b = e.appendFD(b, &s.FDs[i])
	}
	return b
}

func (e *encoder) appendFrame(b []byte, f *event.Frame) []byte {
	number, known := e.frames[*f]
	if !known {
		number = uint64(len(e.frames))
		e.frames[*f] = number
		d := appendUint(appendUint(e.definition[:0], f.Addr), uint64(f.Kind))
		d = appendUint(appendBytes(d, f.Symbol), f.Offset)
		d = appendUint(appendBytes(d, f.Object), f.ObjectOffset)
		d = appendBytes(appendUint(appendBytes(d, f.File), uint64(f.Line)), f.BuildID)
		e.define(kindFrame, appendUint(appendUint(d, uint64(f.Language)), bit(0, f.Inlined)|bit(1, f.Bounded)))
	}
	return appendUint(b, number)
}

func (e *encoder) appendStack(b []byte, s *event.Stack) []byte {
	b = appendUint(appendUint(b, bit(0, s.Cut)), uint64(len(s.Frames)))
	for i := range s.Frames {
		b = e.appendFrame(b, &s.Frames[i])
	}
	return b
}

func (e *encoder) appendEntry(b []byte, c *event.Call) []byte {
	b = appendUint(e.appendThread(b, &c.Task, c.Cgroup), uint64(c.CPU))
	b = appendUint(appendUint(b, uint64(c.ABI)), uint64(c.Origin))
	b = appendInt(appendUint(b, bit(0, c.Uring)), int64(c.Nr))
	args := c.Args[:]
	for len(args) > 0 && args[len(args)-1] == 0 {
		args = args[:len(args)-1]
	}
	b = appendUint(b, uint64(len(args)))
	for _, arg := range args {
		b = appendUint(b, arg)
	}
	b = e.appendSnapshot(appendUint(b, c.UserData), &c.In)
	return e.appendStack(b, &c.Stack)
}

func (e *encoder) appendResult(b []byte, c *event.Call) []byte {
	b = e.appendSnapshot(appendInt(appendUint(b, uint64(c.Outcome)), c.Ret), &c.Out)
	return appendUint(appendUint(b, uint64(c.Child)), bit(0, c.In.Replaced()))
}

// enter adds the start of a call. Here and below, age is how many calls have
// begun since, that one included; 0 is for one that begins now.
func (e *encoder) enter(c *event.Call, age uint64) {
	e.record(kindEnter, c.Entry, e.appendEntry(appendUint(e.body[:0], age), c))
}

// finish adds the end of a call whose start is in this chunk.
func (e *encoder) finish(c *event.Call, age uint64) {
	e.record(kindFinish, c.Exit, e.appendResult(appendUint(e.body[:0], age), c))
}

// whole adds the end of a call together with its start. Each part has its length,
// so that each can grow.
func (e *encoder) whole(c *event.Call, age uint64) {
	e.body = e.appendEntry(e.body[:0], c)
	split := len(e.body)
	e.body = e.appendResult(e.body, c)
	d := appendUint(appendUint(e.definition[:0], age), c.Entry)
	e.definition = appendBytes(appendBytes(d, e.body[:split]), e.body[split:])
	e.add(kindWhole, c.Exit, e.definition)
}

// mention adds a record that only names a call.
func (e *encoder) mention(k kind, age uint64) { e.record(k, e.time, appendUint(e.body[:0], age)) }

func (e *encoder) sample(s *event.Sample, source uint64) {
	b := appendUint(e.appendThread(e.body[:0], &s.Task, s.Cgroup), uint64(s.CPU))
	b = e.appendStack(appendBytes(appendUint(b, source), s.Raw), &s.Stack)
	e.record(kindSample, s.Time, e.appendFrame(e.appendFrame(b, &s.Code), &s.Data))
}

func (e *encoder) signal(s *event.Signal) {
	b := appendUint(e.appendThread(e.body[:0], &s.Task, 0), uint64(s.CPU))
	e.record(kindSignal, s.Time, appendBytes(appendInt(b, int64(s.Number)), s.Info[:]))
}

func (e *encoder) exit(x *event.Exit) {
	b := appendUint(e.appendThread(e.body[:0], &x.Task, 0), uint64(x.CPU))
	e.record(kindExit, x.Time, appendUint(appendUint(b, uint64(x.Status)), bit(0, x.Process)))
}

func (e *encoder) loss(l *event.Loss) {
	b := appendUint(appendUint(e.body[:0], l.Events), l.Notices)
	e.record(kindLoss, l.Time, appendUint(b, bit(0, l.MaybeMissed)|bit(1, l.Mappings)))
}

func (e *encoder) note(n *event.Note) { e.record(kindNote, n.Time, appendBytes(e.body[:0], n.Text)) }

func (e *encoder) runtime(t *event.Tally) {
	e.record(kindRuntime, t.First, appendUint(e.appendThread(e.body[:0], &t.Task, t.Cgroup), t.Total))
}

func (e *encoder) symbol(addr uint64, name string, offset uint64) {
	e.define(kindSymbol, appendUint(appendBytes(appendUint(e.definition[:0], addr), name), offset))
}

func (e *encoder) cgroup(id uint64, path string) {
	e.define(kindCgroup, appendBytes(appendUint(e.definition[:0], id), path))
}
