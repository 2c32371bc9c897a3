package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

const (
	// batch is how many calls a batched workload times together.
	batch = 500
	// pinnedRounds is enough for every tool to meet the machine in its fast phase twice.
	pinnedRounds = 25
)

// quietCall returns the time of one call in the batch at the 20th percentile. That
// leaves out the batches during which the tracer or anything else had the CPU.
func quietCall(printed string, calls int) (float64, error) {
	var batches []float64
	for field := range strings.FieldsSeq(printed) {
		ns, err := strconv.ParseFloat(field, 64)
		if err != nil {
			return 0, err
		}
		batches = append(batches, ns)
	}
	if len(batches)*batch != calls {
		return 0, fmt.Errorf("%d batches for %d calls", len(batches), calls)
	}
	slices.Sort(batches)
	return batches[len(batches)/5] / batch, nil
}

// series is the runs of one workload under one tool. A nil one has no runs.
type series struct {
	n       int
	samples []sample
	// idleCPU is what the tool takes to trace a command that does nothing.
	idleCPU float64
}

// A measure picks a figure from a sample.
type measure func(sample) float64

func wall(one sample) float64  { return one.wall }
func rate(one sample) float64  { return one.rate }
func lines(one sample) float64 { return float64(one.lines) }
func lost(one sample) float64  { return float64(one.lost) }

// values returns the figures of the runs that count.
func (s *series) values(of measure) (values []float64) {
	if s == nil {
		return nil
	}
	for _, one := range s.samples {
		if !one.void && !math.IsNaN(of(one)) {
			values = append(values, of(one))
		}
	}
	return values
}

// median returns that of the runs that count, or NaN if there is none.
func (s *series) median(of measure) float64 { return median(s.values(of)) }

// at returns the figure of one round, or NaN if that has no run that counts.
func (s *series) at(round int, of measure) float64 {
	if s != nil {
		for _, one := range s.samples {
			if one.round == round && !one.void {
				return of(one)
			}
		}
	}
	return math.NaN()
}

// perCall returns the time of a call in the second best round of a batched workload.
// The machine has fast and slow phases, so a median would fall in either, and the
// best round may be a fluke. Of a few rounds, as the peers run, it takes the best.
func (s *series) perCall() float64 {
	values := s.values(func(one sample) float64 { return one.call })
	slices.Sort(values)
	switch {
	case len(values) == 0:
		return math.NaN()
	case len(values) < 5:
		return values[0]
	default:
		return values[1]
	}
}

// cpuPerCall is a measure of the tool's own CPU time, less that of its start and end.
func (s *series) cpuPerCall(w *workload) measure {
	return func(one sample) float64 {
		if one.cpu <= s.idleCPU {
			return math.NaN() // The noise is greater than the figure.
		}
		return (one.cpu - s.idleCPU) / float64(s.n*w.calls)
	}
}

// voided says how many runs do not count, or returns "".
func (s *series) voided() string {
	if s == nil {
		return ""
	}
	void := len(s.samples) - len(s.values(wall))
	if void == 0 {
		return ""
	}
	return fmt.Sprintf(" (%d of %d runs lost events and do not count)", void, len(s.samples))
}

// overRounds returns the median of a figure that is worked out within each round.
// The runs of one round share the machine's phase, so their ratios repeat where
// their times do not. Rounds that give NaN are left out.
func (b *bench) overRounds(figure func(round int) float64) float64 {
	var values []float64
	for round := range b.rounds {
		if v := figure(round); !math.IsNaN(v) {
			values = append(values, v)
		}
	}
	return median(values)
}

// ratio compares one figure of two tools, round by round.
func (b *bench) ratio(ours, theirs *series, of measure) float64 {
	return b.overRounds(func(round int) float64 { return ours.at(round, of) / theirs.at(round, of) })
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	values = slices.Sorted(slices.Values(values))
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}
