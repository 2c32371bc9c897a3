package cli

import (
	"encoding/json"
	"io"
)

// A listed is a line of sysreel list. The first two fields are named as in the JSON of perf list.
type listed struct {
	EventName, EventType string
	// A syscall has Arguments, a group Members, and a tracepoint Fields, or an Error that says why not.
	Arguments []string `json:",omitempty"`
	Members   []string `json:",omitempty"`
	Fields    []string `json:",omitempty"`
	Error     string   `json:",omitempty"`
}

func writeListed(w io.Writer, all []listed) error {
	e := json.NewEncoder(w)
	e.SetIndent("", "\t")
	return e.Encode(all)
}
