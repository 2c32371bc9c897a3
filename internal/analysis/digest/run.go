package digest

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"unique"

	"golang.org/x/sys/unix"

	"sysreel/internal/decode"
	"sysreel/internal/event"
)

// factLimits bound the facts of a run. docs/diff.md states them.
var factLimits = limits{1 << 20, 128 << 20}

// RunSink folds a trace into an event.Run.
type RunSink struct {
	event.Ignore
	decoder *decode.Decoder
	run     event.Run

	processes *processes
	details   map[*process]*processDetails
	facts     *table[fact]
	peers     *peers
	contacts  cache[string, event.RunPeer] // by address
	threads   map[event.Identity]*threadState

	step, start uint64
	call        call
	key, object []byte
}

type processDetails struct {
	environment         unique.Handle[string]
	firstStep, lastStep uint64
}

type fact struct {
	event.Fact
	process *process
}

type threadState struct {
	// lastExit is when its last call returned, or 0.
	lastExit uint64
	// between is where the time since then is added up, for as long as its process has that name.
	between *entry[fact]
	comm    [16]byte
}

// NewRunSink returns a sink whose Run is ready after its End.
func NewRunSink(d *decode.Decoder) *RunSink {
	s := &RunSink{
		decoder: d, processes: newProcesses(), peers: newPeers(),
		details: map[*process]*processDetails{}, threads: map[event.Identity]*threadState{},
		run: event.Run{IDs: map[uint32]bool{}, Ports: map[uint32]bool{}},
	}
	s.facts = newTable(factLimits, func(*fact) { s.run.Folded = true }, func(f *fact) uint64 { return uint64(f.Errno) })
	return s
}

// Run returns the result.
func (s *RunSink) Run() *event.Run { return &s.run }

// Sample counts only for the duration of the run.
func (s *RunSink) Sample(e *event.Sample) {
	if e.Request != nil {
		s.lastUntil(e.Request.Start)
	}
	s.lastUntil(e.Time)
}

func (s *RunSink) lastUntil(now uint64) {
	s.start = cmp.Or(s.start, now)
	s.run.Duration = max(s.run.Duration, max(now, s.start)-s.start)
}

func (s *RunSink) see(t *event.Task, now uint64) *process {
	s.lastUntil(now)
	seen := s.processes.seen
	p := s.processes.see(t, now)
	if s.processes.seen != seen && len(s.details) < maxRows {
		s.details[p] = &processDetails{firstStep: s.step, lastStep: s.step}
	}
	return p
}

func (s *RunSink) Enter(c *event.Call) {
	if c.Uring {
		return
	}
	p, t := s.see(&c.Task, c.Entry), s.threads[c.Thread()]
	if t == nil {
		t = &threadState{}
		s.threads[c.Thread()], s.run.IDs[c.TID], s.run.IDs[c.PID] = t, true, true
	}
	if t.between == nil || t.between.removed || t.comm != p.comm {
		t.between, t.comm = s.fact(p, "", nil, 0, 0), p.comm
	}
	if t.lastExit != 0 && c.Entry > t.lastExit {
		t.between.row.Time += c.Entry - t.lastExit
	}
	t.lastExit = 0
}

func (s *RunSink) Exit(e *event.Exit) {
	delete(s.threads, e.Thread())
	if !e.Process {
		return
	}
	if d := s.details[s.see(&e.Task, e.Time)]; d != nil {
		d.lastStep = s.step
	}
	s.processes.exit(e)
}

func (s *RunSink) Finish(finished *event.Call) {
	s.step++
	c := &s.call
	c.read(s.decoder, finished)
	p := s.see(&c.Task, c.Entry)
	if t := s.threads[c.Thread()]; t != nil && !c.Uring {
		t.lastExit = c.Exit
	}
	s.processes.finish(c)
	s.peers.add(c)
	s.noteNumbers(c, p)
	if s.run.Directory == "" {
		if dir := c.In.FD(unix.AT_FDCWD); dir != nil && !dir.Cut {
			s.run.Directory = string(dir.Name)
		}
	}
	if d := s.details[p]; d != nil && c.action == execs && c.succeeded() {
		d.environment = unique.Make(string(s.decoder.Environment(c.Call)))
	}
	e := s.fact(p, c.name, s.objectOf(c), lastingError(c), useOf(c))
	f := &e.row
	if f.Time += c.took; c.action == opens && f.Target == "" {
		if fd := c.result(); is(fd, event.File) && !fd.Deleted && !fd.Cut {
			f.Target = string(fd.Name)
			s.facts.grow(e, len(f.Target))
		}
	}
	if len(c.Why) > 0 && f.Errno != 0 && f.Why == "" {
		f.Why = event.JoinReasons(c.Why)
		s.facts.grow(e, len(f.Why))
	}
}

