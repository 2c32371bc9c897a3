package otlp

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

// docs/export.md states these limits.
const (
	// maxQueued is how many bytes of one signal may wait.
	maxQueued = 32 << 20
	// maxAge is how long a request is tried.
	maxAge = 5 * time.Minute
	// The pause between attempts doubles from the first of these to the second.
	firstPause, longestPause = 100 * time.Millisecond, 5 * time.Second
)

// load counts what a request carries, in the terms of event.Totals.
type load struct{ events, notices, points uint64 }

func (l *load) add(other load) {
	l.events += other.events
	l.notices += other.notices
	l.points += other.points
}

// first returns n of the items. A receiver does not say which ones it has rejected.
func (l load) first(n uint64) load {
	events := min(l.events, n)
	return load{events, min(l.notices, n-events), min(l.points, n)}
}

// request is an encoded batch.
type request struct {
	body []byte
	load load
	made time.Time
}

// queue sends the requests of one signal in their order, from a goroutine of its own.
type queue struct {
	client *client
	warn   func(string)
	cancel context.CancelFunc
	sender sync.WaitGroup

	mu       sync.Mutex
	changed  sync.Cond
	requests []request // the first is being sent
	bytes    int
	// failingSince is when the first of the attempts began that have failed in a row, or zero.
	failingSince time.Time
	lost         load

	// problem is the last one that was told, and retrying says that it has not ended.
	// Only the sender uses these.
	problem  string
	retrying bool
}

func newQueue(c *client, warn func(string)) *queue {
	q := &queue{client: c, warn: warn}
	q.changed.L = &q.mu
	var ctx context.Context
	ctx, q.cancel = context.WithCancel(context.Background())
	q.sender.Go(func() { q.run(ctx) })
	return q
}

// put waits for room while the receiver takes requests, since the trace's backlog holds far
// more than the queue. Once the receiver has been failing for a timeout, what does not fit is lost.
func (q *queue) put(body []byte, l load) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.await(func() bool { return q.bytes == 0 || q.bytes+len(body) <= maxQueued }) {
		q.lost.add(l)
		return
	}
	q.requests, q.bytes = append(q.requests, request{body, l, time.Now()}), q.bytes+len(body)
	q.changed.Broadcast()
}

// await reports whether the condition has come to hold before the receiver had been failing
// for a timeout. The caller holds the lock.
func (q *queue) await(holds func() bool) bool {
	for !holds() {
		if q.failingSince.IsZero() {
			q.changed.Wait()
			continue
		}
		left := time.Until(q.failingSince.Add(q.client.timeout))
		if left <= 0 {
			return false
		}
		alarm := time.AfterFunc(left, func() { q.update(func() {}) })
		q.changed.Wait()
		alarm.Stop()
	}
	return true
}

func (q *queue) update(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	q.changed.Broadcast()
}

// renewPatience gives a receiver that is failing a whole timeout from now.
func (q *queue) renewPatience() {
	q.update(func() {
		if !q.failingSince.IsZero() {
			q.failingSince = time.Now()
		}
	})
}

// drain reports whether the queue has run empty. If not, its receiver is failing.
func (q *queue) drain() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.await(func() bool { return len(q.requests) == 0 })
}

// stop ends the sender, and counts what is left as lost. It may be called again.
func (q *queue) stop() {
	q.update(q.cancel)
	q.sender.Wait()
	q.update(func() {
		for _, r := range q.requests {
			q.lost.add(r.load)
		}
		q.requests, q.bytes = nil, 0
	})
	q.client.http.CloseIdleConnections()
}

func (q *queue) losses() load {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lost
}

func (q *queue) run(ctx context.Context) {
	for {
		q.mu.Lock()
		for len(q.requests) == 0 && ctx.Err() == nil {
			q.changed.Wait()
		}
		if ctx.Err() != nil {
			q.mu.Unlock()
			return
		}
		r := q.requests[0]
		q.mu.Unlock()

		lost := q.deliver(ctx, r)
		q.update(func() {
			q.lost.add(lost)
			q.requests[0] = request{}
			q.requests, q.bytes = q.requests[1:], q.bytes-len(r.body)
		})
	}
}

// deliver tries a request until it is accepted, refused or too old, and returns what of it is lost.
func (q *queue) deliver(ctx context.Context, r request) load {
	body := q.client.compress(r.body)
	for pause := firstPause; ; pause *= 2 {
		began := time.Now()
		o := q.client.post(ctx, body)
		if o.failed && ctx.Err() != nil {
			return r.load
		}
		q.update(func() {
			if !o.retry {
				q.failingSince = time.Time{}
			} else if q.failingSince.IsZero() {
				q.failingSince = began
			}
		})
		if q.tell(o); !o.failed {
			return r.load.first(o.rejected)
		} else if !o.retry {
			return r.load
		}
		// A receiver that has come back must be tried before the patience of await runs out.
		pause = min(pause, longestPause, q.client.timeout/2)
		select {
		case <-time.After(min(max(pause/2+rand.N(pause/2+1), o.after), maxAge)):
		case <-ctx.Done():
			return r.load
		}
		if time.Since(r.made) > maxAge {
			return r.load
		}
	}
}

// tell says when an outage begins and ends, and says any other problem unless it was the last one.
func (q *queue) tell(o outcome) {
	where := fmt.Sprintf("%s to %s://%s", q.client.signal, q.client.url.Scheme, q.client.url.Host)
	switch {
	case o.retry && !q.retrying:
		q.warn(fmt.Sprintf("cannot send %s, and will try again: %s", where, o.problem))
	case o.retry:
	case o.problem != "" && o.problem != q.problem:
		q.problem = o.problem
		q.warn(fmt.Sprintf("sending %s: %s", where, o.problem))
	case q.retrying && !o.failed:
		q.warn(fmt.Sprintf("sending %s again", where))
	}
	q.retrying = o.retry
}
