package digest

import (
	"math/rand/v2"
	"testing"

	"sysreel/internal/event"
)

func timedTask(id uint32, name string) event.Task {
	t := event.Task{PID: id, TID: id}
	copy(t.Comm[:], name)
	return t
}

func checkSum(t *testing.T, a *event.ThreadTime) {
	t.Helper()
	sum := a.Running + a.Runnable
	for _, b := range a.Blocked {
		sum += b.Total
	}
	if sum != a.Wall {
		t.Errorf("thread %d: the rows have %d ns of %d", a.TID, sum, a.Wall)
	}
}

func TestNoTimeIsLostInFullTables(t *testing.T) {
	for _, most := range []int{0, 3} {
		ts, random := newTimes(), rand.New(rand.NewPCG(1, 2))
		ts.accounts.limits.rows, ts.waits.limits.rows = 16, 32
		var want, got uint64
		for range 5000 {
			s := event.Span{
				Task: timedTask(1+random.Uint32N(40), "worker"), Blocked: random.Uint64N(1e6), Throttled: random.Uint64N(2), Running: random.Uint64N(1e3), Waits: 1,
				Wait: event.Wait{Cause: event.CauseCall, Address: 1 + random.Uint64N(9), Ending: event.WokenByTask, Waker: timedTask(random.Uint32N(30), "waker")},
			}
			want += s.Length()
			ts.add(&s)
		}
		times := ts.take(most, true)
		for _, a := range append(times.Threads, times.Other) {
			checkSum(t, &a)
			got += a.Wall
		}
		for _, g := range times.Groups {
			checkSum(t, &g)
		}
		if got != want || times.Other.Threads == 0 {
			t.Errorf("%d ns of %d, with %d threads folded", got, want, times.Other.Threads)
		}
	}
}

func TestOnlyAGapAfterALossIsUnexplained(t *testing.T) {
	ts, task := newTimes(), timedTask(1, "a")
	ts.add(&event.Span{Task: task, Start: 10, Running: 5})
	ts.add(&event.Span{Task: task, Start: 20, Running: 5})
	ts.losses++
	ts.add(&event.Span{Task: task, Start: 32, Running: 5})
	if a := ts.take(0, true).Threads[0]; a.Wall != 22 || a.Blocked[0].Cause != event.CauseUnexplained || a.Blocked[0].Total != 7 {
		t.Errorf("got %+v", a)
	}
}

func TestAWaitFindsItsRequestInEitherOrder(t *testing.T) {
	ts, task := newTimes(), timedTask(1, "client")
	ts.requests.wanted = true
	wait := func(start, blocked uint64) {
		ts.add(&event.Span{Task: task, Start: start, Blocked: blocked, Waits: 1, Wait: event.Wait{Cause: event.CauseCall, FD: &event.FD{Kind: event.Socket, Inode: 7}}})
	}
	request := func(operation string, socket, start, end uint64) {
		ts.requests.request(&event.Sample{Task: task, Request: &event.Request{Operation: operation, Socket: socket, Start: start, End: end}})
	}
	wait(1, 5)
	wait(110, 30)
	request("elsewhere", 8, 100, 150)
	request("first", 7, 100, 150)
	request("second", 7, 200, 300)
	wait(210, 80)
	got := ts.take(0, true).Threads[0].Blocked[0].Requests
	if len(got) != 2 || got[0] != (event.AwaitedRequest{Operation: "second", Total: 80}) || got[1] != (event.AwaitedRequest{Operation: "first", Total: 30}) {
		t.Errorf("got %+v", got)
	}
}

// A shell runs more commands in turn than a path has room for.
func TestALongCriticalPathStaysSmallAndWhole(t *testing.T) {
	const commands, own, each = 5 * maxPathSteps, 1000, 2 * event.LongWait
	p, shell, now := &criticalPath{}, timedTask(1, "sh"), uint64(1)
	for i := range uint32(commands) {
		child, ran := timedTask(2+i, "job"), uint64(each)
		if i == 7 {
			ran *= 100
		}
		p.add(&event.Span{Task: shell, Start: now, Running: own, Wakes: child.Thread(), Starts: true})
		now += own
		p.add(&event.Span{Task: child, Start: now, Running: ran, Last: true})
		p.add(&event.Span{Task: shell, Start: now, Blocked: ran, Waits: 1, Wait: event.Wait{Ending: event.WokenByTask, Waker: child}})
		now += ran
	}
	length := 0
	for s := &p.last.own; s != nil; s = s.before {
		length++
	}
	var total, longest uint64
	for _, s := range p.steps(0) {
		if total += s.Total(); s.TID == 9 {
			longest = s.Running
		}
	}
	if total != now-1 || longest != 100*each || length > 2*maxPathSteps+4 {
		t.Errorf("%d ns of %d, %d in the longest job, %d steps held", total, now-1, longest, length)
	}
}
