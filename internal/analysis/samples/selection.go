package samples

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Selection picks samples. An empty list picks all.
type Selection struct {
	// Events has names, which may leave out their modifiers.
	Events []string
	CPUs   []int
	// Times is as perf's --time: "START,STOP" in seconds, or parts of the whole such as "10%/2" and "0%-10%".
	Times string
	// Samples count after one of the event SwitchOn, and until one of SwitchOff.
	SwitchOn, SwitchOff string
	// ShowSwitches keeps those two samples.
	ShowSwitches bool

	// These pick threads.
	Comms      []string
	PIDs, TIDs []int

	// These pick by the code that was sampled. An object goes by its path or by the last element of that.
	Objects, Symbols []string
	SymbolPart       string
	OnlyNamed        bool

	// Shares says what the shares of a profile are of.
	Shares Shares
}

// Shares says which of the samples that a selection leaves out still count toward the whole.
// Those of other events, CPUs and times never do.
type Shares uint8

// The choices.
const (
	OfThreads   Shares = iota // the samples of the selected threads, in any code
	OfAll                     // the samples of all threads
	OfSelection               // the selected samples alone
)

// A verdict says why a sample is left out, if it is.
type verdict uint8

const (
	selected verdict = iota
	otherCode
	otherThread
	outside
)

func (s Shares) counts(v verdict) bool {
	return v == otherCode && s != OfSelection || v == otherThread && s == OfAll
}

// selector is a Selection that is bound to a file.
type selector struct {
	*Selection
	events, on, off []bool // by the index of an event
	times           []timeRange
	switchedOff     bool
	byCode          bool
}

func (f *File) newSelector(s *Selection) (_ *selector, err error) {
	c := &selector{Selection: s, switchedOff: s.SwitchOn != ""}
	c.byCode = len(s.Objects)+len(s.Symbols)+len(s.SymbolPart) > 0 || s.OnlyNamed
	if c.events, err = f.eventsNamed(s.Events...); err != nil {
		return nil, err
	}
	if len(s.Events) == 0 {
		c.events = slices.Repeat([]bool{true}, len(f.Events))
	}
	if c.on, err = f.eventsNamed(strings.Fields(s.SwitchOn)...); err != nil {
		return nil, err
	}
	if c.off, err = f.eventsNamed(strings.Fields(s.SwitchOff)...); err != nil {
		return nil, err
	}
	for i, e := range f.Events {
		if len(s.CPUs) > 0 && c.events[i] && !e.Dummy() && !e.Has(unix.PERF_SAMPLE_CPU) {
			return nil, fmt.Errorf("the samples of %s have no cpu: record with --sample-cpu", e.Name)
		}
		if s.Times != "" && c.events[i] && !e.Dummy() && !e.Has(unix.PERF_SAMPLE_TIME) {
			return nil, fmt.Errorf("the samples of %s have no time: record with -T", e.Name)
		}
	}
	c.times, err = parseTimes(s.Times, f.FirstSample, f.LastSample)
	return c, err
}

func (f *File) eventsNamed(wanted ...string) ([]bool, error) {
	events := make([]bool, len(f.Events))
	for _, name := range wanted {
		var names []string
		found := false
		for i, e := range f.Events {
			rest, ok := strings.CutPrefix(e.Name, name)
			if ok && (rest == "" || rest[0] == ':' || rest[0] == '/') {
				events[i], found = true, true
			}
			names = append(names, e.Name)
		}
		if !found {
			return nil, fmt.Errorf("%s has no event %q, but %s", f.Name, name, strings.Join(names, ", "))
		}
	}
	return events, nil
}

func (c *selector) judge(r *Resolved) verdict {
	i := r.Event.Index
	switch {
	case c.times != nil && !slices.ContainsFunc(c.times, func(t timeRange) bool { return t.start <= r.Time && r.Time <= t.stop }):
		return outside
	case c.switchedOff && !c.on[i]:
		return outside
	case c.switchedOff || c.off[i]:
		if c.switchedOff = !c.switchedOff; !c.ShowSwitches {
			return outside
		}
	}
	switch {
	case !c.events[i] || !among(c.CPUs, int(r.CPU)):
		return outside
	case !among(c.Comms, r.Comm) || !among(c.PIDs, int(r.PID)) || !among(c.TIDs, int(r.TID)):
		return otherThread
	case !c.byCode:
		return selected
	}
	code := r.Innermost()
	// A report has a frame's language in the place of its object.
	inLanguage := code.Language != 0 && slices.Contains(c.Objects, code.Language.String())
	switch {
	case c.OnlyNamed && code.Symbol == "":
		return outside
	case !among(c.Symbols, code.Symbol) || !strings.Contains(code.Symbol, c.SymbolPart):
		return otherCode
	case !inLanguage && !among(c.Objects, code.Object) && !among(c.Objects, path.Base(code.Object)):
		return otherCode
	}
	return selected
}

func among[T comparable](list []T, v T) bool { return len(list) == 0 || slices.Contains(list, v) }

// EachOf is Each for the samples of a selection.
func (f *File) EachOf(s *Selection, visit func(*Resolved) error) error {
	c, err := f.newSelector(s)
	if err != nil {
		return err
	}
	f.named = true
	return f.Each(func(r *Resolved) error {
		if c.judge(r) == selected {
			return visit(r)
		}
		return nil
	})
}
