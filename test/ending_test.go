package test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

var endingSignals = []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}

func TestLastCallOfABriefCommand(t *testing.T) {
	for signal, runs := range map[syscall.Signal]int{0: scaled(200, 3), syscall.SIGINT: scaled(20, 2), syscall.SIGTERM: scaled(20, 2)} {
		t.Run(signal.String(), func(t *testing.T) {
			s := begin(t)
			for range runs {
				s.json("family", "brief", fmt.Sprint(int(signal))).finish().inOrder(marked("last"), "exit_group", "type=exit")
			}
		})
	}
}

func TestLastCallsOfBriefChildren(t *testing.T) {
	s := begin(t)
	s.json("-e", "getppid,exit_group", "load", "storm", "200", "1").finish().
		has(200, "getppid").has(201, "exit_group").has(201, "type=exit process=true code=0")
}

func TestSignalEndsAnAttachedTrace(t *testing.T) {
	for _, signal := range endingSignals {
		t.Run(unix.SignalName(signal), func(t *testing.T) {
			s := begin(t)
			target := s.target("family", "steps", "traced", "untraced")
			sysreel := s.json("-p", target.id()).attached()
			// When the signal comes, the call is still in the ring.
			sysreel.suspendedDuring(func() {
				target.step().says("marked traced")
				sysreel.signal(signal)
			})
			sysreel.finish().marks("traced").has(0, "type=signal")
			target.step().exits(0)
		})
	}
}

// tracesShutdown follows `signals shutdown` from when it was sent the signal.
func (p *process) tracesShutdown(signal syscall.Signal) {
	p.Helper()
	p.says("signalled")
	p.shows("type=unfinished name=read").step().exits(5)
	p.trace().whole().fulfils(p).has(1, "type=signal signal="+unix.SignalName(signal))
	if n := p.says("received"); n != "1" {
		p.Errorf("the command got the signal %s times", n)
	}
}

func TestSignalIsPassedToTheCommand(t *testing.T) {
	for _, signal := range endingSignals {
		t.Run(unix.SignalName(signal), func(t *testing.T) {
			sysreel := begin(t).json("signals", "shutdown", fmt.Sprint(int(signal))).start()
			sysreel.says("ready")
			sysreel.signal(signal).tracesShutdown(signal)
		})
	}
}

// As from timeout or systemd, the command has the signal already.
func TestSignalToTheGroupReachesTheCommandOnce(t *testing.T) {
	s := begin(t)
	sysreel := s.json("signals", "shutdown", fmt.Sprint(int(syscall.SIGTERM))).start()
	sysreel.says("ready")
	s.must(syscall.Kill(-sysreel.pid(), syscall.SIGTERM))
	sysreel.tracesShutdown(syscall.SIGTERM)
}

// interruptible runs `signals shutdown` on a terminal.
func (s *scene) interruptible(args ...string) (sysreel *process, pressCtrlC func()) {
	s.Helper()
	sysreel = s.json(append([]string{"signals", "shutdown", fmt.Sprint(int(syscall.SIGINT))}, args...)...)
	keyboard := sysreel.onTerminal()
	sysreel.start().says("ready")
	return sysreel, func() {
		_, err := keyboard.WriteString("\x03")
		s.must(err)
	}
}

func TestCtrlCReachesTheCommandOnce(t *testing.T) {
	sysreel, pressCtrlC := begin(t).interruptible()
	pressCtrlC()
	sysreel.tracesShutdown(syscall.SIGINT)
}

func TestSecondCtrlCDetaches(t *testing.T) {
	s := begin(t)
	sysreel, pressCtrlC := s.interruptible("twice")
	pressCtrlC()
	// Two presses count as one if sysreel handles them together. It has handled the first once it
	// sleeps, and it shows a call that starts after that only when the call has blocked for a while.
	sysreel.says("signalled")
	sysreel.reaches(asleep)
	sysreel.step().shows("type=unfinished name=read args.count=2")
	pressCtrlC()
	sysreel.shows("type=end").step()
	s.await("the command to go on", func() bool { return read(s.path("farewell")) == "saved" })
	sysreel.status()
	sysreel.trace().whole().has(0, "pwrite64")
}

// head reads one line from a pipe and closes it.
func (s *scene) head(r *os.File) {
	s.Helper()
	s.must(r.SetReadDeadline(time.Now().Add(patience)))
	_, err := bufio.NewReader(r).ReadString('\n')
	s.must(err)
	r.Close()
}

func TestClosedPipe(t *testing.T) {
	t.Run("waits for the command", func(t *testing.T) {
		s := begin(t, needAnyKernel)
		sysreel, out := s.stalled("sh", "-c", "family steps first second; exit 4")
		sysreel.says("ready")
		hooks := len(sysreel.held("link"))
		s.head(out)
		sysreel.step().says("marked first")
		sysreel.until("tracing to stop", func() bool { return len(sysreel.held("link")) < hooks })
		sysreel.step().exits(4).says("marked second")
	})
	t.Run("ends an attached trace quietly", func(t *testing.T) {
		s := begin(t, needAnyKernel)
		target := s.target("family", "steps", "first", "second")
		sysreel := s.text("-o", "/dev/fd/1", "-p", target.id())
		out, w := s.pipe()
		sysreel.cmd.Stdout = w
		sysreel.attached()
		s.head(out)
		target.step()
		s.matches(sysreel.exits(0).stderr(), `\Asysreel: attached to .*\n\z`)
		target.step().exits(0)
	})
}

// held returns the ids of the BPF objects of a kind that a process holds.
func (p *process) held(kind string) (ids []int) {
	field := regexp.MustCompile(`(?m)^` + kind + `_id:\s+(\d+)`)
	files, _ := filepath.Glob("/proc/" + p.id() + "/fdinfo/*")
	for _, file := range files {
		if m := field.FindStringSubmatch(read(file)); m != nil {
			id, _ := strconv.Atoi(m[1])
			ids = append(ids, id)
		}
	}
	return ids
}

func TestNothingIsLeftAfterKill(t *testing.T) {
	s := begin(t)
	sysreel := s.json("family", "steps", "label").start()
	sysreel.says("ready")
	programs, maps := sysreel.held("prog"), sysreel.held("map")
	if len(programs) == 0 || len(maps) == 0 {
		t.Fatalf("sysreel holds programs %v and maps %v", programs, maps)
	}
	sysreel.signal(syscall.SIGKILL).exits(-1)

	gone := func(object interface{ Close() error }, err error) bool {
		if err == nil {
			object.Close()
		}
		return errors.Is(err, os.ErrNotExist)
	}
	for _, id := range programs {
		s.await(fmt.Sprint("the end of program ", id), func() bool { return gone(ebpf.NewProgramFromID(ebpf.ProgramID(id))) })
	}
	for _, id := range maps {
		s.await(fmt.Sprint("the end of map ", id), func() bool { return gone(ebpf.NewMapFromID(ebpf.MapID(id))) })
	}
	if files, _ := filepath.Glob(s.path("*")); len(files) > 0 {
		t.Errorf("files left: %q", files)
	}

	sysreel.step()
	s.await("the command to go on", func() bool { return strings.Contains(sysreel.stdout(), "marked label") })
	s.verify("family", "mark", "again")
}
