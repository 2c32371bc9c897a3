package report

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"sysreel/internal/analysis/samples"
	"sysreel/internal/output"
)

// WriteHeader writes what a file says of its recording, as comments with the labels of perf's --header.
func WriteHeader(w io.Writer, f *samples.File) error {
	out := bufio.NewWriter(w)
	line := func(label string, value any, unit string) {
		if text := fmt.Sprint(value); text != "" && text != "0" {
			fmt.Fprintf(out, "# %s : %s%s\n", label, shown(text), unit)
		}
	}
	fmt.Fprintln(out, "# ========")
	if !f.Written.IsZero() {
		line("captured on   ", f.Written.Format(time.ANSIC), "")
	}
	m := &f.Machine
	line("hostname", f.Hostname, "")
	line("os release", f.OSRelease, "")
	line("perf version", m.Version, "")
	line("arch", f.Arch, "")
	line("nrcpus online", m.CPUsOnline, "")
	line("nrcpus avail", m.CPUsAvailable, "")
	line("cpudesc", m.CPUName, "")
	line("cpuid", m.CPUID, "")
	line("total memory", m.MemoryKiB, " kB")
	line("cmdline", strings.Join(f.Command, " "), "")
	for _, e := range f.Events {
		line("event", "name = "+e.Name+", "+e.Settings(), "")
	}
	if f.LastSample > 0 && f.LastSample >= f.FirstSample {
		line("time of first sample", string(output.AppendSeconds(nil, f.FirstSample, 8)), "")
		line("time of last sample", string(output.AppendSeconds(nil, f.LastSample, 8)), "")
		line("sample duration", fmt.Sprintf("%10.3f", float64(f.LastSample-f.FirstSample)/1e6), " ms")
	}
	fmt.Fprint(out, "# ========\n#\n")
	return out.Flush()
}
