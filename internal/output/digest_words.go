package output

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

	"sysreel/internal/event"
)

// This file formats the cells of digests, for both the text tables and the report page.
// All results are escaped for a terminal.

var (
	visible = sync.OnceValue(func() *Escaper { return TerminalEscaper(`\`) })
	quoted  = sync.OnceValue(func() *Escaper { return TerminalEscaper(`\"`) })
)

// Visible escapes what a reader could not see in text, or could be misled by.
func Visible(text string) string { return string(visible().AppendString(nil, text)) }

// AppendWorkload appends the label of a workload and a space, unless there is none.
func AppendWorkload(b []byte, w *event.Workload) []byte {
	if w.Label() == "" {
		return b
	} else if w.Plain() {
		return append(append(append(b, '['), w.Label()...), "] "...)
	}
	return append(visible().AppendString(append(b, '['), w.Label()), "] "...)
}

// Where is AppendWorkload for a cell.
func Where(w *event.Workload) string { return string(AppendWorkload(nil, w)) }

// FilePath formats the path of a file.
func FilePath(f *event.UsedFile) string {
	if f.Cut {
		return Where(f.Workload) + "..." + Visible(f.Path)
	}
	return Where(f.Workload) + Visible(f.Path)
}

// PartialRow marks a row that may lack some of its calls, because its table was full.
const PartialRow = "at least: earlier calls may be folded"

// FileRemarks formats the errors of a file, and whether its row is partial.
func FileRemarks(f *event.UsedFile) string {
	if !f.Partial {
		return Errnos(f.Errors)
	}
	return strings.TrimPrefix(Errnos(f.Errors)+"; "+PartialRow, "; ")
}

// NameRemark returns what to put after a name whose row is partial, or "".
func NameRemark(n *event.SoughtName) string {
	if !n.Partial {
		return ""
	}
	return "  (earlier misses and finds may be folded)"
}

// Errnos formats counts of errors, such as "2 EACCES, 1 EIO".
func Errnos(counts []event.ErrnoCount) string {
	var parts []string
	for _, e := range counts {
		parts = append(parts, fmt.Sprintf("%d %s", e.Count, ErrnoName(e.Errno)))
	}
	return strings.Join(parts, ", ")
}

// Ending formats a process's exit code or fatal signal, or "?" if its exit was not seen.
func Ending(p *event.Process) string {
	switch status := Status(p.Status); {
	case !p.Ended:
		return "?"
	case status.Signal() != 0:
		return string(AppendSignal(nil, status.Signal()))
	default:
		return fmt.Sprint(status.Code())
	}
}

// Commands formats what a process ran, one after the other. A process that ran no command
// is shown by its name in brackets, as in ps.
func Commands(p *event.Process) (lines []string) {
	if len(p.Commands) == 0 {
		lines = append(lines, "["+Visible(p.Comm)+"]")
	}
	for i := range p.Commands {
		lines = append(lines, commandLine(&p.Commands[i]))
		if i == 0 && p.OtherCommands > 0 {
			lines = append(lines, fmt.Sprintf("(%d more commands, folded)", p.OtherCommands))
		}
	}
	return lines
}

func commandLine(c *event.Command) string {
	var words []string
	for _, arg := range c.Argv {
		word := string(quoted().AppendString(nil, arg))
		if word != arg || arg == "" || strings.ContainsAny(arg, " '") {
			word = `"` + word + `"`
		}
		words = append(words, word)
	}
	line := cmp.Or(strings.Join(words, " "), Visible(c.Path))
	switch {
	case c.Cut && c.Argc > 0:
		line += fmt.Sprintf("...  (%d arguments)", c.Argc)
	case c.Cut:
		line += "..."
	}
	switch {
	case c.Errno != 0 && c.Tries > 1:
		line += fmt.Sprintf("  (not run: %s after %d tries)", ErrnoName(c.Errno), c.Tries)
	case c.Errno != 0:
		line += fmt.Sprintf("  (not run: %s)", ErrnoName(c.Errno))
	case c.Tries > 1:
		line += fmt.Sprintf("  (%s, at try %d)", Visible(c.Path), c.Tries)
	}
	return line
}

// PeerName formats a peer, with the listener that served it.
func PeerName(p *event.Peer) string {
	name := Where(p.Workload) + cmp.Or(Visible(p.Address), "(unnamed)")
	if p.Listener != "" {
		name += " -> " + Visible(p.Listener)
	}
	return name
}

// Outcome formats what became of the connections with a peer.
func Outcome(p *event.Peer) string {
	var parts []string
	count := func(n uint64, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, what))
		}
	}
	if p.Listener != "" {
		count(p.Connected, "accepted")
	} else {
		count(p.Connected, "connected")
	}
	for _, e := range p.Failed {
		count(e.Count, ErrnoName(e.Errno))
	}
	count(p.Unknown, "unknown")
	count(p.Earlier, "already open")
	text := cmp.Or(strings.Join(parts, ", "), "no connection")
	if len(p.Errors) > 0 {
		text += "; then " + Errnos(p.Errors)
	}
	if p.Unmeasured > 0 {
		text += fmt.Sprintf("; the bytes of %d messages are not counted", p.Unmeasured)
	}
	if p.Partial {
		text += " (" + PartialRow + ")"
	}
	return text
}
