package cli

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"
)

var colorChoices = []string{"auto", "always", "never"}

// colorFlag is --color.
type colorFlag struct{ when string }

func (f *colorFlag) register(fs *pflag.FlagSet) {
	fs.StringVar(&f.when, "color", "auto", "`WHEN` to colour text: auto, always or never")
	fs.Lookup("color").NoOptDefVal = "always"
}

func (f *colorFlag) check() error {
	if !slices.Contains(colorChoices, f.when) {
		return fmt.Errorf("--color %q: want auto, always or never", f.when)
	}
	return nil
}

// on reports whether text for that destination is to be coloured.
func (f *colorFlag) on(to destination) bool {
	if f.when != "auto" {
		return f.when == "always"
	}
	return to.isTerminal() && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}
