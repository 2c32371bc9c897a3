package perfdata

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"

	"sysreel/internal/binary/cursor"
)

// These bound the memory that a file's header can claim.
const (
	maxEvents   = 1 << 14
	maxIDs      = 1 << 21
	maxAttrSize = 4096
	maxFeature  = 64 << 20
)

// Reader reads a file once, from start to end. The file may be hostile.
type Reader struct {
	Info
	Events []*Event
	Totals Totals
	// OnOther, if it is set, is given each record of the kernel's that is no sample, after
	// the Handler has had it, and each RecordFinishedRound. The record is valid until it returns.
	OnOther func(*Other) error

	byID    map[uint64]*Event
	formats map[uint64]tracepointFormat
	// retained counts the bytes of the features that were read.
	retained int
	records  splitter
	pending  queue
	// left is what the header promises of records beyond those that the source
	// has given; it is nil if the header does not tell.
	left *io.LimitedReader
	// first is the record that ended the preamble of a pipe.
	first []byte

	handler Handler
	sample  Sample
	// counts has the last value of each counter that samples read, and chain is room for one that is made from branches.
	counts map[counterID]uint64
	chain  []byte
}

// Totals describes the records that have been read.
type Totals struct {
	// Records counts them by type. The last counts all greater types too.
	Records [128]uint64
	// Lost counts what did not fit a ring; Filtered, the samples that a filter dropped.
	Lost, Filtered uint64
	// Unordered counts records that came too late to be sorted into their place.
	Unordered uint64
	// AUXGaps counts the places at which a hardware trace is incomplete.
	AUXGaps uint64
	// Cut says that the file ends before its writer meant it to.
	Cut bool
	// SeparateMappings says that the writer had separate rings for changes to threads and
	// mappings, as sysreel has, so Lost counts none of those. LostMappings says that it lost some.
	SeparateMappings, LostMappings bool

	lostRecords, lostSamples, lostCounted uint64
}

// Is reports whether a file that starts with head is a perf.data.
func Is(head []byte) bool {
	return len(head) >= 8 && (order.Uint64(head) == Magic || order.Uint64(head) == bits.ReverseBytes64(Magic))
}

