// Package profile adds up the cost of each distinct stack. Any events with stacks
// can feed a profile: the samples of a perf.data, or a trace, live or replayed.
package profile

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"strings"

	"sysreel/internal/event"
)

// Granularity says which addresses are one location.
type Granularity uint8

// The granularities.
const (
	// Functions merges the addresses of a function. An address in no known function stays apart.
	Functions Granularity = iota
	// Names merges the functions of one name in an object, and all its addresses in no known function.
	Names
	// Addresses merges nothing.
	Addresses
)

// DefaultBudget is how many bytes of stacks a profile keeps unless it is told otherwise.
const DefaultBudget = 512 << 20

// Options say how a profile tells stacks apart.
type Options struct {
	Keys        []Key
	Granularity Granularity
	// Budget bounds the memory of the stacks, or is 0 for DefaultBudget. Past it, a new
	// stack keeps only its innermost frame. A quarter further, it keeps only its cost.
	Budget int
}

// Profile is the distinct stacks of some events.
type Profile struct {
	Options
	Events []*Event
	// A Stack refers to these by index.
	Groups    []Group
	Locations []Location

	// Command is the command line that was profiled, if that is known.
	Command []string
	// Start is the Unix time of the first event in nanoseconds, or 0 if that is not known.
	Start, Duration int64
	// Lost and Filtered count the events that never reached the profile.
	Lost, Filtered uint64
	// Notes are what a reader of the profile must know.
	Notes []string

	groupIndex    map[Group]uint32
	lastThread    Group
	lastGroup     uint32
	locationIndex map[Location]uint32
	// cache spares most frames the hashing of their names.
	cache     [1 << cacheBits]cachedFrame
	key       []byte
	size      int
	truncated uint64
}

const cacheBits = 13

type cachedFrame struct {
	addr, objectOffset      uint64
	symbol, object, buildID string
	file                    string
	line                    int
	inlined                 bool
	location                uint32
}

// Event is one kind of thing that is counted.
type Event struct {
	Name string
	// Nanoseconds says that its weights are times.
	Nanoseconds bool
	Total       Cost
	// Hidden is what a selection has left out of Total, though shares are of it too.
	Hidden Cost
	Stacks []Stack
	index  map[string]uint32
}

// Cost is a number of samples and the sum of their weights.
type Cost struct{ Samples, Weight uint64 }

// Add adds other to c.
func (c *Cost) Add(other Cost) { c.Samples, c.Weight = c.Samples+other.Samples, c.Weight+other.Weight }

// Percent returns the share that c has of the weight of whole.
func (c Cost) Percent(whole Cost) float64 {
	return 100 * float64(c.Weight) / float64(max(whole.Weight, 1))
}

// Stack is a distinct stack of one group. It has at least one frame.
type Stack struct {
	Cost
	// key has the index of the group and then those of the locations, innermost
	// first. A flat string takes a tenth of the memory of a path in a tree.
	key string
}

const indexSize = 3

func appendIndex(key []byte, i uint32) []byte { return append(key, byte(i), byte(i>>8), byte(i>>16)) }

func (s *Stack) index(i int) int {
	b := s.key[indexSize*i:][:indexSize]
	return int(b[0]) | int(b[1])<<8 | int(b[2])<<16
}

// Group returns an index into Profile.Groups.
func (s *Stack) Group() int { return s.index(0) }

// Depth returns the number of frames.
func (s *Stack) Depth() int { return len(s.key)/indexSize - 1 }

// Frame returns an index into Profile.Locations. Frame 0 is the innermost.
func (s *Stack) Frame(i int) int { return s.index(i + 1) }

func (s *Stack) truncated() bool { return s.Frame(s.Depth()-1) == overBudgetLocation }

// Location is code at the profile's granularity.
type Location struct {
	Symbol, Object, BuildID string
	// Offset is into the object, or is the address if that has no offsets.
	Offset uint64
	// SymbolOffset is into the function. It is set only for Addresses.
	SymbolOffset uint64
	Kernel       bool
	Language     event.Language
	// Inlined is set only when functions are merged.
	Inlined bool
	// Bounded is set only when names are merged. It says that the function has no name and starts at Offset.
	Bounded bool
	File    string
	Line    int
}

// Unknown stands for a name that is not known.
const Unknown = "[unknown]"

// ObjectName returns the last element of the object's path.
func (l *Location) ObjectName() string { return path.Base(cmp.Or(l.Object, Unknown)) }

// Name returns the symbol, or else the object in brackets.
func (l *Location) Name() string {
	if l.Symbol != "" {
		return l.Symbol
	}
	if l.Bounded {
		return fmt.Sprintf("[%s+%#x]", strings.Trim(l.ObjectName(), "[]"), l.Offset)
	}
	if name := l.ObjectName(); name[0] != '[' {
		return "[" + name + "]"
	}
	return l.ObjectName()
}

// Every profile starts with these, which stand for frames and threads that it does not have.
const (
	overBudgetLocation = iota
	cutLocation

	overBudgetGroup = 0
	overBudgetName  = "[over budget]"
)

// New returns an empty profile.
func New(o Options) *Profile {
	o.Budget = min(cmp.Or(o.Budget, DefaultBudget), 2*DefaultBudget) // so that indexes fit
	return &Profile{
		Options:    o,
		Groups:     []Group{{overBudgetName, overBudgetName, math.MaxUint32, math.MaxUint32, math.MaxUint32}},
		Locations:  []Location{overBudgetLocation: {Symbol: overBudgetName}, cutLocation: {Symbol: "..."}},
		groupIndex: map[Group]uint32{}, locationIndex: map[Location]uint32{},
	}
}

