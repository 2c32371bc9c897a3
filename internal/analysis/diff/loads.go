package diff

import (
	"path"
	"strings"

	"sysreel/internal/event"
)

// compareLoads reports the programs, libraries and files that resolved elsewhere: by a
// search that ended in another directory, or through a link that leads to another file.
func (c *comparison) compareLoads() {
	a, b := c.sides[0], c.sides[1]
	// moves has the difference for each pair of directories, which covers all files that moved so.
	moves := map[[3]string]int{}
	report := func(name string, inA, inB *event.Fact, paths Pair[string]) {
		key := [3]string{string(kindOfLoad(inB)), path.Dir(paths[0]), path.Dir(paths[1])}
		if i, ok := moves[key]; ok && key[1] != key[2] {
			if d := &c.Differences[i]; d.Subject != name && (d.Others == nil || d.Others[len(d.Others)-1] != name) {
				d.Others = append(d.Others, name)
			}
			return
		}
		moves[key] = len(c.Differences)
		c.report(Difference{Kind: kindOfLoad(inB), Program: inB.Program, Subject: name, In: paths, step: min(inA.Step, inB.Step)})
	}
	onlyA, onlyB := a.loadedAlone(), b.loadedAlone()
	for _, own := range a.facts.list {
		inA := a.facts.loaded[own.object]
		if inA == nil || inA.Call != own.call {
			continue
		}
		if inB := b.facts.loaded[own.object]; inB != nil {
			if inA.Target != "" && inB.Target != "" && a.names.normalize(inA.Target) != b.names.normalize(inB.Target) && !leadsToDescriptor(own.name) {
				report(inB.Object, inA, inB, Pair[string]{inA.Target, inB.Target})
			}
		} else if others := onlyB[own.base()]; len(onlyA[own.base()]) == 1 && len(others) == 1 {
			inB := b.facts.loaded[others[0]]
			report(path.Base(inB.Object), inA, inB, Pair[string]{inA.Object, inB.Object})
			for _, s := range c.sides {
				s.facts.explained[own.object], s.facts.explained[others[0]] = true, true
			}
		}
	}
}

// loadedAlone returns, by their last components, the files that only this run loaded.
func (s *side) loadedAlone() map[object][]object {
	alone := map[object][]object{}
	for o, f := range s.facts.loaded {
		if s.other.facts.loaded[o] == nil && s.comparable(o, f) {
			alone[o.base()] = append(alone[o.base()], o)
		}
	}
	return alone
}

// leadsToDescriptor reports whether a path stands for whatever some descriptor refers to.
func leadsToDescriptor(name string) bool {
	return strings.HasSuffix(name, "/fd/"+anyNumber) || strings.HasPrefix(name, "/dev/std")
}

func kindOfLoad(f *event.Fact) Kind {
	switch name := path.Base(f.Object); {
	case strings.HasPrefix(f.Call, "execve"):
		return Program
	case strings.HasSuffix(name, ".so") || strings.Contains(name, ".so."):
		return Library
	}
	return File
}
