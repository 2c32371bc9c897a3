package requests

import (
	"slices"
	"strings"
	"testing"

	"sysreel/internal/decode/protocol"
	"sysreel/internal/event"
)

type collector struct {
	event.Ignore
	lines []string
}

func (c *collector) Sample(s *event.Sample) {
	c.lines = append(c.lines, s.Request.Role()+" "+s.Request.Operation+" = "+s.Request.Result())
}

func (c *collector) Note(*event.Note) { c.lines = append(c.lines, "note") }

// converse plays turns that start with > for bytes sent, < for bytes received, ? for bytes that were
// sent and not captured, and ! for a loss. It returns the requests, and how many bytes were not parsed.
func converse(t *testing.T, fresh bool, turns ...string) (lines []string, unparsed uint64) {
	c, counts := &collector{}, &tally{}
	s := &stream{tracker: New(c, nil, Options{}), tally: counts, fresh: fresh}
	for _, turn := range turns {
		switch {
		case turn == "":
		case turn[0] == '!':
			s.miss(sent)
		case turn[0] == '?':
			s.feed(sent, protocol.Input{Gap: uint64(len(turn) - 1)}, &origin{})
		case turn[0] == '<':
			s.feed(received, protocol.Input{Data: []byte(turn[1:])}, &origin{})
		default:
			s.feed(sent, protocol.Input{Data: []byte(turn[1:])}, &origin{})
		}
	}
	if s.end(event.Unfinished, 0, 0, false); s.tracker.open != 0 {
		t.Errorf("%d requests are still counted as open", s.tracker.open)
	}
	return c.lines, counts.bytes + counts.encrypted
}

const (
	getA, getB = "GET /a HTTP/1.1\r\n\r\n", "GET /b HTTP/1.1\r\n\r\n"
	ok, gone   = "HTTP/1.1 204\r\n\r\n", "HTTP/1.1 410\r\nContent-Length: 0\r\n\r\n"
)

var joins = []struct {
	name     string
	fresh    bool
	turns    []string
	want     []string
	unparsed int
}{
	{"a head in pieces", true, []string{">G", ">ET", ">" + getA[3:], "<" + ok}, []string{"client GET /a = 204"}, 0},
	{"joined between requests", false, []string{"<" + getA, ">" + ok}, []string{"server GET /a = 204"}, 0},
	{"joined in a body", false, []string{">text", ">" + getA, "<" + ok, ">" + getB, "<" + gone}, []string{"client GET /b = 410"}, len("text" + getA + ok)},
	{"joined at a decoy", false, []string{"<" + getA, ">" + getB, "<" + gone}, []string{"client GET /b = 410"}, len(getA)},
	{"joined with a response due", false, []string{">" + getB, "<" + ok + gone}, nil, len(getB + ok + gone)},
	{"a loss", true, []string{">" + getA, "!", ">" + getB, "<" + ok, ">" + getB, "<" + gone},
		[]string{"client GET /a = unknown", "client GET /b = 410"}, len(getB + ok)},
	{"a decoy in a response after a loss", true, []string{">" + getA, "<" + ok, "!", "<" + getB}, []string{"client GET /a = 204"}, len(getB)},
	{"HTTP/2 in mid-stream", false, []string{">\x00\x00\x01\x01\x05\x00\x00\x00\x07\x82"}, []string{"note"}, 10},
	{"TLS", true, []string{">\x16\x03\x01", "<" + getA, ">" + ok}, []string{"note"}, 3 + len(getA+ok)},
	{"another protocol", true, []string{"<220 ready\r\n", ">helo\r\n"}, nil, len("220 ready\r\nhelo\r\n")},
}

func TestFindingTheFirstRequest(t *testing.T) {
	for _, j := range joins {
		if got, unparsed := converse(t, j.fresh, j.turns...); !slices.Equal(got, j.want) || unparsed != uint64(j.unparsed) {
			t.Errorf("%s: %q and %d bytes not parsed, want %q and %d", j.name, got, unparsed, j.want, j.unparsed)
		}
	}
}

func FuzzStream(f *testing.F) {
	for _, j := range joins {
		f.Add(j.fresh, strings.Join(j.turns, "|"))
	}
	f.Add(false, ">*1\r\n$4\r\nPING\r\n|<+PONG\r\n|!|<x|>Q\x00\x00\x00\x06a\x00|<Z\x00\x00\x00\x05I")
	f.Add(true, ">\x00\x00\x00\x08\x04\xd2\x16\x2f|<S|>CONNECT a:1 HTTP/1.1\r\n\r\n|<HTTP/1.1 200\r\n\r\n|>PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
	f.Fuzz(func(t *testing.T, fresh bool, script string) {
		// The piece in which a connection is lost may be counted with a request that it began, too.
		if _, unparsed := converse(t, fresh, strings.Split(script, "|")...); unparsed > 2*uint64(len(script)) {
			t.Errorf("%d bytes were not parsed", unparsed)
		}
	})
}
