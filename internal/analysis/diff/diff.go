// Package diff says what differs between two runs of a program. It compares what each
// run did, and not when or how often. Processes are matched by their place in the tree
// and their command. Calls are pooled by the name of their program, so that it does not
// matter which thread or which of several like workers made one.
package diff

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"sysreel/internal/abi"
	"sysreel/internal/event"
)

// Input is one of the two runs.
type Input struct {
	*event.Run
	// HasCall reports whether calls of that name were recorded.
	HasCall func(name string) bool
	// Partial says that calls which were selected may be missing all the same.
	Partial bool
}

// Kind says what a Difference is about.
type Kind string

// The kinds.
const (
	Command     Kind = "command"
	Environment Kind = "environment"
	Exit        Kind = "exit"
	Process     Kind = "process"
	Program     Kind = "program"
	Library     Kind = "library"
	File        Kind = "file"
	Call        Kind = "call"
	Peer        Kind = "peer"
)

// Pair holds something of run A and of run B.
type Pair[T any] [2]T

// Difference is one thing in which the runs differ. Its strings hold the traced
// programs' bytes as they are.
type Difference struct {
	Kind Kind
	// Program is the name of the processes in which it was found, or "".
	Program string
	// Subject is what differs, such as a call with its path, and In is how each run has it.
	Subject string
	In      Pair[string]
	// Others are further subjects that differ in the same way.
	Others []string
	// Why is the reason for a failure, if a recording has it.
	Why string
	// Uncertain says that it rests on the absence of something from a run that is partial.
	Uncertain bool

	step uint64
}

// Growth is time that run B spent and run A did not.
type Growth struct {
	// Call is "" for the time between calls.
	Program, Call, Object string
	Time                  Pair[uint64]
}

// Result is a whole comparison.
type Result struct {
	// Differences are in the order in which the runs came to them.
	Differences []Difference
	Duration    Pair[uint64]
	// Grown has the largest growth first.
	Grown []Growth
	// Directories are the working directories, if those differ. They are taken as one.
	Directories Pair[string]
	// Moved has the peers that differ only in a port that the kernel did not pick.
	Moved []Pair[string]
	// Temporary counts the names that were taken as random.
	Temporary int
	// Limits are sentences on what the recordings lack. Compare leaves them to its caller.
	Limits []string
}

// TakenAsEqual says in words what differs and is no difference.
func (r *Result) TakenAsEqual() (list []string) {
	if r.Directories[0] != "" {
		list = append(list, fmt.Sprintf("the working directories %s and %s", r.Directories[0], r.Directories[1]))
	}
	for _, peers := range r.Moved {
		list = append(list, fmt.Sprintf("the peers %s and %s", peers[0], peers[1]))
	}
	if r.Temporary > 0 {
		list = append(list, fmt.Sprintf("the names of temporary files (%d)", r.Temporary))
	}
	return list
}

func errnoName(errno int) string {
	name, _ := abi.Errno(errno)
	return cmp.Or(name, fmt.Sprint("error ", errno))
}

// side is a run in the course of a comparison.
type side struct {
	Input
	index int
	other *side
	names *normalizer
	roots []*node
	nodes []*node // by index into Processes
	// alias maps the name of a program to the name that it has in the other run.
	alias map[string]string
	facts *factIndex
}

type comparison struct {
	Result
	sides Pair[*side]
	// variables has the changes to the environment that have been reported.
	variables map[[3]string]bool
}

// Compare compares two runs.
func Compare(a, b Input) *Result {
	c := &comparison{sides: Pair[*side]{{Input: a}, {Input: b, index: 1}}, variables: map[[3]string]bool{}}
	c.sides[0].other, c.sides[1].other = c.sides[1], c.sides[0]
	c.Duration = Pair[uint64]{a.Duration, b.Duration}
	if a.Directory != b.Directory && a.Directory != "" && b.Directory != "" {
		c.Directories = Pair[string]{a.Directory, b.Directory}
	}
	for i, names := range newNormalizers(a.Run, b.Run) {
		c.sides[i].names, c.sides[i].alias = names, map[string]string{}
		c.sides[i].plant()
		c.Temporary += names.temporary
	}
	c.compareProcesses(c.sides[0].roots, c.sides[1].roots, nil)
	forBoth(func(i int) { c.sides[i].indexFacts() })
	c.compareFacts()
	c.comparePeers()
	c.compareTimes()
	slices.SortStableFunc(c.Differences, func(a, b Difference) int { return cmp.Compare(a.step, b.step) })
	return &c.Result
}

// forBoth does a job for each run at once.
func forBoth(job func(i int)) {
	var second sync.WaitGroup
	second.Go(func() { job(1) })
	job(0)
	second.Wait()
}

func (c *comparison) report(d Difference) { c.Differences = append(c.Differences, d) }

// pair puts what this side has, and what the other has, into their places.
func (s *side) pair(own, others string) (p Pair[string]) {
	p[s.index], p[s.other.index] = own, others
	return p
}
