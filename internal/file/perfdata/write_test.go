package perfdata_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"sysreel/internal/file/perfdata"
	"sysreel/internal/file/perfdata/perfdatatest"
)

const usualFields = unix.PERF_SAMPLE_IDENTIFIER | unix.PERF_SAMPLE_IP | unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME

// samplesTo is a Handler that has a function for samples.
type samplesTo struct {
	transcript
	visit func(*perfdata.Sample)
}

func (h *samplesTo) Sample(s *perfdata.Sample) error { h.visit(s); return nil }

// throughPipe writes samples, each with the usual fields before the given ones, and reads them again.
func throughPipe(t *testing.T, attr unix.PerfEventAttr, compression int, tails [][]byte, visit func(*perfdata.Sample)) {
	t.Helper()
	var pipe bytes.Buffer
	attr.Sample_type |= usualFields
	sources := []perfdata.Source{{Name: "event", Attr: attr, IDs: []uint64{1}}}
	w, err := perfdata.NewPipeWriter(&pipe, sources, &perfdata.About{Compression: compression})
	if err != nil {
		t.Fatal(err)
	}
	for i, tail := range tails {
		w.Add(perfdatatest.Record(unix.PERF_RECORD_SAMPLE, unix.PERF_RECORD_MISC_USER, uint64(1), uint64(0x1000), uint64(7), uint64(i+1), tail))
	}
	counts := make([]perfdata.Tally, 1)
	if err := w.Finish(sources, counts); err != nil || counts[0].Kept != uint64(len(tails)) {
		t.Fatalf("wrote %+v: %v", counts, err)
	}
	r, err := perfdata.NewReader(&pipe)
	if err == nil {
		err = r.Read(&samplesTo{visit: visit})
	}
	if err != nil || r.Totals.Cut {
		t.Fatalf("the pipe is cut, or: %v", err)
	}
}

// Noise does not shrink, so it takes several records, and the largest sample fits none.
func TestCompressionOfNoise(t *testing.T) {
	var tails, got [][]byte
	random := rand.NewChaCha8([32]byte{})
	for _, size := range slices.Repeat([]int{4, 30004, 65484, 1004, 40004}, 4) {
		noise := make([]byte, size)
		_, _ = random.Read(noise) // It never fails.
		tails = append(tails, perfdatatest.Encode(uint32(size), noise))
	}
	throughPipe(t, unix.PerfEventAttr{Sample_type: unix.PERF_SAMPLE_RAW}, 1, tails, func(s *perfdata.Sample) {
		got = append(got, perfdatatest.Encode(uint32(len(s.Raw)), s.Raw))
	})
	if !slices.EqualFunc(got, tails, bytes.Equal) {
		t.Errorf("the %d samples that were read are not the %d that were written", len(got), len(tails))
	}
}

func TestStacksFromBranchRecords(t *testing.T) {
	attr := unix.PerfEventAttr{
		Sample_type:        unix.PERF_SAMPLE_CALLCHAIN | unix.PERF_SAMPLE_BRANCH_STACK,
		Branch_sample_type: unix.PERF_SAMPLE_BRANCH_CALL_STACK | unix.PERF_SAMPLE_BRANCH_HW_INDEX,
	}
	chain := perfdatatest.Encode(uint64(3), int64(unix.PERF_CONTEXT_USER), []uint64{0x1000, 0xbad})
	branches := perfdatatest.Encode([]uint64{2, 31, 0x2000, 0xff0, 0, 0x3000, 0x1ff0, 0})
	var got string
	throughPipe(t, attr, 0, [][]byte{append(chain, branches...)}, func(s *perfdata.Sample) {
		for i := 1; i < s.Chain.Len(); i++ {
			got += fmt.Sprintf("%x ", s.Chain.At(i))
		}
	})
	if got != "1000 2001 3001 " {
		t.Errorf("the stack is %s", got)
	}
}
