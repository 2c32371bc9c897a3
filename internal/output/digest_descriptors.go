package output

import (
	"fmt"
	"strings"

	"sysreel/internal/event"
)

func (w tableWriter) descriptors(t *event.Descriptors) {
	const row = "%7v  %-10s %-15s %-24s %s"
	total := t.Other
	for i := range t.Rows {
		total += t.Rows[i].Count
	}
	if w.line("\nDescriptors that were opened and are still open: %d", total); total > 0 {
		w.line("\n"+row, "OPEN", "KIND", "OPENED BY", "HELD BY", "OLDEST")
	}
	for i := range t.Rows {
		d := &t.Rows[i]
		w.line(row, d.Count, Visible(d.Kind), d.Call, Holders(d), OldestDescriptors(d)+aside(DescriptorRemarks(d)))
		if len(d.Stack.Frames) > 0 {
			w.lines.add(AppendStack(w.lines.next(), &d.Stack, "             ", " ", AppendFrame))
		}
	}
	if t.Other > 0 {
		w.line(row, t.Other, "", "", "", "(all others, folded)")
	}
	if caveat := DescriptorCaveat(t); caveat != "" {
		w.line("\n%s%s", OwnPrefix, caveat)
	}
}

// Holders formats the processes that hold some descriptors.
func Holders(d *event.OpenDescriptors) string {
	text := fmt.Sprintf("%s%s/%d", Where(d.Workload), Visible(d.Comm), d.PID)
	if d.Processes > 1 {
		text += fmt.Sprintf(" and %d more", d.Processes-1)
	}
	return text
}

// OldestDescriptors formats the examples of a row.
func OldestDescriptors(d *event.OpenDescriptors) string {
	var b []byte
	for i := range d.Examples {
		fd := &d.Examples[i]
		b = AppendInt(append(b, ' '), int64(fd.Number))
		switch _, peer := fd.Socket.Endpoints(); {
		case d.Kind == "unknown":
		case peer.IsValid():
			b = fmt.Appendf(b, "<%s>", peer)
		case fd.Kind == event.Socket && len(fd.Name) > 0:
			b = fmt.Appendf(b, "<%s>", Visible(string(fd.Name)))
		default:
			b = AppendReferent(b, fd, visible())
		}
	}
	if uint64(len(d.Examples)) < d.Count {
		b = append(b, " ..."...)
	}
	return strings.TrimPrefix(string(b), " ")
}

// DescriptorRemarks says whether the descriptors of a row were inherited, or held at an exit.
func DescriptorRemarks(d *event.OpenDescriptors) string {
	var remarks []string
	if d.Inherited {
		remarks = append(remarks, "inherited")
	}
	if d.AtExit == d.Count {
		remarks = append(remarks, "at exit")
	} else if d.AtExit > 0 {
		remarks = append(remarks, fmt.Sprintf("%d at exit", d.AtExit))
	}
	return strings.Join(remarks, ", ")
}

// DescriptorCaveat says why the table may be wrong, or returns "".
func DescriptorCaveat(t *event.Descriptors) string {
	var reasons []string
	if t.Incomplete {
		reasons = append(reasons, "some descriptors could not be followed, so more may be open")
	}
	if t.SharedTables {
		reasons = append(reasons, "descriptors were shared or unshared through CLONE_FILES, so some of these may be closed")
	}
	return strings.Join(reasons, "; ")
}
