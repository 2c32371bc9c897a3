// Package perfdatatest makes up perf.data files for tests. It shares no code
// with the writer, and can make files that no writer would.
package perfdatatest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"sysreel/internal/file/perfdata"
)

// Fields are those that every sample has.
const Fields = unix.PERF_SAMPLE_IDENTIFIER | unix.PERF_SAMPLE_IP | unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME |
	unix.PERF_SAMPLE_PERIOD | unix.PERF_SAMPLE_CALLCHAIN | unix.PERF_SAMPLE_RAW

// Builder collects the parts of a file of an amd64 machine. Its zero value has no events.
type Builder struct {
	// Time, PID and TID are those of the next record.
	Time     uint64
	PID, TID uint32
	// Records is the data section so far.
	Records []byte

	attrs, formats [][]byte
	names          []string
}

// Encode lays out numbers of fixed size, slices of those, and strings.
func Encode(values ...any) (b []byte) {
	for _, v := range values {
		if s, ok := v.(string); ok {
			v = []byte(s)
		}
		var err error
		if b, err = binary.Append(b, binary.LittleEndian, v); err != nil {
			panic(err)
		}
	}
	return b
}

// Record makes a record of any type, padded to whole words.
func Record(kind uint32, misc uint16, values ...any) []byte {
	body := Encode(values...)
	body = append(body, make([]byte, -len(body)&7)...)
	return Encode(kind, misc, uint16(perfdata.RecordHeaderSize+len(body)), body)
}

func padded(s string) string { return s + string(make([]byte, 8-len(s)%8)) }

func text(s string) []byte { return Encode(uint32(len(padded(s))), padded(s)) }

// Event adds an event and returns its id. Its samples have Fields.
func (b *Builder) Event(name string, kind uint32, config uint64) uint64 {
	const size = 128
	attr := Encode(kind, uint32(size), config, uint64(1), uint64(Fields), uint64(0), uint64(unix.PerfBitSampleIDAll))
	b.attrs, b.names = append(b.attrs, append(attr, make([]byte, size-len(attr))...)), append(b.names, name)
	return uint64(len(b.attrs))
}

// Clock adds the event cpu-clock.
func (b *Builder) Clock() uint64 {
	return b.Event("cpu-clock", unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_CPU_CLOCK)
}

// Tracepoint adds an event whose format file has rest after its id.
func (b *Builder) Tracepoint(name, rest string) uint64 {
	id := uint64(100 + len(b.attrs))
	format := fmt.Sprintf("name: %s\nID: %d\n%s", name, id, rest)
	b.formats = append(b.formats, Encode(uint64(len(format)), format))
	return b.Event("test:"+name, unix.PERF_TYPE_TRACEPOINT, id)
}

// Add appends a record of the kernel's that is no sample.
func (b *Builder) Add(kind uint32, misc uint16, values ...any) {
	b.Records = append(b.Records, Record(kind, misc, append(values, b.PID, b.TID, b.Time, uint64(1))...)...)
}

// Comm names the thread.
func (b *Builder) Comm(name string) { b.Add(unix.PERF_RECORD_COMM, 0, b.PID, b.TID, padded(name)) }

// Exec starts a program.
func (b *Builder) Exec(name string) {
	b.Add(unix.PERF_RECORD_COMM, unix.PERF_RECORD_MISC_COMM_EXEC, b.PID, b.TID, padded(name))
}

// Fork gives the thread a child.
func (b *Builder) Fork(pid, tid uint32) {
	b.Add(unix.PERF_RECORD_FORK, 0, pid, b.PID, tid, b.TID, b.Time)
}

// Exit ends the thread.
func (b *Builder) Exit() { b.Add(unix.PERF_RECORD_EXIT, 0, b.PID, b.PID, b.TID, b.TID, b.Time) }

// Lost tells of lost records.
func (b *Builder) Lost(n uint64) { b.Add(unix.PERF_RECORD_LOST, 0, uint64(1), n) }

// Map maps code that has no identity but its path.
func (b *Builder) Map(start, size uint64, path string) {
	b.Add(unix.PERF_RECORD_MMAP2, unix.PERF_RECORD_MISC_USER, b.PID, b.TID, start, size, uint64(0), [32]byte{}, padded(path))
}

// MapKernel says where the kernel's _text is.
func (b *Builder) MapKernel(start uint64) {
	b.Add(unix.PERF_RECORD_MMAP, unix.PERF_RECORD_MISC_KERNEL, int32(-1), uint32(0), start, uint64(1<<24), start, padded(perfdata.KernelName+"_text"))
}

// Sample adds one with a stack, innermost first.
func (b *Builder) Sample(event, period uint64, stack ...uint64) { b.sample(event, period, stack, nil) }

// Hit adds a sample of a tracepoint.
func (b *Builder) Hit(event uint64, raw ...any) { b.sample(event, 1, []uint64{0}, Encode(raw...)) }

