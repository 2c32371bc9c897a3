package reel

import (
	"encoding/json"
	"fmt"
	"slices"

	"sysreel/internal/abi"
	"sysreel/internal/event"
)

// Info describes a recording: all that a replay needs beside the events.
type Info struct {
	Header event.Header `json:"-"`
	// Kernel is the traced kernel's release, and Types the part of its BTF that
	// decoding asks for.
	Kernel string `json:"kernel"`
	Types  []byte `json:"btf"`

	// StringLimit is how many bytes of a buffer were captured.
	StringLimit int `json:"string_limit"`
	// These say what else was.
	Syscalls    bool `json:"syscalls"`
	Environment bool `json:"environment"`
	Stacks      bool `json:"stacks"`
	Cgroups     bool `json:"cgroups"`
	Runtimes    bool `json:"runtimes"`
	// Workloads says that the tasks in containers have their names.
	Workloads bool `json:"workloads,omitempty"`
	// Why says that the reasons for failures were looked for.
	Why bool `json:"why,omitempty"`
	// Births says that the tasks have their births. Every recording made now does.
	Births bool `json:"births"`
	// Only, unless it is empty, names the syscalls that were selected, and Except
	// those that were not.
	Only   []string `json:"only_syscalls,omitempty"`
	Except []string `json:"except_syscalls,omitempty"`
	// Filtered says that calls of the targets were left out.
	Filtered bool `json:"filtered"`
	// OneThread says that a single thread was the target.
	OneThread bool `json:"one_thread"`
	// Parents has the parent of each target process that ran before the trace.
	Parents map[uint32]uint32 `json:"parents,omitempty"`
}

// HasSyscall reports whether calls of that name were selected.
func (i *Info) HasSyscall(name string) bool {
	return i.Syscalls && (len(i.Only) == 0 || slices.Contains(i.Only, name)) && !slices.Contains(i.Except, name)
}

// storedInfo is the payload of an info chunk.
type storedInfo struct {
	*Info
	ABI      string         `json:"abi"`
	Start    uint64         `json:"start"`
	UnixZero int64          `json:"unix_zero"`
	Host     string         `json:"host,omitempty"`
	Sources  []storedSource `json:"sources"`
	Requests bool           `json:"requests,omitempty"`
	Spans    bool           `json:"spans,omitempty"`
	Launched bool           `json:"launched,omitempty"`
	// From is where the file takes up the recording.
	From position `json:"from"`
}

type storedSource struct {
	Name      string `json:"name"`
	Kind      string `json:"kind"`
	Format    string `json:"format,omitempty"`
	Limit     int    `json:"limit,omitempty"`
	MaxFrames int    `json:"max_frames,omitempty"`
}

var sourceKinds = []string{
	event.Tracepoint: "tracepoint", event.MajorFault: "major_fault", event.MinorFault: "minor_fault", event.Counter: "counter",
	event.Probe: "probe", event.ProbeReturn: "probe_return",
}

// appendStart appends what a file starts with. Without the info nothing can be
// read, so it is there twice.
func (p *packer) appendStart(b []byte, info *Info, from position) ([]byte, error) {
	h := &info.Header
	stored := storedInfo{Info: info, ABI: h.ABI.String(), Start: h.Start, UnixZero: h.UnixZero, Host: h.Host, Requests: h.Requests, From: from}
	stored.Spans, stored.Launched = h.Spans, h.Launched
	for _, s := range h.Sources {
		stored.Sources = append(stored.Sources, storedSource{s.Name, sourceKinds[s.Kind], s.Format, s.Limit, s.MaxFrames})
	}
	payload, err := json.Marshal(stored)
	if err != nil {
		return b, err
	}
	if len(payload) > maxChunk {
		return b, fmt.Errorf("%d events are too many for one file", len(h.Sources))
	}
	chunk := p.pack(nil, chunkInfo, payload)
	return slices.Concat(le.AppendUint32(append(b, magic...), Version), chunk, chunk), nil
}

func parseInfo(payload []byte, info *Info) (from position, err error) {
	stored := storedInfo{Info: info}
	if err := json.Unmarshal(payload, &stored); err != nil {
		return from, err
	}
	h := &info.Header
	*h = event.Header{ABI: abi.Foreign, Start: stored.Start, UnixZero: stored.UnixZero, Host: stored.Host, Requests: stored.Requests}
	h.Spans, h.Launched = stored.Spans, stored.Launched
	for id := range abi.Foreign {
		if id.String() == stored.ABI {
			h.ABI = id
		}
	}
	if h.ABI == abi.Foreign {
		return from, fmt.Errorf("this sysreel does not know the architecture %q", stored.ABI)
	}
	for _, s := range stored.Sources {
		kind := slices.Index(sourceKinds, s.Kind)
		if kind < 0 {
			return from, fmt.Errorf("this sysreel does not know events of the kind %q", s.Kind)
		}
		h.Sources = append(h.Sources, event.Source{Name: s.Name, Kind: event.SourceKind(kind), Format: s.Format, Limit: s.Limit, MaxFrames: s.MaxFrames})
	}
	return stored.From, nil
}
