package jsonl

import (
	"fmt"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

func (s *sink) openDescriptors(t *event.Descriptors) {
	for i := range t.Rows {
		d := &t.Rows[i]
		b := appendWord(append(appendString(s.row(`{"type":"fds","kind":`), d.Kind), `,"call":`...), d.Call)
		b = fmt.Appendf(appendWorkload(appendComm(b, []byte(d.Comm)), d.Workload, false), `,"pid":%d,"processes":%d,"count":%d,"at_exit":%d,"inherited":%t`,
			d.PID, d.Processes, d.Count, d.AtExit, d.Inherited)
		b = appendEach(b, `,"oldest":[`, d.Examples, func(b []byte, fd *event.FD) []byte {
			if b = output.AppendInt(append(b, `{"fd":`...), int64(fd.Number)); d.Kind != "unknown" {
				b = appendDescriptor(append(b, `,"refers_to":`...), fd)
			}
			return append(b, '}')
		}, ']')
		s.endRow(appendStack(b, &d.Stack))
	}
	if t.Other > 0 {
		s.endRow(output.AppendUint(s.row(`{"type":"folded","of":"fds","count":`), t.Other))
	}
}

// appendDescriptorCaveats adds to the object that closes the digests.
func appendDescriptorCaveats(b []byte, t *event.Descriptors) []byte {
	if t != nil && t.Incomplete {
		b = append(b, `,"fds_incomplete":true`...)
	}
	if t != nil && t.SharedTables {
		b = append(b, `,"fds_shared":true`...)
	}
	return b
}
