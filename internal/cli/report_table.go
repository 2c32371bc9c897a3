package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sysreel/internal/analysis/profile"
	"sysreel/internal/output/report"
)

const defaultSort = "comm,dso,symbol"

// parseKeys reads --fields and --sort. Both take columns of numbers beside the keys.
func (f *reportFlags) parseKeys() ([]profile.Key, error) {
	fields, sort := f.fields, f.sort
	if more, ok := strings.CutPrefix(sort, "+"); ok {
		sort = defaultSort + "," + more
	}
	if more, ok := strings.CutPrefix(fields, "+"); ok {
		fields, sort = "", sort+","+more
	} else if fields != "" && !f.set.Changed("sort") {
		sort = ""
	}
	var names []string
	for _, name := range strings.FieldsFunc(fields+","+sort, func(r rune) bool { return r == ',' || r == ' ' }) {
		switch instead := insteadOf(perfSortKeys, name); {
		case instead != "":
			return nil, lacks(name, "a sort key", "report", instead)
		case name == "overhead":
		case name == "overhead_children":
			f.table.Children = true
		case name == "sample":
			f.table.Samples = true
		case name == "period":
			f.table.Period = true
		default:
			names = append(names, name)
		}
	}
	if names == nil {
		names = []string{defaultSort}
	}
	keys, err := profile.ParseKeys(strings.Join(names, ","))
	if err != nil {
		return nil, fmt.Errorf("--sort: %w", err)
	}
	return keys, nil
}

func (f *reportFlags) settleTable(keys []profile.Key) error {
	t := &f.table
	t.Children, t.FullPaths = t.Children && !f.noChildren, f.fullPaths
	if valid := t.RowLimit >= 0 && t.RowLimit <= 100; !valid {
		return errors.New("--percent-limit must be from 0 to 100")
	}
	if t.Separator == "." {
		return errors.New("-t cannot be '.', which replaces the separator where a name has it")
	}
	t.Callers = slices.Contains(keys, profile.Symbol) || f.set.Changed("call-graph") || t.Graph.OutermostFirst
	t.CallerLimit = 0.5
	return parseCallGraph(f.callGraph, t)
}

// parseCallGraph reads perf's list of words and numbers. The first number is the threshold.
func parseCallGraph(list string, t *report.TableOptions) error {
	numbers := 0
	for word := range strings.SplitSeq(list, ",") {
		style := slices.Index([]string{"graph", "fractal", "flat", "folded"}, word)
		value := slices.Index([]string{"percent", "period", "count"}, word)
		switch n, err := strconv.ParseFloat(word, 64); {
		case style >= 0:
			t.Graph.Style = report.GraphStyle(style)
		case value >= 0:
			t.Graph.Value = report.GraphValue(value)
		case word == "none":
			t.Callers = false
		case word == "caller" || word == "callee":
			t.Graph.OutermostFirst = t.Graph.OutermostFirst || word == "caller"
		case word == "function" || word == "address" || word == "srcline":
			t.Graph.ByLine = word != "function"
		case word == "branch":
			return lacks("-g branch", "an option", "report", forBranches)
		case err == nil && numbers == 0 && n >= 0 && n <= 100:
			t.CallerLimit, numbers = n, 1
		case err == nil && numbers == 1 && n >= 0 && n < 1<<30:
			t.Graph.MaxEntries, numbers = int(n), 2
		default:
			return fmt.Errorf("--call-graph takes a percentage from 0 to 100, a number of branches, graph, fractal, flat, folded or none, "+
				"caller or callee, function or address, and percent, period or count; not %q", word)
		}
	}
	return nil
}

// completeCallGraph gives -g its default where perf does: at the end of the line, or before another option.
func completeCallGraph(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if (arg == "-g" || arg == "--call-graph") && (i == len(args)-1 || strings.HasPrefix(args[i+1], "-")) {
			args[i] = "--call-graph=graph"
		}
	}
	return args
}
