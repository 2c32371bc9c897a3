package jsonl

import (
	"strings"
	"testing"

	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
)

func TestDigestFitsTheSchema(t *testing.T) {
	const odd = "a\x1b\n\xff"
	errnos := []event.ErrnoCount{{Errno: 13, Count: 2}, {Errno: 4000, Count: 1}}
	file := event.UsedFile{Path: odd, Cut: true, Usage: event.Usage{Calls: 3, Errors: errnos}}
	peer := event.Peer{Protocol: "UNIX", Address: odd, Listener: odd, Failed: errnos, Unmeasured: 1, Usage: file.Usage}
	name := event.SoughtName{Name: odd, Misses: 9, Comm: odd, Tried: []string{odd, "/b"}, More: true}
	found := name
	found.Found = odd
	digest := &event.Digest{
		Files: &event.Files{Used: []event.UsedFile{file}, Other: file, Missing: []event.SoughtName{name}, Searched: []event.SoughtName{found}, OtherMisses: 1},
		Peers: &event.Peers{Rows: []event.Peer{peer}, Other: peer},
		Processes: &event.Processes{Other: 2, Tree: []event.Process{
			{PID: 1, Comm: odd, Ended: true, Status: 9, OtherCommands: 1},
			{PID: 2, Parent: 1, Ended: true, Commands: []event.Command{{Path: odd, Argv: []string{"", odd}, Cut: true, Argc: 7, Errno: 2}, {}}},
		}},
	}
	text := outputtest.Render(newSink, event.Totals{}, func(s event.Sink) { s.(event.DigestSink).Digest(digest) })
	valid, lines := validator(t), 0
	for line := range strings.Lines(text) {
		if lines++; valid(line) != nil {
			t.Errorf("%s%v", line, valid(line))
		}
	}
	if lines != 12 {
		t.Errorf("%d lines, want 12:\n%s", lines, text)
	}
}
