package perfdata

import (
	"encoding/binary"
	"io"
	"maps"
	"math/bits"
	"slices"

	"golang.org/x/sys/unix"
)

// Source is an event whose records are written.
type Source struct {
	Name string
	// Attr must have PERF_SAMPLE_IDENTIFIER, IP, TID and TIME.
	Attr unix.PerfEventAttr
	IDs  []uint64
	// A tracepoint has its "system:name", and its format file.
	Tracepoint, Format string
	// Members is the size of the group that it leads, or 0.
	Members int
}

// Tally says what became of the samples of one event.
type Tally struct {
	Kept, Filtered, Lost uint64
}

// Output is a file that is written.
type Output interface {
	io.WriterAt
	Truncate(size int64) error
}

// Writer writes a file that can be read at any time. All that describes the
// records lies before them, and each write of records ends with the table of
// features, which must follow them, and is then entered in the header.
//
// After an error the file keeps the records that were written whole. Later
// ones are dropped, and the samples among them count as lost.
type Writer struct {
	out      Output
	header   Header
	features map[Feature]Section
	// reserve is what each write claims beyond its records, so that the file can
	// be finished on a full disk.
	reserve int

	pending []byte // records
	inRound bool
	// written and dropped count samples by their id.
	written, dropped map[uint64]uint64
	first, last      uint64       // times of samples
	files            *mappedFiles // or nil
	trailer          uint64       // the first source's Sample_type
	ids              int          // how many the file lists
	size             uint64
	err              error

	pipe     io.Writer   // in the place of out, or nil
	packer   *compressor // or nil
	auxIndex []Section
}

const (
	flushSize = 256 << 10
	// lostRecordSize is the most that a PERF_RECORD_LOST_SAMPLES takes.
	lostRecordSize = RecordHeaderSize + 8 + 6*8
	// Offsets into a sample.
	sampleIDAt, sampleTimeAt = 8, 32
)

// NewWriter starts a file.
func NewWriter(out Output, sources []Source, about *About) (*Writer, error) {
	w := &Writer{
		out: out, header: Header{Magic: Magic, Size: HeaderSize, AttrSize: attrSize + SectionSize},
		features: map[Feature]Section{}, written: map[uint64]uint64{}, dropped: map[uint64]uint64{},
		trailer: sources[0].Attr.Sample_type, reserve: 1024 + len(sources)*(lostRecordSize+tallySize),
	}
	if w.packer, w.err = newCompressor(about.Compression); w.err != nil {
		return nil, w.err
	}
	if about.BuildIDs {
		w.files = newMappedFiles()
		w.files.onMapping = about.OnMapping
	}
	head := &stretch{bytes: make([]byte, HeaderSize)}
	w.addSources(head, sources)
	bodies := about.features(sources)
	for _, f := range slices.Sorted(maps.Keys(bodies)) {
		w.features[f] = head.add(bodies[f])
	}
	w.header.Data.Offset = head.add(nil).Offset
	if _, err := out.WriteAt(head.bytes, 0); err != nil {
		return nil, err
	}
	// perf takes a file without records for one that was cut.
	w.inRound = true
	w.EndRound()
	return w, w.err
}

// A stretch is a run of sections that is to be written at an offset.
type stretch struct {
	offset uint64
	bytes  []byte
}

func (b *stretch) add(body []byte) Section {
	b.bytes = append(b.bytes, make([]byte, -(b.offset+uint64(len(b.bytes)))%8)...)
	s := Section{b.offset + uint64(len(b.bytes)), uint64(len(body))}
	b.bytes = append(b.bytes, body...)
	return s
}

// pack appends values of fixed size.
func pack(b []byte, values ...any) []byte {
	for _, v := range values {
		b, _ = binary.Append(b, order, v) // fails only for a type of no fixed size
	}
	return b
}

func (w *Writer) addSources(b *stretch, sources []Source) {
	var attrs []byte
	for i := range sources {
		attrs = pack(packAttr(attrs, sources[i].Attr), b.add(pack(nil, sources[i].IDs)))
	}
	w.header.Attrs, w.ids = b.add(attrs), countIDs(sources)
	w.features[FeatureEventDesc] = b.add(eventDesc(sources))
}

func countIDs(sources []Source) (n int) {
	for i := range sources {
		n += len(sources[i].IDs)
	}
	return n
}

// Add writes one record, with its header.
func (w *Writer) Add(record []byte) {
	if w.files != nil && order.Uint32(record) == unix.PERF_RECORD_MMAP2 {
		w.files.note(record)
	}
	w.pending, w.inRound = append(w.pending, record...), true
	if len(w.pending) >= flushSize {
		w.flush()
	}
}

// MappingsLost marks the time from which changes to threads and mappings may be missing.
func (w *Writer) MappingsLost(time uint64) { w.addMarker(mappingsLostID, time) }

// MappingsRestored marks the time at which the records since the last MappingsLost are complete.
func (w *Writer) MappingsRestored(time uint64) { w.addMarker(mappingsRestoredID, time) }

func (w *Writer) addMarker(id, time uint64) {
	const afterTime = unix.PERF_SAMPLE_ID | unix.PERF_SAMPLE_STREAM_ID | unix.PERF_SAMPLE_CPU | unix.PERF_SAMPLE_IDENTIFIER
	const count, task = uint64(0), uint64(0)
	body := pack(nil, id, count, task, time, make([]uint64, bits.OnesCount64(w.trailer&afterTime)))
	w.Add(pack(nil, uint32(unix.PERF_RECORD_LOST), uint16(0), uint16(RecordHeaderSize+len(body)), body))
}

