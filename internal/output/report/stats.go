package report

import (
	"bufio"
	"fmt"
	"io"

	"sysreel/internal/analysis/samples"
	"sysreel/internal/file/perfdata"
)

// WriteStats reads a file to its end, and counts its records in the layout of perf report --stats.
func WriteStats(w io.Writer, f *samples.File) error {
	if err := f.Each(func(*samples.Resolved) error { return nil }); err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	var total uint64
	for _, n := range f.Totals.Records {
		total += n
	}
	fmt.Fprintf(out, "Aggregated stats:\n%16s events: %10d\n", "TOTAL", total)
	for kind, n := range f.Totals.Records {
		if n > 0 {
			fmt.Fprintf(out, "%16s events: %10d  (%4.1f%%)\n", perfdata.RecordName(uint32(kind)), n, 100*float64(n)/float64(total))
		}
	}
	var kept uint64
	for _, e := range f.Events {
		if kept += e.Samples; e.Dummy() && e.Lost == 0 {
			continue
		}
		fmt.Fprintf(out, "%s stats:\n%16s events: %10d\n", shown(e.Name), "SAMPLE", e.Samples)
		if e.Lost > 0 {
			fmt.Fprintf(out, "%16s events: %10d\n", "LOST_SAMPLES", e.Lost)
		}
		if e.Filtered > 0 {
			fmt.Fprintf(out, "%16s events: %10d\n", "FILTERED", e.Filtered)
		}
	}
	fmt.Fprintf(out, "Samples: %d kept, %d filtered, %d lost\n", kept, f.Totals.Filtered, f.Totals.Lost)
	return out.Flush()
}
