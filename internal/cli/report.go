package cli

import (
	"fmt"
	"io"
	"slices"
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

	format, output, sort, fields, callGraph, shares string
	stats, noChildren                               bool
	table                                           report.TableOptions
}

// tableFlags apply only to tables.
var tableFlags = []string{"call-graph", "children", "show-nr-samples", "percent-limit", "inverted", "show-total-period", "fields", "field-separator"}

func reportCommand() *cobra.Command {
	var f reportFlags
	c := &cobra.Command{
		Use:   "report [flags]",
		Short: "Show where the samples of a perf.data fell",
		Example: `  sysreel report
  sysreel report --sort comm,dso -i old.data
  sysreel report --children -g none
  sysreel report -g graph,0.5,caller --dsos libc.so.6
  sysreel report --sort srcline --time 50%-100%
  sysreel report --format=flamegraph -o flame.html
  sysreel report --format=pprof -o cpu.pb.gz && go tool pprof cpu.pb.gz
  sysreel report --stats`,
		Args: func(c *cobra.Command, args []string) error { return noOperands(c.Name(), args) },
		RunE: func(*cobra.Command, []string) error { return f.run() },
	}
	f.set = c.Flags()
	f.define(f.set)
	f.set.StringSliceVarP(&f.selection.Objects, "dsos", "d", nil, dsosUsage)
	f.set.StringVar(&f.selection.SymbolPart, "symbol-filter", "", "only the samples in functions whose names have this `TEXT`")
	f.set.BoolVarP(&f.selection.OnlyNamed, "hide-unresolved", "U", false, "only the samples in code that has a name")
	f.set.StringVar(&f.shares, "percentage", "", "make shares `relative` to the selected samples, or absolute (default: of the selected threads)")
	f.set.StringVar(&f.format, "format", "text", "the `FORMAT`: text, flamegraph, folded or pprof")
	f.set.StringVarP(&f.output, "output", "o", "", "write to this `FILE`, not to stdout")
	f.set.StringVarP(&f.sort, "sort", "s", defaultSort, "make a row for each value of these `KEYS`: comm, pid, tid, cpu, cgroup, dso, symbol, srcline, srcfile")
	f.set.StringVarP(&f.fields, "fields", "F", "", "show these `COLUMNS`: keys, overhead, overhead_children, sample, period")
	f.set.StringVarP(&f.callGraph, "call-graph", "g", "graph,0.5,callee",
		"draw stacks by a `LIST` of: graph, fractal, flat, folded or none; the least percentage; caller or callee; function or address; percent, period or count")
	f.set.BoolVarP(&f.table.Graph.OutermostFirst, "inverted", "G", false, "draw stacks from callers to callees, as -g caller does")
	f.set.BoolVar(&f.table.Children, "children", false, "add the share of all that a row calls, and sort by that")
	f.set.BoolVarP(&f.table.Samples, "show-nr-samples", "n", false, "add the number of samples")
	f.set.BoolVar(&f.table.Period, "show-total-period", false, "add the sum of their periods")
	f.set.StringVarP(&f.table.Separator, "field-separator", "t", "", "put this `TEXT` between the columns, and no padding")
	f.set.BoolVarP(&f.quiet, "quiet", "q", false, "print no comments and no warnings")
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
		selecting := strings.Fields("event comms pid tid cpu time dsos symbols symbol-filter hide-unresolved switch-on switch-off")
		if err := f.refuse("--stats", slices.Concat([]string{"format", "sort"}, selecting, tableFlags)...); err != nil {
			return err
		}
		return f.read(func(file *samples.File) error {
			return f.write(f.output, file, func(w io.Writer) error { return report.WriteStats(w, file) })
		})
	}
	shares := slices.Index([]string{samples.OfThreads: "", samples.OfAll: "absolute", samples.OfSelection: "relative"}, f.shares)
	if f.selection.Shares = samples.Shares(shares); shares < 0 {
		return fmt.Errorf("--percentage takes relative or absolute, not %q", f.shares)
	}
	keys, err := f.parseKeys()
	if err != nil {
		return err
	}
	format, err := f.chooseFormat(keys)
	if err != nil {
		return err
	}
	o, maxFrames := profile.Options{Keys: keys, Granularity: format.Granularity}, f.maxStack
	if f.format == "text" && !f.table.Callers && !f.table.Children {
		maxFrames = 1
	}
	// A function that holds inlined code is charged for it, so there is no need to read debug information.
	f.sources.NoInlines = f.sources.NoInlines || maxFrames == 1 && format.Granularity == profile.Functions
	f.sources.Lines = format.Granularity == profile.Addresses
	return f.read(func(file *samples.File) error {
		if f.headerOnly {
			return f.write(f.output, file, nil)
		}
		p, err := file.Profile(&f.selection, o, maxFrames)
		if err != nil {
			return err
		}
		if format.OneEvent && len(p.Events) > 1 && !f.quiet {
			say(onlyFirstEvent(p))
		}
		return f.write(f.output, file, func(w io.Writer) error { return format.Write(w, p) })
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

func (f *reportFlags) chooseFormat(keys []profile.Key) (format report.Format, err error) {
	bySource := slices.Max(keys) >= profile.SourceLine
	if f.format == "text" {
		f.table.Quiet = f.quiet
		if err = f.settleTable(keys); bySource || f.table.Callers && f.table.Graph.ByLine {
			format.Granularity = profile.Addresses
		}
		format.Write = func(w io.Writer, p *profile.Profile) error { return report.WriteTables(w, p, f.table) }
		return format, err
	}
	format, known := report.FormatNamed(f.format)
	if !known {
		return format, fmt.Errorf("unknown --format %q: use text, flamegraph, folded or pprof", f.format)
	}
	if format.ForFiles && f.output == "" && outfile.Stdout.IsTerminal() {
		return format, fmt.Errorf("--format=%s is not for a terminal: name a file with -o", f.format)
	}
	if bySource && format.Granularity != profile.Addresses {
		return format, fmt.Errorf("--format=%s has functions and no source lines; --format=pprof has both", f.format)
	}
	return format, f.refuse("--format="+f.format, append([]string{"header", "header-only", "percentage"}, tableFlags...)...)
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
