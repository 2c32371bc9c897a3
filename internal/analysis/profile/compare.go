package profile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"sysreel/internal/event"
)

// Comparison is the stacks of two profiles, A and B, as one profile of one event. The
// Cost of a stack is B's.
type Comparison struct {
	*Profile
	// Baseline is the total cost of A.
	Baseline Cost
	before   map[string]uint64 // by the key of a stack
}

// WeightBefore returns the weight that a stack has in A.
func (c *Comparison) WeightBefore(s *Stack) uint64 { return c.before[s.key] }

// Compare joins two profiles by the names of their functions, for the first event of b
// that a has too. The objects that only one of them has are taken as one, so that a
// program can be compared with a copy of another name.
func Compare(a, b *Profile) (*Comparison, error) {
	inA, inB, err := commonEvent(a, b)
	if err != nil {
		return nil, err
	}
	c := &Comparison{Profile: New(Options{Granularity: Names}), Baseline: inA.Total, before: map[string]uint64{}}
	c.Command = b.Command
	e, j := c.AddEvent(inB.Name, inB.Nanoseconds), joiner{c.Profile, map[string]string{}}
	for i, from := range []*Profile{a, b} {
		for _, note := range from.Notes {
			c.Notes = append(c.Notes, "AB"[i:i+1]+": "+note)
		}
	}
	j.add(e, b, inB, a, func(to *Stack, from Cost) { to.Add(from) })
	j.add(e, a, inA, b, func(to *Stack, from Cost) { c.before[to.key] += from.Weight })
	e.Total = inB.Total
	return c, nil
}

func commonEvent(a, b *Profile) (inA, inB *Event, err error) {
	for _, inB := range b.Events {
		if i := slices.IndexFunc(a.Events, func(e *Event) bool { return e.Name == inB.Name }); i >= 0 {
			return a.Events[i], inB, nil
		}
	}
	if len(a.Events) == 0 || len(b.Events) == 0 {
		return nil, nil, errors.New("a profile is empty")
	}
	return nil, nil, fmt.Errorf("the profiles have no event in common: one has %s, and the other %s", a.Events[0].Name, b.Events[0].Name)
}

// joiner copies stacks into a profile.
type joiner struct {
	*Profile
	// homes has, for each symbol in an object that only one profile has, the first such object.
	homes map[string]string
}

func (j joiner) add(to *Event, from *Profile, e *Event, other *Profile, count func(*Stack, Cost)) {
	shared := map[string]bool{}
	for i := range other.Locations {
		shared[other.Locations[i].ObjectName()] = true
	}
	paths := make([]Path, len(from.Locations))
	for i, l := range from.Locations {
		f := event.Frame{Symbol: l.Symbol, Language: l.Language}
		if l.Kernel {
			f.Kind = event.KernelFrame
		}
		if l.Object != "" {
			f.Object = l.ObjectName()
		}
		if !shared[l.ObjectName()] && l.Symbol != "" {
			j.homes[l.Symbol] = cmp.Or(j.homes[l.Symbol], f.Object)
			f.Object = j.homes[l.Symbol]
		}
		paths[i] = appendIndex(nil, j.intern(&f))
	}
	var key []byte
	for i := range e.Stacks {
		s := &e.Stacks[i]
		key = appendIndex(key[:0], overBudgetGroup)
		for n := range s.Depth() {
			key = append(key, paths[s.Frame(n)]...)
		}
		at, known := to.index[string(key)]
		if !known {
			at = uint32(len(to.Stacks))
			to.Stacks = append(to.Stacks, Stack{key: string(key)})
			to.index[to.Stacks[at].key] = at
		}
		count(&to.Stacks[at], s.Cost)
	}
}

// Change is the weight of a function in A and in B.
type Change struct {
	*Location
	// Own is spent in the function itself, and Total also in all that it calls.
	Own, Total [2]uint64
}

// Changes returns every function, that whose own weight changed most first.
func (c *Comparison) Changes() []Change {
	changes, lastStack := make([]Change, len(c.Locations)), make([]int, len(c.Locations))
	for i := range c.Events[0].Stacks {
		s := &c.Events[0].Stacks[i]
		for run, weight := range [2]uint64{c.WeightBefore(s), s.Weight} {
			changes[s.Frame(0)].Own[run] += weight
			for n := range s.Depth() {
				if l, visit := s.Frame(n), 2*i+run+1; lastStack[l] != visit { // Recursion counts once.
					lastStack[l], changes[l].Location = visit, &c.Locations[l]
					changes[l].Total[run] += weight
				}
			}
		}
	}
	changes = slices.DeleteFunc(changes, func(c Change) bool { return c.Location == nil })
	distance := func(w [2]uint64) uint64 { return max(w[0], w[1]) - min(w[0], w[1]) }
	slices.SortStableFunc(changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(distance(b.Own), distance(a.Own)), cmp.Compare(distance(b.Total), distance(a.Total)), cmp.Compare(a.Name(), b.Name()))
	})
	return changes
}
