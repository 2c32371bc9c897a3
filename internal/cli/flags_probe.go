package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"sysreel/internal/engine"
	"sysreel/internal/probe"
)

// hitFlags ask for probes that last as long as the trace: --probe, -x and --probe-scope.
type hitFlags struct {
	requests []engine.ProbeRequest
	// binary is the last -x, and unused says that no --probe has followed it.
	binary string
	unused bool
	scope  string
}

func (f *hitFlags) register(flags *pflag.FlagSet) {
	flags.Var(action(f.add), "probe", "show the hits of `DEF`, such as 'parse expr:string' or 'parse%return'; see sysreel probe")
	flags.VarP(action(f.setBinary), "exec", "x", "the `FILE` of the probes after it: a path, a library such as libc, or kernel (default: the target's program)")
	flags.Var(action(f.setScope), "probe-scope", "set probes in each `SCOPE`: file, or only the target's process (default: process for a library)")
}

func (f *hitFlags) add(text string) error {
	d, err := probe.Parse(text)
	if err != nil {
		return errors.Unwrap(err) // the flag's own message quotes the text
	}
	f.requests, f.unused = append(f.requests, engine.ProbeRequest{Definition: d, Text: text, Binary: f.binary}), false
	return nil
}

// setBinary takes an -x, which names the file of the probes after it.
func (f *hitFlags) setBinary(name string) error {
	if name == "" || strings.HasPrefix(name, "-") {
		return errors.New("-x takes the file to probe; strace's -x has no counterpart, since all that does not print is escaped")
	}
	f.binary, f.unused = name, true
	return nil
}

func (f *hitFlags) setScope(scope string) error {
	if f.scope = scope; scope != "file" && scope != "process" {
		return errors.New("want file or process")
	}
	return nil
}

// check is called once all flags are parsed. A sole -x after all probes applies to them.
func (f *hitFlags) check(tls bool) error {
	if f.unused && len(f.requests) > 0 && !slices.ContainsFunc(f.requests, func(r engine.ProbeRequest) bool { return r.Binary != "" }) {
		for i := range f.requests {
			f.requests[i].Binary = f.binary
		}
		f.unused = false
	}
	switch {
	case f.unused:
		return fmt.Errorf("-x %s names the file of a --probe, and none follows it", f.binary)
	case f.scope != "" && len(f.requests) == 0 && !tls:
		return errors.New("--probe-scope is for --probe, and there is none")
	}
	return nil
}
