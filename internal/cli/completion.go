package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sysreel/internal/abi"
	"sysreel/internal/analysis/digest"
	"sysreel/internal/decode"
	"sysreel/internal/output"
	"sysreel/internal/selection"
	"sysreel/internal/source/perfevent"
)

func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print the script that completes sysreel's command line in a shell",
		Example: `  source <(sysreel completion bash)
  sysreel completion zsh >"${fpath[1]}/_sysreel"
  mkdir -p ~/.config/fish/completions; sysreel completion fish >~/.config/fish/completions/sysreel.fish`,
		DisableFlagsInUseLine: true,
		ValidArgs:             []string{"bash", "zsh", "fish"},
		Args:                  cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, shell []string) error {
			switch root, out := cmd.Root(), cmd.OutOrStdout(); shell[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			default:
				return root.GenFishCompletion(out, true)
			}
		},
	}
}

// offerCompletions says what the values of flags can be, in a command and those
// below it. The scripts ask for that at each Tab.
func offerCompletions(c *cobra.Command) {
	events := completeList(func() []string { return slices.Concat(syscallNames(), eventNames()) })
	byFlag := map[string]cobra.CompletionFunc{
		"event": events, "expr": events, "switch-on": events, "switch-off": events,
		"errno": completeList(errnoNames), "pid": completeList(processNames), "digest": completeList(digestNames),
	}
	switch c.CommandPath() {
	case "sysreel list":
		c.ValidArgsFunction = events
	case "sysreel stuck":
		c.ValidArgsFunction = byFlag["pid"]
	case "sysreel record":
		byFlag["event"] = completeList(eventNames)
	case "sysreel report", "sysreel script":
		clear(byFlag) // Their events and ids are those of a file, not of this machine.
	}
	c.LocalFlags().VisitAll(func(f *pflag.Flag) {
		complete := byFlag[f.Name]
		if words := choices(f); complete == nil && words != nil {
			complete = completeList(func() []string { return words })
		}
		if complete != nil {
			_ = c.RegisterFlagCompletionFunc(f.Name, complete) // It fails if the flag has a completion already.
		}
	})
	for _, sub := range c.Commands() {
		offerCompletions(sub)
	}
}

// choices returns the words that a flag's usage ends with, as in "the FORMAT: text,
// json or strace", so that the choices are listed only in the help.
func choices(f *pflag.Flag) (words []string) {
	if f.Name == "call-graph" {
		return []string{"fp", "dwarf"}
	}
	_, list, found := strings.Cut(strings.ReplaceAll(f.Usage, " (default)", ""), ": ")
	list, _, _ = strings.Cut(list, ";")
	if words = strings.Split(strings.Replace(list, " or ", ", ", 1), ", "); !found || len(words) < 2 {
		return nil
	}
	if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, " ") }) {
		return nil
	}
	return words
}

// completeList completes the last item of a list with commas. A name may have a
// tab and a description after it.
func completeList(names func() []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (found []string, _ cobra.ShellCompDirective) {
		start := strings.LastIndexAny(typed, ",!=") + 1
		for _, name := range names() {
			if name != "" && strings.HasPrefix(name, typed[start:]) {
				found = append(found, typed[:start]+name)
			}
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

func syscallNames() []string { return slices.Concat(abi.Native.Syscalls(), decode.Groups()) }

func eventNames() []string {
	var catalog selection.Catalog
	defer catalog.Close()
	_ = catalog.Open() // Without tracefs, the counters are still offered.
	software, hardware := perfevent.Counters()
	return slices.Concat(software, hardware, catalog.Tracepoints)
}

func digestNames() []string {
	return strings.Split("all, "+strings.Replace(digest.KindNames(), " and ", ", ", 1), ", ")
}

func errnoNames() (names []string) {
	for errno := range selection.MaxErrno {
		name, _ := abi.Errno(errno + 1)
		names = append(names, name)
	}
	return names
}

func processNames() (names []string) {
	files, _ := filepath.Glob("/proc/[0-9]*/comm")
	for _, file := range files {
		if comm, err := os.ReadFile(file); err == nil {
			pid := []byte(filepath.Base(filepath.Dir(file)) + "\t")
			names = append(names, string(output.Names.AppendString(pid, strings.TrimSuffix(string(comm), "\n"))))
		}
	}
	return names
}
