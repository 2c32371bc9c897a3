package digest

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"unsafe"

	"sysreel/internal/event"
)

// maxNamed is how many wakers, and how many requests, a row of blocked time keeps.
const maxNamed = 8

// waitLimits bound the rows of blocked time. docs/time.md states them.
var waitLimits = limits{1 << 17, 128 << 20}

// times keeps the account of each thread's wall time.
type times struct {
	accounts *table[account]
	waits    *table[waitRow]
	samples  *table[sampleRow]
	other    event.ThreadTime
	// threads has the threads that have not ended. Unlike their accounts, they outlast a period.
	threads  cache[event.Identity, *timedThread]
	requests awaited
	path     *criticalPath // or nil

	serial uint64
	// losses counts those of the trace. unexplained says that the period has such time.
	losses      uint64
	unexplained bool
	key         []byte
}

type account struct {
	event.ThreadTime
	serial                          uint64
	blocked, throttled, unexplained uint64
	// patient is the time blocked in calls in which threads wait for work, and idle the part
	// of it that no work ended.
	patient, idle uint64
}

type waitRow struct {
	event.BlockedTime
	account *entry[account]
}

type sampleRow struct {
	event.SampledTime
	account *entry[account]
}

type timedThread struct {
	account     *entry[account]
	end, losses uint64
	// unsampled is its running time since the last sample.
	unsampled uint64
}

// beginTimes starts the digest of time if it is asked for and the trace has what it needs.
func (s *Digests) beginTimes(h *event.Header) {
	if s.request.Kinds&Time == 0 || !h.Spans {
		return
	}
	s.times = newTimes()
	if s.times.requests.wanted = h.Requests; h.Launched {
		s.times.path = &criticalPath{}
	}
}

func (s *Digests) Span(span *event.Span) {
	if s.peers != nil {
		s.peers.polled(span)
	}
	if s.times != nil {
		s.since(span.Start)
		s.since(span.End())
		s.times.add(span)
	}
	if s.times != nil && s.breakdown != nil {
		s.breakdown.span(span)
	}
}

func newTimes() *times {
	ts := &times{}
	ts.accounts = newTable(digestLimits, func(a *account) { addTime(&ts.other, a.summed()) },
		func(a *account) uint64 { return a.Wall - a.idle }, func(a *account) uint64 { return a.Running })
	// What these two tables fold stays in the totals of the accounts.
	ts.waits = newTable(waitLimits, func(*waitRow) {}, func(w *waitRow) uint64 { return w.Total })
	ts.samples = newTable(digestLimits, func(*sampleRow) {}, func(s *sampleRow) uint64 { return s.Total })
	return ts
}

func (ts *times) threadOf(s *event.Span) *timedThread {
	id := s.Thread()
	th, known := ts.threads.get(id)
	if !known {
		th = &timedThread{end: s.Start, losses: ts.losses}
		ts.threads.put(id, th)
	}
	if th.account != nil && !th.account.removed {
		ts.accounts.touch(th.account)
		return th
	}
	ts.key = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(ts.key[:0], id.Key()), id.Birth)
	e, isNew := ts.accounts.get(ts.key)
	if th.account = e; isNew {
		ts.serial++
		e.row.serial, e.row.Threads, e.row.Partial = ts.serial, 1, e.partial
	}
	return th
}

func (ts *times) add(s *event.Span) {
	th := ts.threadOf(s)
	a, unexplained := &th.account.row, s.Unexplained
	// A damaged recording lacks whole spans. Any other gap is time that was not selected.
	if th.losses != ts.losses && s.Start > th.end {
		a.Wall, unexplained = a.Wall+s.Start-th.end, unexplained+s.Start-th.end
	}
	th.end, th.losses, ts.unexplained = s.End(), ts.losses, ts.unexplained || unexplained > 0
	a.Task, a.Wall = s.Task, a.Wall+s.Length()
	a.Running, a.Runnable = a.Running+s.Running, a.Runnable+s.Runnable
	a.blocked, a.throttled, a.unexplained = a.blocked+s.Blocked, a.throttled+s.Throttled, a.unexplained+unexplained

	if s.Waits > 0 {
		ts.addWait(th.account, s)
	}
	if th.unsampled += s.Running; len(s.Sampled.Frames) > 0 {
		ts.addSample(th, &s.Sampled.Site()[0])
	}
	if ts.path != nil {
		ts.path.add(s)
	}
	if s.Last {
		ts.threads.drop(s.Thread())
	}
}

