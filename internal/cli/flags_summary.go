package cli

import (
	"fmt"

	"github.com/spf13/pflag"

	"sysreel/internal/digest"
	"sysreel/internal/event"
)

// summaryFlags ask for tables in place of the lines, or after them.
type summaryFlags struct {
	only, with, total bool
	mode              optional
	options           digest.Options
}

func (f *summaryFlags) register(fs *pflag.FlagSet) {
	fs.BoolVarP(&f.only, "summary", "s", false, "show only a summary, counted in the kernel")
	fs.BoolVarP(&f.with, "with-summary", "S", false, "show the lines and then a summary")
	fs.BoolVarP(&f.total, "summary-only", "c", false, "the same as -s --summary-mode=total")
	fs.Var(&f.mode, "summary-mode", "make a table for each `GROUP`: thread (default), process, cgroup or total")
	fs.BoolVar(&f.options.Errnos, "errno-summary", false, "count each error in the summary")
	fs.BoolVar(&f.options.Histograms, "histogram", false, "add p50, p99 and a latency histogram to the summary")
	fs.BoolVar(&f.options.Runtimes, "sched", false, "add CPU time to the summary")
	fs.IntVar(&f.options.MaxRows, "max-summary", 0, "show at most `N` rows of each table")
}

// summary returns nil if none is asked for.
func (f *summaryFlags) summary() (*digest.Options, error) {
	o := f.options
	o.Lines = f.with
	if f.total {
		o.Grouping = event.InTotal
	}
	if f.mode.set {
		var err error
		if o.Grouping, err = digest.ParseGrouping(f.mode.text); err != nil {
			return nil, fmt.Errorf("--summary-mode: %w", err)
		}
	}
	if o.MaxRows < 0 {
		return nil, fmt.Errorf("--max-summary %d: want a number of rows, or 0 for all", o.MaxRows)
	}
	if !f.only && !f.with && !f.total && !f.mode.set && !o.Errnos && !o.Histograms {
		return nil, nil
	}
	return &o, nil
}
