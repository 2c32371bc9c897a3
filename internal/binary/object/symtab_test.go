package object

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Each function is 16 bytes long. Only bare, described and sized are exported.
const unsizedSource = `
	.text
	.globl bare, described, sized
	.type bare, @function; bare: .fill 16, 1, 0x90
	label: .fill 16, 1, 0x90
	.cfi_startproc; .fill 16, 1, 0x90; .cfi_endproc
	.type described, @function; described: .cfi_startproc; .fill 16, 1, 0x90; .cfi_endproc
	.fill 16, 1, 0x90
	.type sized, @function; sized: .fill 16, 1, 0x90; .size sized, 16
	.fill 16, 1, 0x90
`

func TestSymbolsWithoutASize(t *testing.T) {
	const start = 0x10000
	for flag, want := range map[string]string{"-g0": "bare label ? described ? sized ?", "-s": "? ? ? described ? sized ?"} {
		library := filepath.Join(t.TempDir(), "unsized.so")
		cmd := exec.Command("clang-19", "--target=x86_64-linux-gnu", "-nostdlib", "-shared", "-fuse-ld=lld", "-Wl,-Ttext=0x10000", flag, "-o", library, "-xassembler", "-")
		cmd.Stdin = strings.NewReader(unsizedSource)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		o := must(open(must(os.ReadFile(library))))
		var got []string
		for i := range uint64(7) {
			name, _ := o.Symbol(start + 16*i + 8)
			if got = append(got, name); name == "" {
				got[i] = "?"
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("with %s: %q, want %q", flag, got, want)
		}
	}
}
