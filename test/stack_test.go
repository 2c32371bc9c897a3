package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"sysreel/test/internal/build"
)

// frames returns one key of each frame of an object's stack.
func frames(o object, key string) []string {
	v, _ := o.get("stack")
	stack, _ := v.([]any)
	all := make([]string, len(stack))
	for i := range stack {
		all[i] = "?"
		if v, found := o.get(fmt.Sprintf("stack.%d.%s", i, key)); found {
			all[i] = fmt.Sprint(v)
		}
	}
	return all
}

// stack checks the only object that matches against an expression for its
// symbols, in which "?" is an unnamed frame and a last "cut" says so.
func (t *trace) stack(terms, expr string) object {
	t.Helper()
	o := t.one(terms)
	got := strings.Join(frames(o, "symbol"), " ")
	if pattern("stack_cut=true")(o) {
		got += " cut"
	}
	if !regexp.MustCompile(expr).MatchString(got) {
		t.Errorf("stack of %s: %s\nwant %s\n%s", terms, got, expr, o.line)
	}
	return o
}

// place checks the source position of the first frame with a symbol.
func (s *scene) place(o object, symbol, want string) {
	s.Helper()
	for i, name := range frames(o, "symbol") {
		if got := frames(o, "file")[i] + ":" + frames(o, "line")[i]; name == symbol && strings.HasSuffix(got, want) {
			return
		}
	}
	s.Errorf("want %s at %s: %s", symbol, want, o.line)
}

// fromMain is the end of a whole stack of stacks.c.
const fromMain = `scenario_\w+ main \S+ \S+ _start$`

// everyABI runs a test on stacks.c as built for each ABI.
func everyABI(t *testing.T, test func(s *scene, program string)) {
	t.Parallel()
	t.Run("native", func(t *testing.T) { test(begin(t), "stacks") })
	if runtime.GOARCH == "amd64" {
		t.Run("i386", func(t *testing.T) { test(begin(t), "stacks-i386") })
	}
}

// The program is gone long before its stack is unwound.
func TestStackOfC(t *testing.T) {
	everyABI(t, func(s *scene, program string) {
		p := s.json("-k", "-e", "chdir", program, "plain")
		o := p.finish().stack(marked("plain"), `^(\S+ )?chdir inner outer `+fromMain)
		s.place(o, "inner", "stacks.c:"+p.says("line"))
	})
}

func TestLargeArgumentsLeaveRoomForTheStack(t *testing.T) {
	begin(t).json("-k", "--string-limit", "65536", "-e", "writev", "stacks", "bulky").finish().stack("writev", fromMain)
}

func TestStackThroughSignalHandler(t *testing.T) {
	everyABI(t, func(s *scene, program string) {
		for _, style := range []string{"siginfo", "old"} {
			p := s.json("--call-graph", "dwarf", "-e", "chdir,rt_sigreturn,sigreturn", program, "signal", style).start()
			tr := p.shows(marked("started")).step().finish()
			tr.stack(marked("handler"), `chdir inner outer handler \S+ .*raise interrupted `+fromMain)
			tr.stack("type=syscall !args.filename", `raise interrupted `+fromMain)
		}
	})
}

func TestStacksOfThreadsAndChildren(t *testing.T) {
	tr := begin(t).json("-k", "-e", "chdir,clone,clone3,vfork", "stacks", "family").finish()
	tr.stack(marked("thread"), `^chdir inner outer worker start_thread \S+$`)
	tr.stack(marked("child"), `^chdir inner outer breed `+fromMain)
	births := append(tr.all("clone3"), append(tr.all("clone"), tr.all("vfork")...)...)
	for _, o := range births {
		tr.stack(fmt.Sprint("type=syscall time_ns=", o.number("time_ns")), ` breed `+fromMain)
	}
	if len(births) < 3 {
		t.Errorf("%d calls made a thread and two processes", len(births))
	}
}

func TestStackByFramePointers(t *testing.T) {
	everyABI(t, func(s *scene, program string) {
		s.json("--call-graph=fp", "-e", "chdir", program, "deep").finish().stack(marked("deep"), `^\S+ (framed ){20,21}scenario_deep\b`)
	})
}

func TestStackLimits(t *testing.T) {
	s := begin(t)
	deep := func(flags ...string) *trace {
		return s.json(append(flags, "-e", "chdir", "stacks", "deep")...).finish()
	}
	deep("--max-stack=4").stack(marked("deep"), `^chdir (framed ){3}cut$`)
	deep("--call-graph=fp", "--max-stack=4").stack(marked("deep"), `^chdir (framed ){3}cut$`)
	deep("--call-graph=dwarf,1024").stack(marked("deep"), `^chdir (framed ){4,6}cut$`)
	deep("--min-stack=20").marks("deep").stack(marked("deep"), `^chdir (framed ){21}`+fromMain)
}

func TestStackWithUntouchedPages(t *testing.T) {
	tr := begin(t).json("--call-graph=dwarf,65528", "-e", "chdir", "stacks", "hollow").finish()
	tr.stack(marked("hollow"), `^chdir inner outer hollow `+fromMain)
}

