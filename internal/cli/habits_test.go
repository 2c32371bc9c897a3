package cli

import (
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
		args, err := joinOptionalValues(flags, strings.Fields(line))
		if got := strings.Join(args, " "); err != nil || got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}
