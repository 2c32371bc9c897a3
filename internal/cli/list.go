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
	var asJSON bool
	c := &cobra.Command{
		Use:   "list [-j] [GLOB...]",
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
			if asJSON {
				l.out = io.Discard
			}
			err := l.list()
			if asJSON && len(l.shown) > 0 {
				_ = writeListed(out, l.shown) // Flush returns the error.
			}
			if flushErr := out.Flush(); flushErr != nil && !errors.Is(flushErr, unix.EPIPE) {
				return flushErr
			}
			switch {
			case err != nil && len(l.shown) > 0:
				say(fmt.Sprintf("tracepoints are not listed: %v", err))
			case err != nil:
				return err
			case len(l.shown) == 0:
				return fmt.Errorf("nothing matches %q", strings.Join(globs, " "))
			}
			return nil
		},
	}
	c.Flags().BoolVarP(&asJSON, "json", "j", false, "print an array of JSON objects")
	return c
}

type lister struct {
	out   io.Writer
	globs []string
	shown []listed
}

func (l *lister) list() error {
	for _, glob := range l.globs {
		if _, err := tracefs.Match(glob, nil); err != nil {
			return err
		}
	}
	syscalls := slices.DeleteFunc(slices.Sorted(slices.Values(abi.Native.Syscalls())), func(name string) bool { return name == "" })
	l.section("Syscalls", "Syscall", syscalls, func(e *listed) string {
		e.Arguments = decode.Arguments(abi.Native, e.EventName)
		return "(" + strings.Join(e.Arguments, ", ") + ")"
	})
	l.section("Groups", "Syscall group", decode.Groups(), func(e *listed) string {
		members, _ := decode.Select([]string{e.EventName})
		e.Members = slices.DeleteFunc(slices.Clone(syscalls), func(name string) bool { return !members.Has(name) })
		return ": " + strings.Join(e.Members, " ")
	})
	software, hardware := perfevent.Counters()
	l.section("Software events", "Software event", software, func(*listed) string { return "" })
	l.section("Hardware events, where the machine has them", "Hardware event", hardware, func(*listed) string { return "" })

	var catalog selection.Catalog
	defer catalog.Close()
	if err := catalog.Open(); err != nil {
		return err
	}
	l.section("Tracepoints", "Tracepoint event", catalog.Tracepoints, func(e *listed) string {
		var err error
		if e.Fields, err = fieldsOf(catalog.FS, e.EventName); err != nil {
			e.Error = err.Error()
			return ": " + e.Error
		}
		return "(" + strings.Join(e.Fields, ", ") + ")"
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

// section writes the names that match, each with the details that it is given. The buffered writer
// keeps a write error until it is flushed.
func (l *lister) section(title, kind string, names []string, details func(*listed) string) {
	title += ":\n"
	if len(l.shown) > 0 {
		title = "\n" + title
	}
	for _, name := range names {
		if l.matches(name) {
			e := listed{EventName: name, EventType: kind}
			_, _ = fmt.Fprintf(l.out, "%s  %s%s\n", title, name, details(&e))
			title, l.shown = "", append(l.shown, e)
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
