package perfdata

// These bound the records that wait to be sorted. Beyond them, the oldest records go first.
const (
	maxBlocks = 256 << 20 / blockSize
	maxRuns   = 1 << 19
)

// A run is records that follow one another both in a block and in time. A file
// is pieces of rings, each nearly in order, so merging runs sorts it with little work.
type run struct {
	time       uint64 // of its first record
	seq        uint64
	block      *block
	start, end int32
}

func (a *run) before(b *run) bool { return a.time < b.time || a.time == b.time && a.seq < b.seq }

// A queue holds the records that have been read and not handled.
type queue struct {
	pool pool
	heap []run
	open run    // which may yet grow; it has no block if there is none
	last uint64 // the time of the last record of open

	// newest is the greatest time so far, and safe what that was at the end of the last round.
	newest, safe uint64
	now          uint64 // of the last record handled
}

func (q *queue) add(b *block, start, end int, time uint64) {
	if o := &q.open; o.block != b || int(o.end) != start || time < q.last {
		q.closeRun()
		b.refs++
		*o = run{time: time, seq: o.seq + 1, block: b, start: int32(start)}
	}
	q.open.end, q.last, q.newest = int32(end), time, max(q.newest, time)
}

func (q *queue) full() bool { return q.pool.used > maxBlocks || len(q.heap) > maxRuns }

func (q *queue) closeRun() {
	if q.open.block == nil {
		return
	}
	q.heap = append(q.heap, q.open)
	q.open.block = nil
	for i := len(q.heap) - 1; i > 0 && q.heap[i].before(&q.heap[(i-1)/2]); i = (i - 1) / 2 {
		q.heap[i], q.heap[(i-1)/2] = q.heap[(i-1)/2], q.heap[i]
	}
}

// sink restores the heap after its top has changed.
func (q *queue) sink() {
	h := q.heap
	for i, child := 0, 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1].before(&h[child]) {
			child++
		}
		if !h[child].before(&h[i]) {
			return
		}
		h[i], h[child] = h[child], h[i]
	}
}

// flush handles the records up to a time, and more while the queue is full.
func (r *Reader) flush(until uint64) error {
	q := &r.pending
	q.closeRun()
	for len(q.heap) > 0 && (q.heap[0].time <= until || q.full()) {
		top := &q.heap[0]
		if top.time >= q.now {
			q.now = top.time
		} else if top.time != 0 {
			r.Totals.Unordered++
		}
		rec := top.first()
		if err := r.handle(rec, top.time); err != nil {
			return err
		}
		if top.start += int32(len(rec)); top.start < top.end {
			top.time = r.timeOf(top.first())
		} else {
			q.pool.release(top.block)
			*top = q.heap[len(q.heap)-1]
			q.heap = q.heap[:len(q.heap)-1]
		}
		q.sink()
	}
	return nil
}

func (a *run) first() []byte {
	rest := a.block.data[a.start:a.end]
	size := order.Uint16(rest[6:])
	return rest[:size:size]
}

func (r *Reader) endRound() error {
	until := r.pending.safe
	r.pending.safe = r.pending.newest
	return r.flush(until)
}
