package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// This file makes a command read its line as perf's command of that name does. Each of
// perf's options is a flag of the command, or has a row in the command's table.

// A perfOption is one or more of perf's options that a command has no flag for.
type perfOption struct {
	// names has the spellings with their dashes, such as "-b --branch-stack --total-cycles".
	// An option that is accepted stands alone, with "=" after it if it takes a value.
	names string
	// instead completes "--name is an option of perf report that sysreel lacks: ". It says
	// what to do. If it is "", the option is accepted, since there is nothing for it to do.
	instead string
}

// perfOptionsOf returns the table of a command, or nil.
func perfOptionsOf(command string) []perfOption {
	switch command {
	case "list":
		return perfListOptions
	case "probe":
		return perfProbeOptions
	case "record":
		return perfRecordOptions
	case "report":
		return perfReportOptions()
	case "script":
		return perfScriptOptions()
	}
	return nil
}

// adoptPerfOptions adds the options that are only accepted and the --no- form of each
// switch, all hidden. It also lets a long option be cut to any start that no other has.
func adoptPerfOptions(fs *pflag.FlagSet, table []perfOption) {
	var refused []string
	for _, o := range table {
		names := strings.Fields(o.names)
		if o.instead != "" {
			refused = append(refused, names...)
			continue
		}
		long, hasValue := strings.CutSuffix(strings.TrimPrefix(names[len(names)-1], "--"), "=")
		var short string
		if len(names) > 1 {
			short = names[0][1:]
		}
		if hasValue {
			fs.StringP(long, short, "", "")
		} else {
			fs.BoolP(long, short, false, "")
		}
		fs.Lookup(long).Hidden = true
	}
	addNegations(fs, refused)

	names := slices.Concat(refused, []string{"--help", "--verbose"})
	fs.VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	fs.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if whole := startingWith(names, "--"+name); len(whole) == 1 {
			name = whole[0][2:]
		}
		return pflag.NormalizedName(name)
	})
}

// startingWith returns the names that start with a prefix, or only the one that equals it.
func startingWith(names []string, prefix string) []string {
	if slices.Contains(names, prefix) {
		return []string{prefix}
	}
	found := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasPrefix(name, prefix) })
	slices.Sort(found)
	return slices.Compact(found)
}

func negation(name string) string {
	if positive, ok := strings.CutPrefix(name, "no-"); ok {
		return positive
	}
	return "no-" + name
}

// addNegations gives each switch a hidden flag that turns it off, unless that is among the refused.
func addNegations(fs *pflag.FlagSet, refused []string) {
	var switches []string
	fs.VisitAll(func(f *pflag.Flag) {
		if f.Value.Type() == "bool" {
			switches = append(switches, f.Name)
		}
	})
	for _, name := range switches {
		opposite := negation(name)
		if fs.Lookup(opposite) != nil || slices.Contains(refused, "--"+opposite) {
			continue
		}
		fs.BoolFunc(opposite, "", func(text string) error {
			on, err := strconv.ParseBool(text)
			if err != nil {
				return err
			}
			return fs.Set(name, strconv.FormatBool(!on))
		})
		fs.Lookup(opposite).Hidden = true
	}
}

// explainPerfOption returns the error for a flag that is unknown and is perf's, or else nil.
func explainPerfOption(command string, fs *pflag.FlagSet, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	table := perfOptionsOf(command)
	if !ok || table == nil {
		return nil
	}
	typed := "--" + unknown.GetSpecifiedName()
	if unknown.GetSpecifiedShortnames() != "" {
		typed = typed[1:]
	}
	var names []string
	instead := map[string]string{}
	for _, o := range table {
		for name := range strings.FieldsSeq(o.names) {
			if o.instead != "" {
				names, instead[name] = append(names, name), o.instead
			}
		}
	}
	fs.VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	switch whole, positive := startingWith(names, typed), "--"+negation(unknown.GetSpecifiedName()); {
	case len(whole) > 1:
		return fmt.Errorf("%s is ambiguous: it starts %s", typed, strings.Join(whole, ", "))
	case len(whole) == 1:
		return lacks(whole[0], "an option", command, instead[whole[0]])
	case instead[positive] != "":
		return lacks(typed, "an option", command, "leave it out")
	}
	return nil
}

// lacks is the error for something of perf's, such as "an option" or "a sort key" of a command.
func lacks(name, what, command, instead string) error {
	return fmt.Errorf("%s is %s of %s that sysreel lacks: %s", name, what, strings.TrimSpace("perf "+command), instead)
}

// insteadOf looks a name up in a table, and returns "" if it is not there.
func insteadOf(table []perfOption, name string) string {
	for _, o := range table {
		if slices.Contains(strings.Fields(o.names), name) {
			return o.instead
		}
	}
	return ""
}
