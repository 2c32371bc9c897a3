package cli

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"sysreel/internal/engine"
)

var colorChoices = []string{"auto", "always", "never"}

// colorFlag is --color.
type colorFlag struct{ when string }

func (f *colorFlag) register(fs *pflag.FlagSet) {
	fs.StringVar(&f.when, "color", "auto", "`WHEN` to colour text: auto, always or never")
	fs.Lookup("color").NoOptDefVal = "always"
}

func (f *colorFlag) parse() (engine.Color, error) {
	switch {
	case !slices.Contains(colorChoices, f.when):
		return 0, fmt.Errorf("--color %q: want auto, always or never", f.when)
	case f.when == "always":
		return engine.AlwaysColor, nil
	case f.when == "auto" && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb":
		return engine.ColorOnTerminal, nil
	}
	return engine.NeverColor, nil
}
