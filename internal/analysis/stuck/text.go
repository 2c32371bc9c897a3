package stuck

import (
	"fmt"
	"slices"
	"strings"

	"sysreel/internal/output"
	"sysreel/internal/output/text"
)

const (
	// maxNamed is how many parties a line of text names.
	maxNamed    = 8
	frameIndent = "      "
)

// groups returns the threads that are in the same state: in the same call from
// the same place, for the same thing. Other arguments may differ.
func (r *Report) groups() (groups [][]*Thread) {
	index := map[string]int{}
	for _, t := range r.Threads {
		key := fmt.Appendln(nil, t.Workload.Label(), t.Related, t.State, t.Channel, t.name, t.Timed, t.Woke, t.Unlisted, t.Remarks)
		if t.Spots != nil || t.LanguageSpots != nil { // The counts of samples are one thread's own.
			key = fmt.Appendln(key, t.TID)
		}
		for _, w := range t.Waits {
			key = fmt.Appendln(key, w.what, w.Unknown)
			for _, parties := range w.Holders {
				for _, p := range parties { // This runs thousands of times for each of thousands of threads.
					key = le.AppendUint32(le.AppendUint32(key, uint32(p.PID)), uint32(p.TID))
				}
				key = append(key, '\n')
			}
		}
		key = text.AppendStack(key, &t.Stack, "")
		i, ok := index[string(key)]
		if !ok {
			i, groups = len(groups), append(groups, nil)
			index[string(key)] = i
		}
		groups[i] = append(groups[i], t)
	}
	return groups
}

// Text returns the report for people. The verdict comes last, where a terminal keeps it in view.
func (r *Report) Text(color bool) []byte {
	bold, alarm, reset := "", "", ""
	if color {
		bold, alarm, reset = "\x1b[1m", "\x1b[1;31m", "\x1b[m"
	}
	var b []byte
	groups := r.groups()
	reasons := sharedReasons(groups)
	for _, group := range groups {
		b = fmt.Appendf(b, "%s%s%s: %s\n", bold, output.Where(group[0].Workload)+heading(group), reset, condition(group[0]))
		b = append(r.appendDetails(b, group, reasons), '\n')
	}
	for _, s := range r.sections {
		b = s.appendText(b, bold, reset)
	}
	for i, reason := range reasons {
		b = fmt.Appendf(b, "[%d] Whom these wait for is not fully known: %s.\n", i+1, escape(reason))
	}
	for _, note := range r.Notes {
		b = fmt.Appendf(b, "Note: %s.\n", escape(note))
	}
	for _, d := range r.Deadlocks {
		title := fmt.Sprintf("%d threads wait for each other", len(d.Threads))
		if len(d.Threads) == 1 {
			title = "a thread waits for itself"
		}
		if d.Unless != "" {
			title += ", unless " + d.Unless
		}
		b = fmt.Appendf(b, "%sDEADLOCK%s: %s\n", alarm, reset, title)
		for _, t := range d.Threads {
			b = fmt.Appendf(b, "  %s waits for %s\n", t.Party, escape(t.Waits[0].sentence()))
		}
	}
	if len(r.Deadlocks) == 0 {
		b = fmt.Appendf(b, "No deadlock found among %s", count(len(r.Threads), "thread", "threads"))
		if n := r.unknowns(); n > 0 {
			b = fmt.Appendf(b, "; for %d, whom they wait for is not fully known", n)
		}
		b = append(b, ".\n"...)
	}
	return b
}

const noCall = "they are in no syscall that could be read"

// reasons are why something is not known. Those that several paragraphs share are given once, as footnotes.
type reasons []string

func sharedReasons(groups [][]*Thread) (shared reasons) {
	uses := map[string]int{}
	use := func(reason string) {
		if uses[reason]++; uses[reason] == 2 && reason != "" {
			shared = append(shared, reason)
		}
	}
	for _, group := range groups {
		if t := group[0]; t.Call == nil && t.status.asleep() {
			use(noCall)
		}
		for _, w := range group[0].Waits {
			use(w.Unknown)
		}
	}
	return shared
}

// sentence is that of a wait, with the number of a footnote in place of a shared reason. It is escaped.
func (shared reasons) sentence(w Wait) string {
	i := slices.Index(shared, w.Unknown)
	if i < 0 {
		return escape(w.sentence())
	}
	if w.Unknown = ""; w.Kind == Unknown {
		return fmt.Sprintf("something unknown [%d]", i+1)
	}
	return fmt.Sprintf("%s [%d]", escape(w.sentence()), i+1)
}

