package digest

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"sysreel/internal/event"
)

// maxPathSteps is how many threads a critical path keeps apart.
const maxPathSteps = 512

// criticalPath finds the chain of threads that decided how long a command took.
//
// That chain leads from the command's end back through the wakers and parents. To keep no
// history, it is built forwards: each thread holds the chain that leads to its present, and
// takes over that of the thread that starts it or ends a long wait of its.
type criticalPath struct {
	threads cache[event.Identity, *pathThread]
	// ended has the threads that are gone. A thread wakes its parent only after its last span.
	ended cache[event.Identity, *pathThread]
	// command is the launched process, and last the one of its threads that has got furthest.
	command event.Identity
	last    *pathThread
}

type pathThread struct {
	// own is its step so far, which ends at end.
	own pathStep
	end uint64
	// offer is the chain of the thread that has woken or started it, as of offeredAt.
	offer     *pathStep
	offeredAt uint64
}

// A pathStep is never changed once another refers to it.
type pathStep struct {
	before *pathStep
	// who has the thread's last name and command.
	who                        *event.PathStep
	start                      uint64
	running, runnable, blocked uint64
	longest                    uint64
	call, object               string
	// added counts the steps since the chain was last shortened.
	added int
}

func (p *criticalPath) thread(id event.Identity) *pathThread {
	th, known := p.threads.get(id)
	if !known {
		th = &pathThread{own: pathStep{who: &event.PathStep{}}}
		p.threads.put(id, th)
	}
	return th
}

func (p *criticalPath) add(s *event.Span) {
	th := p.thread(s.Thread())
	own, woken := &th.own, s.Start+s.Unexplained+s.Blocked
	if th.end == 0 {
		th.follow(th.offer, s.Start)
	}
	if chain := p.chainOfWaker(th, s, woken); chain != nil {
		th.follow(chain, woken)
	} else {
		own.blocked += s.Unexplained + s.Blocked
		if s.Waits > 0 && s.Blocked > own.longest {
			own.longest, own.call, own.object = s.Blocked, s.Wait.Name(), string(s.Wait.AppendObject(nil))
		}
	}
	if own.blocked += s.Throttled; s.Throttled > own.longest {
		own.longest, own.call, own.object = s.Throttled, event.CauseThrottled.String(), ""
	}
	own.running, own.runnable, own.who.Task, th.end = own.running+s.Running, own.runnable+s.Runnable, s.Task, s.End()
	if len(s.Command) > 0 {
		line, whole := bytes.CutSuffix(s.Command, []byte{0})
		own.who.Argv, own.who.Cut = strings.Split(string(line), "\x00"), !whole
	}

	if s.Wakes.ID != 0 {
		other := p.thread(s.Beside(s.Wakes.ID, s.Wakes.Birth))
		other.offer, other.offeredAt = th.chain(), th.end
	}
	if p.last == nil {
		p.command = s.Process()
	}
	if s.Process() == p.command && (p.last == nil || th.end >= p.last.end) {
		p.last = th
	}
	if s.Last {
		p.threads.drop(s.Thread())
		p.ended.put(s.Thread(), th)
	}
}

// chainOfWaker returns the chain that a span's wait leads back to, or nil if that is the thread's own.
func (p *criticalPath) chainOfWaker(th *pathThread, s *event.Span, woken uint64) *pathStep {
	waker := &s.Wait.Waker
	if s.Waits != 1 || s.Blocked < event.LongWait || s.Wait.Ending != event.WokenByTask {
		return nil
	}
	if offer := th.offer; offer != nil && offer.who.TID == waker.TID && th.offeredAt > s.Start {
		return offer
	}
	gone, known := p.ended.get(s.Beside(waker.TID, waker.ThreadBirth))
	if !known || gone.end > woken {
		return nil
	}
	// The kernel has spent the rest on taking the thread down.
	chain := gone.chain()
	chain.running += woken - gone.end
	return chain
}

// follow starts a new step of the thread after a chain, which may be nil.
func (th *pathThread) follow(chain *pathStep, at uint64) {
	if th.own, th.offer = (pathStep{before: chain, who: th.own.who, start: at}), nil; chain != nil {
		th.own.added = chain.added + 1
	}
}

// chain returns the thread's chain as it is now.
func (th *pathThread) chain() *pathStep {
	if th.own.added > maxPathSteps {
		steps := mergeSteps(th.own.before, maxPathSteps)
		for i := 1; i < len(steps); i++ {
			steps[i].before = &steps[i-1]
		}
		th.own.before, th.own.added = &steps[len(steps)-1], 0
	}
	return new(th.own)
}

func (s *pathStep) total() uint64 { return s.running + s.runnable + s.blocked }

func (s *pathStep) add(other *pathStep) {
	s.start = min(s.start, other.start)
	s.running, s.runnable, s.blocked = s.running+other.running, s.runnable+other.runnable, s.blocked+other.blocked
	if other.longest > s.longest {
		s.longest, s.call, s.object = other.longest, other.call, other.object
	}
}

// mergeSteps returns a step for each thread of a chain, oldest first. Past the most longest,
// the threads share a last step that has no name.
func mergeSteps(chain *pathStep, most int) (steps []pathStep) {
	index := map[*event.PathStep]int{}
	rest := pathStep{start: chain.start}
	for s := chain; s != nil; s = s.before {
		at, known := index[s.who]
		switch {
		case s.who == nil:
			rest.add(s)
			continue
		case !known:
			at, index[s.who], steps = len(steps), len(steps), append(steps, pathStep{who: s.who, start: s.start})
		}
		steps[at].add(s)
	}
	slices.SortStableFunc(steps, func(a, b pathStep) int { return cmp.Compare(b.total(), a.total()) })
	steps, short := cut(steps, most)
	for i := range short {
		rest.add(&short[i])
	}
	slices.SortStableFunc(steps, func(a, b pathStep) int { return cmp.Compare(a.start, b.start) })
	if rest.total() > 0 || len(steps) == 0 {
		steps = append(steps, rest)
	}
	return steps
}

// steps returns the path to the end of the command, or of the trace.
func (p *criticalPath) steps(most int) (path []event.PathStep) {
	if p.last == nil {
		return nil
	}
	for _, s := range mergeSteps(&p.last.own, cmp.Or(most, maxPathSteps)) {
		var step event.PathStep
		if s.who != nil {
			step = *s.who
		}
		step.Start, step.Running, step.Runnable, step.Blocked, step.Call, step.Object = s.start, s.running, s.runnable, s.blocked, s.call, s.object
		path = append(path, step)
	}
	return path
}