func (ts *times) addWait(a *entry[account], s *event.Span) {
	w := &s.Wait
	name := w.Name()
	b := appendStackKey(appendText(binary.AppendUvarint(ts.key[:0], a.row.serial), name), &s.Stack)
	b = binary.AppendUvarint(b, uint64(len(s.Stack.Frames)))
	ts.key = w.AppendObject(b)
	e, isNew := ts.waits.get(ts.key)
	row := &e.row
	if isNew {
		row.account, row.Cause, row.Call, row.Object = a, w.Cause, name, e.key[len(b):]
		row.Stack = event.Stack{Frames: slices.Clone(s.Stack.Frames), Cut: s.Stack.Cut}
		if w.FD != nil {
			row.FD = new(*w.FD)
			row.FD.Name = bytes.Clone(w.FD.Name)
		}
		ts.waits.grow(e, len(row.Object)+len(s.Stack.Frames)*int(unsafe.Sizeof(event.Frame{})))
	}
	row.Total, row.Count = row.Total+s.Blocked, row.Count+uint64(s.Waits)
	switch w.Ending {
	case event.WokenByTask:
		addWaker(&row.BlockedTime, event.Waker{Task: w.Waker, Total: s.Blocked, Count: uint64(s.Waits)})
	case event.WokenByInterrupt:
		row.Interrupted += s.Blocked
	case event.TimedOut:
		row.TimedOut += s.Blocked
	case event.NotWoken:
		row.Unfinished += s.Blocked
	case event.WokenSomehow:
	}
	if is(w.FD, event.Socket) {
		ts.requests.wait(e, s)
	}
	if waitsForWork(w, name) {
		a.row.patient += s.Blocked
		if w.Before || w.Ending == event.TimedOut || w.Ending == event.NotWoken || name == "accept" || name == "accept4" {
			a.row.idle += s.Blocked
		}
	}
}

// waitsForWork reports whether a thread that has nothing to do would wait in that way.
func waitsForWork(w *event.Wait, name string) bool {
	switch name {
	case "futex", "futex_time64", "futex_wait", "futex_waitv", "accept", "accept4", "pause", "rt_sigsuspend", "rt_sigtimedwait",
		"rt_sigtimedwait_time64", "io_getevents", "io_pgetevents", "io_uring_enter", "restart_syscall":
		return true
	}
	return w.Cause == event.CauseKernel || w.Polls && (!is(w.FD, event.Socket) || w.Accepted)
}

// addWaker keeps the wakers that have ended the most time so far.
func addWaker(row *event.BlockedTime, w event.Waker) {
	least := 0
	for i := range row.Wakers {
		old := &row.Wakers[i]
		if old.TID == w.TID && old.ThreadBirth == w.ThreadBirth {
			old.Task, old.Total, old.Count = w.Task, old.Total+w.Total, old.Count+w.Count
			return
		}
		if old.Total < row.Wakers[least].Total {
			least = i
		}
	}
	if len(row.Wakers) < maxNamed {
		row.Wakers = append(row.Wakers, w)
		return
	}
	if row.Wakers[least].Total < w.Total {
		row.Wakers[least], w = w, row.Wakers[least]
	}
	row.OtherWakers += w.Total
}

// addSample charges a function with the thread's running time since its last sample.
func (ts *times) addSample(th *timedThread, f *event.Frame) {
	ts.key = appendFunctionKey(binary.AppendUvarint(ts.key[:0], th.account.row.serial), f)
	e, isNew := ts.samples.get(ts.key)
	if isNew {
		e.row.account, e.row.Frame = th.account, *f
	}
	// Some of that time may belong to an earlier period.
	e.row.Total += min(th.unsampled, th.account.row.Running)
	th.unsampled = 0
}

func appendFunctionKey(b []byte, f *event.Frame) []byte {
	if b = appendText(appendText(b, f.Symbol), f.Object); f.Language != 0 {
		b = appendText(b, f.File)
	}
	return b
}

