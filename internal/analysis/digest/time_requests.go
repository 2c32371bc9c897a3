package digest

import (
	"slices"

	"sysreel/internal/event"
)

const (
	// maxUnmatched is how many waits, and how many requests, are kept for each socket.
	maxUnmatched = 16
	// maxOperation is how much of an operation a row keeps.
	maxOperation = 200
)

// awaited matches the waits on a socket with the requests that were sent through it. Either
// can come first: a request is known at its end, and a wait when the thread next leaves its CPU.
type awaited struct {
	// wanted says that the trace has requests.
	wanted  bool
	sockets cache[socket, *socketWaits]
}

type socketWaits struct {
	waits    []unmatchedWait
	requests []sentRequest
}

type unmatchedWait struct {
	row               *entry[waitRow]
	start, end, total uint64
}

type sentRequest struct {
	protocol, operation string
	start, end          uint64
}

func (a *awaited) of(inode uint64, t *event.Task) *socketWaits {
	id := socket{inode, t.Machine()}
	s, known := a.sockets.get(id)
	if !known {
		s = &socketWaits{}
		a.sockets.put(id, s)
	}
	return s
}

// claim charges a request with as much of a wait as lies within it.
func (r *sentRequest) claim(w *unmatchedWait) bool {
	from, to := max(r.start, w.start), min(r.end, w.end)
	if from >= to || w.end > r.end && w.start < r.start {
		return false
	}
	if !w.row.removed {
		addRequest(&w.row.row.BlockedTime, event.AwaitedRequest{Protocol: r.protocol, Operation: r.operation, Total: min(w.total, to-from)})
	}
	return true
}

func (a *awaited) wait(row *entry[waitRow], span *event.Span) {
	if !a.wanted || span.Mixed {
		return
	}
	s, w := a.of(span.Wait.FD.Inode, &span.Task), unmatchedWait{row, span.Start, span.Start + span.Blocked, span.Blocked}
	for i := range s.requests {
		if s.requests[i].claim(&w) {
			return
		}
	}
	// A long response takes many waits, so those of one row are joined when there are too many.
	if n := len(s.waits); n == maxUnmatched && s.waits[n-1].row == row {
		s.waits[n-1].end, s.waits[n-1].total = w.end, s.waits[n-1].total+w.total
		return
	}
	s.waits = append(slices.Delete(s.waits, 0, len(s.waits)/maxUnmatched), w)
}

func (a *awaited) request(sample *event.Sample) {
	r := sample.Request
	if r.Server || r.Socket == 0 {
		return
	}
	s, sent := a.of(r.Socket, &sample.Task), sentRequest{r.Protocol, r.Operation, r.Start, r.End}
	if len(r.Operation) > maxOperation || r.Cut {
		sent.operation = r.Operation[:min(len(r.Operation), maxOperation)] + "..."
	}
	s.waits = slices.DeleteFunc(s.waits, func(w unmatchedWait) bool { return sent.claim(&w) || w.end <= sent.start })
	s.requests = append(slices.Delete(s.requests, 0, len(s.requests)/maxUnmatched), sent)
}

// addRequest keeps the operations that have been waited for the longest so far.
func addRequest(row *event.BlockedTime, r event.AwaitedRequest) {
	least := 0
	for i := range row.Requests {
		old := &row.Requests[i]
		if old.Protocol == r.Protocol && old.Operation == r.Operation {
			old.Total += r.Total
			return
		}
		if old.Total < row.Requests[least].Total {
			least = i
		}
	}
	if len(row.Requests) < maxNamed {
		row.Requests = append(row.Requests, r)
	} else if row.Requests[least].Total < r.Total {
		row.Requests[least] = r
	}
}
