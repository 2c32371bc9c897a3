package probe

import (
	"runtime"
	"strings"
	"testing"
)

// exitsOf returns the sites of a typed probe, and its warning or error.
func exitsOf(t *testing.T, file, definition string) (sites []Site, said string) {
	t.Helper()
	b, err := Open(file, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	d, err := Parse(definition)
	if err != nil {
		t.Fatal(err)
	}
	if sites, err = b.Resolve(d, Options{Typed: true, Warn: func(text string) { said += text }}); err != nil {
		said = err.Error()
	}
	return sites, said
}

func TestAwkwardCode(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the code is amd64's")
	}
	file := shell(t, `gcc -shared -xassembler-with-cpp -o out - <<'END'
#define F(name, ...) .globl name; .type name, @function; name: .cfi_startproc; __VA_ARGS__; .cfi_endproc; .size name, .-name
F(plain, ret)
F(broadcasts, vpbroadcastb %xmm0, %ymm0; ret)
F(stores, vmovdqu %xmm0, (%rdi); ret)
F(yields, jmp swapcontext@PLT)
F(frees, test %rdi, %rdi; je 1f; jmp free@PLT; 1: ret)
F(branches, test %rdi, %rdi; jne free@PLT; ret)
F(tabled, lea 1f(%rip), %rax; ret; 1: .byte 0xc3)
F(thunk, call 1f; 1: mov %rax, (%rsp); ret)
F(falls, inc %eax)
F(last, ret)
F(borrows, inc %rdi; jmp 2f)
F(lends, mov %rdi, %rax; 2: ret)
END`)
	for definition, want := range map[string]string{
		"stores":          "not safe",
		"yields%return":   "swapcontext, which returns twice",
		"frees%return":    "jumping to free, which may be in another file",
		"branches%return": "jumping to free",
		"tabled%return":   "data among its instructions",
		"thunk%return":    "retpoline",
		"falls%return":    "runs on into the next function",
	} {
		if _, said := exitsOf(t, file, definition); !strings.Contains(said, want) {
			t.Errorf("%s: %q, want %q", definition, said, want)
		}
	}
	for definition, want := range map[string]bool{"lends%return": true, "last%return": false} {
		if sites, _ := exitsOf(t, file, definition); sites[0].Call.Shared != want {
			t.Errorf("%s: Shared is %v", definition, !want)
		}
	}
	plain, _ := exitsOf(t, file, "plain")
	if moved, said := exitsOf(t, file, "broadcasts"); len(moved) != 1 || moved[0].Offset != plain[0].Offset+1+5 {
		t.Errorf("a probe is not moved past a broadcast: %+v %s", moved, said)
	}
	if sites, _ := exitsOf(t, file, "frees%return"); len(sites) != 2 || !sites[0].AtRET || sites[1].AtRET || sites[1].Offset == sites[1].Call.Entry {
		t.Errorf("want a trap at the RET, and the kernel's probe at the jump alone: %+v", sites)
	}
}
