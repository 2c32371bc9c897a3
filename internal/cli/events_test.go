package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestJoinOptionalValues(t *testing.T) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.BoolP("all-cpus", "a", false, "")
	flags.StringP("output", "o", "", "")
	new(eventFlags).register(flags)
	for line, want := range map[string]string{
		"-F all ls -F min":      "-F=all ls -F min",
		"-aF min --pf maj -F x": "-aF=min --pf=maj -F x",
		"-Fall -o -F all":       "-F=all -o -F all",
		"-oFall -F -- all":      "-oFall -F -- all",
		"--output=x -F":         "--output=x -F",
	} {
		if got := strings.Join(joinOptionalValues(flags, strings.Fields(line)), " "); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestSeparateEvents(t *testing.T) {
	for _, c := range []struct{ list, syscalls, events string }{
		{"open*,sched:*/nr=1,max-stack=2/,%file,cs", "open*,%file", "sched:*/nr=1,max-stack=2/ cs"},
		{"!read,write,cycles:u,r01c2", "!read,write", "cycles:u r01c2"},
		{"trace=/x,read", "trace=/x,read", ""},
		{"sched:sched_switch", "", "sched:sched_switch"},
	} {
		syscalls, events, err := (&eventList{text: c.list}).separate()
		if err != nil || syscalls != c.syscalls || !slices.Equal(events, strings.Fields(c.events)) {
			t.Errorf("%s: got %q, %q, %v", c.list, syscalls, events, err)
		}
	}
}
