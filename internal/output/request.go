package output

import (
	"fmt"
	"strings"

	"sysreel/internal/event"
)

// The widths of the columns of a request's line.
const (
	protocolWidth  = 5
	peerWidth      = 21
	operationWidth = 40
)

// AppendRequest appends a request's line from its protocol on, without its end. before and
// after enclose the result of one that failed.
func AppendRequest(b []byte, r *event.Request, before, after string) []byte {
	column := func(width int, text string, cut bool) {
		start := len(b)
		if b = Names.AppendString(b, text); cut {
			b = append(b, "..."...)
		}
		b = AppendSpaces(b, max(1, start+width+1-len(b)))
	}
	column(protocolWidth, r.Protocol, false)
	b = append(b, Arrow(r.Server)...)
	column(peerWidth, OrUnknown(r.Peer), false)
	column(operationWidth, OneLine(r.Operation), r.Cut)
	if !r.Failed() {
		before, after = "", ""
	}
	b = Names.AppendString(append(append(b, "= "...), before...), r.Result())
	if r.Status != "" {
		b = AppendRemark(b, [...]string{"", "cut short", "unfinished", "end unknown"}[r.Outcome])
	}
	if r.Errno != 0 {
		b = AppendRemark(b, ErrnoName(r.Errno))
	}
	if b = append(b, after...); r.MidStream {
		b = AppendRemark(b, "joined in mid-stream")
	}
	return b
}

// Arrow points to the peer of a client, and away from the peer of a server.
func Arrow(server bool) string {
	if server {
		return "← "
	}
	return "→ "
}

// OrUnknown returns a peer's name, or a question mark if it has none.
func OrUnknown(peer string) string {
	if peer == "" {
		return "?"
	}
	return peer
}

// OneLine joins the lines of an operation, as those of a long query, without their indents.
func OneLine(text string) string {
	if !strings.Contains(text, "\n") {
		return text
	}
	var lines []string
	for line := range strings.Lines(text) {
		if line = strings.Trim(line, " \t\r\n"); line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, " ")
}

// AppendRequestDetails appends a line for each detail of a request.
func AppendRequestDetails(b []byte, r *event.Request, indent string) []byte {
	for _, d := range r.Details {
		mark := "> "
		if d.Response {
			mark = "< "
		}
		b = Names.AppendString(append(append(b, indent...), mark...), d.Name)
		if b = Names.AppendString(append(b, ": "...), d.Value); d.Cut {
			b = append(b, "..."...)
		}
		b = append(b, '\n')
	}
	return b
}

// UnparsedSummary returns the sentence that says in what traffic no requests could be
// found, without OwnPrefix, or "" if there was none.
func UnparsedSummary(u *event.Unparsed) string {
	var parts []string
	add := func(t event.Traffic, what string) {
		if noun := "connections"; t.Bytes > 0 {
			if t.Connections == 1 {
				noun = "connection"
			}
			parts = append(parts, fmt.Sprintf("%s on %d %s %s", size(t.Bytes), t.Connections, noun, what))
		}
	}
	add(u.Skipped, "that could not be followed throughout")
	add(u.Unrecognised, "in an unknown protocol, or joined too late to tell")
	add(u.Encrypted, "under TLS (--tls reads OpenSSL and Go's crypto/tls)")
	if parts == nil {
		return ""
	}
	return "not parsed for requests: " + strings.Join(parts, "; ")
}
