package backlog

import (
	"cmp"
	"io"
)

// Join runs produce and consume side by side, with the least of queues between
// them, and returns when both have. The error of consume comes first.
func Join(produce func(io.Writer) error, consume func(io.Reader) error) error {
	q, produced := New(0), make(chan error, 1)
	go func() {
		produced <- produce(q)
		q.CloseWrite()
	}()
	err := consume(q)
	q.CloseRead()
	err = cmp.Or(err, <-produced)
	_ = q.Close() // it has no file
	return err
}
