package postgres

import (
	"bytes"
	"cmp"

	"github.com/jackc/pgx/v5/pgproto3"

	"sysreel/internal/decode/protocol"
)

// current returns the step that the server is working on, or nil. After a Flush it answers
// the messages of a step that is still open.
func (p *parser) current() *step {
	switch {
	case p.waiting.Len() > 0:
		return p.waiting.At(0)
	case p.open.x != nil:
		return &p.open
	}
	return nil
}

func (p *parser) fromServer(kind byte, body []byte, size uint64) error {
	s := p.current()
	if s == nil || s.x == nil {
		switch {
		case kind == 'Z' && s != nil:
			return p.ready()
		case among(kind, "NASE3Ttnd"): // These can come unasked, or for a Close or a Describe alone.
			p.failed = p.failed || kind == 'E'
			return nil
		}
		return protocol.ErrMalformed
	}
	x := s.x
	x.Bytes[protocol.Server] += size
	switch kind {
	case 'Z':
		return p.ready()
	case '1':
		if s.kind == prepare {
			x.Status = "prepared"
			p.complete()
		}
	case 'C':
		tag, _, _ := bytes.Cut(body, nul)
		x.Status = describe(tag)
		p.complete()
	case 'I':
		x.Status = "empty"
		p.complete()
	case 's':
		x.Status = "suspended"
		p.complete()
	case 'E':
		p.fail(s, body)
	case 'G':
		p.dropIgnoredSync()
	case 'W':
		x.Status = "streaming"
		p.log.Finish(x)
		return protocol.ErrOpaque
	}
	return nil
}

// complete ends a step of the extended protocol, unless a Sync follows it. That commits, which
// takes time and can still fail.
func (p *parser) complete() {
	if p.waiting.Len() == 0 || p.waiting.At(0).kind == query {
		return
	}
	if p.waiting.Len() == 1 || p.waiting.At(1).kind != sync {
		p.log.Finish(p.waiting.Pop().x)
	}
}

func (p *parser) fail(s *step, body []byte) {
	// A long message is cut, and then is given the ends that it lacks.
	var m pgproto3.ErrorResponse
	_ = m.Decode(append(bytes.Clone(body), 0, 0))
	const longest = 16
	status := cmp.Or(m.SeverityUnlocalized, m.Severity, "ERROR") + " " + m.Code
	x := s.x
	x.Status, x.Error = status[:min(len(status), longest)], true
	x.Detail(protocol.Server, "message", []byte(m.Message), false)
	switch {
	case s == &p.open:
		p.open, p.bare, p.failed = step{}, false, true
		p.log.Finish(x)
	case s.kind == login || m.SeverityUnlocalized == "FATAL": // No ReadyForQuery follows.
		p.log.Finish(p.waiting.Pop().x)
	case s.kind != query:
		p.failed = true
		p.complete()
	}
}

// ready ends all steps up to the one that a ReadyForQuery answers.
func (p *parser) ready() error {
	for p.waiting.Len() > 0 {
		s := p.waiting.Pop()
		switch {
		case s.x == nil:
		case s.kind == login:
			s.x.Operation = ""
		case s.x.Status != "":
		case p.failed && s.kind != query:
			s.x.Status, s.x.Error = "skipped", true
		case s.kind == execute:
			return protocol.ErrMalformed
		default:
			s.x.Status = "done"
		}
		if s.x != nil {
			p.log.Finish(s.x)
		}
		if s.kind != prepare && s.kind != execute {
			p.failed = false
			return nil
		}
	}
	return protocol.ErrMalformed
}

// dropIgnoredSync forgets the Sync after an Execute that starts a COPY from the client, since
// the server ignores that.
func (p *parser) dropIgnoredSync() {
	if p.waiting.Len() > 1 && p.waiting.At(0).kind == execute && p.waiting.At(1).kind == sync {
		*p.waiting.At(1) = *p.waiting.At(0)
		p.waiting.Pop()
	}
}

// describe turns a tag such as "INSERT 0 3" into "3 rows". One without a count stays.
func describe(tag []byte) string {
	const longest = 64
	if rows, ok := protocol.Number(tag[bytes.LastIndexByte(tag, ' ')+1:], 10); ok {
		return protocol.Count(rows, "row")
	}
	return cmp.Or(string(tag[:min(len(tag), longest)]), "done")
}
