package output

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"sysreel/internal/event"
)

// Digest writes the digests as tables, in every format that has lines. What comes
// from the traced programs stands last in each row, so that the columns stay straight.
func (l *Lines) Digest(d *event.Digest) {
	w, start := tableWriter{l}, d.Start
	if l.period != nil {
		start = l.header.Start
	}
	if d.Processes != nil {
		w.processes(d.Processes, start)
	}
	if d.Files != nil {
		w.files(d.Files)
	}
	if d.Peers != nil {
		w.peers(d.Peers)
	}
	if d.Descriptors != nil {
		w.descriptors(d.Descriptors)
	}
	if d.Requests != nil {
		w.requests(d.Requests)
	}
	if d.Times != nil {
		w.times(d.Times, start)
	}
	if caveat := Caveat(d); caveat != "" {
		w.line("\n%s%s", OwnPrefix, caveat)
	}
}

// Caveat says why the digests may be incomplete, or returns "".
func Caveat(d *event.Digest) string {
	effect := ": counts may be too low"
	if d.Requests == nil || d.Files != nil {
		effect += ", and a name that seems missing may have been found"
	}
	var reasons []string
	switch {
	case d.Lossy && d.Times != nil && d.Files == nil && d.Processes == nil && d.Peers == nil && d.Descriptors == nil && d.Requests == nil:
		reasons = append(reasons, "records were lost, so some time may be unexplained")
	case d.Lossy:
		reasons = append(reasons, "the digests lack what was lost"+effect)
	case d.Filtered:
		reasons = append(reasons, "the digests cover only the selected calls"+effect)
	}
	if d.Descriptors != nil && (d.Lossy || d.Filtered) {
		reasons = append(reasons, "a descriptor that seems open may have been closed")
	}
	if d.Registered > 0 {
		reasons = append(reasons, fmt.Sprintf("io_uring operations on registered files have no path or peer: %d left out", d.Registered))
	}
	return strings.Join(reasons, "; ")
}

type tableWriter struct{ lines *Lines }

func (w tableWriter) line(format string, args ...any) {
	w.lines.add(append(fmt.Appendf(w.lines.next(), format, args...), '\n'))
}

func (w tableWriter) processes(t *event.Processes, start uint64) {
	const row = "%10s %10s %8s  %-8s %s%s"
	w.line("\nProcesses: %d\n", uint64(len(t.Tree))+t.Other)
	w.line(row, "START", "DURATION", "PID", "EXIT", "", "COMMAND")
	for i := range t.Tree {
		p := &t.Tree[i]
		began, lasted := "?", Span(p.End-p.Start)
		if p.Started {
			began = fmt.Sprintf("%.3f s", float64(max(p.Start, start)-start)/1e9)
		}
		if !p.Started || !p.Ended {
			lasted = ">" + lasted
		}
		const deepest = 32
		indent := strings.Repeat("  ", min(p.Depth, deepest))
		for n, text := range Commands(p) {
			if n == 0 {
				w.line(row, began, lasted, fmt.Sprint(p.PID), Ending(p), indent, topWorkload(t, i)+text)
			} else {
				w.line(row, "", "", "", "", indent+"then ", text)
			}
		}
	}
	if t.Other > 0 {
		w.line(row, "", "", "", "", "", fmt.Sprintf("(%d more processes, folded; %d of them failed)", t.Other, t.OtherFailed))
	}
}

// topWorkload names the workload of a process, unless the row above has the same.
func topWorkload(t *event.Processes, i int) string {
	if p := &t.Tree[i]; i == 0 || p.Depth == 0 || p.Workload != t.Tree[i-1].Workload {
		return Where(p.Workload)
	}
	return ""
}