func TestKernelStackOfSyscall(t *testing.T) {
	tr := begin(t).json("--kernel-syscall-graph", "-e", "chdir", "stacks", "plain").finish()
	o := tr.stack(marked("plain"), `^\S*syscall\S* .*(entry_SYSCALL_64\S*|el0t_64_sync) chdir inner outer `+fromMain)
	tr.has(1, "chdir stack.0.kernel=true stack.0.object=[kernel.kallsyms]")
	if names := strings.Join(frames(o, "symbol"), " "); strings.Contains(names, "bpf") || strings.Contains(names, "traceiter") {
		t.Errorf("the tracer's own frames: %s", names)
	}
}

func TestStackOfPageFault(t *testing.T) {
	p := begin(t).json("-k", "-F", "min", "--no-syscalls", "stacks", "fault")
	p.finish().stack("type=fault code.symbol=touch data.address="+p.says("page"), `(^| )touch `+fromMain)
}

func TestStacksInText(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.matches(s.text("-k", "-e", "chdir", "stacks", "plain").exits(0).stderr(), `^ {39}inner\S* \(\S+/stacks\) \S*stacks\.c:\d+$`)
}

func TestStackOfDeletedProgram(t *testing.T) {
	s := begin(t)
	target := s.command("stacks").under(`cp "$(which stacks)" copy; exec ./copy waiting`).start()
	target.says("ready")
	s.must(os.Remove(s.path("copy")))
	p := s.json("-k", "-e", "chdir", "-p", target.id()).attached()
	target.step().step().exits(0)
	p.finish().stack(marked("waiting"), `^chdir inner outer `+fromMain)
}

// The program exists only in its namespace, and in ours another has its name.
// It ends at once, so it is found through the root of the shell that ran it.
func TestStackInOtherMountNamespace(t *testing.T) {
	for name, c := range map[string]struct {
		mount string
		needs []need
	}{
		"tmpfs": {`mount -t tmpfs tmpfs bin; cp "$(which stacks)" bin/program`, nil},
		"overlayfs": {`mkdir a b; mount -t tmpfs tmpfs a; mount -t tmpfs tmpfs b; cp "$(which stacks)" b/program
			mount -t overlay -o lowerdir=a:b overlay bin`, []need{needHost}},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, c.needs...)
			s.must(os.Mkdir(s.path("bin"), 0o755))
			s.must(os.WriteFile(s.path("bin/program"), []byte(read(filepath.Join(binDir, "signals"))), 0o755))
			shell := s.command("stacks").withMounts(c.mount + "\necho ready; read step; bin/program plain; read step").start()
			shell.says("ready")
			p := s.json("-k", "-e", "chdir", "-p", shell.id()).attached()
			shell.step()
			p.shows(marked("plain"))
			shell.step().exits(0)
			p.finish().stack(marked("plain"), `^chdir inner outer `+fromMain)
		})
	}
}

// Debian's programs are stripped and have no frame pointers.
func TestStacksOfStockProgram(t *testing.T) {
	tr := begin(t, needHost).json("--call-graph=dwarf,65528", "-e", "!execve", "ls", "-l", "/").finish()
	for _, o := range tr.all("type=syscall") {
		if len(frames(o, "address")) < 2 || pattern("stack_cut=true")(o) {
			t.Errorf("not a whole stack: %s", o.line)
		}
	}
	tr.stack("exit_group", `^_exit .*\bexit .*__libc_start_main \?$`)
}

func TestStacksOfOtherLanguages(t *testing.T) {
	const goStack = `syscall.Chdir main.\(\*cart\).add main.main runtime.main runtime.goexit$`
	for name, c := range map[string]struct{ compile, source, method, stack, symbol, line string }{
		"C++":         {"clang++-19 -g -fomit-frame-pointer", "cart.cc", "dwarf", `^chdir shop::Cart<int>::add main .* _start$`, "shop::Cart<int>::add", "6"},
		"Rust":        {"rustc -g", "cart.rs", "dwarf", ` <?cart::Cart>?::add cart::main .* main .* _start$`, "cart::main", "10"},
		"Rust v0":     {"rustc -g -Csymbol-mangling-version=v0", "cart.rs", "dwarf", ` <cart::Cart>::add cart::main .* main .* _start$`, "<cart::Cart>::add", "5"},
		"Go":          {"go build", "cart.go", "dwarf", goStack, "main.(*cart).add", "9"},
		"Go stripped": {"go build -ldflags=-s", "cart.go", "dwarf", goStack, "main.(*cart).add", "9"},
		"Go fp":       {"go build -ldflags=-s", "cart.go", "fp", goStack, "main.main", "13"},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, needHost)
			argv := append(strings.Fields(c.compile), "-o", s.path("cart"), filepath.Join("testdata", "stacks", c.source))
			_, err := build.Output(exec.Command(argv[0], argv[1:]...))
			s.must(err)
			o := s.json("--call-graph", c.method, "-e", "chdir", "./cart").finish().stack(marked("cart"), c.stack)
			s.place(o, c.symbol, c.source+":"+c.line)
		})
	}
}
