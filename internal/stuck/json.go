package stuck

import (
	"encoding/json"
	"slices"

	"sysreel/internal/output/jsonl"
)

// docs/stuck.md describes these. Keys may be added, but none may change or go.
type (
	jsonReport struct {
		Threads   []jsonThread   `json:"threads"`
		Deadlocks []jsonDeadlock `json:"deadlocks"`
		Notes     []string       `json:"notes,omitempty"`
	}
	jsonParty struct {
		PID  int     `json:"pid"`
		TID  int     `json:"tid,omitempty"`
		Comm foreign `json:"comm"`
	}
	jsonThread struct {
		jsonParty
		Group    int             `json:"group"`
		Outside  bool            `json:"outside,omitempty"`
		State    string          `json:"state"`
		Channel  string          `json:"wchan,omitempty"`
		Woke     bool            `json:"woke,omitempty"`
		Call     json.RawMessage `json:"call"`
		Waits    []jsonWait      `json:"waits"`
		Unlisted int             `json:"waits_omitted,omitempty"`
		Stack    json.RawMessage `json:"stack,omitempty"`
		StackCut bool            `json:"stack_cut,omitempty"`
	}
	jsonWait struct {
		Kind    Kind        `json:"kind"`
		Object  foreign     `json:"object,omitempty"`
		Peer    string      `json:"peer,omitempty"`
		Holders []jsonParty `json:"holders"`
		Unknown string      `json:"unknown,omitempty"`
	}
	jsonDeadlock struct {
		TIDs    []int  `json:"tids"`
		Certain bool   `json:"certain"`
		Unless  string `json:"unless,omitempty"`
	}
)

// foreign is text that a program chose, which need not be UTF-8.
type foreign string

func (f foreign) MarshalJSON() ([]byte, error) { return jsonl.AppendText(nil, string(f)), nil }

func (p Party) json() jsonParty { return jsonParty{p.PID, p.TID, foreign(p.Comm)} }

// JSON returns the report as one object on one line.
func (r *Report) JSON() ([]byte, error) {
	groupOf := map[*Thread]int{}
	for i, group := range r.groups() {
		for _, t := range group {
			groupOf[t] = i
		}
	}
	doc := jsonReport{Deadlocks: []jsonDeadlock{}, Notes: r.Notes}
	for _, t := range r.Threads {
		doc.Threads = append(doc.Threads, r.threadJSON(t, groupOf[t]))
	}
	for _, d := range r.Deadlocks {
		j := jsonDeadlock{Certain: d.Unless == "", Unless: d.Unless}
		for _, t := range d.Threads {
			j.TIDs = append(j.TIDs, t.TID)
		}
		doc.Deadlocks = append(doc.Deadlocks, j)
	}
	b, err := json.Marshal(doc)
	return append(b, '\n'), err
}

func (r *Report) threadJSON(t *Thread, group int) jsonThread {
	j := jsonThread{
		jsonParty: t.json(), Group: group, Outside: !t.Related, State: t.State, Channel: t.Channel, Woke: t.Woke,
		Waits: []jsonWait{}, Unlisted: t.Unlisted, StackCut: t.Stack.Cut,
	}
	if t.Call != nil {
		j.Call = jsonl.AppendPending(nil, r.decoder, r.native, t.Call)
	}
	if len(t.Stack.Frames) > 0 {
		j.Stack = jsonl.AppendFrames(nil, t.Stack.Frames)
	}
	for _, w := range t.Waits {
		holders := []jsonParty{}
		for _, p := range slices.Concat(w.Holders...) {
			if !slices.Contains(holders, p.json()) {
				holders = append(holders, p.json())
			}
		}
		j.Waits = append(j.Waits, jsonWait{w.Kind, foreign(w.Object), w.Peer, holders, w.Unknown})
	}
	return j
}