func (w tableWriter) files(t *event.Files) {
	const row = "%7v %8v %10s %10s %9s  %s%s"
	w.line("\nFiles: %s\n", rows(len(t.Used), t.Other.Calls > 0))
	w.line(row, "OPENS", "CALLS", "READ", "WRITTEN", "TIME", "PATH", "")
	file := func(f *event.UsedFile, path string) {
		w.line(row, f.Opens, f.Calls, size(f.In), size(f.Out), Span(f.Time), path, aside(FileRemarks(f)))
	}
	for i := range t.Used {
		file(&t.Used[i], FilePath(&t.Used[i]))
	}
	if t.Other.Calls > 0 {
		file(&t.Other, "(all other files, folded)")
	}

	const sought = "%7v  %-15s %s"
	if len(t.Searched) > 0 {
		w.line("\nMissed at first or elsewhere, but found: %s\n", rows(len(t.Searched), t.OtherMisses > 0))
		w.line(sought, "MISSES", "BY", "FOUND AS")
		for i := range t.Searched {
			n := &t.Searched[i]
			w.line(sought, n.Misses, Visible(n.Comm), fmt.Sprintf("%-44s missed in %s%s", Where(n.Workload)+Visible(n.Found), places(n), NameRemark(n)))
		}
	}
	w.line("\nNever found: %s", rows(len(t.Missing), t.OtherMisses > 0))
	if len(t.Missing) > 0 {
		w.line("\n"+sought, "MISSES", "BY", "NAME")
	}
	for i := range t.Missing {
		n := &t.Missing[i]
		w.line(sought, n.Misses, Visible(n.Comm), fmt.Sprintf("%-28s in %s%s", Where(n.Workload)+Visible(n.Name), places(n), NameRemark(n)))
	}
	if t.OtherMisses > 0 {
		w.line(sought, t.OtherMisses, "", "(all other names, found or not, folded)")
	}
}

// places formats the first directories in which a name was missed.
func places(n *event.SoughtName) string {
	const most = 3
	var dirs []string
	for _, path := range n.Tried[:min(len(n.Tried), most)] {
		dirs = append(dirs, Visible(cmp.Or(strings.TrimSuffix(path, n.Name), "./")))
	}
	if n.More || len(n.Tried) > most {
		dirs = append(dirs, "...")
	}
	return strings.Join(dirs, " ")
}

// widestPeer keeps one long name from pushing every outcome off the screen.
const widestPeer = 48

func (w tableWriter) peers(t *event.Peers) {
	const folded = "(all other peers, folded)"
	width := 24
	if t.Other.Used() {
		width = len(folded)
	}
	for i := range t.Rows {
		width = max(width, min(len(PeerName(&t.Rows[i])), widestPeer))
	}
	row := "%6v %10s %10s %9s %9s  %-7s %-" + strconv.Itoa(width) + "s%s"
	w.line("\nPeers: %s", rows(len(t.Rows), t.Other.Used()))
	if len(t.Rows) > 0 {
		w.line("\n"+row, "CONNS", "SENT", "RECEIVED", "TIME", "SPAN", "PROTO", "PEER", "  OUTCOME")
	}
	peer := func(p *event.Peer, name string) {
		w.line(row, p.Connections(), size(p.Out), size(p.In), Span(p.Time), Span(p.Span),
			p.Protocol, name, "  "+Outcome(p))
	}
	for i := range t.Rows {
		peer(&t.Rows[i], PeerName(&t.Rows[i]))
	}
	if t.Other.Used() {
		peer(&t.Other, folded)
	}
}

func rows(n int, folded bool) string {
	if folded {
		return fmt.Sprintf("%d shown", n)
	}
	return fmt.Sprint(n)
}

func aside(text string) string {
	if text == "" {
		return ""
	}
	return "  (" + text + ")"
}

// size formats bytes with three digits and a decimal unit.
func size(bytes uint64) string {
	if bytes == 0 {
		return "-"
	}
	n := float64(bytes)
	for _, unit := range []string{"B", "kB", "MB", "GB"} {
		if n < 999.5 {
			return fmt.Sprintf("%.3g %s", n, unit)
		}
		n /= 1e3
	}
	return fmt.Sprintf("%.1f TB", n)
}
