package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sysreel/internal/cli"
)

// Each page must pass mandoc, and show its examples and flags as they are typed.
func TestPages(t *testing.T) {
	if _, err := exec.LookPath("mandoc"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs mandoc, which `make test` installs")
	}
	m := manual{t.TempDir(), "v1.0.0", "2026-01-02"}
	if err := m.write(cli.Root()); err != nil {
		t.Fatal(err)
	}
	var check func(*cobra.Command)
	check = func(c *cobra.Command) {
		out, err := exec.Command("mandoc", "-Wwarning", "-Tutf8", "-Owidth=300", filepath.Join(m.dir, pageName(c)+".1")).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", pageName(c), err, out)
		}
		want := strings.Split(c.Example, "\n")
		if c.Example == "" {
			t.Errorf("%s has no examples", c.CommandPath())
		}
		c.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if _, usage := pflag.UnquoteUsage(f); !f.Hidden {
				want = append(want, "--"+f.Name, usage)
			}
		})
		shown := strings.Join(strings.Fields(overstrikes.ReplaceAllString(string(out), "")), " ")
		for _, text := range want {
			if !strings.Contains(shown, strings.Join(strings.Fields(text), " ")) {
				t.Errorf("%s lacks %q", pageName(c), text)
			}
		}
		for _, sub := range subcommands(c) {
			check(sub)
		}
	}
	check(cli.Root())
}

var overstrikes = regexp.MustCompile(".\b")
