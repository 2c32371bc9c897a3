package perfdata_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"sysreel/internal/file/perfdata"
	"sysreel/internal/file/perfdata/perfdatatest"
)

// transcript has a line for each record that it is given.
type transcript []string

func (t *transcript) add(format string, args ...any) error {
	*t = append(*t, fmt.Sprintf(format, args...))
	return nil
}

func (t *transcript) Sample(s *perfdata.Sample) error {
	return t.add("%s time=%d tid=%d ip=%#x period=%d chain=%d raw=%q", s.Event.Name, s.Time, s.TID, s.IP, s.Period, s.Chain.Len(), s.Raw)
}
func (t *transcript) Mmap(m *perfdata.Mmap) error { return t.add("map %#x %s", m.Start, m.Path) }
func (t *transcript) Task(k *perfdata.Task) error {
	return t.add("task %d %d %s", k.Change, k.TID, k.Comm)
}
func (t *transcript) Cgroup(_ uint64, p string) error { return t.add("cgroup %s", p) }
func (t *transcript) Lost(_, n uint64) error          { return t.add("lost %d", n) }

func transcribe(source io.Reader) (*perfdata.Reader, transcript, error) {
	r, err := perfdata.NewReader(source)
	if err != nil {
		return nil, nil, err
	}
	var t transcript
	err = r.Read(&t)
	return r, t, err
}

func smallRecording() (*perfdatatest.Builder, transcript) {
	b := &perfdatatest.Builder{PID: 7, TID: 8, Time: 30}
	clock, hit := b.Clock(), b.Tracepoint("hit", "format:\n")
	b.Sample(clock, 250, 0x1010, 0x1020)
	b.Round()
	b.Time = 10 // another ring's
	b.Exec("demo")
	b.Map(0x1000, 0x1000, "/bin/demo")
	b.Time = 40
	b.Lost(3)
	b.Hit(hit, "data")
	b.Add(unix.PERF_RECORD_LOST_SAMPLES, 0, uint64(3))
	b.Add(unix.PERF_RECORD_LOST_SAMPLES, perfdata.MiscLostSamplesBPF, uint64(5))
	return b, transcript{
		"task 1 8 demo",
		"map 0x1000 /bin/demo",
		`cpu-clock time=30 tid=8 ip=0x1010 period=250 chain=3 raw=""`,
		"lost 3",
		`test:hit time=40 tid=8 ip=0x0 period=1 chain=2 raw="data"`,
	}
}

// encodings returns the small recording in each form that a file can have.
func encodings() map[string][]byte {
	all := map[string][]byte{}
	for name, kind := range map[string]uint32{"plain": 0, "compressed": perfdata.RecordCompressed, "compressed2": perfdata.RecordCompressed2} {
		b, _ := smallRecording()
		if kind != 0 {
			b.Compress(kind, 37)
		}
		all[name+" file"], all[name+" pipe"] = b.File(), b.Pipe()
	}
	return all
}

func TestReadEveryEncoding(t *testing.T) {
	_, want := smallRecording()
	for name, data := range encodings() {
		source := io.Reader(bytes.NewReader(data))
		if strings.HasSuffix(name, "pipe") {
			source = iotest.OneByteReader(source)
		}
		r, got, err := transcribe(source)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if c := r.Totals; c.Cut || c.Lost != 3 || c.Filtered != 5 || c.Unordered != 0 || r.Arch != "x86_64" || !strings.HasPrefix(r.Events[1].Format, "name: hit") {
			t.Errorf("%s: %+v, %+v, %+v", name, c, r.Info, r.Events[1])
		}
	}
}

func TestReadCutAnywhere(t *testing.T) {
	_, all := smallRecording()
	rest := func(line string) string { _, rest, _ := strings.Cut(line, " "); return rest } // names go with the features
	for name, data := range encodings() {
		most := 0
		for size := 8; size < len(data); size++ {
			r, got, err := transcribe(bytes.NewReader(data[:size]))
			if err != nil {
				if !strings.Contains(err.Error(), "cut before") || most > 0 {
					t.Fatalf("%s of %d bytes: %v", name, size, err)
				}
				continue
			}
			// A pipe that ends between two records cannot be told from a whole one.
			if !r.Totals.Cut && strings.HasSuffix(name, "file") || len(got) < most {
				t.Fatalf("%s of %d bytes: cut is %t; %d records after %d", name, size, r.Totals.Cut, len(got), most)
			}
			most = len(got)
			for _, line := range got {
				if !slices.ContainsFunc(all, func(whole string) bool { return rest(whole) == rest(line) }) {
					t.Fatalf("%s of %d bytes: made up %s", name, size, line)
				}
			}
		}
		if most < len(all)-1 {
			t.Errorf("%s: at most %d records", name, most)
		}
	}
}

func TestReadWhatAKilledWriterLeft(t *testing.T) {
	b, want := smallRecording()
	data := b.File()
	data = data[:bytes.Index(data, b.Records)+len(b.Records)]
	clear(data[48:56]) // the size of the records
	r, got, err := transcribe(bytes.NewReader(data))
	if err != nil || !r.Totals.Cut || len(got) != len(want) || r.Events[0].Name != "cpu-clock" {
		t.Errorf("%q, %v", got, err)
	}

	b.Records = nil
	if r, got, err = transcribe(bytes.NewReader(b.File())); err != nil || r.Totals.Cut || len(got) != 0 {
		t.Errorf("a whole file without records: %q, %v", got, err)
	}
}

