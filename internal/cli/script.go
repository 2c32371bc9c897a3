package cli

import (
	"io"

	"github.com/spf13/cobra"

	"sysreel/internal/analysis/samples"
	"sysreel/internal/output/report"
)

func scriptCommand() *cobra.Command {
	var (
		f          recordingFlags
		o          report.ScriptOptions
		hideStacks bool
	)
	c := &cobra.Command{
		Use:   "script [flags]",
		Short: "List the samples of a perf.data, one by one",
		Example: `  sysreel script
  sysreel script -i old.data -e sched:sched_switch --comms nginx
  sysreel script -G --ns | less`,
		Args: func(c *cobra.Command, args []string) error { return noOperands(c.Name(), args) },
		RunE: func(*cobra.Command, []string) error {
			if o.Selection, o.MaxFrames = f.selection, f.maxStack; hideStacks {
				o.MaxFrames = 0
			}
			if err := f.spareInputs(""); err != nil {
				return err
			}
			return f.read(func(file *samples.File) error {
				return writeTo("", func(w io.Writer) error { return report.WriteScript(w, file, o) })
			})
		},
	}
	f.define(c.Flags())
	c.Flags().BoolVarP(&hideStacks, "hide-call-graph", "G", false, "leave out stacks")
	c.Flags().BoolVar(&o.Nanoseconds, "ns", false, "show times to the nanosecond")
	return c
}
