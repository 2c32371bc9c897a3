package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"sysreel/internal/analysis/diff"
	"sysreel/internal/engine"
	"sysreel/internal/file/outfile"
	"sysreel/internal/output/jsonl"
	"sysreel/internal/output/report"
)

// differs is the exit status of a diff that found differences.
const differs = exitStatus(1)

type diffFlags struct {
	format, output, weight string
	// all is -v.
	all bool
}

func diffCommand() *cobra.Command {
	var f diffFlags
	c := &cobra.Command{
		Use:   "diff [flags] A B",
		Short: "Say what differs between two recorded runs, or two profiles",
		Long: "Say what differs between two reels of trace record, or between two perf.data files.\n" +
			"The exit status is 0 if nothing differs but timing, and 1 otherwise. -v leaves nothing out.",
		Example: `  sysreel diff works.reel fails.reel
  sysreel diff --format=json works.reel fails.reel
  sysreel diff perf.data.old perf.data
  sysreel diff --format=flamegraph -o change.html perf.data.old perf.data`,
		DisableFlagsInUseLine: true,
		RunE: func(c *cobra.Command, args []string) error {
			f.all = c.Flags().Changed("verbose")
			return f.run(c, args)
		},
	}
	fs := c.Flags()
	fs.SortFlags = false
	fs.StringVar(&f.format, "format", "text", "the `FORMAT`: text, json or flamegraph")
	fs.StringVarP(&f.output, "output", "o", "", "write to this `FILE`, not to stdout")
	fs.StringVar(&f.weight, "weight", "", "compare the stacks of two reels as profiles, by `count` or by time")
	return c
}

func (f *diffFlags) check(args []string) error {
	switch {
	case len(args) != 2:
		return errors.New("diff takes two files, as in: sysreel diff works.reel fails.reel")
	case !slices.Contains([]string{"text", "json", "flamegraph"}, f.format):
		return fmt.Errorf("--format %q: want text, json or flamegraph", f.format)
	case !slices.Contains([]string{"", "count", "time"}, f.weight):
		return fmt.Errorf("--weight %q: want count or time", f.weight)
	case f.format == "flamegraph" && f.output == "" && outfile.Stdout.IsTerminal():
		return errors.New("--format=flamegraph is not for a terminal: name a file with -o")
	}
	for _, path := range args {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		if err := outfile.Spare(cmp.Or(f.output, "-"), info, errors.New("a file that is compared")); err != nil {
			return fmt.Errorf("-o %s: %w", cmp.Or(f.output, "-"), err)
		}
	}
	switch a, b := engine.IsProfile(args[0]), engine.IsProfile(args[1]); {
	case a != b:
		return fmt.Errorf("only one of %s and %s is a perf.data: compare two of those, or two reels", args[0], args[1])
	case a && f.weight != "":
		return errors.New("--weight is for reels; the samples of a perf.data have their own weights")
	}
	return nil
}

func (f *diffFlags) run(c *cobra.Command, args []string) error {
	if err := f.check(args); err != nil {
		return err
	}
	paths := diff.Pair[string](args)
	if engine.IsProfile(paths[0]) || f.weight != "" || f.format == "flamegraph" {
		comparison, err := engine.DiffProfiles(c.Context(), paths, f.weight == "time")
		if err != nil {
			return escaped(err)
		}
		return f.write(func(w io.Writer) error {
			switch f.format {
			case "json":
				return jsonl.WriteChanges(w, comparison)
			case "flamegraph":
				return report.WriteDifferentialFlameGraph(w, comparison)
			}
			return report.WriteChanges(w, comparison, f.all)
		})
	}
	result, err := engine.DiffRuns(c.Context(), paths)
	if err != nil {
		return escaped(err)
	}
	err = f.write(func(w io.Writer) error {
		if f.format == "json" {
			return jsonl.WriteDifferences(w, result)
		}
		return report.WriteDifferences(w, result, f.all)
	})
	if err == nil && len(result.Differences) > 0 {
		return differs
	}
	return err
}

// write takes a reader that has seen enough, such as head, as no error.
func (f *diffFlags) write(write func(io.Writer) error) error {
	if err := writeTo(f.output, write); !errors.Is(err, unix.EPIPE) {
		return err
	}
	return nil
}
