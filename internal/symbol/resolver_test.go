package symbol

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/binary/unwind"
	"sysreel/internal/event"
	"sysreel/internal/host/kallsyms"
)

const atTrap = "last outer main _start"

// Stepping covers prologues, epilogues, the PLT, lazy binding, the vDSO and signal frames.
func TestEveryInstructionUnwinds(t *testing.T) {
	// All the stacks that the program can have, as far as its own functions go.
	possible := regexp.MustCompile(`^(((handler )?realigned |compare )?growing )?` + atTrap + `$`)
	for name, flags := range map[string][]string{
		"eh_frame":    {"-Wl,-z,lazy"},
		"debug_frame": {"-g", "-gz", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-Wl,-z,now"},
	} {
		t.Run(name, func(t *testing.T) {
			program := compile(t, flags...)
			p := trapped(t, program)
			r, pid := p.resolver(), uint32(p.pid)
			seen := map[string]bool{}
			for p.resume(unix.PTRACE_SINGLESTEP) {
				s := p.stack()
				r.Resolve(pid, s)
				got, top := named(s, program), s.Frames[0]
				if !s.Cut && possible.MatchString(got) {
					seen[strings.Fields(got)[0]], seen[top.Object] = true, true
				} else if !s.Cut || !mayBeCut(s, program) {
					t.Fatalf("stack %q: %+v", got, s.Frames)
				}
			}
			for _, want := range []string{"handler", "realigned", "compare", "growing"} {
				if !seen[want] {
					t.Errorf("no whole stack from %s", want)
				}
			}
			if runtime.GOARCH == "amd64" && !seen[vdsoName] {
				t.Error("no whole stack from the vDSO")
			}
		})
	}
}

// mayBeCut reports whether what is captured can be too little for a stack.
func mayBeCut(s *event.Stack, program string) bool {
	last := s.Frames[len(s.Frames)-1]
	switch {
	case strings.HasPrefix(filepath.Base(last.Object), "ld-"):
		return true // lazy binding keeps its frame in a register that is not captured
	case runtime.GOARCH == "arm64":
		return strings.HasSuffix(last.Symbol, "@plt") || last.Symbol == "" || last.Object == vdsoName // neither its PLT nor its vDSO is described
	}
	return false
}

func TestStackWithoutSectionHeaders(t *testing.T) {
	program := compile(t)
	image, err := os.ReadFile(program)
	must(t, err)
	clear(image[40:48]) // e_shoff
	clear(image[60:64]) // e_shnum, e_shstrndx
	must(t, os.WriteFile(program, image, 0o755))
	got, s := trapped(t, program).resolved(program)
	own := slices.DeleteFunc(s.Frames, func(f event.Frame) bool { return f.Object != program })
	if got != "" || len(own) != 4 {
		t.Errorf("stack %q, want four unnamed frames: %+v", got, own)
	}
}

func TestStrippedFunctionsDoNotBorrowNames(t *testing.T) {
	program := compile(t, "-s", "-rdynamic")
	if got, s := trapped(t, program).resolved(program); got != "main _start" {
		t.Errorf("stack %q: %+v", got, s.Frames)
	}
}

// lineOf returns the number of the line of a file that holds a text.
func lineOf(t *testing.T, file, text string) int {
	source, err := os.ReadFile(file)
	must(t, err)
	return 1 + bytes.Count(source[:bytes.Index(source, []byte(text))], []byte("\n"))
}

func wantLine(t *testing.T, s *event.Stack, symbol, file, text string) {
	t.Helper()
	i := slices.IndexFunc(s.Frames, func(f event.Frame) bool { return f.Symbol == symbol })
	if line := lineOf(t, file, text); i < 0 || !strings.HasSuffix(s.Frames[i].File, file) || s.Frames[i].Line != line {
		t.Errorf("want %s at %s:%d in %+v", symbol, file, line, s.Frames)
	}
}

func TestSeparateDebugFile(t *testing.T) {
	for _, id := range []string{"sha1", "none"} {
		t.Run("build id "+id, func(t *testing.T) {
			program := compile(t, "-g", "-Wl,--build-id="+id)
			debug := program + ".debug"
			run(t, "objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug)
			run(t, "objcopy", "--strip-all", "--add-gnu-debuglink="+debug, program)
			p := trapped(t, program)
			got, s := p.resolved(program)
			if got != atTrap {
				t.Errorf("stack %q", got)
			}
			wantLine(t, s, "last", "testdata/steps.c", "raise(SIGTRAP)")
			wantLine(t, s, "outer", "testdata/steps.c", "last();")

			run(t, "objcopy", "--only-keep-debug", compile(t, "-g", "-Dlast=impostor", "-Wl,--build-id="+id), debug)
			if got, _ := p.resolved(program); got != "" {
				t.Errorf("stack %q from the debug file of another build", got)
			}
			must(t, os.Remove(debug))
			must(t, unix.Mkfifo(debug, 0o600))
			if got, _ := p.resolved(program); got != "" {
				t.Errorf("stack %q with a FIFO for a debug file", got)
			}
		})
	}
}

func TestStrippedGo(t *testing.T) {
	for name, c := range map[string]struct{ cgo, mode, link string }{
		"static":  {"0", "exe", ""},
		"cgo":     {"1", "exe", "-linkmode=external"},
		"pie lld": {"1", "pie", "-linkmode=external -extldflags=-fuse-ld=lld"},
	} {
		t.Run(name, func(t *testing.T) {
			program := filepath.Join(t.TempDir(), "gopher")
			cmd := exec.Command("go", "build", "-buildvcs=false", "-buildmode="+c.mode, "-ldflags=-s -w "+c.link, "-o", program, "./testdata/gopher")
			cmd.Env = append(os.Environ(), "CC=clang-19", "CGO_ENABLED="+c.cgo)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			got, s := trapped(t, program).resolved(program)
			if !regexp.MustCompile(`Syscall6 .*syscall.Tgkill main.inner main.main runtime.main runtime.goexit$`).MatchString(got) {
				t.Errorf("stack %q", got)
			}
			wantLine(t, s, "main.inner", "testdata/gopher/main.go", "Tgkill")
		})
	}
}

func TestCutStacks(t *testing.T) {
	program := compile(t)
	p := trapped(t, program)
	r, pid, whole := p.resolver(), uint32(p.pid), p.stack()
	r.Resolve(pid, whole)
	check := func(s event.Stack) int {
		t.Helper()
		s.Frames = nil
		r.Resolve(pid, &s)
		if n := len(s.Frames); n > len(whole.Frames) || !slices.Equal(s.Frames, whole.Frames[:n]) || s.Cut != (n < len(whole.Frames)) {
			t.Fatalf("%d bytes and at most %d frames: cut %v, %+v", len(s.Memory), s.MaxFrames, s.Cut, s.Frames)
		}
		return len(s.Frames)
	}
	for s := *whole; len(s.Memory) > 0; s.Memory = s.Memory[:len(s.Memory)-1] {
		check(s)
	}
	for s := *whole; s.MaxFrames > 0; s.MaxFrames-- {
		if n := check(s); n != min(s.MaxFrames, len(whole.Frames)) {
			t.Errorf("%d frames with room for %d", n, s.MaxFrames)
		}
	}

	// The same addresses from frame pointers; then with one that is not code.
	chain := event.Stack{MaxFrames: 64}
	for _, f := range whole.Frames {
		chain.User = append(chain.User, f.Addr)
	}
	if n := check(chain); n != len(whole.Frames) {
		t.Errorf("%d frames from a whole chain", n)
	}
	chain.User[2] = whole.SP
	if n := check(chain); n != 2 {
		t.Errorf("%d frames from a chain that breaks after 2", n)
	}
}

func TestKnownStackCostsNothing(t *testing.T) {
	program := compile(t, "-g")
	p := trapped(t, program)
	r, pid, s := p.resolver(), uint32(p.pid), p.stack()
	r.Map(&event.Mapping{Kind: event.Forked, PID: 1, Parent: pid})
	r.Resolve(pid, s)
	if n := testing.AllocsPerRun(10, func() { r.Resolve(1, s) }); n != 0 || named(s, program) != atTrap {
		t.Errorf("%v allocations for %q", n, named(s, program))
	}
}

func TestTablesStayWithinBudget(t *testing.T) {
	program := compile(t)
	p := trapped(t, program)
	r, s := p.resolver(), p.stack()
	r.modules.tableBudget = 1
	r.Resolve(uint32(p.pid), s)
	if got, loaded := named(s, program), r.modules.loaded; got != atTrap || len(loaded) != 1 || r.modules.tableSize != loaded[0].size {
		t.Errorf("stack %q with %d files loaded", got, len(loaded))
	}
}

func TestLocate(t *testing.T) {
	program := compile(t, "-no-pie")
	p := trapped(t, program)
	r, pid := p.resolver(), uint32(p.pid)
	symbols, err := exec.Command("nm", program).Output()
	must(t, err)
	for _, name := range []string{"counter", "outer"} {
		var addr uint64
		_, err := fmt.Sscanf(string(regexp.MustCompile(`(?m)^.* `+name+`$`).Find(symbols)), "%x", &addr)
		must(t, err)
		for offset := range uint64(2) {
			if f := r.Locate(pid, addr+offset); f.Symbol != name || f.Offset != offset || f.Object != program {
				t.Errorf("%s+%d is %+v", name, offset, f)
			}
		}
	}
	if f := r.Locate(pid, p.stack().SP); f.Object != "[stack]" || f.Symbol != "" {
		t.Errorf("the stack pointer is at %+v", f)
	}
	if f := r.Locate(pid, 8); f != (event.Frame{Addr: 8}) {
		t.Errorf("nowhere is %+v", f)
	}
}

// mappingOf maps a whole file as code, in a process that does not exist.
func mappingOf(t testing.TB, path string, start uint64) *event.Mapping {
	var st unix.Stat_t
	must(t, unix.Stat(path, &st))
	return &event.Mapping{PID: 1 << 30, Start: start, Size: uint64(st.Size), Executable: true, Device: st.Dev, Inode: st.Ino, Path: path}
}

func TestSignedReturnAddresses(t *testing.T) {
	dir := t.TempDir()
	source, library := filepath.Join(dir, "signed.s"), filepath.Join(dir, "signed.so")
	must(t, os.WriteFile(source, []byte(`
		.macro function name; .type \name,%function; \name: .cfi_startproc; .endm
		.macro finish name; .cfi_endproc; .size \name,.-\name; .endm
		.balign 4096
		function leaf; svc #0; ret; finish leaf
		function signer; paciasp; .cfi_negate_ra_state
			str x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -16
			bl leaf; finish signer
		function start; .cfi_undefined x30; bl signer; finish start
	`), 0o644))
	run(t, "clang-19", "--target=aarch64-linux-gnu", "-nostdlib", "-shared", "-fuse-ld=lld", "-o", library, source)
	const base, code = 0xffff80000000, 0xffff80001000
	r, m := newLive(t), mappingOf(t, library, base)
	r.native = unwind.ARM64
	r.Map(m)
	const signed = 0x007b<<48 | code + 24
	for _, s := range []*event.Stack{
		{PC: code + 4, LR: code + 20, SP: 0x1000, Memory: binary.LittleEndian.AppendUint64(nil, signed), MaxFrames: 8},
		{User: []uint64{code + 4, code + 20, signed}, MaxFrames: 8},
	} {
		r.Resolve(m.PID, s)
		if got := named(s, library); got != "leaf signer start" || s.Frames[2].Addr != code+24 {
			t.Errorf("stack %q: %+v", got, s.Frames)
		}
	}
}

func TestKernelFrames(t *testing.T) {
	const base = 0xffffffff81000000
	names := []string{"_stext", "bpf_get_task_stack", "bpf_trace_run2", "__bpf_trace_sys_enter", "__traceiter_sys_enter", "do_syscall_64", "bpf_prog_alloc",
		"trace_call_bpf", "perf_trace_run_bpf_submit", "perf_trace_sys_enter", "_etext"}
	var list strings.Builder
	addr := map[string]uint64{"program": 0xffffffffc0000000}
	for i, name := range names {
		addr[name] = base + 16*uint64(i)
		fmt.Fprintf(&list, "%x T %s\n", addr[name], name)
	}
	r := newLive(t)
	r.kernel = runningKernel{kallsyms.Parse(list.String()), kallsyms.Modules(), time.Now()}
	for stack, want := range map[string]string{
		"bpf_get_task_stack program program bpf_trace_run2 __bpf_trace_sys_enter __traceiter_sys_enter do_syscall_64": "do_syscall_64",
		"program __bpf_trace_sys_enter do_syscall_64":                                                                 "do_syscall_64",
		"program trace_call_bpf perf_trace_run_bpf_submit perf_trace_sys_enter do_syscall_64":                         "do_syscall_64",
		"bpf_prog_alloc do_syscall_64":                                                                                "bpf_prog_alloc do_syscall_64",
		"do_syscall_64 program bpf_trace_run2":                                                                        "do_syscall_64 bpf_trace_run2",
	} {
		s := &event.Stack{MaxFrames: 8}
		for i, name := range strings.Fields(stack) {
			s.Kernel = append(s.Kernel, addr[name]+8+8*uint64(min(i, 1))) // callers return to their very end
		}
		if r.Resolve(0, s); named(s, kallsyms.ImageName) != want {
			t.Errorf("%s: %q, want %q", stack, named(s, kallsyms.ImageName), want)
		}
	}
	if name, offset, ok := r.KernelSymbol(addr["do_syscall_64"] + 3); name != "do_syscall_64" || offset != 3 || !ok {
		t.Errorf("KernelSymbol gives %s+%d, %v", name, offset, ok)
	}
}
