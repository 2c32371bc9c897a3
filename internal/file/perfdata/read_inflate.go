package perfdata

import (
	"fmt"

	"github.com/klauspost/compress/zstd"

	"sysreel/internal/binary/cursor"
)

// maxWindow is that of zstd's highest level.
const maxWindow = 128 << 20

// payloads is the one zstd stream that all compressed records of a file hold
// between them. The decoder asks for more only when all that it has given is
// queued, so the plain records that are met on the way keep their places.
type payloads struct {
	r    *Reader
	rest []byte
	err  error // of the outer stream
}

func isCompressed(rec []byte) bool {
	kind := order.Uint32(rec)
	return kind == RecordCompressed || kind == RecordCompressed2
}

func (p *payloads) take(rec []byte) {
	p.r.count(order.Uint32(rec))
	c := cursor.At(rec, RecordHeaderSize)
	if p.rest = rec[c.Pos:]; order.Uint32(rec) == RecordCompressed2 {
		if p.rest = c.Bytes(c.Uint(8)); c.Bad {
			p.err = malformed("a compressed record is shorter than it says")
		}
	}
}

func (p *payloads) Read(b []byte) (int, error) {
	for len(p.rest) == 0 {
		if p.err != nil {
			return 0, p.err
		}
		var rec []byte
		if rec, p.err = p.r.records.next(); p.err != nil {
			continue
		}
		if isCompressed(rec) {
			p.take(rec)
		} else {
			p.err = p.r.enqueue(&p.r.records, rec)
		}
	}
	n := copy(b, p.rest)
	p.rest = p.rest[n:]
	return n, nil
}

// inflate reads the rest of the file, from its first compressed record on.
func (r *Reader) inflate(first []byte) error {
	outer := &payloads{r: r}
	outer.take(first)
	decoder, err := zstd.NewReader(outer, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return err
	}
	defer decoder.Close()
	inner := splitter{source: decoder, pool: &r.pending.pool}
	for {
		rec, err := inner.next()
		switch {
		case err == nil && isCompressed(rec):
			return malformed("a compressed record inside another")
		case err == nil:
			if err := r.enqueue(&inner, rec); err != nil {
				return err
			}
		case outer.err != nil:
			// perf never ends its frame, so the decoder's complaint means nothing.
			r.Totals.Cut = r.Totals.Cut || inner.partial()
			return outer.err
		default:
			return fmt.Errorf("decompress: %w", err)
		}
	}
}
