package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"sysreel/internal/analysis/digest"
	"sysreel/internal/engine"
	"sysreel/internal/event"
)

// summaryFlags ask for tables in place of the lines, or after them.
type summaryFlags struct {
	only, with, total bool
	mode              optional
	digest            []string
	options           digest.Options
	interval          span
}

func (f *summaryFlags) register(fs *pflag.FlagSet) {
	fs.StringArrayVar(&f.digest, "digest", nil, "answer a `LIST` of questions in place of the lines: all, or some of "+digest.KindNames())
	fs.BoolVarP(&f.only, "summary", "s", false, "show only a summary, counted in the kernel; with -k, also by call site")
	fs.BoolVarP(&f.with, "with-summary", "S", false, "show the lines and then a summary")
	fs.BoolVarP(&f.total, "summary-only", "c", false, "the same as -s --summary-mode=total")
	fs.Var(&f.mode, "summary-mode", "make a table for each `GROUP`: thread (default), process, cgroup or total")
	fs.BoolVar(&f.options.Errnos, "errno-summary", false, "count each error in the summary")
	fs.BoolVar(&f.options.Histograms, "histogram", false, "add p50, p99 and a latency histogram to the summary")
	fs.BoolVar(&f.options.Runtimes, "sched", false, "add CPU time to the summary")
	fs.IntVar(&f.options.MaxRows, "max-summary", 0, "show at most `N` rows of each table")
	fs.Var(&f.interval, "interval", "give the summary and the digests for each period of a `TIME` such as 10s")
}

func (f *summaryFlags) apply(c *engine.Config) (err error) {
	c.Interval = f.interval.Duration
	if c.Summary, err = f.summary(); err == nil {
		c.Digests, err = f.digests()
	}
	return err
}

// digests returns a request without kinds if none is asked for.
func (f *summaryFlags) digests() (r digest.Request, err error) {
	r.MaxRows = f.options.MaxRows
	if len(f.digest) == 0 {
		return r, nil
	}
	if f.with {
		return r, errors.New("--digest takes the place of the lines, which -S asks for: use -s")
	}
	if r.Kinds, err = digest.ParseKinds(strings.Join(f.digest, ",")); err != nil {
		return r, fmt.Errorf("--digest: %w", err)
	}
	return r, nil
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
