package jsonl

import (
	"fmt"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

// Digest writes an object for each row, and then one with the totals.
func (s *sink) Digest(d *event.Digest) {
	if d.Processes != nil {
		s.processes(d.Processes)
	}
	if d.Files != nil {
		s.files(d.Files)
	}
	if d.Peers != nil {
		s.peers(d.Peers)
	}
	if d.Descriptors != nil {
		s.openDescriptors(d.Descriptors)
	}
	if d.Requests != nil {
		s.requestGroups(d.Requests)
	}
	if d.Times != nil {
		s.times(d.Times)
	}
	b := fmt.Appendf(s.begin(`{"type":"digest"`, d.Start), `,"duration_ns":%d,"filtered":%t,"lossy":%t`, d.End-d.Start, d.Filtered, d.Lossy)
	s.endRow(appendUnlessZero(appendDescriptorCaveats(b, d.Descriptors), `,"on_registered_files":`, d.Registered))
}

func (s *sink) row(opening string) []byte { return append(s.out.Bytes(), opening...) }

func (s *sink) processes(t *event.Processes) {
	for i := range t.Tree {
		p := &t.Tree[i]
		b := fmt.Appendf(s.begin(`{"type":"process"`, p.Start), `,"pid":%d`, p.PID)
		b = appendComm(appendUnlessZero(b, `,"parent":`, uint64(p.Parent)), []byte(p.Comm))
		b = fmt.Appendf(appendWorkload(b, p.Workload, true), `,"depth":%d,"duration_ns":%d,"started":%t,"ended":%t`, p.Depth, p.End-p.Start, p.Started, p.Ended)
		switch status := output.Status(p.Status); {
		case !p.Ended:
		case status.Signal() == 0:
			b = fmt.Appendf(b, `,"code":%d`, status.Code())
		default:
			b = fmt.Appendf(appendSignal(append(b, `,"signal":`...), status.Signal()), `,"core_dumped":%t`, status.CoreDumped())
		}
		b = appendEach(b, `,"commands":[`, p.Commands, s.appendCommand, ']')
		s.endRow(appendUnlessZero(b, `,"commands_folded":`, p.OtherCommands))
	}
	if t.Other > 0 {
		s.endRow(fmt.Appendf(s.row(`{"type":"folded","of":"process"`), `,"count":%d,"failed":%d`, t.Other, t.OtherFailed))
	}
}

func (s *sink) appendCommand(b []byte, c *event.Command) []byte {
	b = s.appendTime(fmt.Appendf(b, `{"tries":%d`, c.Tries), c.Time)
	b = appendStrings(appendUnlessEmpty(b, `,"path":`, c.Path), `,"argv":[`, c.Argv)
	if c.Cut {
		b = appendUnlessZero(append(b, `,"argv_cut":true`...), `,"argc":`, uint64(c.Argc))
	}
	if c.Errno != 0 {
		b = appendWord(append(b, `,"errno":`...), output.ErrnoName(c.Errno))
	}
	return append(b, '}')
}

func (s *sink) files(t *event.Files) {
	for i := range t.Used {
		f := &t.Used[i]
		b := appendString(s.row(`{"type":"file","path":`), f.Path)
		if f.Cut {
			b = append(b, `,"path_cut":true`...)
		}
		s.endRow(appendFile(appendWorkload(b, f.Workload, false), f))
	}
	if t.Other.Calls > 0 {
		s.endRow(appendFile(s.row(`{"type":"folded","of":"file"`), &t.Other))
	}
	s.names(`{"type":"searched","name":`, t.Searched)
	s.names(`{"type":"missing","name":`, t.Missing)
	if t.OtherMisses > 0 {
		s.endRow(output.AppendUint(s.row(`{"type":"folded","of":"name","misses":`), t.OtherMisses))
	}
}

func appendFile(b []byte, f *event.UsedFile) []byte {
	return appendUsage(fmt.Appendf(b, `,"opens":%d,"read_bytes":%d,"written_bytes":%d`, f.Opens, f.In, f.Out), &f.Usage)
}

func (s *sink) names(opening string, names []event.SoughtName) {
	for _, n := range names {
		b := fmt.Appendf(appendWorkload(appendString(s.row(opening), n.Name), n.Workload, false), `,"misses":%d`, n.Misses)
		if b = appendStrings(appendComm(b, []byte(n.Comm)), `,"tried":[`, n.Tried); n.More {
			b = append(b, `,"tried_cut":true`...)
		}
		s.endRow(appendPartial(appendUnlessEmpty(b, `,"found":`, n.Found), n.Partial))
	}
}

func (s *sink) peers(t *event.Peers) {
	for i := range t.Rows {
		p := &t.Rows[i]
		b := appendUnlessEmpty(appendWord(s.row(`{"type":"peer","protocol":`), p.Protocol), `,"address":`, p.Address)
		s.endRow(appendPeer(appendWorkload(appendUnlessEmpty(b, `,"listener":`, p.Listener), p.Workload, false), p))
	}
	if t.Other.Used() {
		s.endRow(appendPeer(s.row(`{"type":"folded","of":"peer"`), &t.Other))
	}
}

func appendPeer(b []byte, p *event.Peer) []byte {
	b = fmt.Appendf(b, `,"connections":%d,"connected":%d`, p.Connections(), p.Connected)
	b = fmt.Appendf(appendErrnos(b, `,"connect_errnos":{`, p.Failed), `,"unknown":%d,"already_open":%d`, p.Unknown, p.Earlier)
	b = appendUnlessZero(b, `,"unmeasured_messages":`, p.Unmeasured)
	return appendUsage(fmt.Appendf(b, `,"sent_bytes":%d,"received_bytes":%d,"span_ns":%d`, p.Out, p.In, p.Span), &p.Usage)
}

func appendUsage(b []byte, u *event.Usage) []byte {
	b = appendPartial(b, u.Partial)
	return appendErrnos(fmt.Appendf(b, `,"calls":%d,"total_ns":%d`, u.Calls, u.Time), `,"errnos":{`, u.Errors)
}

func appendErrnos(b []byte, opening string, counts []event.ErrnoCount) []byte {
	if len(counts) == 0 {
		return b
	}
	return appendEach(b, opening, counts, func(b []byte, e *event.ErrnoCount) []byte {
		return fmt.Appendf(b, `"%s":%d`, output.ErrnoName(e.Errno), e.Count)
	}, '}')
}

func appendStrings(b []byte, opening string, list []string) []byte {
	return appendEach(b, opening, list, func(b []byte, s *string) []byte { return appendString(b, *s) }, ']')
}

func appendUnlessEmpty(b []byte, key, s string) []byte {
	if s == "" {
		return b
	}
	return appendString(append(b, key...), s)
}
