package cli

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// withPerfOptions returns the flags of a command as Main parses them.
func withPerfOptions(t *testing.T, command string) *pflag.FlagSet {
	t.Helper()
	c, _, err := Root().Find([]string{command})
	if err != nil {
		t.Fatal(err)
	}
	adoptPerfOptions(c.Flags(), perfOptionsOf(command))
	c.Flags().AddFlagSet(c.InheritedFlags())
	return c.Flags()
}

func perfSays(t *testing.T, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("perf"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("perf is not installed")
	}
	text, _ := exec.CommandContext(t.Context(), "perf", args...).CombinedOutput() // -h ends with status 129.
	return string(text)
}

func TestEveryOptionOfPerfWorksOrIsExplained(t *testing.T) {
	for _, command := range []string{"record", "report", "script", "probe", "list"} {
		table := perfOptionsOf(command)
		if table == nil {
			continue
		}
		fs := withPerfOptions(t, command)
		options := regexp.MustCompile(`(?m)^ {4}(?:(-\w)(?:, | )| {4})(--[\w-]+)?`).FindAllStringSubmatch(perfSays(t, command, "-h"), -1)
		if len(options) < 5 {
			t.Fatalf("perf %s -h lists %d options", command, len(options))
		}
		for _, o := range options {
			short, long := o[1], o[2]
			if short != "" && fs.ShorthandLookup(short[1:]) == nil && insteadOf(table, short) == "" {
				t.Errorf("%s %s is unknown", command, short)
			}
			if long == "" {
				continue
			}
			f := fs.Lookup(long[2:])
			if works, refused := f != nil && f.Name == long[2:], insteadOf(table, long) != ""; works == refused {
				t.Errorf("%s %s: has a flag: %v; is refused: %v", command, long, works, refused)
			}
		}
	}
}

func TestEveryCommandOfPerfWorksOrIsExplained(t *testing.T) {
	root := Root()
	root.InitDefaultHelpCmd()
	commands := strings.Fields(perfSays(t, "--list-cmds"))
	if len(commands) < 20 {
		t.Fatalf("perf lists the commands %q", commands)
	}
	for _, name := range commands {
		_, _, err := root.Find([]string{name})
		if works, refused := err == nil, insteadOf(perfCommands, name) != ""; works == refused {
			t.Errorf("%s: is a command: %v; is refused: %v", name, works, refused)
		}
	}
}

func TestPerfSpellings(t *testing.T) {
	for line, want := range map[string]string{
		"--dry":                "dry-run=true",
		"--dry-run --no-dry":   "dry-run=false",
		"--no-inlines --inlin": "no-inlines=false",
		"--max=3":              "max-probes=3",
		"--de":                 "--de is ambiguous: it starts --definition, --del, --demangle, --demangle-kernel",
		"-nk vmlinux":          "-k is an option of perf probe that sysreel lacks: the running kernel",
		"--boot":               "--bootconfig is an option of perf probe that sysreel lacks: -D prints",
		"--no-cache":           "--no-cache is an option of perf probe that sysreel lacks: leave it out",
		"--nonsense":           "unknown flag: --nonsense",
	} {
		fs := withPerfOptions(t, "probe")
		var got string
		if err := fs.Parse(strings.Fields(line)); err == nil {
			name, _, _ := strings.Cut(want, "=")
			got = name + "=" + fs.Lookup(name).Value.String()
		} else if explained := explainPerfOption("probe", fs, err); explained != nil {
			got = explained.Error()
		} else {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}