// unknowns counts the sleeping threads that could be in a cycle which was not seen.
func (r *Report) unknowns() (n int) {
	for _, t := range r.Threads {
		if t.status.asleep() && (t.Call == nil || slices.ContainsFunc(t.Waits, func(w Wait) bool { return w.Unknown != "" })) {
			n++
		}
	}
	return n
}

func escape(s string) string { return output.Names.Escape(s) }

// String is safe for a terminal.
func (p Party) String() string { return escape(p.label()) }

func (p Party) label() string {
	if p.TID != 0 {
		return fmt.Sprintf("%s/%d", p.Comm, p.TID)
	}
	return fmt.Sprintf("%s/%d", p.Comm, p.PID)
}

func labels(parties []Party, separator string) string {
	var names []string
	for _, p := range parties[:min(len(parties), maxNamed)] {
		names = append(names, p.label())
	}
	if more := len(parties) - len(names); more > 0 {
		names = append(names, fmt.Sprint(more, " more"))
	}
	return strings.Join(names, separator)
}

func heading(group []*Thread) string {
	var parties []Party
	var pids []int
	for _, t := range group {
		parties, pids = append(parties, t.Party), append(pids, t.PID)
	}
	line := escape(labels(parties, ", "))
	if len(group) > 1 {
		line = fmt.Sprintf("%d threads, %s", len(group), line)
	}
	if pids = slices.Compact(pids); len(pids) > 1 {
		line += fmt.Sprintf(" of %d processes", len(pids))
	} else if len(group) > 1 || group[0].TID != pids[0] {
		line += fmt.Sprintf(" of process %d", pids[0])
	}
	if !group[0].Related {
		line += " (outside the tree)"
	}
	return line
}

func condition(t *Thread) string {
	line := t.State
	if t.Channel != "" {
		line += " in " + escape(t.Channel)
	}
	if t.Woke {
		line += ", but has run since"
	}
	return line
}

func (r *Report) appendDetails(b []byte, group []*Thread, shared reasons) []byte {
	t := group[0]
	for _, remark := range t.Remarks {
		b = fmt.Appendf(b, "  %s\n", escape(remark))
	}
	if t.Spots != nil || t.LanguageSpots != nil {
		return appendSpots(b, t)
	}
	if t.Call == nil {
		if i := slices.Index(shared, noCall); i >= 0 && t.status.asleep() {
			b = fmt.Appendf(b, "  waits for something unknown [%d]\n", i+1)
		} else if t.status.asleep() {
			b = append(b, "  in no known syscall, so whom it waits for is unknown\n"...)
		}
		return text.AppendStack(b, &t.Stack, frameIndent)
	}
	call := text.AppendPending(nil, r.decoder, r.native, t.Call)
	b = append(append(b, "  "...), call...)
	if slices.ContainsFunc(group[1:], func(other *Thread) bool {
		return !slices.Equal(call, text.AppendPending(nil, r.decoder, r.native, other.Call))
	}) {
		b = append(b, " in the first; the arguments differ"...)
	}
	if len(t.Waits) > 1 {
		b = append(b, "\n  waits for any of\n"...)
		for _, w := range t.Waits {
			b = fmt.Appendf(b, "    - %s\n", shared.sentence(w))
		}
		if t.Unlisted > 0 {
			b = fmt.Appendf(b, "    - %s\n", count(t.Unlisted, "more descriptor", "more descriptors"))
		}
	} else {
		b = fmt.Appendf(b, "\n  waits for %s\n", shared.sentence(t.Waits[0]))
	}
	return text.AppendStack(b, &t.Stack, frameIndent)
}

// sentence returns the words that follow "waits for". It is not escaped.
func (w *Wait) sentence() string {
	switch {
	case w.Kind == Unknown:
		return "something unknown: " + w.Unknown
	case len(w.Holders) == 0 && w.Unknown == "":
		return w.what
	case len(w.Holders) == 0:
		return w.what + "; for whom is unknown: " + w.Unknown
	}
	var lists []string
	for _, parties := range w.Holders[:min(len(w.Holders), maxNamed)] {
		lists = append(lists, labels(parties, ", "))
	}
	if more := len(w.Holders) - len(lists); more > 0 {
		lists = append(lists, fmt.Sprint(more, " more"))
	}
	line := w.what + " "
	if w.relation != "" {
		line = w.what + ", " + w.relation + " "
	}
	if line += strings.Join(lists, " and by "); w.Unknown != "" {
		line += "; there may be others: " + w.Unknown
	}
	return line
}
