package symbol

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/host/procfs"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t testing.TB, argv ...string) {
	t.Helper()
	if out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", argv, err, out)
	}
}

// compile builds steps.c, with no frame pointers.
func compile(t testing.TB, flags ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "steps")
	run(t, append([]string{"clang-19", "-O2", "-fomit-frame-pointer", "-o", program, "testdata/steps.c"}, flags...)...)
	return program
}

func newLive(t testing.TB) *Live {
	files := NewFiles()
	t.Cleanup(func() { files.Close() })
	return NewLive(files)
}

// A tracee is a program that is stopped under ptrace.
type tracee struct {
	*testing.T
	pid    int
	signal syscall.Signal // to deliver
}

// trapped runs a program until it raises SIGTRAP.
func trapped(t *testing.T, program string) *tracee {
	t.Helper()
	runtime.LockOSThread() // only the tracing thread may use ptrace
	cmd := exec.Command(program)
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	must(t, cmd.Start())
	p := &tracee{T: t, pid: cmd.Process.Pid}
	t.Cleanup(func() { p.kill(); _ = cmd.Process.Release() })
	p.wait()
	for ok := true; ok; ok = p.signal != 0 {
		if !p.resume(unix.PTRACE_CONT) {
			t.Fatal("the program ended before its trap")
		}
	}
	return p
}

// resume reports whether the program stopped again.
func (p *tracee) resume(request uintptr) bool {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, request, uintptr(p.pid), 0, uintptr(p.signal), 0, 0); errno != 0 {
		p.Fatal(errno)
	}
	return p.wait()
}

func (p *tracee) wait() bool {
	var status unix.WaitStatus
	_, err := unix.Wait4(p.pid, &status, 0, nil)
	must(p, err)
	if p.signal = status.StopSignal(); p.signal == unix.SIGTRAP {
		p.signal = 0
	}
	if !status.Stopped() {
		p.pid = 0
	}
	return status.Stopped()
}

func (p *tracee) kill() {
	if p.pid != 0 {
		must(p, unix.Kill(p.pid, unix.SIGKILL))
		p.wait()
	}
}

func (p *tracee) mappings() []*event.Mapping {
	var all []*event.Mapping
	for _, m := range procfs.Mappings(p.pid) {
		all = append(all, &event.Mapping{
			PID: uint32(p.pid), Start: m.Start, Size: m.End - m.Start, Offset: m.Offset,
			Executable: m.Executable, Device: m.Device, Inode: m.Inode, Path: m.Path,
		})
	}
	return all
}

// resolver returns one that knows the program's mappings.
func (p *tracee) resolver() *Live {
	r := newLive(p)
	apply(r, p.mappings())
	return r
}

func apply(r *Live, mappings []*event.Mapping) {
	for _, m := range mappings {
		r.Map(m)
	}
}

// stack captures what BPF would.
func (p *tracee) stack() *event.Stack {
	var regs unix.PtraceRegs
	must(p, unix.PtraceGetRegs(p.pid, &regs))
	words := unsafe.Slice((*uint64)(unsafe.Pointer(&regs)), unsafe.Sizeof(regs)/8)
	at := map[string][4]int{"amd64": {16, 19, 4, 14}, "arm64": {32, 31, 29, 30}}[runtime.GOARCH]
	s := &event.Stack{PC: words[at[0]], SP: words[at[1]], FP: words[at[2]], LR: words[at[3]], MaxFrames: 64}
	mem, err := os.Open(fmt.Sprintf("/proc/%d/mem", p.pid))
	must(p, err)
	defer mem.Close()
	s.Memory = make([]byte, 64<<10)
	n, _ := mem.ReadAt(s.Memory, int64(s.SP)) // up to the top of the stack
	s.Memory = s.Memory[:n]
	return s
}

// named lists the symbols of the frames in a program's own file, and "..." if the stack is cut.
func named(s *event.Stack, program string) string {
	var names []string
	for _, f := range s.Frames {
		if f.Object == program && f.Symbol != "" && !strings.HasSuffix(f.Symbol, "@plt") {
			names = append(names, f.Symbol)
		}
	}
	if s.Cut {
		names = append(names, "...")
	}
	return strings.Join(names, " ")
}

// resolved is named for the stack of a tracee.
func (p *tracee) resolved(program string) (string, *event.Stack) {
	s := p.stack()
	p.resolver().Resolve(uint32(p.pid), s)
	return named(s, program), s
}
