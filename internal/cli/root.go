// Package cli is the command line. It turns flags into a configuration for the engine,
// words the engine's errors, supervises signals, and returns an exit status.
package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sysreel/internal/host/target"
	"sysreel/internal/source/capture"
)

// failed is the exit status for sysreel's own errors. env and timeout use it so too.
const failed = 125

// exitStatus is an error that sets the exit status and prints nothing.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// Root returns the tree of commands, from which the manual is made too.
func Root() *cobra.Command {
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
	root.SetHelpFunc(help)
	root.PersistentFlags().CountP("verbose", "v", "say more: both names of a fault's addresses, and the verifier's log if it refuses")
	root.AddCommand(traceCommand(), stuckCommand(), topCommand(), probeCommand(), recordCommand(), reportCommand(), scriptCommand(),
		diffCommand(), listCommand(), doctorCommand(), completionCommand(), versionCommand())
	return root
}

// Main runs a command line and returns its exit status.
func Main(args []string) int {
	if len(args) > 0 && args[0] == tetherCommand {
		return tether(args[1:])
	}
	root := Root()
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		if explained := explainPerfOption(c.Name(), c.Flags(), err); explained != nil {
			return explained
		}
		return fmt.Errorf("%w; see %s --help", explainFlagError(c.Flags(), err, args), c.CommandPath())
	})
	switch at := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") }); {
	case len(args) == 1 && args[0] == "--version":
		args = []string{"version"}
	case at < 0:
	case args[at] == "trace":
		trace, _, _ := root.Find(args[at : at+1]) // The command exists.
		rest, err := joinOptionalValues(trace.Flags(), args[at+1:])
		if err != nil {
			sayError(err)
			return failed
		}
		args = slices.Concat(args[:at+1], rest)
	case perfOptionsOf(args[at]) != nil:
		command, _, _ := root.Find(args[at : at+1]) // The command exists.
		adoptPerfOptions(command.Flags(), perfOptionsOf(args[at]))
		switch args[at] {
		case "report":
			args = completeCallGraph(args)
		case "record":
			args = slices.Concat(args[:at+1], attachOptionalValues(command.Flags(), args[at+1:]))
		}
	case insteadOf(perfCommands, args[at]) != "":
		sayError(lacks(args[at], "a command", "", insteadOf(perfCommands, args[at])))
		return failed
	case strings.HasPrefix(args[at], cobra.ShellCompRequestCmd):
		offerCompletions(root)
	}
	root.SetArgs(args)

	err := root.Execute()
	if refused, ok := errors.AsType[*capture.RefusedError](err); ok && root.PersistentFlags().Changed("verbose") {
		fmt.Fprintln(os.Stderr, strings.Join(refused.Log, "\n"))
	}
	return Status(err)
}

// Status returns the exit status for the outcome of a command, and says what has gone wrong.
func Status(err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	sayError(err)
	if exec, ok := errors.AsType[*target.ExecError](err); ok {
		return exec.Status()
	}
	return failed
}