// AddEvent adds a kind of event, which has no stacks yet.
func (p *Profile) AddEvent(name string, nanoseconds bool) *Event {
	e := &Event{Name: name, Nanoseconds: nanoseconds, index: map[string]uint32{}}
	p.Events = append(p.Events, e)
	return e
}

// Path is frames as one profile knows them, innermost first. Paths can be joined
// by append, and a source that meets the same frames again can keep theirs.
type Path []byte

// AppendFrames adds frames to a path.
func (p *Profile) AppendFrames(path Path, frames ...event.Frame) Path {
	for i := range frames {
		path = appendIndex(path, p.locationOf(&frames[i]))
	}
	return path
}

// AppendCut adds the frame that says that a stack goes on.
func (path Path) AppendCut() Path { return appendIndex(path, cutLocation) }

// Add counts one occurrence of an event, whose path must not be empty. It
// allocates only for a stack that is new.
func (p *Profile) Add(e *Event, g *Group, weight uint64, path Path) {
	key := append(appendIndex(p.key[:0], p.groupOf(g)), path...)
	p.key = key

	i, known := e.index[string(key)]
	if !known && p.size > p.Budget {
		key = p.truncate(key)
		i, known = e.index[string(key)]
	}
	if !known {
		const overhead = 96 // of a Stack and its entry in the index
		i = uint32(len(e.Stacks))
		e.Stacks = append(e.Stacks, Stack{key: string(key)})
		e.index[e.Stacks[i].key] = i
		p.size += len(key) + overhead
	}
	if p.size > p.Budget && e.Stacks[i].truncated() {
		p.truncated++
	}
	c := Cost{1, weight}
	e.Stacks[i].Add(c)
	e.Total.Add(c)
}

// full reports whether even the room for truncated stacks is used up.
func (p *Profile) full() bool { return p.size > p.Budget+p.Budget/4 }

// truncate shortens the key of a stack for which there is no room.
func (p *Profile) truncate(key []byte) []byte {
	const groupAndLeaf = 2 * indexSize
	switch {
	case p.full():
		key = appendIndex(appendIndex(key[:0], overBudgetGroup), overBudgetLocation)
	case len(key) == groupAndLeaf:
		return key
	default:
		key = appendIndex(key[:groupAndLeaf], overBudgetLocation)
	}
	return key
}

func (p *Profile) groupOf(whole *Group) uint32 {
	if *whole == p.lastThread && p.lastGroup != overBudgetGroup {
		return p.lastGroup
	}
	g := whole.only(p.Keys)
	if p.lastThread = *whole; g == p.Groups[p.lastGroup] {
		return p.lastGroup
	}
	i, known := p.groupIndex[g]
	if !known && !p.full() {
		i = uint32(len(p.Groups))
		p.Groups, p.groupIndex[g] = append(p.Groups, g), i
		p.size += 192 + len(g.Comm) + len(g.Cgroup)
	}
	p.lastGroup = i
	return i
}

func (p *Profile) locationOf(f *event.Frame) uint32 {
	// The functions that are inlined at an address mostly differ in these.
	c := &p.cache[(f.Addr+uint64(len(f.Symbol))<<32+uint64(f.Line)<<44)*0x9e3779b97f4a7c15>>(64-cacheBits)]
	if c.addr != f.Addr || c.objectOffset != f.ObjectOffset || c.location == 0 || c.symbol != f.Symbol || c.object != f.Object || c.buildID != f.BuildID ||
		c.inlined != f.Inlined || c.line != f.Line || c.file != f.File {
		*c = cachedFrame{f.Addr, f.ObjectOffset, f.Symbol, f.Object, f.BuildID, f.File, f.Line, f.Inlined, p.intern(f)}
	}
	return c.location
}

func (p *Profile) intern(f *event.Frame) uint32 {
	l, offset := Location{Symbol: f.Symbol, Object: f.Object, Kernel: f.InKernel()}, f.ObjectOffset
	if f.Object == "" || f.InKernel() {
		offset = f.Addr
	}
	switch p.Granularity {
	case Functions:
		if l.Inlined = f.Inlined; !f.Inlined {
			l.Offset = offset - f.Offset
		}
	case Names:
		if l.Bounded = f.Bounded; f.Bounded {
			l.Offset = offset - f.Offset
		}
	case Addresses:
		l.BuildID, l.Offset, l.File, l.Line = f.BuildID, offset, f.File, f.Line
		l.SymbolOffset = f.Offset
	}
	if f.Language != 0 {
		// Such a function has no lasting address. Its file tells it from others of its name.
		l = Location{Symbol: f.Symbol, Object: f.Language.String(), Language: f.Language}
		if p.Granularity != Names {
			l.File = f.File
		}
		if p.Granularity == Addresses {
			l.Line = f.Line
		}
	}
	i, known := p.locationIndex[l]
	if !known && !p.full() {
		i = uint32(len(p.Locations))
		p.Locations, p.locationIndex[l] = append(p.Locations, l), i
		p.size += 320 + len(l.Symbol) + len(l.File)
	}
	return i
}

// Finish drops the events that never occurred, and frees what only Add needs.
func (p *Profile) Finish() {
	all := p.Events
	p.Events, p.groupIndex, p.locationIndex = nil, nil, nil
	for _, e := range all {
		if e.index = nil; e.Total.Samples > 0 {
			p.Events = append(p.Events, e)
		}
	}
	if p.truncated > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("there are more distinct stacks than fit into %d MiB: the frames of %d samples are shown as %s; --max-stack makes stacks shorter",
			p.Budget>>20, p.truncated, overBudgetName))
	}
}
