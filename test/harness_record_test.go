package test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"sysreel/internal/file/perfdata"
)

// inArena picks the faults that the program sampled makes on purpose.
const inArena = "addr>=0x60000000&&addr<0x68000000"

func (s *scene) record(args ...string) *process {
	s.Helper()
	return s.command(append([]string{"sysreel", "record"}, args...)...)
}

func (p *process) recording() *process {
	p.Helper()
	return p.start().logs("^sysreel: attached to ")
}

// tally returns the counts of record's closing line.
func (p *process) tally() (t perfdata.Tally) {
	p.Helper()
	line := regexp.MustCompile(`(\d+) samples? kept, (\d+) filtered, (\d+) lost`).FindStringSubmatch(p.stderr())
	if line == nil {
		p.Fatal("no closing line")
	}
	_, err := fmt.Sscan(strings.Join(line[1:], " "), &t.Kept, &t.Filtered, &t.Lost)
	p.must(err)
	return t
}

// samplesOnly is a perfdata.Handler.
type samplesOnly func(*perfdata.Sample)

func (f samplesOnly) Sample(s *perfdata.Sample) error { f(s); return nil }
func (samplesOnly) Mmap(*perfdata.Mmap) error         { return nil }
func (samplesOnly) Task(*perfdata.Task) error         { return nil }
func (samplesOnly) Cgroup(uint64, string) error       { return nil }
func (samplesOnly) Lost(_, _ uint64) error            { return nil }

// recorded checks how many samples of each event perf.data has, and that it
// agrees with the closing line.
func (p *process) recorded(want ...uint64) *perfdata.Reader {
	p.Helper()
	f, err := os.Open(p.path("perf.data"))
	p.must(err)
	defer f.Close()
	r, err := perfdata.NewReader(f)
	p.must(err)
	got, inFile := make([]uint64, len(r.Events)), perfdata.Tally{}
	p.must(r.Read(samplesOnly(func(s *perfdata.Sample) { got[s.Event.Index]++; inFile.Kept++ })))
	inFile.Filtered, inFile.Lost = r.Totals.Filtered, r.Totals.Lost
	if len(want) > 0 && !slices.Equal(got, want) || inFile != p.tally() || r.Totals.Cut {
		p.Errorf("the file has %v samples, want %v; it counts %+v, the closing line %+v; cut: %v", got, want, inFile, p.tally(), r.Totals.Cut)
	}
	return r
}

// perfReader prepares one of perf's, which would take a pipe for its input.
func (s *scene) perfReader(args ...string) *process {
	s.Helper()
	return s.command(append([]string{"perf"}, args...)...).withMounts(`exec "$@" </dev/null`)
}

// perfReads runs one, which must have no complaint.
func (s *scene) perfReads(args ...string) string {
	s.Helper()
	perf := s.perfReader(args...).exits(0)
	if perf.stderr() != "" {
		s.Errorf("perf %q: %s", args, perf.stderr())
	}
	return perf.stdout()
}
