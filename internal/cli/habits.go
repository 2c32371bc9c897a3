package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// This file makes command lines work that were written for perf trace or strace.

// acceptHabits adds the flags that have nothing to do here, and for each switch
// the form that turns it round, as perf has. It comes after all other flags.
func acceptHabits(fs *pflag.FlagSet) {
	var visible []string
	fs.VisitAll(func(f *pflag.Flag) { visible = append(visible, f.Name) })

	fs.BoolP("force", "f", false, "")
	fs.BoolP("decode-fds", "y", false, "")
	for _, name := range []string{"force-btf", "sort-events", "bpf-summary", "print-sample", "tool_stats", "no-syscall-augment", "seccomp-bpf"} {
		fs.Bool(name, false, "")
	}
	fs.Uint("proc-map-timeout", 0, "")

	var switches []*pflag.Flag
	fs.VisitAll(func(f *pflag.Flag) {
		if f.Value.Type() == "bool" {
			switches = append(switches, f)
		}
	})
	for _, f := range switches {
		name, negative := strings.CutPrefix(f.Name, "no-")
		if !negative {
			name = "no-" + name
		}
		if fs.Lookup(name) == nil {
			fs.BoolFunc(name, "", func(text string) error {
				on, err := strconv.ParseBool(text)
				if err != nil {
					return err
				}
				return fs.Set(f.Name, strconv.FormatBool(!on))
			})
		}
	}
	fs.VisitAll(func(f *pflag.Flag) { f.Hidden = f.Hidden || !slices.Contains(visible, f.Name) })

	tid := fs.Lookup("tid")
	tid.Value, tid.DefValue = tidOrClock{tid.Value, fs}, ""
}

// tidOrClock takes strace's -tt and -ttt, which look like -t with a value.
type tidOrClock struct {
	pflag.Value
	flags *pflag.FlagSet
}

func (tidOrClock) String() string { return "" }

func (t tidOrClock) Set(text string) error {
	rest := strings.TrimLeft(text, "t")
	clock, ok := map[int]string{1: "wall", 2: "unix"}[len(text)-len(rest)]
	if !ok || strings.Trim(rest, "fyTkzZc") != "" {
		return t.Value.Set(text)
	}
	for _, letter := range rest {
		if err := t.flags.Set(t.flags.ShorthandLookup(string(letter)).Name, "true"); err != nil {
			return err
		}
	}
	return t.flags.Set("clock", clock)
}

func stringLimitHint(number string) error {
	return fmt.Errorf("-s is the summary, as in perf trace, and takes no number; for strace's -s use --string-limit %s", number)
}

// checkHabits explains what means something else here.
func checkHabits(fs *pflag.FlagSet, argv []string) error {
	if len(argv) == 0 || fs.ArgsLenAtDash() == 0 {
		return nil
	}
	if _, err := strconv.ParseUint(argv[0], 10, 64); err == nil && fs.Changed("summary") {
		return stringLimitHint(argv[0])
	}
	return nil
}

// explainFlagError does the same for a command line that does not parse.
func explainFlagError(fs *pflag.FlagSet, err error, args []string) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		number := unknown.GetSpecifiedShortnames()
		if regexp.MustCompile(`^\d+$`).MatchString(number) && slices.ContainsFunc(args, func(arg string) bool { return strings.HasSuffix(arg, "s"+number) }) {
			return stringLimitHint(number)
		}
		if ours, ok := straceFlags[unknown.GetSpecifiedName()]; ok && fs.Lookup("string-limit") != nil {
			return fmt.Errorf("%w; for strace's -%s use %s", err, unknown.GetSpecifiedName(), ours)
		}
	}
	return err
}

// straceFlags has sysreel's spelling of those that it lacks.
var straceFlags = map[string]string{"r": "--clock=delta", "P": "--path GLOB"}

// optionalValues has those of each flag that can do without one.
var optionalValues = map[string][]string{"pf": faultKinds, "color": colorChoices}

// joinOptionalValues rewrites perf's "-F all" and "-Fall" as "-F=all", the only way in
// which pflag takes an optional value. args are those that flags is about to parse;
// it leaves the command and its arguments alone.
func joinOptionalValues(flags *pflag.FlagSet, args []string) []string {
	args = slices.Clone(args)
	first := 0
	if len(args) > 0 && args[0] == "record" {
		first = 1
	}
	for i := first; i < len(args) && args[i] != "--" && len(args[i]) > 1 && args[i][0] == '-'; i++ {
		var last *pflag.Flag // the one that may take the next word
		if name, long := strings.CutPrefix(args[i], "--"); long {
			last = flags.Lookup(name)
		} else {
			for at := 1; at < len(args[i]); at++ {
				flag, rest := flags.ShorthandLookup(args[i][at:at+1]), args[i][at+1:]
				if rest == "" {
					last = flag
				} else if flag != nil && slices.Contains(optionalValues[flag.Name], rest) {
					args[i] = args[i][:at+1] + "=" + rest
					break
				} else if flag == nil || flag.NoOptDefVal == "" {
					break
				}
			}
		}
		switch {
		case last == nil || i+1 == len(args):
		case last.NoOptDefVal == "":
			i++
		case slices.Contains(optionalValues[last.Name], args[i+1]):
			args = slices.Replace(args, i, i+2, args[i]+"="+args[i+1])
		}
	}
	return args
}
