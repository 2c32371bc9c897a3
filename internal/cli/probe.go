package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"sysreel/internal/engine"
	"sysreel/internal/host/debuginfod"
	"sysreel/internal/probe"
)

// prober is one run of sysreel probe.
type prober struct {
	add, remove, definitions, variables []string
	list, functions, lines              string

	exec, filter                  string
	namespace                     int
	force, dryRun, quiet, externs bool
	demangle, noDemangle          bool
	options                       probe.Options

	out, log io.Writer
	opened   map[string]probe.Target
}

// everything is the value that -l and -F get when none is given.
const everything = "*"

func probeCommand() *cobra.Command {
	var p prober
	cmd := &cobra.Command{
		Use:   "probe [-x FILE] [flags] [DEFINITION...]",
		Short: "Make lasting events of functions, lines and USDT probes",
		Long: `Make lasting events of functions, lines and USDT probes, for sysreel trace -e, perf and ftrace.
For one trace, sysreel trace --probe takes the same definitions and leaves nothing behind.

  DEFINITION  [[GROUP:]EVENT=]POINT [[NAME=]WHAT[:TYPE]]...
  POINT       FUNC[@FILE][:LINE|+OFFSET|%return|;PATTERN], FILE:LINE, 0xADDRESS, %[PROVIDER:]USDT
  WHAT        a->b.c[2], $params, $vars, $retval, arg1 to arg6, %REGISTER, +8(%REGISTER)
  TYPE        string, u8 to u64, s8 to s64, x8 to x64, bWIDTH@OFFSET/SIZE, TYPE[N]`,
		Example: `  sudo sysreel probe -x ./calc parse expr:string
  sudo sysreel trace -e 'probe_calc:*' -- ./calc
  sudo sysreel probe -l
  sudo sysreel probe -d 'probe_calc:*'
  sysreel probe -x ./calc -V parse:3
  sudo sysreel probe vfs_read count`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			out := bufio.NewWriter(cmd.OutOrStdout())
			if p.out, p.log = out, cmd.ErrOrStderr(); p.quiet {
				p.log = io.Discard
			} else {
				p.options.Note = say
			}
			defer p.close()
			err := p.run(args)
			if flushErr := out.Flush(); !errors.Is(flushErr, unix.EPIPE) {
				err = cmp.Or(err, flushErr)
			}
			if errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM) {
				return fmt.Errorf("%w; run it as root", err)
			}
			return err
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringArrayVarP(&p.add, "add", "a", nil, "add the events of a `DEFINITION`, as bare arguments do")
	f.StringArrayVarP(&p.remove, "del", "d", nil, "delete the events that match `[GROUP:]GLOB`")
	f.StringVarP(&p.list, "list", "l", "", "list the events that match `[GROUP:]GLOB`, with their hit counts")
	f.StringVarP(&p.functions, "funcs", "F", "", "show the functions and USDT probes that match a `FILTER`")
	f.StringArrayVarP(&p.variables, "vars", "V", nil, "show the variables at a `POINT`")
	f.StringVarP(&p.lines, "line", "L", "", "show the lines of `FUNC|FILE[:N[-M|+COUNT]]`, numbering those that can be probed")
	f.StringArrayVarP(&p.definitions, "definition", "D", nil, "show what the kernel would be told for a `DEFINITION`")
	f.StringVarP(&p.exec, "exec", "x", "", "the program or library, by `PATH` or as in libc; without it, the kernel")
	f.IntVar(&p.namespace, "target-ns", 0, "find files as the process `PID` does")
	f.BoolVarP(&p.force, "force", "f", false, "if an event's name is taken, add a suffix")
	f.BoolVarP(&p.dryRun, "dry-run", "n", false, "say what would be added or deleted, and change nothing")
	f.BoolVarP(&p.quiet, "quiet", "q", false, "print only errors")
	f.BoolVar(&p.options.NoInlines, "no-inlines", false, "leave out inlined copies")
	f.IntVar(&p.options.MaxSites, "max-probes", 128, "refuse a definition with more than `N` sites")
	f.StringVarP(&p.options.SourceDir, "source", "s", "", "look for source files in `DIR`")
	f.BoolVar(&p.externs, "externs", false, "with -V, show globals too")
	f.StringVar(&p.filter, "filter", "", "with -F or -V, show the names that match `GLOBS` joined by !, & and |")
	f.BoolVar(&p.demangle, "demangle", true, "")
	f.BoolVar(&p.noDemangle, "no-demangle", false, "with -F, show C++ and Rust names as they are in the file")
	f.Lookup("demangle").Hidden = true
	f.Lookup("list").NoOptDefVal, f.Lookup("funcs").NoOptDefVal = everything, everything
	return cmd
}

