package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A process is one that a test starts. It leads a process group, prints to
// files, and reads from a pipe through which the test lets it go on.
type process struct {
	*scene
	cmd   *exec.Cmd // may be changed before start
	files string    // the directory of its output
	input *os.File
	done  chan struct{}
}

// command prepares a process. sysreel and the test programs are on its PATH.
func (s *scene) command(argv ...string) *process {
	s.Helper()
	p := &process{scene: s, cmd: exec.Command(argv[0], argv[1:]...), files: s.TempDir(), done: make(chan struct{})}
	p.cmd.Dir = s.dir
	p.cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TERM=xterm", "TMPDIR=" + s.dir, "HOME=" + s.dir}
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.cmd.Stdin, p.input = s.pipe()
	p.cmd.Stdout, p.cmd.Stderr = p.create("stdout"), p.create("stderr")
	return p
}

// text prepares `sysreel trace`, which prints on stderr.
func (s *scene) text(args ...string) *process {
	s.Helper()
	return s.command(append([]string{"sysreel", "trace"}, args...)...)
}

func (s *scene) pipe() (r, w *os.File) {
	s.Helper()
	r, w, err := os.Pipe()
	s.must(err)
	s.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}

func (p *process) create(name string) *os.File {
	p.Helper()
	f, err := os.OpenFile(filepath.Join(p.files, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	p.must(err)
	p.Cleanup(func() { f.Close() })
	return f
}

// under makes a shell script start the process, as "$@".
func (p *process) under(script string) *process {
	p.cmd.Path = "/bin/sh"
	p.cmd.Args = append([]string{"sh", "-ec", script, "sh"}, p.cmd.Args...)
	return p
}

// withMounts is under, in a mount namespace from which nothing propagates.
func (p *process) withMounts(script string) *process {
	p.cmd.SysProcAttr.Unshareflags = unix.CLONE_NEWNS
	return p.under(script)
}

const nobody = 65534

// asNobody drops root and all capabilities but those given.
func (p *process) asNobody(capabilities ...uintptr) *process {
	p.Helper()
	p.must(os.Chown(p.files, nobody, nobody))
	p.cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	p.cmd.SysProcAttr.AmbientCaps = capabilities
	return p
}

func (p *process) withEnv(variables ...string) *process {
	p.cmd.Env = append(p.cmd.Env, variables...)
	return p
}

// start starts the process, and closes our copies of the files that it is
// given. When the test ends it is killed with its group; a test program that
// has left the group ends with its input.
func (p *process) start() *process {
	p.Helper()
	p.must(p.cmd.Start())
	for _, stream := range []any{p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr} {
		if f, ok := stream.(*os.File); ok {
			f.Close()
		}
	}
	go func() {
		_ = p.cmd.Wait() // status reads the outcome.
		close(p.done)
	}()
	p.Cleanup(func() {
		if !p.ended() {
			_ = syscall.Kill(-p.pid(), syscall.SIGKILL) // It may have ended since.
			<-p.done
		}
		if p.Failed() {
			p.report()
		}
	})
	return p
}

// report logs the end of all that the process wrote.
func (p *process) report() {
	var b strings.Builder
	fmt.Fprintf(&b, "%q: %v", p.cmd.Args, p.cmd.ProcessState)
	files, _ := filepath.Glob(filepath.Join(p.files, "*"))
	for _, file := range files {
		all := lines(read(file))
		for _, line := range all[max(0, len(all)-20):] {
			fmt.Fprintf(&b, "\n%s: %.500s", filepath.Base(file), line)
		}
	}
	p.Log(b.String())
}

func (p *process) pid() int       { return p.cmd.Process.Pid }
func (p *process) id() string     { return strconv.Itoa(p.pid()) }
func (p *process) stdout() string { return read(filepath.Join(p.files, "stdout")) }
func (p *process) stderr() string { return read(filepath.Join(p.files, "stderr")) }

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// status waits for the process, starting it if need be, and returns its exit
// status, or -1 if a signal killed it.
func (p *process) status() int {
	p.Helper()
	if p.cmd.Process == nil {
		p.start()
	}
	p.await(p.cmd.Args[0]+" to end", p.ended)
	if stderr := p.stderr(); strings.Contains(stderr, "goroutine ") {
		p.Fatalf("panic:\n%.3000s", stderr)
	}
	return p.cmd.ProcessState.ExitCode()
}

// exits is status for a test that knows what it must be.
func (p *process) exits(want int) *process {
	p.Helper()
	if got := p.status(); got != want {
		p.Fatalf("%s: %v, want exit status %d", p.cmd.Args[0], p.cmd.ProcessState, want)
	}
	return p
}

// step lets a test program past its next await().
func (p *process) step() *process {
	p.Helper()
	_, err := p.input.WriteString("\n")
	p.must(err)
	return p
}

func (p *process) signal(s syscall.Signal) *process {
	p.Helper()
	p.must(p.cmd.Process.Signal(s))
	return p
}

// until is await for a condition that the process has to bring about.
func (p *process) until(what string, holds func() bool) {
	p.Helper()
	p.await(what, func() bool {
		ended := p.ended()
		if holds() {
			return true
		}
		if ended {
			p.Fatalf("%s ended while we waited for %s", p.cmd.Args[0], what)
		}
		return false
	})
}

// says waits for a line of stdout that starts with those words, and returns
// the rest of it.
func (p *process) says(words string) string {
	p.Helper()
	line := regexp.MustCompile(`(?m)^` + words + `\b ?(.*)\n`)
	p.until(fmt.Sprintf("%q on stdout", words), func() bool { return line.MatchString(p.stdout()) })
	return line.FindStringSubmatch(p.stdout())[1]
}

// logs waits until stderr matches a regular expression.
func (p *process) logs(expr string) *process {
	p.Helper()
	re := regexp.MustCompile(`(?m)` + expr)
	p.until(fmt.Sprintf("%q on stderr", expr), func() bool { return re.MatchString(p.stderr()) })
	return p
}

// The states of a thread, as /proc spells them.
const (
	asleep  = "S"
	stopped = "T"
)

// reaches waits until every thread of the process is in that state.
func (p *process) reaches(state string) *process {
	p.Helper()
	p.until("state "+state, func() bool {
		threads, _ := filepath.Glob("/proc/" + p.id() + "/task/*/status")
		return len(threads) > 0 && !slices.ContainsFunc(threads, func(file string) bool {
			return !strings.Contains(read(file), "\nState:\t"+state)
		})
	})
	return p
}

// target starts a test program and waits until it is ready and blocked.
func (s *scene) target(argv ...string) *process {
	s.Helper()
	p := s.command(argv...).start()
	p.says("ready")
	return p.reaches(asleep)
}

// terminal opens a pseudo-terminal: the user's side, and the program's.
func (s *scene) terminal() (user, program *os.File) {
	s.Helper()
	user, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	s.must(err)
	s.Cleanup(func() { user.Close() })
	s.must(unix.IoctlSetPointerInt(int(user.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetUint32(int(user.Fd()), unix.TIOCGPTN)
	s.must(err)
	program, err = os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	s.must(err)
	s.Cleanup(func() { program.Close() })
	return user, program
}

// onTerminal makes the process the foreground job of a new terminal, and
// returns the user's side.
func (p *process) onTerminal() *os.File {
	p.Helper()
	user, program := p.terminal()
	p.cmd.ExtraFiles = []*os.File{program}
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 3}
	return user
}

// lines returns the whole lines of a text, without their ends.
func lines(text string) []string {
	all := strings.Split(text, "\n")
	return all[:len(all)-1]
}

// matches checks that a text, as it is or rejoined, has a match for each regular expression.
func (s *scene) matches(text string, exprs ...string) {
	s.Helper()
	for _, expr := range exprs {
		if re := regexp.MustCompile(`(?m)` + expr); !re.MatchString(text) && !re.MatchString(rejoined(text)) {
			s.Errorf("no match for %s in:\n%.2000s", expr, text)
		}
	}
}
