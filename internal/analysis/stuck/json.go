package stuck

import (
	"cmp"
	"encoding/json"
	"slices"

	"sysreel/internal/output/jsonl"
)

// maxHolders keeps the report from growing with the square of the processes that share a pipe.
const maxHolders = 64

// docs/stuck.md describes these types. Keys may be added, but none may change or go.
type (
	jsonReport struct {
		Threads   []jsonThread   `json:"threads"`
		Deadlocks []jsonDeadlock `json:"deadlocks"`
		Notes     []string       `json:"notes,omitempty"`

		GoroutineGroups []jsonGoroutineGroup `json:"goroutine_groups,omitempty"`
	}
	jsonParty struct {
		PID  int     `json:"pid"`
		TID  int     `json:"tid,omitempty"`
		Comm rawText `json:"comm"`
	}
	jsonWorkload struct {
		Namespace   rawText `json:"namespace,omitempty"`
		Pod         rawText `json:"pod,omitempty"`
		Container   rawText `json:"container,omitempty"`
		ContainerID string  `json:"container_id,omitempty"`
	}
	jsonThread struct {
		jsonParty
		jsonWorkload
		Group           int             `json:"group"`
		Outside         bool            `json:"outside,omitempty"`
		State           string          `json:"state"`
		Channel         string          `json:"wchan,omitempty"`
		Woke            bool            `json:"woke,omitempty"`
		Remarks         []string        `json:"remarks,omitempty"`
		Call            json.RawMessage `json:"call"`
		Waits           []jsonWait      `json:"waits"`
		Unlisted        int             `json:"waits_omitted,omitempty"`
		Stack           json.RawMessage `json:"stack,omitempty"`
		StackCut        bool            `json:"stack_cut,omitempty"`
		Samples         []jsonSpot      `json:"samples,omitempty"`
		LanguageSamples []jsonSpot      `json:"language_samples,omitempty"`
	}
	jsonSpot struct {
		Count    int             `json:"count"`
		Stack    json.RawMessage `json:"stack"`
		StackCut bool            `json:"stack_cut,omitempty"`
	}
	jsonWait struct {
		Kind    Kind        `json:"kind"`
		Object  rawText     `json:"object,omitempty"`
		Peer    string      `json:"peer,omitempty"`
		Holders []jsonParty `json:"holders"`
		Omitted int         `json:"holders_omitted,omitempty"`
		Unknown string      `json:"unknown,omitempty"`
	}
	jsonDeadlock struct {
		TIDs    []int  `json:"tids"`
		Certain bool   `json:"certain"`
		Unless  string `json:"unless,omitempty"`
	}
)

// rawText is text that a program chose, which need not be UTF-8.
type rawText string

func (f rawText) MarshalJSON() ([]byte, error) { return jsonl.AppendText(nil, string(f)), nil }

func (p Party) json() jsonParty { return jsonParty{p.PID, p.TID, rawText(p.Comm)} }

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
	for _, s := range r.sections {
		s.addJSON(&doc)
	}
	b, err := json.Marshal(doc)
	return append(b, '\n'), err
}

func (r *Report) threadJSON(t *Thread, group int) jsonThread {
	j := jsonThread{
		jsonParty: t.json(), Group: group, Outside: !t.Related, State: t.State, Channel: t.Channel, Woke: t.Woke, Remarks: t.Remarks,
		Waits: []jsonWait{}, Unlisted: t.Unlisted, StackCut: t.Stack.Cut,
	}
	if w := t.Workload; w != nil {
		j.jsonWorkload = jsonWorkload{rawText(w.Namespace), rawText(w.Pod), rawText(w.Container), w.ContainerID}
	}
	if t.Call != nil {
		j.Call = jsonl.AppendPending(nil, r.decoder, r.native, t.Call)
	}
	if len(t.Stack.Frames) > 0 {
		j.Stack = jsonl.AppendFrames(nil, t.Stack.Frames)
	}
	j.Samples, j.LanguageSamples = jsonSpots(t.Spots), jsonSpots(t.LanguageSpots)
	for _, w := range t.Waits {
		j.Waits = append(j.Waits, w.json())
	}
	return j
}

func jsonSpots(spots []Spot) (list []jsonSpot) {
	for _, spot := range spots {
		list = append(list, jsonSpot{spot.Count, jsonl.AppendFrames(nil, spot.Stack.Frames), spot.Stack.Cut})
	}
	return list
}

func (w *Wait) json() jsonWait {
	j := jsonWait{Kind: w.Kind, Object: rawText(w.Object), Peer: w.Peer, Holders: []jsonParty{}, Unknown: w.Unknown}
	var all []Party
	if len(w.Holders) == 1 {
		all = w.Holders[0]
	} else {
		all = slices.Concat(w.Holders...)
		slices.SortFunc(all, func(a, b Party) int { return cmp.Compare(a.PID, b.PID) })
		all = slices.Compact(all)
	}
	j.Omitted = max(0, len(all)-maxHolders)
	for _, p := range all[:len(all)-j.Omitted] {
		j.Holders = append(j.Holders, p.json())
	}
	return j
}
