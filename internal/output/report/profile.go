// Package report folds the samples of a recording into a profile, and writes
// that as tables, as folded stacks, as a flame graph or for pprof. It also
// lists samples one by one.
package report

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"

	"sysreel/internal/analysis/samples"
	"sysreel/internal/file/perfdata"
	"sysreel/internal/symbol"
)

// What a profile may hold.
const (
	maxNodes  = 1 << 23
	maxPlaces = 1 << 20
	maxNames  = 128 << 20 // bytes
)

var errTooLarge = errors.New("too many different stacks to keep in memory: narrow them with --max-stack, --pid or --comms")

// Grain says which addresses are one place in a profile.
type Grain uint8

// The grains.
const (
	Functions Grain = iota // those of a function; any other is a place of its own
	Names                  // those of a name in an object, and all of its unnamed ones
	Addresses              // none
)

// Options say what goes into a profile.
type Options struct {
	Selection
	Keys  []Key
	Grain Grain
	// MaxFrames keeps so many of the innermost frames of each stack.
	MaxFrames int
}

// Profile is the stacks of a recording, as a tree for each event.
type Profile struct {
	file    *samples.File
	options Options
	trees   []tree // by event

	// A node's parent comes before it. The children of a root are groups, and all
	// others are frames, outermost first. Node 0 is the parent of roots.
	nodes    []node
	children map[edge]int32

	groups     []group
	groupIndex map[group]int32
	places     []place // from 1 on
	placeIndex map[place]int32
	names      int // the bytes that groups and places hold on to

	byKey [keyCount]bool
	// The group of the last sample.
	recent      group
	recentIndex int32

	first, last uint64 // times
}

type tree struct {
	*perfdata.Event
	root  int32
	total cost
}

// A cost is some samples and the sum of their periods.
type cost struct{ samples, weight uint64 }

func (c *cost) add(o cost) { c.samples, c.weight = c.samples+o.samples, c.weight+o.weight }

func (c cost) share(of cost) float64 { return 100 * float64(c.weight) / float64(max(of.weight, 1)) }

type edge struct {
	parent int32
	// label is the index of a place, or for the child of a root that of a group, inverted.
	label int32
}

type node struct {
	edge
	recent int32 // the child that was last asked for
	self   cost
}

func (n *node) isFrame() bool { return n.label > 0 }

// A group is the threads that the keys do not tell apart. It has only what they ask for.
type group struct {
	comm, cgroup  string
	pid, tid, cpu uint32
}

// A place is code at the profile's grain.
type place struct {
	binary *symbol.Binary // only at the grain of addresses
	object string
	symbol string
	offset uint64
	kernel bool
	file   string
	line   int
}

const unknown = "[unknown]"

func (p *place) objectName() string { return path.Base(cmp.Or(p.object, unknown)) }

// name is the symbol, or else the object in brackets.
func (p *place) name() string {
	if p.symbol != "" {
		return p.symbol
	}
	if name := p.objectName(); name[0] != '[' {
		return "[" + name + "]"
	}
	return p.objectName()
}

// Build reads a file to its end.
func Build(f *samples.File, o Options) (*Profile, error) {
	p := &Profile{
		file: f, options: o, nodes: make([]node, 1), children: map[edge]int32{},
		groupIndex: map[group]int32{}, places: make([]place, 1), placeIndex: map[place]int32{}, recentIndex: -1,
	}
	for _, k := range o.Keys {
		p.byKey[k] = true
	}
	for _, e := range f.Events {
		p.trees = append(p.trees, tree{Event: e, root: int32(len(p.nodes))})
		p.nodes = append(p.nodes, node{})
	}
	selected, err := o.compile(f)
	if err != nil {
		return nil, err
	}
	err = f.Each(func(s *samples.Sample) error {
		if !selected(s) {
			return nil
		}
		return p.add(s)
	})
	if err != nil {
		return nil, err
	}
	p.trees = slices.DeleteFunc(p.trees, func(t tree) bool { return t.total.samples == 0 })
	if len(p.trees) == 0 {
		return nil, p.whyEmpty()
	}
	p.children, p.groupIndex, p.placeIndex = nil, nil, nil
	return p, p.checkKeys()
}