// NewReader reads all that comes before the records. Only a file that was
// written to a pipe can be read from a source that is no io.ReaderAt.
func NewReader(source io.Reader) (*Reader, error) {
	var head [pipeHeaderSize]byte
	n, err := io.ReadFull(source, head[:])
	switch {
	case err != nil && !isEnd(err):
		return nil, err
	case n == 0:
		return nil, errors.New("the file is empty")
	case !Is(head[:]):
		return nil, errors.New("not a perf.data file")
	case order.Uint64(head[:]) != Magic:
		return nil, errors.New("written on a big-endian machine, which sysreel does not read")
	case err != nil:
		return nil, errCutHeader
	}
	r := &Reader{byID: map[uint64]*Event{}, formats: map[uint64]tracepointFormat{}}
	r.BuildIDs = map[string][]byte{}
	r.records.pool = &r.pending.pool
	if order.Uint64(head[8:]) == pipeHeaderSize {
		err = r.readPreamble(source)
	} else {
		err = r.readSections(source)
	}
	if err == nil {
		err = r.settleEvents()
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

var errCutHeader = errors.New("the file is cut before its first record")

func isEnd(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

func malformed(format string, args ...any) error {
	return fmt.Errorf("malformed perf.data: "+format, args...)
}

func (r *Reader) readSections(source io.Reader) error {
	file, ok := source.(io.ReaderAt)
	if s, seeks := source.(io.Seeker); ok && seeks {
		_, err := s.Seek(0, io.SeekCurrent)
		ok = err == nil
	}
	if !ok {
		return errors.New("this perf.data needs seeking, which a pipe does not allow: name the file (only what perf record -o - writes can be piped)")
	}
	var h Header
	if err := binary.Read(io.NewSectionReader(file, 0, HeaderSize), order, &h); isEnd(err) {
		return errCutHeader
	} else if err != nil {
		return err
	}
	switch {
	case h.Size < HeaderSize:
		return malformed("a header of %d bytes", h.Size)
	case h.Features.Has(FeatureDirFormat):
		return errors.New("the records are in other files: sysreel does not read what perf record --threads writes")
	case h.Data.Offset < HeaderSize || max(h.Data.Offset, h.Data.Size) > math.MaxInt64/4:
		return malformed("the records lie outside the file")
	}
	if err := r.readAttrs(file, &h); isEnd(err) {
		return errCutHeader
	} else if err != nil {
		return err
	}
	r.records.source = io.NewSectionReader(file, int64(h.Data.Offset), math.MaxInt64/2)
	if h.Data.Size == 0 {
		// A writer that was killed has left no size. One that had nothing to write has features there.
		if r.Totals.Cut = !featuresFollow(file, &h); r.Totals.Cut {
			return nil
		}
	}
	r.left = &io.LimitedReader{R: r.records.source, N: int64(h.Data.Size)}
	r.records.source = r.left
	r.Names = readNames(file, &h)
	return r.readFeatures(file, &h)
}

// featuresFollow reports whether the table of features starts where the records would.
func featuresFollow(file io.ReaderAt, h *Header) bool {
	// An offset that is read as a record's header has the size 0.
	first, err := readSection(file, Section{h.Data.Offset, SectionSize})
	return err == nil && order.Uint16(first[6:]) == 0 && order.Uint64(first) > h.Data.Offset
}

// readSection allocates no more than the file holds.
func readSection(file io.ReaderAt, s Section) ([]byte, error) {
	if s.Size > maxFeature || s.Offset > math.MaxInt64/2 {
		return nil, malformed("a section of %d bytes at offset %d", s.Size, s.Offset)
	}
	var b bytes.Buffer
	_, err := io.CopyN(&b, io.NewSectionReader(file, int64(s.Offset), int64(s.Size)), int64(s.Size))
	return b.Bytes(), err
}

func parseSection(b []byte) Section { return Section{order.Uint64(b), order.Uint64(b[8:])} }

func (r *Reader) readAttrs(file io.ReaderAt, h *Header) error {
	if h.AttrSize < minAttrSize+SectionSize || h.AttrSize > maxAttrSize || h.Attrs.Size%h.AttrSize != 0 {
		return malformed("%d bytes of attributes of %d bytes each", h.Attrs.Size, h.AttrSize)
	}
	attrs, err := readSection(file, h.Attrs)
	var total uint64
	for ; err == nil && len(attrs) > 0; attrs = attrs[h.AttrSize:] {
		size := h.AttrSize - SectionSize
		var ids []byte
		if ids, err = readSection(file, parseSection(attrs[size:])); err != nil {
			break
		}
		// Sections can overlap.
		if total += uint64(len(ids)); total > 8*maxIDs {
			return malformed("more than %d event ids", maxIDs)
		}
		err = r.addEvent(attrs[:size], ids)
	}
	return err
}

func (r *Reader) addEvent(attr, ids []byte) error {
	if len(r.Events) == maxEvents || len(r.byID)+len(ids)/8 > maxIDs {
		return malformed("more than %d events or %d event ids", maxEvents, maxIDs)
	}
	e := parseAttr(attr)
	e.Index = len(r.Events)
	r.Events = append(r.Events, e)
	for ; len(ids) >= 8; ids = ids[8:] {
		r.byID[order.Uint64(ids)] = e
	}
	return nil
}

func (r *Reader) readFeatures(file io.ReaderAt, h *Header) error {
	at := h.Data.Offset + h.Data.Size
	for i := range 256 {
		f := Feature(i)
		if !h.Features.Has(f) {
			continue
		}
		entry, err := readSection(file, Section{at, SectionSize})
		at += SectionSize
		var data []byte
		if err == nil {
			data, err = readFeature(file, parseSection(entry), featureReaders[f] != nil)
		}
		if isEnd(err) {
			r.Totals.Cut = true
			return nil
		}
		if err == nil {
			err = r.feature(f, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readFeature reads only the last byte of a feature that is not wanted, to notice a cut file.
func readFeature(file io.ReaderAt, s Section, wanted bool) ([]byte, error) {
	if !wanted && s.Size > 0 {
		s = Section{s.Offset + s.Size - 1, 1}
	}
	return readSection(file, s)
}

// readPreamble reads the records that stand for a header in a pipe.
func (r *Reader) readPreamble(source io.Reader) error {
	r.records.source = source
	for {
		rec, err := r.records.next()
		if isEnd(err) && len(r.Events) == 0 {
			return errCutHeader
		} else if isEnd(err) {
			return nil
		} else if err != nil {
			return err
		}
		kind := order.Uint32(rec)
		if kind < RecordAttr || isCompressed(rec) {
			r.first = rec
			return nil
		}
		r.count(kind)
		if err := r.describe(rec); isEnd(err) {
			return errCutHeader
		} else if err != nil {
			return err
		}
	}
}

// describe takes a record of a pipe's preamble.
func (r *Reader) describe(rec []byte) error {
	c := cursor.At(rec, RecordHeaderSize)
	switch order.Uint32(rec) {
	case RecordAttr:
		size := cursor.At(rec, RecordHeaderSize+4)
		attr := c.Bytes(size.Uint(4))
		if len(attr) < minAttrSize {
			return malformed("an attribute of %d bytes", len(attr))
		}
		return r.addEvent(attr, rec[c.Pos:])
	case RecordFeature:
		if f := c.Uint(8); f <= math.MaxUint8 {
			return r.feature(Feature(f), rec[c.Pos:])
		}
	case RecordBuildID:
		return r.feature(FeatureBuildID, rec)
	case RecordEventUpdate:
		const updateName = 2
		if kind, e := c.Uint(8), r.byID[c.Uint(8)]; kind == updateName && e != nil {
			e.Name = nameIn(rec[c.Pos:])
		}
	case RecordTracingData:
		var data bytes.Buffer
		size := c.Uint(4)
		if size > maxFeature {
			return malformed("%d bytes of tracing data", size)
		}
		if err := r.records.copyOut(&data, size); err != nil {
			return err
		}
		return r.feature(FeatureTracingData, data.Bytes())
	}
	return nil
}

// settleEvents completes the events, and checks that their records can be told apart.
func (r *Reader) settleEvents() error {
	if len(r.Events) == 0 {
		return malformed("no event")
	}
	first := r.Events[0].layout
	for _, e := range r.Events {
		r.findFormat(e)
		if e.Name == "" {
			e.Name = e.defaultName()
		}
		if l := e.layout; e.Index > 0 && (l.sampleID == 0 || l.sampleID != first.sampleID || l.trailerID != first.trailerID) {
			return malformed("the records of its events cannot be told apart")
		}
	}
	r.formats = nil
	return nil
}