func (b *Builder) sample(event, period uint64, stack []uint64, raw []byte) {
	var chain []int64
	mode := uint16(unix.PERF_RECORD_MISC_USER)
	for i, addr := range stack {
		if kernel := int64(addr) < 0; kernel && i == 0 {
			chain, mode = append(chain, unix.PERF_CONTEXT_KERNEL), unix.PERF_RECORD_MISC_KERNEL
		} else if !kernel && (i == 0 || int64(stack[i-1]) < 0) {
			chain = append(chain, unix.PERF_CONTEXT_USER)
		}
		chain = append(chain, int64(addr))
	}
	b.Records = append(b.Records, Record(unix.PERF_RECORD_SAMPLE, mode,
		event, stack[0], b.PID, b.TID, b.Time, period, uint64(len(chain)), chain, uint32(len(raw)), raw)...)
}

// Round ends a pass over the rings.
func (b *Builder) Round() { b.Records = append(b.Records, Record(perfdata.RecordFinishedRound, 0)...) }

// Compress replaces the records so far, as perf record -z does: with one zstd
// frame that is never ended, in records that hold up to size bytes of it.
func (b *Builder) Compress(kind uint32, size int) {
	var stream bytes.Buffer
	w, err := zstd.NewWriter(&stream, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<14))
	for piece := range slices.Chunk(b.Records, 3*size) {
		if err == nil {
			_, err = w.Write(piece)
		}
		if err == nil {
			err = w.Flush()
		}
	}
	if err != nil {
		panic(err)
	}
	b.Records = nil
	for piece := range slices.Chunk(stream.Bytes(), size) {
		rec := Record(kind, 0, uint64(len(piece)), piece)
		if kind == perfdata.RecordCompressed {
			rec = Encode(kind, uint16(0), uint16(perfdata.RecordHeaderSize+len(piece)), piece)
		}
		b.Records = append(b.Records, rec...)
	}
}

type feature struct {
	kind perfdata.Feature
	data []byte
}

func (b *Builder) features() []feature {
	names := Encode(uint32(len(b.attrs)), uint32(128))
	for i, attr := range b.attrs {
		names = Encode(names, attr, uint32(1), text(b.names[i]), uint64(i+1))
	}
	tracing := Encode("\x17\x08\x44tracing0.6\x00\x00\x08", uint32(4096), "header_page\x00", uint64(0), "header_event\x00", uint64(0),
		uint32(0), uint32(1), "test\x00", uint32(len(b.formats)), slices.Concat(b.formats...), [16]byte{})
	return []feature{
		{perfdata.FeatureTracingData, tracing},
		{perfdata.FeatureOSRelease, text("0.0-test")},
		{perfdata.FeatureArch, text("x86_64")},
		{perfdata.FeatureEventDesc, names},
		{perfdata.FeatureClockID, Encode(uint64(1))}, // which the reader skips
	}
}

// File returns the file.
func (b *Builder) File() []byte {
	const attrSize = 128 + perfdata.SectionSize
	n := uint64(len(b.attrs))
	h := perfdata.Header{Magic: perfdata.Magic, Size: perfdata.HeaderSize, AttrSize: attrSize}
	h.Attrs = perfdata.Section{Offset: perfdata.HeaderSize + 8*n, Size: attrSize * n}
	h.Data = perfdata.Section{Offset: h.Attrs.Offset + h.Attrs.Size, Size: uint64(len(b.Records))}
	var ids, attrs, table, bodies []byte
	for i, attr := range b.attrs {
		attrs = Encode(attrs, attr, perfdata.Section{Offset: uint64(perfdata.HeaderSize + len(ids)), Size: 8})
		ids = Encode(ids, uint64(i+1))
	}
	features := b.features()
	for _, f := range features {
		h.Features.Add(f.kind)
		at := h.Data.Offset + h.Data.Size + uint64(perfdata.SectionSize*len(features)+len(bodies))
		table, bodies = Encode(table, perfdata.Section{Offset: at, Size: uint64(len(f.data))}), append(bodies, f.data...)
	}
	return slices.Concat(Encode(h), ids, attrs, b.Records, table, bodies)
}

// Pipe returns the file as it would be written to a pipe.
func (b *Builder) Pipe() []byte {
	out := Encode(perfdata.Magic, uint64(16))
	for i, attr := range b.attrs {
		out = append(out, Record(perfdata.RecordAttr, 0, attr, uint64(i+1))...)
	}
	for _, f := range b.features() {
		if f.kind == perfdata.FeatureTracingData {
			out = slices.Concat(out, Record(perfdata.RecordTracingData, 0, uint32(len(f.data))), f.data)
		} else {
			out = append(out, Record(perfdata.RecordFeature, 0, uint64(f.kind), f.data)...)
		}
	}
	return append(out, b.Records...)
}