func (s *RunSink) fact(p *process, call string, object []byte, errno int, use event.Use) *entry[fact] {
	s.key = binary.LittleEndian.AppendUint16(append(s.key[:0], p.comm[:]...), uint16(errno))
	s.key = append(append(append(s.key, call...), byte(use), 0), object...)
	e, isNew := s.facts.get(s.key)
	if isNew {
		e.row = fact{event.Fact{Program: p.name(), Call: call, Object: e.key[len(e.key)-len(object):], Errno: errno, Use: use, Step: s.step}, p}
	}
	return e
}

func (p *process) name() string { return string((&event.Task{Comm: p.comm}).Name()) }

// noteNumbers keeps the ids and ports that a call has shown, and who first turned to a peer.
func (s *RunSink) noteNumbers(c *call, p *process) {
	switch {
	case c.action == forks, c.name == "getpid", c.name == "getppid", c.name == "gettid":
		// In a container these are not the ids that the trace has.
		s.run.IDs[uint32(c.Ret)] = true
	case is(c.fd, event.Socket):
		s.run.Ports[uint32(c.fd.Socket.LocalPort)] = true
	}
	if c.action != connects && (!is(c.sink, event.Socket) || c.sink.Socket.Type != unix.SOCK_DGRAM) {
		return
	}
	if peer := parseAddress(c.decoder.Address(c.Call)); peer.known() {
		s.run.Ports[uint32(peer.inet.Port())] = true
		if _, known := s.contacts.get(peer.String()); !known {
			s.contacts.put(peer.String(), event.RunPeer{Program: p.name(), Step: s.step})
		}
	}
}

func (s *RunSink) objectOf(c *call) []byte {
	b, fd := s.object[:0], cmp.Or(c.fd, c.source, c.sink)
	for i, path := range c.paths {
		if len(path.Name) == 0 {
			fd = path.Dir // AT_EMPTY_PATH
			continue
		}
		if i > 0 {
			b = append(b, " to "...)
		}
		b = appendPath(b, path)
	}
	switch {
	case len(b) > 0 || fd == nil:
	case fd.Kind == event.Pipe:
		b = append(b, "pipe"...)
	case fd.Kind == event.Socket:
		b = append(append(b, fd.Socket.ProtocolName()...), " socket"...)
	default:
		b = append(b, fd.Name...)
	}
	s.object = b
	return b
}

func useOf(c *call) (use event.Use) {
	if len(c.paths) == 0 || len(c.paths[0].Name) == 0 {
		return 0
	}
	invents := strings.HasPrefix(c.name, "mk") || strings.HasPrefix(c.name, "link")
	switch {
	case c.action == execs:
		use = event.Loads
	case c.action == opens:
		flags, _ := c.decoder.Operand(c.Call, "flags")
		use, invents = event.Loads, flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL
	case c.name == "rmdir", strings.HasPrefix(c.name, "unlink"), strings.HasPrefix(c.name, "rename"):
		use = event.Removes
	}
	if invents {
		use = event.Invents
		if mode, ok := c.decoder.Operand(c.Call, "mode"); ok && mode&0o077 == 0 {
			use |= event.Conceals
		}
	}
	return use | event.Names
}

// lastingError returns the error of a call, unless it depends on who was first or is
// counted with a peer. A refusal that a netlink socket has received is an error too.
func lastingError(c *call) int {
	switch errno := unix.Errno(c.errno); {
	case errno == 0:
		return c.decoder.Refusal(c.Call)
	case c.action == forks && errno == unix.EAGAIN:
		return c.errno
	case errno == unix.ECHILD, errno == unix.ESRCH, errno == unix.ETIMEDOUT, errno == unix.ETIME, errno == unix.ENOTCONN,
		c.action == connects, is(c.source, event.Socket), is(c.sink, event.Socket):
		return 0
	}
	return c.failure()
}

func (s *RunSink) End(*event.Totals) error {
	type place struct {
		pid   uint32
		start uint64
	}
	tree, indexes := s.processes.take(s.start+s.run.Duration, 0), map[place]int{}
	for i, p := range tree.Tree {
		indexes[place{p.PID, p.Start}] = i
		s.run.Processes = append(s.run.Processes, event.RunProcess{Process: p})
	}
	for p, d := range s.details {
		if i, ok := indexes[place{p.PID, p.Start}]; ok {
			row := &s.run.Processes[i]
			if row.FirstStep, row.LastStep = d.firstStep, d.lastStep; d.environment != (unique.Handle[string]{}) {
				row.Environment = d.environment.Value()
			}
		}
	}
	for _, e := range s.facts.entries {
		f := e.row
		var ok bool
		if f.Process, ok = indexes[place{f.process.PID, f.process.Start}]; !ok {
			f.Process = -1
		}
		s.run.Facts = append(s.run.Facts, f.Fact)
	}
	slices.SortFunc(s.run.Facts, func(a, b event.Fact) int { return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(a.Call, b.Call)) })
	peers := s.peers.take(0, true)
	for _, peer := range peers.Rows {
		contact, known := s.contacts.get(peer.Address)
		if contact.Peer = peer; !known {
			contact.Step = s.step
		}
		s.run.Peers = append(s.run.Peers, contact)
	}
	s.run.Folded = s.run.Folded || tree.Other > 0 || peers.Other.Used()
	return nil
}