// EndRound ends a pass over all rings, and writes it out.
func (w *Writer) EndRound() {
	if w.files != nil {
		clear(w.files.seen)
	}
	if w.inRound {
		w.pending, w.inRound = pack(w.pending, uint32(RecordFinishedRound), uint16(0), uint16(RecordHeaderSize)), false
		w.flush()
	}
}

// Err returns the first error.
func (w *Writer) Err() error { return w.err }

func (w *Writer) end() uint64 { return w.header.Data.Offset + w.header.Data.Size }

func (w *Writer) table(b []byte) []byte {
	for _, f := range slices.Sorted(maps.Keys(w.features)) {
		b = pack(b, w.features[f])
	}
	return b
}

func (w *Writer) writeHeader() error {
	w.header.Features = FeatureSet{}
	for f := range w.features {
		w.header.Features.Add(f)
	}
	_, err := w.out.WriteAt(pack(nil, &w.header), 0)
	return err
}

func (w *Writer) flush() {
	if w.pipe != nil || w.packer != nil {
		w.flushWhole()
		return
	}
	records, room := w.pending, 0
	if w.err == nil {
		w.pending = w.table(w.pending)
		w.pending = append(w.pending, make([]byte, len(records)+w.reserve-len(w.pending))...)
		room, w.err = w.out.WriteAt(w.pending, int64(w.end()))
		room -= w.reserve
	}
	for len(records) > 0 {
		size := int(order.Uint16(records[6:]))
		if room -= size; room >= 0 {
			w.header.Data.Size += uint64(size)
		}
		w.count(records, room >= 0)
		records = records[size:]
	}
	if w.pending = w.pending[:0]; w.err == nil {
		w.err = w.writeHeader()
	}
}

// count counts a record if it is a sample.
func (w *Writer) count(record []byte, written bool) {
	if order.Uint32(record) != unix.PERF_RECORD_SAMPLE {
		return
	}
	id, time := order.Uint64(record[sampleIDAt:]), order.Uint64(record[sampleTimeAt:])
	if !written {
		w.dropped[id]++
		return
	}
	w.written[id]++
	w.first, w.last = min(w.first-1, time-1)+1, max(w.last, time) // 0 is for none
}

// Finish completes the file and returns the first error. For each source, counts
// has the samples that never came here; Finish adds those that did.
func (w *Writer) Finish(sources []Source, counts []Tally) error {
	w.EndRound()
	var losses []byte
	for i := range sources {
		for _, id := range sources[i].IDs {
			counts[i].Kept += w.written[id]
			counts[i].Lost += w.dropped[id]
		}
		if counts[i].Lost > 0 {
			losses = packLost(losses, &sources[i], counts[i].Lost)
		}
	}
	if w.pipe != nil {
		w.writeWhole(losses)
		w.size = w.end()
		return w.err
	}
	// The first ending fits into the reserve.
	for _, full := range []bool{false, true} {
		if err := w.writeEnding(losses, sources, counts, full); err != nil {
			if w.err == nil {
				w.err = err
			}
			break
		}
		losses = nil
	}
	return w.err
}

// writeEnding writes the last records, the table, and the features that only the
// end knows. The short ending is a prefix of the full one.
func (w *Writer) writeEnding(records []byte, sources []Source, counts []Tally, full bool) error {
	const tableRoom = 32 * SectionSize
	at := w.end()
	w.header.Data.Size += uint64(len(records))
	tail := &stretch{offset: w.end() + tableRoom}
	w.features[FeatureSampleTime] = tail.add(pack(nil, w.first, w.last, []byte(countsMagic), uint32(len(counts)), uint32(tallySize), counts))
	if full && countIDs(sources) != w.ids {
		w.addSources(tail, sources)
	}
	if full && len(w.auxIndex) > 0 {
		w.features[FeatureAuxtrace] = tail.add(pack(nil, uint64(len(w.auxIndex)), w.auxIndex))
	}
	if full && w.packer != nil {
		w.features[FeatureCompressed] = tail.add(compressedFeature(w.packer.level, w.packer.ratio()))
	}
	if full && w.files != nil {
		w.features[FeatureBuildID] = tail.add(w.files.buildIDs())
	}
	if _, err := w.out.WriteAt(tail.bytes, int64(tail.offset)); err != nil {
		return err
	}
	if _, err := w.out.WriteAt(w.table(records), int64(at)); err != nil {
		return err
	}
	if err := w.writeHeader(); err != nil {
		return err
	}
	w.size = tail.offset + uint64(len(tail.bytes))
	return w.out.Truncate(int64(w.size))
}

// Size returns the size of the finished file.
func (w *Writer) Size() uint64 { return w.size }

// packLost appends a PERF_RECORD_LOST_SAMPLES.
func packLost(b []byte, s *Source, lost uint64) []byte {
	const others = unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_ID | unix.PERF_SAMPLE_STREAM_ID | unix.PERF_SAMPLE_CPU
	zeros := make([]uint64, bits.OnesCount64(s.Attr.Sample_type&others))
	size := RecordHeaderSize + 8*(len(zeros)+2)
	return pack(b, uint32(unix.PERF_RECORD_LOST_SAMPLES), uint16(0), uint16(size), lost, zeros, s.IDs[0])
}
