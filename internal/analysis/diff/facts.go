package diff

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
)

// object is what a program made calls on, by its normalized name.
type object struct{ program, name string }

type callOn struct {
	object
	call string
}

// attempts are the facts of one call on one object.
type attempts struct {
	callOn
	facts []*event.Fact // the earliest first
	time  uint64
}

// factIndex has the facts of the calls that both runs recorded.
type factIndex struct {
	list   []*attempts // by their first steps
	byCall map[callOn]*attempts
	// programs has the names of those that made calls, and named the paths that they gave.
	programs map[string]bool
	named    map[object]bool
	// loaded has the files that were opened or executed.
	loaded map[object]*event.Fact
	// found has the last components of the paths that exist, and searched the
	// directories in which one was missed.
	found, searched map[object]bool
	// explained has the objects whose difference has been reported.
	explained map[object]bool
}

func isMiss(f *event.Fact) bool {
	return f.Use&event.Names != 0 && (f.Errno == int(unix.ENOENT) || f.Errno == int(unix.ENOTDIR))
}

func (o object) base() object { return object{o.program, path.Base(o.name)} }

func (s *side) indexFacts() {
	x := &factIndex{
		byCall: map[callOn]*attempts{}, programs: map[string]bool{}, named: map[object]bool{}, loaded: map[object]*event.Fact{},
		found: map[object]bool{}, searched: map[object]bool{}, explained: map[object]bool{},
	}
	s.facts = x
	for i := range s.other.Facts { // A program that the other run has too keeps its name.
		delete(s.alias, s.other.Facts[i].Program)
	}
	recorded := map[string]bool{"": true}
	for i := range s.Facts {
		f := &s.Facts[i]
		if _, asked := recorded[f.Call]; !asked {
			recorded[f.Call] = s.other.HasCall(f.Call)
		}
		if !recorded[f.Call] {
			continue
		}
		o := object{cmp.Or(s.alias[f.Program], f.Program), s.names.normalize(f.Object)}
		a := x.byCall[callOn{o, f.Call}]
		if a == nil {
			a = &attempts{callOn: callOn{o, f.Call}}
			x.byCall[a.callOn], x.list, x.programs[o.program] = a, append(x.list, a), true
		}
		if a.facts, a.time = append(a.facts, f), a.time+f.Time; f.Use&event.Names == 0 {
			continue
		}
		switch x.named[o] = true; {
		case isMiss(f):
			x.searched[object{o.program, path.Dir(o.name)}] = true
		case f.Errno == 0:
			if x.found[o.base()] = true; f.Use&event.Loads != 0 && x.loaded[o] == nil {
				x.loaded[o] = f
			}
		}
	}
}

func (a *attempts) errnos() (errnos []int) {
	for _, f := range a.facts {
		errnos = append(errnos, f.Errno)
	}
	slices.Sort(errnos)
	return slices.Compact(errnos)
}

func (a *attempts) outcome() string {
	var failures []string
	errnos := a.errnos()
	for _, errno := range errnos {
		if errno != 0 {
			failures = append(failures, errnoName(errno))
		}
	}
	switch {
	case failures == nil:
		return "succeeds"
	case errnos[0] == 0:
		return "at times fails with " + strings.Join(failures, " or ")
	}
	return "fails with " + strings.Join(failures, " or ")
}

// firstExcept returns the earliest fact with none of those errors, or nil.
func (a *attempts) firstExcept(errnos ...int) *event.Fact {
	for _, f := range a.facts {
		if !slices.Contains(errnos, f.Errno) {
			return f
		}
	}
	return nil
}

// comparable reports whether the other run had the chance to do the same. It had none
// if it lacks the process, which is a difference of its own.
func (s *side) comparable(o object, f *event.Fact) bool {
	return s.other.facts.programs[o.program] && (f.Process < 0 || s.nodes[f.Process].partner != nil)
}

func (c *comparison) compareFacts() {
	c.compareLoads()
	groups := map[likeDifferences]int{}
	// gather makes one difference of those that differ only in their subjects.
	gather := func(d Difference) {
		key := likeDifferences{d.Kind, d.Program, d.In}
		if i, ok := groups[key]; ok {
			c.Differences[i].Others = append(c.Differences[i].Others, d.Subject)
			return
		}
		groups[key] = len(c.Differences)
		c.report(d)
	}
	for _, s := range c.sides {
		for _, own := range s.facts.list {
			if s.facts.explained[own.object] {
				continue
			}
			if others := s.other.facts.byCall[own.callOn]; others == nil {
				if d, differs := s.unanswered(own); differs {
					gather(d)
				}
			} else if s.index == 0 && !slices.Equal(own.errnos(), others.errnos()) {
				gather(c.contrast(own, others))
			}
		}
	}
}

// contrast describes a call that both runs made, with different outcomes.
func (c *comparison) contrast(a, b *attempts) Difference {
	inA, inB := a.firstExcept(b.errnos()...), b.firstExcept(a.errnos()...)
	first := inB
	if inB == nil || inA != nil && inB.Errno == 0 {
		first = inA
	}
	if first.Use&event.Names != 0 {
		// What else was done with the path follows from this.
		c.sides[0].facts.explained[a.object], c.sides[1].facts.explained[a.object] = true, true
	}
	return Difference{
		Kind: Call, Program: first.Program, Subject: subjectOf(first), In: Pair[string]{a.outcome(), b.outcome()}, Why: first.Why,
		Uncertain: inA == nil && c.sides[0].Partial || inB == nil && c.sides[1].Partial, step: first.Step,
	}
}

func subjectOf(f *event.Fact) string { return strings.TrimSpace(f.Call + " " + f.Object) }

// unanswered describes a call that the other run did not make, if that matters.
func (s *side) unanswered(own *attempts) (d Difference, differs bool) {
	x, f := s.facts, cmp.Or(own.firstExcept(0), own.facts[0])
	d = Difference{Kind: File, Program: f.Program, Subject: f.Object, Uncertain: s.other.Partial, step: f.Step}
	switch {
	case !s.comparable(own.object, f):
		return d, false
	case f.Errno != 0 && !isMiss(f):
		d.Kind, d.Subject, d.In, d.Why = Call, subjectOf(f), s.pair(own.outcome(), "not tried"), f.Why
		return d, true
	case f.Use&event.Names == 0 || s.other.facts.named[own.object]:
		return d, false
	case own.errnos()[0] == 0:
		d.In = s.pair("found", "not looked for")
	case x.found[own.base()] || x.searched[own.object]:
		return d, false // It is a step of a search, which counts by where it ends.
	default:
		d.In, d.Why = s.pair("missing", "not looked for"), f.Why
	}
	x.explained[own.object] = true
	return d, true
}

// likeDifferences is what differences have in common that are reported as one.
type likeDifferences struct {
	kind    Kind
	program string
	in      Pair[string]
}
