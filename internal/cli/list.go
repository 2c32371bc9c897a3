package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/decode/format"
	"sysreel/internal/host/tracefs"
	"sysreel/internal/selection"
	"sysreel/internal/source/perfevent"
)

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list [GLOB...]",
		Short: "Show the syscalls, groups and events that -e takes",
		Long: `Show the syscalls, groups and events that -e takes, each on a line: a syscall with its
arguments, a group with its members, a tracepoint with its fields. A word without
*, ? or [ matches every name that holds it.`,
		Example: `  sysreel list 'open*'
  sysreel list %network
  sudo sysreel list 'sched:*'`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, globs []string) error {
			out := bufio.NewWriter(cmd.OutOrStdout())
			l := lister{out: out, globs: globs}
			err := l.list()
			if flushErr := out.Flush(); flushErr != nil && !errors.Is(flushErr, unix.EPIPE) {
				return flushErr
			}
			switch {
			case err != nil && l.shown > 0:
				say(fmt.Sprintf("tracepoints are not listed: %v", err))
			case err != nil:
				return err
			case l.shown == 0:
				return fmt.Errorf("nothing matches %q", strings.Join(globs, " "))
			}
			return nil
		},
	}
}

type lister struct {
	out   io.Writer
	globs []string
	shown int
}

func (l *lister) list() error {
	for _, glob := range l.globs {
		if _, err := tracefs.Match(glob, nil); err != nil {
			return err
		}
	}
	syscalls := slices.DeleteFunc(slices.Sorted(slices.Values(abi.Native.Syscalls())), func(name string) bool { return name == "" })
	l.section("Syscalls", syscalls, func(name string) string {
		return "(" + strings.Join(decode.Arguments(abi.Native, name), ", ") + ")"
	})
	l.section("Groups", decode.Groups(), func(group string) string {
		members, _ := decode.Select([]string{group})
		return ": " + strings.Join(slices.DeleteFunc(slices.Clone(syscalls), func(name string) bool { return !members.Has(name) }), " ")
	})
	software, hardware := perfevent.Counters()
	l.section("Software events", software, func(string) string { return "" })
	l.section("Hardware events, where the machine has them", hardware, func(string) string { return "" })

	var catalog selection.Catalog
	defer catalog.Close()
	if err := catalog.Open(); err != nil {
		return err
	}
	l.section("Tracepoints", catalog.Tracepoints, func(name string) string {
		fields, err := fieldsOf(catalog.FS, name)
		if err != nil {
			return fmt.Sprintf(": %v", err)
		}
		return "(" + strings.Join(fields, ", ") + ")"
	})
	return nil
}

func (l *lister) matches(name string) bool {
	return len(l.globs) == 0 || slices.ContainsFunc(l.globs, func(glob string) bool {
		if !strings.ContainsAny(glob, "*?[") {
			return strings.Contains(name, glob)
		}
		matched, _ := tracefs.Match(glob, []string{name, name[strings.IndexByte(name, ':')+1:]})
		return len(matched) > 0
	})
}

// section writes the names that match, each with its details. The buffered writer
// keeps a write error until it is flushed.
func (l *lister) section(title string, names []string, details func(name string) string) {
	title += ":\n"
	if l.shown > 0 {
		title = "\n" + title
	}
	for _, name := range names {
		if l.matches(name) {
			_, _ = fmt.Fprintf(l.out, "%s  %s%s\n", title, name, details(name))
			title = ""
			l.shown++
		}
	}
}

func fieldsOf(fs *tracefs.FS, name string) (declarations []string, err error) {
	text, err := fs.Format(name)
	if err != nil {
		return nil, err
	}
	e, err := format.Parse(text)
	if err != nil {
		return nil, err
	}
	for _, f := range e.Fields {
		if !f.Common() {
			declarations = append(declarations, strings.TrimPrefix(strings.TrimPrefix(f.Declaration, "__data_loc "), "__rel_loc "))
		}
	}
	return declarations, nil
}

// perfListOptions are the options of perf list that list has no flag for.
var perfListOptions = []perfOption{
	{"-d --desc", ""},
	{"--long-desc --details --deprecated --cputype --unit --debug", "use perf list for the events that a CPU's vendor names, and give record their terms, as in cpu/event=0x3c/"},
}
