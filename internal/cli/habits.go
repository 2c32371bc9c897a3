package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// This file accepts or explains command lines that were written for perf trace or strace.

// habitFlags are the hidden flags that exist only for perf's and strace's users.
type habitFlags struct {
	// follow counts -f.
	follow int
	// remarks are about words that may have been meant for another tool.
	remarks []string
}

// register adds the flags that have nothing to do here, and for each switch the form
// that negates it, as perf has. It comes after all other flags.
func (h *habitFlags) register(fs *pflag.FlagSet) {
	var visible []string
	fs.VisitAll(func(f *pflag.Flag) { visible = append(visible, f.Name) })

	fs.BoolFuncP("force", "f", "", func(string) error { h.follow++; return nil })
	fs.Var(action(func(list string) error { return fs.Set("event", "trace="+list) }), "trace", "")
	fs.BoolP("decode-fds", "y", false, "")
	for _, name := range []string{"force-btf", "sort-events", "bpf-summary", "print-sample", "tool_stats", "no-syscall-augment", "seccomp-bpf",
		"no-force", "follow-forks", "output-separately"} {
		fs.Bool(name, false, "")
	}
	fs.Uint("proc-map-timeout", 0, "")

	addNegations(fs, nil)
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

// sortKeys are the values of strace's -S.
var sortKeys = []string{"time", "time-percent", "time-total", "total-time", "min-time", "max-time", "avg-time", "calls", "count", "errors", "error", "name", "syscall", "nothing", "none"}

const sortHint = "-S shows the lines and then a summary, as in perf trace, and takes no value; " +
	"a summary is sorted by total time: for another order, use --format=json with jq, or sysreel top --sort"

// check explains a command that may be the value of one of strace's flags.
func (h *habitFlags) check(fs *pflag.FlagSet, argv []string) error {
	if len(argv) == 0 || fs.ArgsLenAtDash() == 0 {
		return nil
	}
	_, notNumber := strconv.ParseUint(argv[0], 10, 64)
	switch {
	case notNumber == nil && fs.Changed("summary"):
		return stringLimitHint(argv[0])
	case notNumber == nil && fs.Changed("all-cpus"):
		return errors.New("-a is the whole system, as in perf trace, and takes no number; for strace's -a set trace.args_alignment in ~/.perfconfig")
	case fs.Changed("with-summary") && slices.Contains(sortKeys, argv[0]):
		if _, err := exec.LookPath(argv[0]); err != nil {
			return errors.New(sortHint)
		}
		h.remarks = append(h.remarks, fmt.Sprintf("running the program %q, since %s", argv[0], sortHint))
	}
	return nil
}

// checkJoinedSort explains strace's -Scalls, which would be read as a row of other flags.
func checkJoinedSort(arg string) error {
	if switches, key, _ := strings.Cut(arg, "S"); slices.Contains(sortKeys, key) && strings.Trim(switches, "cCfwy") == "-" {
		return errors.New(sortHint)
	}
	return nil
}

// qualifierHints say what to do in place of strace's -e NAME=..., or --NAME=....
var qualifierHints = map[string]string{
	"inject":     "sysreel never changes what a program does; strace can inject faults and delays",
	"fault":      "sysreel never changes what a program does; strace can inject faults",
	"read":       "there are no hex dumps; --string-limit 65536 shows up to that much of each buffer, and --path picks a descriptor by its file",
	"write":      "there are no hex dumps; --string-limit 65536 shows up to that much of each buffer, and --path picks a descriptor by its file",
	"abbrev":     "the text and JSON formats show whole structs, and --env adds the environment",
	"verbose":    "structs are always decoded",
	"raw":        "arguments are always decoded",
	"decode-fds": "descriptors are always named",
	"quiet":      "use -q, or -qq to hide exits too",
}

// qualifierNames has strace's other spellings.
var qualifierNames = map[string]string{
	"signals": "signal", "s": "signal", "reads": "read", "r": "read", "writes": "write", "w": "write",
	"a": "abbrev", "v": "verbose", "x": "raw", "q": "quiet", "silent": "quiet", "silence": "quiet", "decode-fd": "decode-fds",
}

// applyQualifier handles an -e that selects no events, such as strace's -e status=failed.
func applyQualifier(fs *pflag.FlagSet, text string) (handled bool, err error) {
	name, value, qualified := strings.Cut(text, "=")
	switch name = cmp.Or(qualifierNames[name], name); {
	case qualified && (name == "status" || name == "signal"):
		flag := fs.Lookup(name)
		flag.Changed = true
		return true, flag.Value.Set(value)
	case qualified && qualifierHints[name] != "":
		return true, errors.New(qualifierHints[name])
	}
	return false, nil
}

// explainFlagError explains a command line that was written for strace and does not parse.
func explainFlagError(fs *pflag.FlagSet, err error, args []string) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		number := unknown.GetSpecifiedShortnames()
		if regexp.MustCompile(`^\d+$`).MatchString(number) && slices.ContainsFunc(args, func(arg string) bool { return strings.HasSuffix(arg, "s"+number) }) {
			return stringLimitHint(number)
		}
		if hint := qualifierHints[unknown.GetSpecifiedName()]; hint != "" && fs.Lookup("string-limit") != nil {
			return fmt.Errorf("%w; %s", err, hint)
		}
		if ours, ok := straceFlags[unknown.GetSpecifiedName()]; ok && fs.Lookup("string-limit") != nil {
			return fmt.Errorf("%w; for strace's -%s use %s", err, unknown.GetSpecifiedName(), ours)
		}
	}
	return err
}

// straceFlags says what to type for each short flag of strace that sysreel lacks.
var straceFlags = map[string]string{
	"r": "--clock=delta", "P": "--path GLOB", "w": "-c alone, whose times are those of the wall clock",
	"U": "-c --format=json, and pick the columns there",
}

// optionalValues lists the values of each flag whose value may be left out.
var optionalValues = map[string][]string{"pf": faultKinds, "color": colorChoices}

// joinOptionalValues rewrites perf's "-F all" and "-Fall" as "-F=all", the only way in
// which pflag takes an optional value. args are those that flags is about to parse;
// it leaves the command and its arguments alone.
func joinOptionalValues(flags *pflag.FlagSet, args []string) ([]string, error) {
	args = slices.Clone(args)
	first := 0
	if len(args) > 0 && args[0] == "record" {
		first = 1
	}
	for i := first; i < len(args) && args[i] != "--" && len(args[i]) > 1 && args[i][0] == '-'; i++ {
		if err := checkJoinedSort(args[i]); err != nil {
			return nil, err
		}
		var last *pflag.Flag // the flag that may take the next word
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
	return args, nil
}