func (p *Profile) whyEmpty() error {
	if slices.ContainsFunc(p.file.Events, func(e *perfdata.Event) bool { return e.Samples > 0 }) {
		return fmt.Errorf("no sample of %s is selected", p.file.Name)
	}
	return fmt.Errorf("%s has no samples", p.file.Name)
}

// Events returns the names of the events that have samples.
func (p *Profile) Events() (names []string) {
	for _, t := range p.trees {
		names = append(names, t.Name)
	}
	return names
}

func (p *Profile) add(s *samples.Sample) error {
	t := &p.trees[s.Event.Index]
	at := p.child(t.root, ^p.groupOf(s))
	if p.options.MaxFrames == 1 {
		at = p.child(at, p.placeOf(s.Code().Code))
	} else {
		frames := s.Frames()
		frames = frames[:min(len(frames), p.options.MaxFrames)]
		// A chain can start elsewhere: with precise sampling, or if it leaves the kernel out.
		own := s.Code()
		for i := len(frames) - 1; i > 0 || i == 0 && frames[0].Kernel != own.Kernel; i-- {
			at = p.child(at, p.placeOf(frames[i].Code))
		}
		at = p.child(at, p.placeOf(own.Code))
	}
	c := cost{1, s.Period}
	p.nodes[at].self.add(c)
	t.total.add(c)
	p.first, p.last = cmp.Or(p.first, s.Time), s.Time
	if len(p.nodes) > maxNodes || len(p.places)+len(p.groups) > maxPlaces || p.names > maxNames {
		return errTooLarge
	}
	return nil
}

func (p *Profile) child(parent, label int32) int32 {
	if i := p.nodes[parent].recent; p.nodes[i].label == label {
		return i
	}
	e := edge{parent, label}
	i, known := p.children[e]
	if !known {
		i = int32(len(p.nodes))
		p.nodes, p.children[e] = append(p.nodes, node{edge: e}), i
	}
	p.nodes[parent].recent = i
	return i
}

func (p *Profile) groupOf(s *samples.Sample) int32 {
	var g group
	if p.byKey[Comm] {
		g.comm = s.Comm
	}
	if p.byKey[PID] {
		g.pid = s.PID
	}
	if p.byKey[TID] {
		g.tid = s.TID
	}
	if p.byKey[CPU] {
		g.cpu = s.CPU
	}
	if p.byKey[Cgroup] {
		g.cgroup = s.CgroupPath()
	}
	if g == p.recent && p.recentIndex >= 0 {
		return p.recentIndex
	}
	i, known := p.groupIndex[g]
	if !known {
		i = int32(len(p.groups))
		p.groups, p.groupIndex[g] = append(p.groups, g), i
	}
	p.recent, p.recentIndex = g, i
	return i
}

func (p *Profile) placeOf(c *symbol.Code) int32 {
	if c.Mark == 0 {
		c.Mark = p.intern(c)
	}
	return c.Mark
}

func (p *Profile) intern(c *symbol.Code) int32 {
	pl := place{symbol: c.Symbol, kernel: c.Kernel}
	if c.Binary != nil {
		pl.object = c.Binary.Path
	}
	switch p.options.Grain {
	case Functions:
		pl.offset = c.Offset - c.SymbolOffset
	case Addresses:
		pl.binary, pl.offset, pl.file, pl.line = c.Binary, c.Offset, c.File, c.Line
	}
	i, known := p.placeIndex[pl]
	if !known {
		i = int32(len(p.places))
		p.places, p.placeIndex[pl] = append(p.places, pl), i
		p.names += len(pl.symbol)
	}
	return i
}

// owners returns for each node the node of its group, or 0 if it is not in the tree.
func (p *Profile) owners(t *tree) []int32 {
	owners := make([]int32, len(p.nodes))
	for i, n := range p.nodes {
		if owners[i] = owners[n.parent]; n.parent == t.root {
			owners[i] = int32(i)
		}
	}
	return owners
}

func (p *Profile) group(node int32) *group { return &p.groups[^p.nodes[node].label] }