// summed returns the account with rows for the blocked time that has none yet.
func (a *account) summed() *event.ThreadTime {
	t, folded := a.ThreadTime, a.blocked
	for i := range t.Blocked {
		folded -= t.Blocked[i].Total
	}
	for cause, total := range [...]uint64{event.CauseThrottled: a.throttled, event.CauseUnexplained: a.unexplained, event.CauseFolded: folded} {
		if total > 0 {
			t.Blocked = append(t.Blocked, event.BlockedTime{Cause: event.Cause(cause), Call: event.Cause(cause).String(), Total: total})
		}
	}
	return &t
}

// addTime adds the totals of one account to another, with a row for each cause that is no wait.
func addTime(into, t *event.ThreadTime) {
	into.Threads, into.Wall = into.Threads+t.Threads, into.Wall+t.Wall
	into.Running, into.Runnable = into.Running+t.Running, into.Runnable+t.Runnable
	for i := range t.Blocked {
		addCause(into, &t.Blocked[i])
	}
}

func addCause(into *event.ThreadTime, row *event.BlockedTime) {
	cause := row.Cause
	if cause < event.CauseThrottled {
		cause = event.CauseFolded
	}
	at := slices.IndexFunc(into.Blocked, func(b event.BlockedTime) bool { return b.Cause == cause })
	if at < 0 {
		at, into.Blocked = len(into.Blocked), append(into.Blocked, event.BlockedTime{Cause: cause, Call: cause.String()})
	}
	into.Blocked[at].Total += row.Total
}

// sortTime puts the rows of an account in order, and folds those past the first most.
func sortTime(t *event.ThreadTime, most int) {
	for i := range t.Blocked {
		row := &t.Blocked[i]
		slices.SortStableFunc(row.Wakers, func(a, b event.Waker) int { return cmp.Compare(b.Total, a.Total) })
		slices.SortStableFunc(row.Requests, func(a, b event.AwaitedRequest) int { return cmp.Compare(b.Total, a.Total) })
	}
	slices.SortStableFunc(t.Blocked, func(a, b event.BlockedTime) int { return cmp.Compare(b.Total, a.Total) })
	slices.SortStableFunc(t.Sampled, func(a, b event.SampledTime) int { return cmp.Compare(b.Total, a.Total) })
	t.Sampled, _ = cut(t.Sampled, most)
	var rest []event.BlockedTime
	t.Blocked, rest = cut(t.Blocked, most)
	for i := range rest {
		addCause(t, &rest[i])
	}
}

// entriesByKey returns the entries of a table by their keys, so that a replay gives the same answer.
func entriesByKey[R any](t *table[R]) []*entry[R] {
	all := make([]*entry[R], 0, len(t.entries))
	for _, e := range t.entries {
		all = append(all, e)
	}
	slices.SortFunc(all, func(a, b *entry[R]) int { return cmp.Compare(a.key, b.key) })
	return all
}

// take returns the digest of a period, and starts anew. Only the last has the critical path.
func (ts *times) take(most int, last bool) *event.Times {
	for _, e := range entriesByKey(ts.waits) {
		a := &e.row.account.row
		a.Blocked = append(a.Blocked, e.row.BlockedTime)
	}
	for _, e := range entriesByKey(ts.samples) {
		a := &e.row.account.row
		a.Sampled = append(a.Sampled, e.row.SampledTime)
	}
	accounts := entriesByKey(ts.accounts)
	slices.SortFunc(accounts, func(a, b *entry[account]) int { return cmp.Compare(a.row.serial, b.row.serial) })

	t := &event.Times{Other: ts.other}
	groups, rest := cut(groupAccounts(accounts), most)
	for _, g := range groups {
		for _, member := range g.members {
			member.Idle = g.Idle
			sortTime(member, most)
			t.Threads = append(t.Threads, *member)
		}
		sortTime(&g.ThreadTime, most)
		t.Groups = append(t.Groups, g.ThreadTime)
	}
	for _, g := range rest {
		addTime(&t.Other, &g.ThreadTime)
	}
	if sortTime(&t.Other, 0); last && ts.path != nil {
		t.Path = ts.path.steps(most)
	}
	ts.other, ts.unexplained = event.ThreadTime{}, false
	ts.accounts.reset()
	ts.waits.reset()
	ts.samples.reset()
	return t
}
