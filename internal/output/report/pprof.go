package report

import (
	"cmp"
	"io"
	"math"
	"strings"

	pprof "github.com/google/pprof/profile"

	"sysreel/internal/analysis/profile"
)

// pprofBuilder converts a profile. It escapes every string, since pprof prints them as they are.
type pprofBuilder struct {
	from      *profile.Profile
	to        *pprof.Profile
	mappings  map[[2]string]*pprof.Mapping  // by object and build id
	functions map[[2]string]*pprof.Function // by name and file
	locations []*pprof.Location
	labels    []map[string][]string // by group
}

// WritePprof writes all events for go tool pprof. The profile must have the granularity of addresses.
func WritePprof(w io.Writer, p *profile.Profile) error {
	b := &pprofBuilder{
		from: p, to: &pprof.Profile{DefaultSampleType: shown(p.Events[0].Name), TimeNanos: p.Start, DurationNanos: p.Duration},
		mappings: map[[2]string]*pprof.Mapping{}, functions: map[[2]string]*pprof.Function{},
		locations: make([]*pprof.Location, len(p.Locations)), labels: make([]map[string][]string, len(p.Groups)),
	}
	for _, note := range p.Notes {
		b.to.Comments = append(b.to.Comments, shown(note))
	}
	if program := b.program(); program != nil {
		b.mapping(program)
	}
	for i := range p.Events {
		b.addEvent(i)
	}
	return b.to.Write(w)
}

// program returns a location in the busiest object that is no library, or nil.
// pprof takes the first mapping for the program.
func (b *pprofBuilder) program() (busiest *profile.Location) {
	counts := make([]uint64, len(b.from.Locations))
	for _, e := range b.from.Events {
		for i := range e.Stacks {
			for frame := range e.Stacks[i].Depth() {
				counts[e.Stacks[i].Frame(frame)] += e.Stacks[i].Samples
			}
		}
	}
	byObject := map[string]uint64{}
	for i, n := range counts {
		if l := &b.from.Locations[i]; !l.Kernel && strings.HasPrefix(l.Object, "/") && !strings.HasPrefix(l.Object, "//") && !strings.Contains(l.ObjectName(), ".so") {
			if byObject[l.Object] += n; busiest == nil || byObject[l.Object] > byObject[busiest.Object] {
				busiest = l
			}
		}
	}
	return busiest
}

// addEvent gives an event two values: its samples and its weight.
func (b *pprofBuilder) addEvent(index int) {
	e, samples, unit := b.from.Events[index], "samples", "count"
	if len(b.from.Events) > 1 {
		samples = e.Name + "_samples"
	}
	if e.Nanoseconds {
		unit = "nanoseconds"
	}
	b.to.SampleType = append(b.to.SampleType, &pprof.ValueType{Type: shown(samples), Unit: "count"}, &pprof.ValueType{Type: shown(e.Name), Unit: unit})
	for i := range e.Stacks {
		s := &e.Stacks[i]
		sample := &pprof.Sample{Location: make([]*pprof.Location, s.Depth()), Value: make([]int64, 2*len(b.from.Events)), Label: b.labelsOf(s.Group())}
		sample.Value[2*index], sample.Value[2*index+1] = int64(s.Samples), int64(s.Weight)
		for frame := range sample.Location {
			sample.Location[frame] = b.location(s.Frame(frame))
		}
		b.to.Sample = append(b.to.Sample, sample)
	}
}

func (b *pprofBuilder) labelsOf(group int) map[string][]string {
	if b.labels[group] == nil {
		b.labels[group] = map[string][]string{}
		for _, k := range b.from.Keys {
			if k < profile.Object {
				b.labels[group][k.String()] = []string{shown(cmp.Or(b.from.Groups[group].Value(k), profile.Unknown))}
			}
		}
	}
	return b.labels[group]
}

func (b *pprofBuilder) location(index int) *pprof.Location {
	if b.locations[index] != nil {
		return b.locations[index]
	}
	l := &b.from.Locations[index]
	key := [2]string{l.Name(), l.File}
	if b.functions[key] == nil {
		// There is no system name, since pprof would shorten a name that equals it.
		b.functions[key] = &pprof.Function{ID: uint64(len(b.functions) + 1), Name: shown(l.Name()), Filename: shown(l.File)}
		b.to.Function = append(b.to.Function, b.functions[key])
	}
	b.locations[index] = &pprof.Location{
		ID: uint64(len(b.to.Location) + 1), Mapping: b.mapping(l), Address: l.Offset,
		Line: []pprof.Line{{Function: b.functions[key], Line: int64(l.Line)}},
	}
	b.to.Location = append(b.to.Location, b.locations[index])
	return b.locations[index]
}

// mapping starts at 0, so that addresses are offsets: each process loads an object elsewhere.
func (b *pprofBuilder) mapping(l *profile.Location) *pprof.Mapping {
	key := [2]string{l.Object, l.BuildID}
	if b.mappings[key] == nil && l.Object != "" {
		b.mappings[key] = &pprof.Mapping{
			ID: uint64(len(b.mappings) + 1), Limit: math.MaxUint64, File: shown(l.Object), BuildID: shown(l.BuildID),
			// These keep pprof from looking for names itself, in files that may have changed.
			HasFunctions: true, HasFilenames: true, HasLineNumbers: true,
		}
		b.to.Mapping = append(b.to.Mapping, b.mappings[key])
	}
	return b.mappings[key]
}
