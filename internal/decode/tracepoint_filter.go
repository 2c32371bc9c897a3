package decode

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sysreel/internal/abi"
	"sysreel/internal/decode/format"
	"sysreel/internal/selection/filter"
)

// The fields that the kernel has for the filters of every event.
var (
	everyNumber = []string{"CPU", "cpu", "common_cpu"}
	everyString = []string{"COMM", "comm"}
)

// Filter returns a filter for a tracepoint with that format as the kernel wants it: with
// numbers for symbolic values, and with strings in quotes. It checks the names of the
// fields, and leaves the other checks to the kernel.
func (t *Tracepoints) Filter(formatFile, text string) (string, error) {
	_, e, err := t.parseFilter(formatFile, text)
	return e.String(), err
}

func (t *Tracepoints) parseFilter(formatFile, text string) (*tracepoint, *filter.Expr, error) {
	p, err := t.compile(formatFile)
	if err != nil {
		return nil, nil, err
	}
	e, err := filter.ParseFields(text)
	if err == nil {
		err = e.Resolve(func(test filter.Test) (string, error) { return t.operand(p, test) })
	}
	return p, e, err
}

// operand returns a test's operand in the kernel's syntax.
func (t *Tracepoints) operand(p *tracepoint, test filter.Test) (string, error) {
	field, suffix, _ := strings.Cut(test.Name, ".")
	text := test.Operand
	f := p.Field(field)
	if f == nil && !slices.Contains(everyNumber, field) && !slices.Contains(everyString, field) {
		var names []string
		for _, f := range p.Fields {
			if !f.Common() {
				names = append(names, f.Name)
			}
		}
		return "", fmt.Errorf("no field %q; it has %s", field, strings.Join(append(names, "common_pid"), ", "))
	}
	switch {
	case test.Quoted() || strings.HasPrefix(text, "CPUS{") || suffix == "function":
		return text, nil
	case f == nil && slices.Contains(everyNumber, field):
		return text, nil
	case f == nil || f.Text() || strings.HasSuffix(f.Type, "char *"):
		return `"` + text + `"`, nil
	}

	var sum uint64
	for term := range strings.SplitSeq(text, "|") {
		name, minus := strings.CutPrefix(strings.TrimSpace(term), "-")
		n, err := strconv.ParseUint(name, 0, 64)
		if err == nil && term == text {
			return text, nil
		} else if err != nil {
			if n, err = t.valueOf(p, f, name); err != nil {
				return "", err
			}
		}
		if minus {
			n = -n
		}
		sum |= n
	}
	if f.Signed {
		return strconv.FormatInt(int64(sum), 10), nil
	}
	return strconv.FormatUint(sum&ones(min(f.Size, 8)), 10), nil
}

// valueOf returns the value of a symbolic name. It tries the field's own constants before
// the global ones.
func (t *Tracepoints) valueOf(p *tracepoint, f *format.Field, name string) (uint64, error) {
	var known []string
	if !f.Array && format.IsInteger(f.Size) {
		for _, table := range t.tables(f, p.printer.Use(f)) {
			if table.None == name {
				return 0, nil
			}
			for _, s := range table.Symbols {
				if known = append(known, s.Name); s.Name == name {
					return s.Value, nil
				}
			}
		}
	}
	if p.syscall != nil {
		if n, ok := t.argumentValue(p.syscall, f, name); ok {
			return n, nil
		}
	}
	if nr := slices.Index(t.d.opts.kernel().Syscalls(), name); nr >= 0 && name != "" && f.Name == "id" {
		return uint64(nr), nil
	}
	const lastErrno = 4095
	for n := 1; n <= lastErrno && name != ""; n++ {
		errno, _ := abi.Errno(n)
		signal := abi.SignalName(int32(n))
		if name == errno || name == signal || "SIG"+name == signal && strings.HasPrefix(f.Name, "sig") {
			return uint64(n), nil
		}
	}
	if n, ok := t.types.Constant(name); ok {
		return n, nil
	}

	const most = 12
	hint := ""
	if len(known) > most {
		known = append(known[:most], "...")
	}
	if len(known) > 0 {
		hint = "; it has " + strings.Join(known, ", ")
	}
	return 0, fmt.Errorf("field %s has no value %q%s", f.Name, name, hint)
}