func (p *prober) run(args []string) error {
	if len(args) > 0 && p.exec == "" && strings.HasPrefix(args[0], "/") {
		p.exec, args = args[0], args[1:]
	}
	if err := p.takeArguments(args); err != nil {
		return err
	}
	actions := 0
	for _, n := range []int{len(p.add) + len(p.remove), len(p.definitions), len(p.variables), len(p.list), len(p.functions), len(p.lines)} {
		actions += min(n, 1)
	}
	switch {
	case actions == 0:
		return errors.New("nothing to do: give a definition, or one of -l, -d, -F, -V, -L and -D; see sysreel probe --help")
	case actions > 1:
		return errors.New("-l, -F, -V, -L and -D exclude one another, and adding or deleting")
	case p.options.MaxSites < 1 || p.namespace < 0:
		return errors.New("--max-probes and --target-ns take positive numbers")
	case p.filter != "" && p.functions == "" && p.variables == nil:
		return errors.New("--filter goes with -F or -V; -l and -d take their own glob")
	case p.list != "":
		return p.listEvents()
	case p.functions != "":
		return p.showFunctions()
	case p.variables != nil:
		return p.showVariables()
	case p.lines != "":
		return p.showLines()
	case p.definitions != nil:
		return p.showDefinitions()
	}
	return p.changeEvents()
}

// takeArguments gives bare arguments to the flag before them. Without such a flag they form one definition.
func (p *prober) takeArguments(args []string) error {
	text := strings.Join(args, " ")
	switch {
	case len(args) == 0:
	case p.list == everything:
		p.list = strings.Join(args, "|")
	case p.functions == everything:
		p.functions = text
	case len(p.definitions) == 1:
		p.definitions[0] += " " + text
	case len(p.remove)+len(p.add)+len(p.definitions)+len(p.variables) > 0:
		return fmt.Errorf("%q belongs to no flag: quote a definition, and repeat a flag for each value", text)
	default:
		p.add = []string{text}
	}
	return nil
}

// target opens the file that a point is in, or the kernel.
func (p *prober) target(point *probe.Point) (probe.Target, error) {
	name := cmp.Or(point.Binary, p.exec)
	if t := p.opened[name]; t != nil {
		return t, nil
	}
	var t probe.Target
	var err error
	if name == "" || name == engine.KernelName {
		t, err = probe.OpenKernel()
	} else {
		t, err = probe.Open(name, p.namespace)
	}
	if err != nil {
		return nil, err
	}
	if file, ok := t.(*probe.Binary); ok {
		file.Debuginfod = debuginfod.FromEnvironment(say)
	}
	if p.opened == nil {
		p.opened = map[string]probe.Target{}
	}
	p.opened[name] = t
	return t, nil
}

func (p *prober) close() {
	for _, t := range p.opened {
		_ = t.Close()
	}
}

func (p *prober) printf(format string, args ...any) { fmt.Fprintf(p.out, format, args...) }

func (p *prober) showDefinitions() error {
	events, err := p.resolve(p.definitions, func(string, string) bool { return false })
	for _, e := range events {
		for _, s := range e.sites {
			p.printf("%s\n", probe.Printable(s.Command()))
		}
	}
	return err
}

func (p *prober) showFunctions() error {
	text := cmp.Or(p.filter, "!_*")
	if p.functions != everything {
		text = fmt.Sprintf("(%s) & (%s)", p.functions, cmp.Or(p.filter, "*"))
	}
	wanted, err := probe.ParseFilter(text)
	if err != nil {
		return err
	}
	t, err := p.target(&probe.Point{})
	if err != nil {
		return err
	}
	names, err := t.Functions(p.demangle && !p.noDemangle)
	if b, ok := t.(*probe.Binary); ok && err == nil {
		var points []string
		points, err = b.USDT()
		names = append(names, points...)
	}
	if names = slices.DeleteFunc(names, func(name string) bool { return !wanted(name) }); len(names) == 0 {
		return cmp.Or(err, errors.New("no function matches"))
	}
	p.printf("%s\n", strings.Join(names, "\n"))
	return err
}

func (p *prober) showVariables() error {
	wanted, err := probe.ParseFilter(cmp.Or(p.filter, "*"))
	if err != nil {
		return err
	}
	for _, text := range p.variables {
		d, err := probe.Parse(text)
		if err != nil {
			return err
		} else if d.Args != nil || d.Point.Return {
			return errors.New("-V takes a point without arguments or %return")
		}
		t, err := p.target(&d.Point)
		if err != nil {
			return err
		}
		scopes, err := t.Variables(d.Point, p.externs, p.options)
		if err != nil {
			return err
		}
		p.printf("Available variables at %s\n", d.Point.Text)
		for _, s := range scopes {
			p.printf("\t@<%s>\n", s.Where)
			shown := slices.DeleteFunc(s.Variables, func(v probe.Variable) bool { return !wanted(v.Name) })
			for _, v := range shown {
				if v.Absent != "" {
					v.Name += "\t(" + v.Absent + ")"
				}
				p.printf("\t\t%s\t%s\n", v.Type, v.Name)
			}
			if len(shown) == 0 {
				p.printf("\t\t(No matched variables)\n")
			}
		}
	}
	return nil
}

func (p *prober) showLines() error {
	t, err := p.target(&probe.Point{})
	if err != nil {
		return err
	}
	b, ok := t.(*probe.Binary)
	if !ok {
		return errors.New("-L needs a program, given with -x: the kernel's BTF has no lines")
	}
	l, err := b.List(p.lines, p.options)
	if err != nil {
		return err
	}
	p.printf("<%s:%d>\n", strings.TrimPrefix(l.Function+"@"+l.File, "@"), l.First)
	for i, line := range l.Lines {
		if line.Probed {
			p.printf("%7d  %s\n", l.First+i, line.Text)
		} else {
			p.printf("%9s%s\n", "", line.Text)
		}
	}
	return nil
}
