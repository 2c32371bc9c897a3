package stuck

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"sysreel/internal/event"
	"sysreel/internal/output/jsonl"
	"sysreel/internal/output/text"
)

func (gs *goroutines) appendText(b []byte, bold, reset string) []byte {
	total, locked := 0, 0
	for _, group := range gs.groups {
		total += len(group.members)
		for _, m := range group.members {
			if m.State != "syscall" && len(m.waits) == 1 && (m.waits[0].Kind == Mutex || m.waits[0].Kind == RWMutex) {
				locked++
			}
		}
	}
	b = fmt.Appendf(b, "%s%s%s (%s) has %s, and %d of the runtime's own.\n",
		bold, gs.process, reset, escape(gs.version), count(total, "goroutine", "goroutines"), gs.system)
	if locked > 0 {
		b = fmt.Appendf(b, "%s for a mutex. Go records no owner, so a deadlock among them is not found.\n", count(locked, "waits", "wait"))
	}
	if gs.incomplete != "" {
		b = fmt.Appendf(b, "The holders of descriptors are not fully known: %s.\n", gs.incomplete)
	}
	b = append(b, '\n')
	for _, group := range gs.groups {
		b = fmt.Appendf(b, "%s%s%s: %s\n", bold, group.heading(), reset, escape(group.state))
		b = text.AppendStack(group.appendWaits(b, gs.incomplete), &group.stack, frameIndent)
		b = append(group.appendCreator(b), '\n')
	}
	return b
}

func (g *goroutineGroup) heading() string {
	var ids []string
	for _, m := range g.members[:min(len(g.members), maxNamed)] {
		id := fmt.Sprint(m.ID)
		if m.tid != 0 {
			id += fmt.Sprint(" on thread ", m.tid)
		}
		ids = append(ids, id)
	}
	if more := len(g.members) - len(ids); more > 0 {
		ids = append(ids, fmt.Sprint(more, " more"))
	}
	if len(g.members) == 1 {
		return "goroutine " + ids[0]
	}
	return fmt.Sprintf("%d goroutines, %s", len(g.members), strings.Join(ids, ", "))
}

// appendWaits has a line for each thing that is waited for, the most wanted first. It
// leaves out a reason that has been given already.
func (g *goroutineGroup) appendWaits(b []byte, given string) []byte {
	var sentences []string
	waiters := map[string]int{}
	for _, m := range g.members {
		for _, w := range m.waits {
			// The peer's address says as much as the reason why its process is not known.
			if w.Unknown == given || w.Peer != "" && len(w.Holders) == 0 {
				w.Unknown = ""
			}
			sentence := w.sentence()
			if waiters[sentence]++; waiters[sentence] == 1 {
				sentences = append(sentences, sentence)
			}
		}
	}
	slices.SortStableFunc(sentences, func(a, b string) int { return waiters[b] - waiters[a] })
	for _, sentence := range sentences[:min(len(sentences), maxNamed)] {
		subject := "waits"
		if len(g.members) > 1 {
			subject = count(waiters[sentence], "waits", "wait")
		}
		b = fmt.Appendf(b, "  %s for %s\n", subject, escape(sentence))
	}
	if more := len(sentences) - maxNamed; more > 0 {
		b = fmt.Appendf(b, "  and for %d more, which --format=json lists\n", more)
	}
	return b
}

func (g *goroutineGroup) appendCreator(b []byte) []byte {
	return text.AppendStack(b, &event.Stack{Frames: g.creator}, "    created by ")
}

type (
	jsonGoroutineGroup struct {
		PID        int             `json:"pid"`
		State      rawText         `json:"state"`
		Stack      json.RawMessage `json:"stack,omitempty"`
		StackCut   bool            `json:"stack_cut,omitempty"`
		Creator    json.RawMessage `json:"created_by,omitempty"`
		Goroutines []jsonGoroutine `json:"goroutines"`
	}
	jsonGoroutine struct {
		ID    uint64     `json:"id"`
		TID   int        `json:"tid,omitempty"`
		Waits []jsonWait `json:"waits,omitempty"`
	}
)

func (gs *goroutines) addJSON(doc *jsonReport) {
	for _, group := range gs.groups {
		j := jsonGoroutineGroup{PID: gs.process.PID, State: rawText(group.state), StackCut: group.stack.Cut}
		if len(group.stack.Frames) > 0 {
			j.Stack = jsonl.AppendFrames(nil, group.stack.Frames)
		}
		if group.creator != nil {
			list := jsonl.AppendFrames(nil, group.creator)
			j.Creator = list[1 : len(list)-1]
		}
		for _, m := range group.members {
			one := jsonGoroutine{ID: m.ID, TID: m.tid}
			for _, w := range m.waits {
				one.Waits = append(one.Waits, w.json())
			}
			j.Goroutines = append(j.Goroutines, one)
		}
		doc.GoroutineGroups = append(doc.GoroutineGroups, j)
	}
}
