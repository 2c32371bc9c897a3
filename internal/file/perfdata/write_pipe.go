package perfdata

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
)

// NewPipeWriter starts the variant of the format that needs no seeking. Records stand in
// for the header, so it has no build ids and no counts of filtered samples, and sources
// can get no further ids.
func NewPipeWriter(out io.Writer, sources []Source, about *About) (*Writer, error) {
	w := &Writer{pipe: out, written: map[uint64]uint64{}, dropped: map[uint64]uint64{}, trailer: sources[0].Attr.Sample_type}
	if w.packer, w.err = newCompressor(about.Compression); w.err != nil {
		return nil, w.err
	}
	b := pack(nil, Magic, uint64(pipeHeaderSize))
	for _, s := range sources {
		if body := pack(packAttr(nil, s.Attr), s.IDs); fitsRecord(body) {
			b = packRecord(b, RecordAttr, body)
		} else {
			return nil, fmt.Errorf("%s is open %d times, once for each CPU and thread, which is more than a pipe can list: write to a file", s.Name, len(s.IDs))
		}
	}
	features := about.features(sources)
	tracing := features[FeatureTracingData]
	for _, f := range slices.Sorted(maps.Keys(features)) {
		// perf has no record for the first three. A command line that is too long is left out.
		if body := pack(nil, uint64(f), features[f]); f != FeatureTracingData && f != FeatureBuildID && f != FeatureAuxtrace && fitsRecord(body) {
			b = packRecord(b, RecordFeature, body)
		}
	}
	const updateName, lastFeature = uint64(2), uint64(32)
	for _, s := range sources {
		b = packRecord(b, RecordEventUpdate, packPadded(pack(nil, updateName, s.IDs[0]), s.Name[:min(len(s.Name), maxName)]))
	}
	b = packRecord(b, RecordFeature, pack(nil, lastFeature))
	if tracing != nil {
		tracing = append(tracing, make([]byte, -len(tracing)&7)...)
		b = append(packRecord(b, RecordTracingData, pack(nil, uint32(len(tracing)))), tracing...)
	}
	w.writeWhole(b)
	return w, w.err
}

func fitsRecord(body []byte) bool { return RecordHeaderSize+len(body)+7 <= math.MaxUint16 }

// packRecord appends one of the records that perf adds to the kernel's, padded to whole words.
func packRecord(b []byte, kind uint32, body []byte) []byte {
	padding := make([]byte, -len(body)&7)
	return pack(b, kind, uint16(0), uint16(RecordHeaderSize+len(body)+len(padding)), body, padding)
}

// writeWhole writes bytes that are of no use unless all are written, and reports whether they were.
func (w *Writer) writeWhole(parts ...[]byte) bool {
	var size uint64
	for _, part := range parts {
		switch {
		case w.err != nil || len(part) == 0:
		case w.pipe != nil:
			_, w.err = w.pipe.Write(part)
		default:
			_, w.err = w.out.WriteAt(part, int64(w.end()+size))
		}
		size += uint64(len(part))
	}
	if w.err == nil && w.pipe == nil {
		table := w.table(nil)
		_, w.err = w.out.WriteAt(append(table, make([]byte, w.reserve-len(table))...), int64(w.end()+size))
	}
	if w.err != nil {
		return false
	}
	if w.header.Data.Size += size; w.pipe == nil {
		w.err = w.writeHeader()
	}
	return true
}

// flushWhole is flush for a pipe or a compressed file.
func (w *Writer) flushWhole() {
	records, out := w.pending, w.pending
	if w.packer != nil && w.err == nil {
		out = w.packer.compress(records)
	}
	for written := w.writeWhole(out); len(records) > 0; records = records[order.Uint16(records[6:]):] {
		w.count(records, written)
	}
	w.pending = w.pending[:0]
}

// Written returns how many bytes have been written so far.
func (w *Writer) Written() uint64 { return w.end() }
