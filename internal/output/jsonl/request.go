package jsonl

import (
	"fmt"
	"strconv"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

func (s *sink) request(sample *event.Sample) {
	r := sample.Request
	b := append(s.begin(`{"type":"request"`, r.Start), `,"duration_ns":`...)
	if ns, known := r.Duration(); known {
		b = output.AppendUint(b, ns)
	} else {
		b = append(b, "null"...)
	}
	b = appendWord(append(s.appendThread(b, &sample.Task, sample.CPU), `,"role":`...), r.Role())
	b = appendFlag(appendString(append(b, `,"protocol":`...), r.Protocol), `,"tls":true`, r.TLS)
	b = appendUnlessEmpty(appendOrNull(b, `,"peer":`, r.Peer), `,"local":`, r.Local)
	b = appendUnlessZero(b, `,"socket":`, r.Socket)
	b = appendFlag(appendString(append(b, `,"operation":`...), r.Operation), `,"operation_cut":true`, r.Cut)
	b = appendWord(append(appendOrNull(b, `,"status":`, r.Status), `,"outcome":`...), r.Outcome.String())
	if b = strconv.AppendBool(append(b, `,"failed":`...), r.Failed()); r.Errno != 0 {
		b = appendWord(append(b, `,"errno":`...), output.ErrnoName(r.Errno))
	}
	b = output.AppendUint(append(b, `,"sent_bytes":`...), r.Sent)
	b = output.AppendUint(append(b, `,"received_bytes":`...), r.Received)
	if b = appendFlag(b, `,"mid_stream":true`, r.MidStream); len(r.Details) > 0 {
		b = appendEach(b, `,"details":[`, r.Details, appendDetail, ']')
	}
	s.end(appendStack(b, &sample.Stack))
}

func appendDetail(b []byte, d *event.RequestDetail) []byte {
	b = appendString(append(b, `{"name":`...), d.Name)
	b = appendFlag(appendString(append(b, `,"value":`...), d.Value), `,"value_cut":true`, d.Cut)
	return append(strconv.AppendBool(append(b, `,"response":`...), d.Response), '}')
}

func appendFlag(b []byte, text string, set bool) []byte {
	if set {
		return append(b, text...)
	}
	return b
}

func appendOrNull(b []byte, key, s string) []byte {
	if s == "" {
		return append(append(b, key...), "null"...)
	}
	return appendString(append(b, key...), s)
}

func appendUnparsed(b []byte, u *event.Unparsed) []byte {
	if *u == (event.Unparsed{}) {
		return b
	}
	add := func(key string, t event.Traffic) {
		b = fmt.Appendf(b, `%s{"connections":%d,"bytes":%d}`, key, t.Connections, t.Bytes)
	}
	add(`,"unparsed":{"skipped":`, u.Skipped)
	add(`,"unrecognised":`, u.Unrecognised)
	add(`,"encrypted":`, u.Encrypted)
	return append(b, '}')
}
