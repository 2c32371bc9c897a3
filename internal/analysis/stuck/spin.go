package stuck

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/output/text"
	"sysreel/internal/source/perfevent"
	"sysreel/internal/symbol"
)

// maxSampled bounds the running threads that are sampled, since each needs a ring.
const maxSampled = 64

// A Spot is where a running thread was found, in Count of its samples. Those may differ in
// the instruction, and Stack is that of the first.
type Spot struct {
	Count int
	Stack event.Stack
}

// sampleRunning takes a few samples of each running thread. It waits no longer than patience,
// since a thread that is ready to run may get no CPU.
func (q *inspector) sampleRunning(threads []*Thread, kernelFrames bool, patience time.Duration) {
	bursts, skipped := map[*Thread]*perfevent.Burst{}, 0
	for _, t := range threads {
		if t.status.state != 'R' {
			continue
		} else if len(bursts) == maxSampled {
			skipped++
			continue
		}
		if burst, err := perfevent.StartBurst(t.TID, kernelFrames); err == nil {
			bursts[t] = burst
		} else if !errors.Is(err, unix.ESRCH) {
			q.note("running threads could not be sampled: %v", err)
		}
	}
	if skipped > 0 {
		q.note("%s not sampled, since at most %d are", count(skipped, "running thread was", "running threads were"), maxSampled)
	}
	for deadline := time.Now().Add(patience); len(bursts) > 0; {
		time.Sleep(2 * time.Millisecond)
		late := time.Now().After(deadline)
		for t, burst := range bursts {
			if stopped := statusOf(t.PID, t.TID).state != 'R'; burst.Collect() || stopped || late {
				t.samples = burst.Samples
				burst.Close()
				delete(bursts, t)
			}
		}
	}
}

func (s *subject) spots(t *Thread) []Spot {
	var stacks []event.Stack
	for _, sample := range t.samples {
		stacks = append(stacks, s.resolveSample(sample))
	}
	return spotsOf(stacks)
}

// spotsOf groups the stacks that are in the same functions. The most frequent come first.
func spotsOf(stacks []event.Stack) (spots []Spot) {
	for _, stack := range stacks {
		i := slices.IndexFunc(spots, func(other Spot) bool {
			return slices.EqualFunc(other.Stack.Frames, stack.Frames, func(a, b event.Frame) bool { return a.Symbol == b.Symbol && a.Object == b.Object })
		})
		if i < 0 {
			i, spots = len(spots), append(spots, Spot{Stack: stack})
		}
		spots[i].Count++
	}
	slices.SortStableFunc(spots, func(a, b Spot) int { return b.Count - a.Count })
	return spots
}

func (s *subject) resolveSample(sample perfevent.BurstSample) event.Stack {
	stack, regs := sample.Stack, &symbol.Registers{InKernel: sample.InKernel}
	stack.MaxFrames = s.maxFrames
	s.resolver.ResolveSample(uint32(s.pid), &stack, regs)
	n := len(stack.Frames)
	if !stack.Cut || n == 0 || n == s.maxFrames || !strings.HasPrefix(stack.Frames[n-1].Symbol, "runtime.") {
		return stack
	}
	// A sample has a copy of one stack only. Where Go has changed stacks, its frame pointers lead on.
	chain := event.Stack{User: sample.Chain, MaxFrames: s.maxFrames + n}
	s.resolver.ResolveSample(uint32(s.pid), &chain, regs)
	if i := slices.IndexFunc(chain.Frames, func(f event.Frame) bool {
		return f.Addr == stack.Frames[n-1].Addr && f.Symbol == stack.Frames[n-1].Symbol
	}); i >= 0 {
		frames := append(stack.Frames, chain.Frames[i+1:]...)
		stack.Frames, stack.Cut = frames[:min(len(frames), s.maxFrames)], chain.Cut || len(frames) > s.maxFrames
	}
	return stack
}

// appendSpots says in which functions a running thread was found, and shows its usual stack.
func appendSpots(b []byte, t *Thread) []byte {
	b = appendFunctions(b, t.Spots, "")
	if t.LanguageSpots != nil {
		b = appendFunctions(b, t.LanguageSpots, " of its "+t.Stack.Frames[0].Language.String()+" stack")
	}
	return text.AppendStack(b, &t.Stack, frameIndent)
}

func appendFunctions(b []byte, spots []Spot, of string) []byte {
	if spots == nil {
		return b
	}
	var functions []string
	total, counts := 0, map[string]int{}
	for _, spot := range spots {
		name := "an unknown place"
		if len(spot.Stack.Frames) > 0 {
			f := &spot.Stack.Frames[0]
			name = cmp.Or(f.Symbol, f.Object, name)
		}
		if counts[name] == 0 {
			functions = append(functions, name)
		}
		counts[name] += spot.Count
		total += spot.Count
	}
	for i, name := range functions {
		functions[i] = fmt.Sprintf("%d in %s", counts[name], escape(name))
	}
	return fmt.Appendf(b, "  %s%s: %s\n", count(total, "sample", "samples"), of, strings.Join(functions, ", "))
}
