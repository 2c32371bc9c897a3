package perfdata

import (
	"math"

	"github.com/klauspost/compress/zstd"
)

const (
	// MaxCompression is the highest level of zstd.
	MaxCompression = 22
	// maxInflated is more than a Writer ever has pending.
	maxInflated = 2 * flushSize
)

// compressor packs records into RecordCompressed. Each of those is a whole frame, because
// perf fails on one that gives it no bytes, and because a file must be readable at any time.
type compressor struct {
	encoder       *zstd.Encoder
	level         int
	out           []byte
	plain, shrunk uint64
}

// newCompressor returns nil for the level 0.
func newCompressor(level int) (*compressor, error) {
	if level == 0 {
		return nil, nil
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(level)),
		zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(maxInflated), zstd.WithEncoderCRC(false))
	return &compressor{encoder: encoder, level: level}, err
}

func compressedFeature(level int, ratio uint64) []byte {
	const version, methodZstd = uint32(0), uint32(1)
	return pack(nil, version, methodZstd, uint32(level), uint32(ratio), uint32(maxInflated))
}

func (c *compressor) ratio() uint64 { return (c.plain + c.shrunk/2) / max(c.shrunk, 1) }

// compress returns records in their compressed form, valid until its next call. perf's own
// records stay as they are, since it looks for some of those without decompressing.
func (c *compressor) compress(records []byte) []byte {
	c.out, c.plain = c.out[:0], c.plain+uint64(len(records))
	start := 0
	for at := 0; at < len(records); {
		next := at + int(order.Uint16(records[at+6:]))
		if order.Uint32(records[at:]) >= RecordAttr {
			c.add(records[start:at])
			c.out, start = append(c.out, records[at:next]...), next
		}
		at = next
	}
	c.add(records[start:])
	c.shrunk += uint64(len(c.out))
	return c.out
}

// add appends one compressed record, or several if that would be too long.
func (c *compressor) add(records []byte) {
	if len(records) == 0 {
		return
	}
	start := len(c.out)
	c.out = c.encoder.EncodeAll(records, pack(c.out, uint32(RecordCompressed), uint32(0)))
	if size := len(c.out) - start; size <= math.MaxUint16 {
		order.PutUint16(c.out[start+6:], uint16(size))
		return
	}
	c.out = c.out[:start]
	half := int(order.Uint16(records[6:]))
	if half == len(records) {
		c.out = append(c.out, records...)
		return
	}
	for half+int(order.Uint16(records[half+6:])) <= len(records)/2 {
		half += int(order.Uint16(records[half+6:]))
	}
	c.add(records[:half])
	c.add(records[half:])
}
