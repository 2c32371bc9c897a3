// Package cli is the command line: flags in, an exit status out.
package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sysreel/internal/capture"
	"sysreel/internal/target"
)

// failed is the exit status for sysreel's own errors, as it is env's.
const failed = 125

// exitStatus is an error that has nothing more to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// Main runs a command line and returns its exit status.
func Main(args []string) int {
	var verbose int
	root := &cobra.Command{
		Use:   "sysreel",
		Short: "Trace Linux programs through eBPF",
		Example: `  sudo sysreel trace -- ls /
  sudo sysreel trace -p 1234 -e '*sleep'
  sudo sysreel doctor`,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.PersistentFlags().CountVarP(&verbose, "verbose", "v", "say more: both names of a fault's addresses, and the verifier's log if it refuses")
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", explainFlagError(err, args), c.CommandPath())
	})
	trace := traceCommand()
	root.AddCommand(trace, stuckCommand(), topCommand(), probeCommand(), recordCommand(), reportCommand(), scriptCommand(),
		listCommand(), doctorCommand(), versionCommand())
	if at := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") }); at >= 0 && args[at] == trace.Name() {
		args = slices.Concat(args[:at+1], joinOptionalValues(trace.Flags(), args[at+1:]))
	}
	root.SetArgs(args)

	err := root.Execute()
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if refused, ok := errors.AsType[*capture.RefusedError](err); ok && verbose > 0 {
		fmt.Fprintln(os.Stderr, strings.Join(refused.Log, "\n"))
	}
	say(err.Error())
	if exec, ok := errors.AsType[*target.ExecError](err); ok {
		return exec.Status()
	}
	return failed
}

// say prints a message of sysreel's own.
func say(text string) { fmt.Fprintln(os.Stderr, "sysreel:", strings.TrimSpace(text)) }
