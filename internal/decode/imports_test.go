package decode

import (
	"os/exec"
	"strings"
	"testing"
)

// Reading a recording needs nothing that resolves probes or loads BPF programs.
func TestDecodingImportsNoProbeResolver(t *testing.T) {
	deps, err := exec.Command("go", "list", "-deps", ".", "../file/reel", "../output/text").Output()
	if err != nil {
		t.Fatal(err)
	}
	for dep := range strings.FieldsSeq(string(deps)) {
		if strings.HasPrefix(dep, "sysreel/internal/probe") || dep == "sysreel/internal/source/capture" {
			t.Errorf("decoding depends on %s", dep)
		}
	}
}
