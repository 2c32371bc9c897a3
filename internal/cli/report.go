package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sysreel/internal/analysis/profile"
	"sysreel/internal/analysis/samples"
	"sysreel/internal/file/outfile"
	"sysreel/internal/output"
	"sysreel/internal/output/report"
)

type reportFlags struct {
	recordingFlags
	set *pflag.FlagSet

	format, output, sort, callGraph string
	stats, noChildren               bool
	table                           report.TableOptions
}

// tableFlags apply only to tables.
var tableFlags = []string{"call-graph", "children", "show-nr-samples", "percent-limit"}

func reportCommand() *cobra.Command {
	var f reportFlags
	c := &cobra.Command{
		Use:   "report [flags]",
		Short: "Show where the samples of a perf.data fell",
		Example: `  sysreel report
  sysreel report --sort comm,dso -i old.data
  sysreel report --children -g none
  sysreel report --format=flamegraph -o flame.html
  sysreel report --format=pprof -o cpu.pb.gz && go tool pprof cpu.pb.gz
  sysreel report --stats`,
		Args: func(c *cobra.Command, args []string) error { return noOperands(c.Name(), args) },
		RunE: func(*cobra.Command, []string) error { return f.run() },
	}
	f.set = c.Flags()
	f.define(f.set)
	f.set.StringVar(&f.format, "format", "text", "the `FORMAT`: text, flamegraph, folded or pprof")
	f.set.StringVarP(&f.output, "output", "o", "", "write to this `FILE`, not to stdout")
	f.set.StringVarP(&f.sort, "sort", "s", "comm,dso,symbol", "make a row for each value of these `KEYS`: comm, pid, tid, cpu, cgroup, dso, symbol")
	f.set.StringVarP(&f.callGraph, "call-graph", "g", "0.5", "show the callers that account for this `PERCENTAGE` or more, or none")
	f.set.BoolVar(&f.table.Children, "children", false, "add the share of all that a row calls, and sort by that")
	f.set.BoolVarP(&f.table.Samples, "show-nr-samples", "n", false, "add the number of samples")
	f.set.Float64Var(&f.table.RowLimit, "percent-limit", 0, "hide the rows below this `PERCENTAGE`")
	f.set.BoolVar(&f.stats, "stats", false, "only count records, and the samples that were kept, filtered and lost")
	f.set.BoolVar(&f.noChildren, "no-children", false, "accepted for perf's sake")
	f.set.Bool("stdio", false, "accepted for perf's sake")
	f.set.Lookup("no-children").Hidden, f.set.Lookup("stdio").Hidden = true, true
	return c
}

func (f *reportFlags) run() error {
	if err := f.spareInputs(f.output); err != nil {
		return err
	}
	if f.stats {
		if err := f.refuse("--stats", slices.Concat([]string{"format", "sort", "event", "comms", "pid", "tid"}, tableFlags)...); err != nil {
			return err
		}
		return f.read(func(file *samples.File) error {
			return writeTo(f.output, func(w io.Writer) error { return report.WriteStats(w, file) })
		})
	}
	format, err := f.chooseFormat()
	if err != nil {
		return err
	}
	o, maxFrames := profile.Options{Granularity: format.Granularity}, f.maxStack
	if o.Keys, err = profile.ParseKeys(f.sort); err != nil {
		return fmt.Errorf("--sort: %w", err)
	}
	if f.format == "text" && !f.table.Callers && !f.table.Children {
		maxFrames = 1
	}
	f.sources.Lines = format.Granularity == profile.Addresses
	return f.read(func(file *samples.File) error {
		p, err := file.Profile(&f.selection, o, maxFrames)
		if err != nil {
			return err
		}
		if format.OneEvent && len(p.Events) > 1 {
			say(onlyFirstEvent(p))
		}
		return writeTo(f.output, func(w io.Writer) error { return format.Write(w, p) })
	})
}

// onlyFirstEvent is the note for a format that shows one event of several.
func onlyFirstEvent(p *profile.Profile) string {
	var names []string
	for _, e := range p.Events {
		names = append(names, e.Name)
	}
	return output.Names.Escape(fmt.Sprintf("showing only %s; -e picks one of %s", names[0], strings.Join(names, ", ")))
}

func (f *reportFlags) chooseFormat() (format report.Format, err error) {
	if f.format == "text" {
		format.Write = func(w io.Writer, p *profile.Profile) error { return report.WriteTables(w, p, f.table) }
		return format, f.settleTable()
	}
	format, known := report.FormatNamed(f.format)
	if !known {
		return format, fmt.Errorf("unknown --format %q: use text, flamegraph, folded or pprof", f.format)
	}
	if format.ForFiles && f.output == "" && outfile.Stdout.IsTerminal() {
		return format, fmt.Errorf("--format=%s is not for a terminal: name a file with -o", f.format)
	}
	return format, f.refuse("--format="+f.format, tableFlags...)
}

func (f *reportFlags) settleTable() (err error) {
	t := &f.table
	t.Children = t.Children && !f.noChildren
	if !(t.RowLimit >= 0 && t.RowLimit <= 100) {
		return errors.New("--percent-limit must be from 0 to 100")
	}
	if t.Callers = f.callGraph != "none"; !t.Callers {
		return nil
	}
	if t.CallerLimit, err = strconv.ParseFloat(f.callGraph, 64); err != nil || !(t.CallerLimit >= 0 && t.CallerLimit <= 100) {
		return fmt.Errorf("--call-graph takes a percentage from 0 to 100, or none; not %q", f.callGraph)
	}
	return nil
}

// refuse names a flag that would have no effect beside another.
func (f *reportFlags) refuse(beside string, names ...string) error {
	for _, name := range names {
		if f.set.Changed(name) {
			return fmt.Errorf("--%s does not apply to %s", name, beside)
		}
	}
	return nil
}