// times keeps only those of samples.
type times struct {
	transcript
	all []uint64
}

func (t *times) Sample(s *perfdata.Sample) error {
	t.all = append(t.all, s.Time)
	return nil
}

func TestReadSortsRings(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, compressed := range []bool{false, true} {
		b := new(perfdatatest.Builder)
		clock := b.Clock()
		var rings [5][]uint64
		var want []uint64
		for range 40 {
			for i := range rings {
				// Time goes on while the rings are read in turn.
				for range random.IntN(200) {
					to := random.IntN(len(rings))
					want = append(want, uint64(len(want)+1))
					rings[to] = append(rings[to], uint64(len(want)))
				}
				for _, b.Time = range rings[i] {
					b.Sample(clock, 1, 0x1000)
				}
				rings[i] = nil
			}
			b.Round()
		}
		for _, b.Time = range slices.Concat(rings[:]...) {
			b.Sample(clock, 1, 0x1000)
		}
		if compressed {
			b.Compress(perfdata.RecordCompressed, 60000)
		}
		var got times
		r, err := perfdata.NewReader(bytes.NewReader(b.File()))
		if err == nil {
			err = r.Read(&got)
		}
		if err != nil || !slices.Equal(got.all, want) {
			t.Errorf("compressed %t: %d of %d samples, sorted %t, %v", compressed, len(got.all), len(want), slices.IsSorted(got.all), err)
		}
	}
}

func TestReadRefuses(t *testing.T) {
	patched := func(at int, v uint64) []byte {
		b, _ := smallRecording()
		data := b.File()
		copy(data[at:], perfdatatest.Encode(v))
		return data
	}
	with := func(records ...[]byte) []byte {
		b, _ := smallRecording()
		b.Records = slices.Concat(b.Records, slices.Concat(records...))
		return b.File()
	}
	nested, _ := smallRecording()
	nested.Compress(perfdata.RecordCompressed, 1000)
	nested.Compress(perfdata.RecordCompressed, 1000)
	for want, data := range map[string][]byte{
		"empty":                  nil,
		"not a perf.data":        []byte("#!/bin/sh\necho this is a script\n"),
		"big-endian":             []byte("2ELIFREP\x00\x00\x00\x00\x00\x00\x00\x68"),
		"attributes of 0 bytes":  patched(16, 0),
		"a section of":           patched(32, 144<<40),
		"no event":               patched(32, 0),
		"outside the file":       patched(40, 1<<63),
		"--threads":              patched(72, 1<<perfdata.FeatureDirFormat),
		"a record of 0 bytes":    with(make([]byte, 8)),
		"does not list":          with(perfdatatest.Record(unix.PERF_RECORD_SAMPLE, 0, uint64(99))),
		"too short for its":      with(perfdatatest.Record(unix.PERF_RECORD_SAMPLE, 0, [5]uint64{1}, uint64(1<<61))),
		"MMAP2 record is too":    with(perfdatatest.Record(unix.PERF_RECORD_MMAP2, 0, uint64(1))),
		"decompress":             with(perfdatatest.Record(perfdata.RecordCompressed, 0, "this is no zstd frame")),
		"window size":            with(perfdatatest.Record(perfdata.RecordCompressed, 0, "\x28\xb5\x2f\xfd\x00\xa8\x00\x00")),
		"inside another":         nested.File(),
		"after the first record": with(perfdatatest.Record(perfdata.RecordAttr, 0)),
	} {
		if _, _, err := transcribe(bytes.NewReader(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	b, _ := smallRecording()
	if _, _, err := transcribe(iotest.HalfReader(bytes.NewReader(b.File()))); err == nil || !strings.Contains(err.Error(), "name the file") {
		t.Errorf("a file through a pipe: %v", err)
	}
}

// Records that never end a round would all wait to be sorted.
func TestReadInBoundedMemory(t *testing.T) {
	const streamed, allowed = 1 << 30, 320 << 20
	b := &perfdatatest.Builder{Time: 1}
	hit := b.Tracepoint("hit", "")
	parts := []io.Reader{bytes.NewReader(b.Pipe())}
	b.Hit(hit, make([]byte, 60000))
	for range streamed / len(b.Records) {
		parts = append(parts, bytes.NewReader(b.Records))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var got times
	r, err := perfdata.NewReader(io.MultiReader(parts...))
	if err == nil {
		err = r.Read(&got)
	}
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || len(got.all) != len(parts)-1 || used > allowed {
		t.Errorf("%d of %d samples in %d MiB, %v", len(got.all), len(parts)-1, used>>20, err)
	}
}

func FuzzRead(f *testing.F) {
	for _, data := range encodings() {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var got times
		r, err := perfdata.NewReader(bytes.NewReader(data))
		if err == nil && r.Read(&got) == nil && uint64(len(got.all)) != r.Totals.Records[unix.PERF_RECORD_SAMPLE] {
			t.Errorf("%d of %d samples", len(got.all), r.Totals.Records[unix.PERF_RECORD_SAMPLE])
		}
	})
}
