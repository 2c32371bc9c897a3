// Package reel writes a trace to a file and plays it again. docs/reel.md
// specifies the format.
//
// A file holds events, not the kernel's records, so it outlives any change to
// capture. Each chunk names all that it refers to, so any run of chunks is a
// trace: the flight recorder drops old ones, and a reader skips damaged ones.
package reel

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// Version is that of the files written here, and the newest that can be read.
const Version = 1

const (
	magic        = "\x89reel\r\n\x1a"
	preambleSize = len(magic) + 4

	chunkSync       = "\xf1chk"
	chunkHeaderSize = 32
	// maxChunk bounds a chunk's payload, compressed or not.
	maxChunk = 16 << 20
)

// The kinds of chunk.
const (
	chunkInfo   = 1
	chunkEvents = 2
)

var le = binary.LittleEndian

// Is reports whether a file that starts with head is a reel.
func Is(head []byte) bool { return bytes.HasPrefix(head, []byte(magic)) }

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }

// packer makes the chunks of one recording.
type packer struct {
	// id keeps a reader that looks for the next chunk from taking one of another
	// reel, which a traced program may have read or written.
	id   uint64
	zstd *zstd.Encoder
}

func newPacker() *packer {
	// The options are valid, and nothing else can fail.
	z, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
		zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	return &packer{id: rand.Uint64(), zstd: z}
}

// pack appends a chunk to b.
func (p *packer) pack(b []byte, kind uint32, payload []byte) []byte {
	start := len(b)
	b = p.zstd.EncodeAll(payload, append(b, make([]byte, chunkHeaderSize)...))
	head, stored := b[start:start+chunkHeaderSize], b[start+chunkHeaderSize:]
	copy(head, chunkSync)
	le.PutUint32(head[4:], kind)
	le.PutUint64(head[8:], p.id)
	le.PutUint32(head[16:], uint32(len(stored)))
	le.PutUint32(head[20:], uint32(len(payload)))
	le.PutUint32(head[24:], checksum(stored))
	le.PutUint32(head[28:], checksum(head[:28]))
	return b
}

// chunk is a chunk whose checksums are right.
type chunk struct {
	kind    uint32
	offset  int64
	payload []byte // valid until the next chunk is read
}

// scanner finds the sound chunks of a file. It never seeks, so a pipe will do.
type scanner struct {
	r      io.Reader
	err    error  // of r
	buffer []byte // holds window
	window []byte // what has been read, from offset on
	offset int64

	id      uint64
	knowsID bool
	zstd    *zstd.Decoder
	payload []byte
	// tried counts the bytes of all the chunks whose headers were sound.
	tried int64
}

func newScanner(r io.Reader) (*scanner, error) {
	s := &scanner{r: r}
	whole := s.fill(preambleSize)
	switch {
	case !whole && !errors.Is(s.err, io.EOF):
		return nil, s.err
	case len(s.window) == 0:
		return nil, errors.New("the file is empty")
	case !whole || !Is(s.window):
		return nil, errors.New("not a file of sysreel trace record")
	}
	if version := le.Uint32(s.window[len(magic):]); version == 0 || version > Version {
		return nil, fmt.Errorf("the file is of version %d, and this sysreel reads 1 to %d: it is damaged, or needs a newer one", version, Version)
	}
	s.skip(preambleSize)
	var err error
	s.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxChunk))
	return s, err
}

// fill reports whether it could make the window n bytes long.
func (s *scanner) fill(n int) bool {
	const leastRead = 64 << 10
	for len(s.window) < n && s.err == nil {
		s.buffer = slices.Grow(append(s.buffer[:0], s.window...), max(n-len(s.window), leastRead))
		got, err := io.ReadAtLeast(s.r, s.buffer[len(s.buffer):cap(s.buffer)], n-len(s.window))
		if s.window, s.err = s.buffer[:len(s.buffer)+got], err; errors.Is(err, io.ErrUnexpectedEOF) {
			s.err = io.EOF
		}
	}
	return len(s.window) >= n
}

func (s *scanner) skip(n int) {
	s.window = s.window[n:]
	s.offset += int64(n)
}

// next returns the next sound chunk, or io.EOF. What lies before it is damaged.
func (s *scanner) next() (chunk, error) {
	for s.fill(chunkHeaderSize) {
		if c, ok := s.take(); ok {
			return c, nil
		}
		// A damaged chunk is searched for the next one, so its bytes can be read again.
		if s.tried > maxRereads*(s.offset+maxChunk) {
			return chunk{}, fmt.Errorf("the file has too many damaged chunks that overlap, before byte %d", s.offset)
		}
		if at := bytes.Index(s.window[1:], []byte(chunkSync)); at >= 0 {
			s.skip(1 + at)
		} else {
			s.skip(len(s.window) - len(chunkSync) + 1)
		}
	}
	s.skip(len(s.window))
	return chunk{}, s.err
}

// take takes the chunk that starts the window, if one does.
func (s *scanner) take() (c chunk, ok bool) {
	head := [chunkHeaderSize]byte(s.window)
	id, stored, size := le.Uint64(head[8:]), le.Uint32(head[16:]), le.Uint32(head[20:])
	if string(head[:4]) != chunkSync || le.Uint32(head[28:]) != checksum(head[:28]) ||
		s.knowsID && id != s.id || stored > maxChunk || size > maxChunk {
		return c, false
	}
	s.id, s.knowsID = id, true
	end := chunkHeaderSize + int(stored)
	if !s.fill(end) {
		return c, false
	}
	if s.tried += int64(end); le.Uint32(head[24:]) != checksum(s.window[chunkHeaderSize:end]) {
		return c, false
	}
	// It grows in few steps, since spare calls may still point into an old one.
	if int(size) > cap(s.payload) {
		s.payload = make([]byte, 0, min(2*size, maxChunk))
	}
	payload, err := s.zstd.DecodeAll(s.window[chunkHeaderSize:end], s.payload[:0])
	if err != nil || len(payload) != int(size) {
		return c, false
	}
	s.payload = payload
	c = chunk{kind: le.Uint32(head[4:]), offset: s.offset, payload: payload}
	s.skip(end)
	return c, true
}
