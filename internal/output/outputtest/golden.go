package outputtest

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the files of expected output")

// Golden compares got with a file in testdata.
func Golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("%s differs; if rightly, run the test with -update (-want +got):\n%s", path, diff)
	}
}

// GoldenValues compares how spell writes each of Values with testdata/values.txt.
func GoldenValues(t *testing.T, spell func(Value) []byte) {
	t.Helper()
	var got strings.Builder
	for _, v := range Values {
		got.WriteString(v.Name + ": " + string(spell(v.Emit)) + "\n")
	}
	Golden(t, "values.txt", got.String())
}
