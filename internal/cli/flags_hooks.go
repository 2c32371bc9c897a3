package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"sysreel/internal/source/capture"
)

var hookChoices = []string{capture.AutoHooks: "auto", capture.FastHooks: "fast", capture.SafeHooks: "safe"}

// hooksFlag is --hooks.
type hooksFlag struct{ kind string }

func (f *hooksFlag) register(fs *pflag.FlagSet) {
	fs.StringVar(&f.kind, "hooks", "auto", "the `KIND` of kernel hook: fast, safe, or auto for fast where the kernel never skips those")
}

func (f *hooksFlag) parse() (capture.HookChoice, error) {
	choice := slices.Index(hookChoices, f.kind)
	if choice < 0 {
		return 0, fmt.Errorf("--hooks %q: want auto, fast or safe", f.kind)
	}
	return capture.HookChoice(choice), nil
}
