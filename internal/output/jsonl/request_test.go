package jsonl

import (
	"strings"
	"testing"

	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
)

func TestRequestsFitTheSchema(t *testing.T) {
	const odd = "a\x1b\n\xff"
	source := event.RequestSource(0)
	group := event.RequestGroup{Server: true, Protocol: "pg", Peer: odd, Local: odd, Operation: odd, Partial: true, Row: event.Row{Calls: 2, Timed: 1}}
	text := outputtest.Render(newSink, event.Totals{Unparsed: event.Unparsed{Skipped: event.Traffic{Connections: 1, Bytes: 2}}}, func(s event.Sink) {
		s.Sample(&event.Sample{Source: &source, Request: &event.Request{Protocol: "dns", Outcome: event.Unfinished}})
		s.Sample(&event.Sample{Source: &source, Request: &event.Request{
			Protocol: "http", TLS: true, Peer: odd, Local: odd, Socket: 1, Operation: odd, Cut: true, Status: odd, Errno: 104, MidStream: true,
			Details: []event.RequestDetail{{Name: odd, Value: odd, Cut: true}},
		}})
		s.(event.DigestSink).Digest(&event.Digest{Requests: &event.RequestGroups{Rows: []event.RequestGroup{group, {}}, Other: group}})
	})
	if validateLines(t, text); strings.Count(text, "\n") != 7 {
		t.Errorf("want 7 lines:\n%s", text)
	}
}
