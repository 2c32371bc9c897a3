package test

import (
	"os"
	"path/filepath"
	"testing"
)

// Each script would replace or change the file "in.old", which it reads.
func TestAnOutputNeverReplacesAnInput(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.reel("true").exits(0)
	s.command("sysreel", "record", "-q", "-e", "page-faults", "true").exits(0)
	reel, samples, program := read(s.path("x")), read(s.path("perf.data")), read(filepath.Join(binDir, "family"))
	s.must(os.WriteFile(s.path("in"), []byte("an older output"), 0o600))
	s.must(os.Symlink("in", s.path("link")))
	for script, input := range map[string]string{
		"sysreel trace -i in.old -o in":                            reel,
		"sysreel trace -i in.old -o link":                          reel,
		"sysreel trace -i - -o in <in.old":                         reel,
		"sysreel trace -i in.old -A -o in.old":                     reel,
		"sysreel trace -i in.old -o - >>in.old":                    reel,
		"sysreel report -i in.old -o in":                           samples,
		"sysreel report -i - -o in <in.old":                        samples,
		"sysreel report --kallsyms in.old -o in":                   "0 T start\n",
		"sysreel script -i in.old >>in.old":                        samples,
		"sysreel trace -o in ./in.old mark label":                  program,
		"sysreel trace -o in.old ./in.old mark label":              program,
		"sysreel trace record -o in -x ./in.old --probe main true": program,
		"sysreel record -o in ./in.old mark label":                 program,
		"sysreel trace -o in cat in.old":                           "text",
		"sysreel trace -o in cat <in.old":                          "text",
	} {
		s.must(os.WriteFile(s.path("in.old"), []byte(input), 0o755))
		s.command("sh", "-c", script).refuses(`-o \S+: .*(that|which) is `)
		if read(s.path("in.old")) != input || read(s.path("in")) != "an older output" {
			t.Fatalf("%s: a file has changed", script)
		}
	}
}
