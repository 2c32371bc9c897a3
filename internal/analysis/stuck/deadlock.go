package stuck

import (
	"cmp"
	"slices"
)

// graph says who waits for whom.
type graph struct {
	threads   []*Thread
	byID      map[int]*Thread
	byProcess map[int][]*Thread // those that have not ended
}

// findDeadlocks returns the cycles that nobody outside them can end, and then
// those that only another thread of one of their processes could.
func findDeadlocks(threads []*Thread) (found []Deadlock) {
	g := graph{threads: threads, byID: map[int]*Thread{}, byProcess: map[int][]*Thread{}}
	for _, t := range threads {
		if !t.status.ended() {
			g.byID[t.TID], g.byProcess[t.PID] = t, append(g.byProcess[t.PID], t)
		}
	}
	certain := g.blocked(false)
	for _, cycle := range g.cycles(certain) {
		found = append(found, Deadlock{Threads: cycle, Unless: otherWayOut(cycle)})
	}
	likely := g.blocked(true)
	for t := range certain {
		delete(likely, t)
	}
	for _, cycle := range g.cycles(likely) {
		// Two programs whose reading threads wait for each other's data are just idle.
		if slices.ContainsFunc(cycle, func(t *Thread) bool { return t.Waits[0].Kind.isLock() }) ||
			!slices.ContainsFunc(cycle, func(t *Thread) bool { return t.Waits[0].reads }) {
			found = append(found, Deadlock{Threads: cycle, Unless: "another thread of these processes acts"})
		}
	}
	return found
}

// otherWayOut says what other than a thread might still end a cycle.
func otherWayOut(cycle []*Thread) string {
	for _, t := range cycle {
		switch w := &t.Waits[0]; {
		case w.Unknown != "":
			return "a holder that was not found acts"
		case w.Kind == UnixSocket || w.Kind == TCP:
			return "one of the sockets has a timeout"
		}
	}
	return ""
}

// members returns the threads that could act for a party.
func (g *graph) members(p Party) []*Thread {
	if p.TID == 0 {
		return g.byProcess[p.PID]
	}
	if t := g.byID[p.TID]; t != nil {
		return []*Thread{t}
	}
	return nil
}

// blocked returns the greatest set of threads that wait only for each other. A process
// counts as blocked if all its threads are. If lenient is set, one blocked thread is
// enough when the waiter is in another process.
func (g *graph) blocked(lenient bool) map[*Thread]bool {
	set, inSet := map[*Thread]bool{}, map[int]int{} // inSet counts the threads of set by process.
	for _, t := range g.threads {
		if len(t.Waits) == 1 && !t.Watching && !t.Timed && !t.Woke {
			set[t] = true
			inSet[t.PID]++
		}
	}
	canAct := func(waiter *Thread, p Party) bool {
		if p.TID != 0 {
			return !set[g.byID[p.TID]]
		}
		return inSet[p.PID] == 0 || inSet[p.PID] < len(g.byProcess[p.PID]) && (!lenient || p.PID == waiter.PID)
	}
	for changed := true; changed; {
		changed = false
		for _, t := range slices.Backward(g.threads) { // children first, which frees a tree in one round
			if set[t] && !slices.ContainsFunc(t.Waits[0].Holders, func(parties []Party) bool {
				return !slices.ContainsFunc(parties, func(p Party) bool { return canAct(t, p) })
			}) {
				delete(set, t)
				inSet[t.PID]--
				changed = true
			}
		}
	}
	return set
}

// cycles returns the strongly connected components of a set that have a cycle,
// by Tarjan's algorithm. Threads that merely queue behind one are in none.
func (g *graph) cycles(set map[*Thread]bool) (cycles [][]*Thread) {
	order, low, onStack := map[*Thread]int{}, map[*Thread]int{}, map[*Thread]bool{}
	var stack []*Thread
	var visit func(t *Thread)
	visit = func(t *Thread) {
		order[t] = len(order) + 1
		low[t], onStack[t] = order[t], true
		base, loops := len(stack), false
		stack = append(stack, t)
		for _, next := range g.awaited(t, set) {
			loops = loops || next == t
			if order[next] == 0 {
				visit(next)
				low[t] = min(low[t], low[next])
			} else if onStack[next] {
				low[t] = min(low[t], order[next])
			}
		}
		if low[t] != order[t] {
			return
		}
		component := slices.Clone(stack[base:])
		stack = stack[:base]
		for _, member := range component {
			onStack[member] = false
		}
		if len(component) > 1 || loops {
			cycles = append(cycles, component)
		}
	}
	for _, t := range g.threads {
		if set[t] && order[t] == 0 {
			visit(t)
		}
	}
	slices.SortFunc(cycles, func(a, b []*Thread) int { return cmp.Compare(a[0].TID, b[0].TID) })
	return cycles
}

// awaited returns the threads of a set that keep t waiting.
func (g *graph) awaited(t *Thread, set map[*Thread]bool) (threads []*Thread) {
	for _, parties := range t.Waits[0].Holders {
		var some []*Thread
		for _, p := range parties {
			before := len(some)
			for _, member := range g.members(p) {
				if set[member] {
					some = append(some, member)
				}
			}
			if len(some) == before { // this party can act, so these holders are not in the way
				some = nil
				break
			}
		}
		threads = append(threads, some...)
	}
	return threads
}
