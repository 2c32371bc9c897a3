package reel

import (
	"bytes"
	"math"

	"sysreel/internal/abi"
	"sysreel/internal/event"
)

// definitions are those of the chunk being read.
type definitions struct {
	threads     []thread
	descriptors []event.FD
	frames      []event.Frame
}

func (d *definitions) reset() {
	d.threads, d.descriptors, d.frames = d.threads[:0], d.descriptors[:0], d.frames[:0]
}

func readPosition(f *fields) (p position) {
	for _, n := range p.counters() {
		*n = f.uint()
	}
	return p
}

func readThread(f *fields) (t thread) {
	t.PID, t.TID = f.uint32(), f.uint32()
	copy(t.Comm[:], f.bytes())
	t.cgroup, t.ThreadBirth, t.ProcessBirth = f.uint(), f.uint32(), f.uint32()
	return t
}

func readDescriptor(f *fields) (fd event.FD) {
	fd.Number, fd.Kind = int32(f.int()), event.FDKind(f.upTo(uint64(event.Namespace)))
	flags := f.uint()
	fd.Deleted, fd.Cut = flags&1 != 0, flags&2 != 0
	// One copy outlives the chunk for all the calls that refer to it.
	fd.Name, fd.Inode = bytes.Clone(f.bytes()), f.uint()
	if s := &fd.Socket; fd.Kind == event.Socket {
		s.Family, s.Type, s.Protocol, s.LocalPort, s.PeerPort = f.uint16(), f.uint16(), f.uint16(), f.uint16(), f.uint16()
		copy(s.Local[:], f.bytes())
		copy(s.Peer[:], f.bytes())
		s.PeerInode = f.uint()
	}
	return fd
}

func readFrame(f *fields) event.Frame {
	frame := event.Frame{
		Addr: f.uint(), Kind: event.FrameKind(f.uint()),
		Symbol: string(f.bytes()), Offset: f.uint(),
		Object: string(f.bytes()), ObjectOffset: f.uint(),
		File: string(f.bytes()), Line: int(f.upTo(math.MaxInt)),
	}
	if f.more() {
		frame.BuildID, frame.Language = string(f.bytes()), event.Language(f.upTo(math.MaxUint8))
	}
	if f.more() {
		flags := f.uint()
		frame.Inlined, frame.Bounded = flags&1 != 0, flags&2 != 0
	}
	return frame
}

func (d *definitions) readSnapshot(f *fields, s *event.Snapshot) {
	s.Regions, s.FDs = s.Regions[:0], s.FDs[:0]
	for range f.count() {
		var n [5]uint64
		f.uints(n[:])
		addr, form, flags, count, size := n[0], n[1], n[2], n[3], n[4]
		s.Regions = append(s.Regions, event.Region{})
		r := &s.Regions[len(s.Regions)-1]
		r.Addr, r.Form, r.Count, r.Data = addr, event.Form(f.within(form, uint64(event.Strings))), uint32(count), f.take(size)
		r.Cut, r.Fault, r.Uncounted = flags&1 != 0, flags&2 != 0, flags&4 != 0
	}
	for range f.count() {
		s.FDs = append(s.FDs, *refer(f, d.descriptors))
	}
}

// detach makes a snapshot outlive its chunk.
func detach(s *event.Snapshot) {
	for i := range s.Regions {
		s.Regions[i].Data = bytes.Clone(s.Regions[i].Data)
	}
}

func (d *definitions) readStack(f *fields, s *event.Stack) {
	s.Cut, s.Frames = f.uint()&1 != 0, s.Frames[:0]
	for range f.count() {
		s.Frames = append(s.Frames, *refer(f, d.frames))
	}
}

// readEntry makes c a pending call, but leaves its time and its mark.
func (d *definitions) readEntry(f *fields, c *event.Call) {
	var n [7]uint64
	f.uints(n[:])
	t, cpu, id, origin, flags, nr, args := lookUp(f, d.threads, n[0]), n[1], n[2], n[3], n[4], n[5], n[6]
	c.Task, c.Cgroup, c.CPU = t.Task, t.cgroup, uint16(cpu)
	c.ABI, c.Origin = abi.ID(min(id, uint64(abi.Foreign))), event.Origin(f.within(origin, uint64(event.Unseen)))
	c.Uring, c.Nr = flags&1 != 0, int32(signed(nr))
	clear(c.Args[:])
	f.uints(c.Args[:f.within(args, uint64(len(c.Args)))])
	c.UserData = f.uint()
	d.readSnapshot(f, &c.In)
	d.readStack(f, &c.Stack)
	c.Outcome, c.Ret, c.Exit, c.Child = event.Pending, 0, 0, 0
	c.Out.Regions, c.Out.FDs = c.Out.Regions[:0], c.Out.FDs[:0]
}

// readResult leaves it to the caller to give c its outcome.
func (d *definitions) readResult(f *fields, c *event.Call) event.Outcome {
	outcome := event.Outcome(f.upTo(uint64(event.Detached)))
	f.bad = f.bad || outcome == event.Pending
	c.Ret = f.int()
	d.readSnapshot(f, &c.Out)
	c.Child = f.uint32()
	if f.uint()&1 != 0 {
		c.In.SetReplaced()
	}
	return outcome
}

func (d *definitions) readSample(f *fields, s *event.Sample, sources []event.Source) {
	t := refer(f, d.threads)
	s.Task, s.Cgroup, s.CPU = t.Task, t.cgroup, f.uint16()
	s.Source, s.Raw = refer(f, sources), f.bytes()
	d.readStack(f, &s.Stack)
	s.Code, s.Data = *refer(f, d.frames), *refer(f, d.frames)
}
