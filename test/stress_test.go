package test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// fullStress is set by `make stress`.
var fullStress = os.Getenv("SYSREEL_STRESS") == "full"

func init() {
	if fullStress {
		patience *= 5
	}
}

// sized picks a count: for every run of the tests, or for `make stress`.
func sized(short, full int) int {
	if fullStress {
		return full
	}
	return short
}

// beginStress starts a case that at its full size takes all CPUs.
func beginStress(t *testing.T) *scene {
	t.Helper()
	if fullStress {
		return begin(t, needNewest, needSolitude)
	}
	return begin(t, needNewest)
}

// A count is what a text trace, too long to keep, says of one syscall.
type count struct {
	shown, lost int
	remarks     string // sysreel's own lines
}

func countCalls(r io.Reader, name string) (c count) {
	for in := bufio.NewReaderSize(r, 1<<16); ; {
		line, err := in.ReadString('\n')
		if err != nil {
			return c
		}
		shown, lost := tally(line, name)
		if c.shown, c.lost = c.shown+shown, c.lost+lost; strings.HasPrefix(line, "sysreel: ") {
			c.remarks += line
		}
	}
}

// counted starts sysreel with a reader of its trace, which begins once stall is
// closed, if there is one. The result waits for sysreel to succeed.
func (p *process) counted(stall <-chan struct{}) (result func() count) {
	p.Helper()
	r, w := p.pipe()
	p.cmd.ExtraFiles = []*os.File{w}
	at := 1 + slices.Index(p.cmd.Args, "trace")
	p.cmd.Args = slices.Insert(p.cmd.Args, at, "-o", "/dev/fd/3")
	p.start()
	w.Close()
	done := make(chan count, 1)
	go func() {
		if stall != nil {
			<-stall
		}
		done <- countCalls(r, "getppid")
	}()
	return func() count {
		p.Helper()
		p.exits(0)
		return <-done
	}
}

// adds checks that so many calls are either shown or counted as lost.
func (s *scene) adds(c count, calls int) count {
	s.Helper()
	if s.Logf("%d calls: %d shown, %d lost", calls, c.shown, c.lost); c.shown+c.lost != calls {
		s.Errorf("%d calls are unaccounted for\n%s", calls-c.shown-c.lost, c.remarks)
	}
	return c
}

func TestStressThreads(t *testing.T) {
	threads, each := sized(scaled(1000, 300), 10000), sized(5, 100)
	program := []string{"stress", "threads", fmt.Sprint(threads), fmt.Sprint(each)}
	t.Run("started", func(t *testing.T) {
		s := beginStress(t)
		sysreel := s.text(append([]string{"-e", "getppid"}, program...)...)
		result := sysreel.counted(nil)
		sysreel.step()
		s.adds(result(), (threads+1)*each)
	})
	t.Run("attached", func(t *testing.T) {
		s := beginStress(t)
		target := s.target(program...)
		sysreel := s.text("-e", "getppid", "-p", target.id())
		result := sysreel.counted(nil)
		sysreel.logs(fmt.Sprintf(`^sysreel: attached to %d threads`, threads+1))
		target.step().exits(0)
		s.adds(result(), (threads+1)*each)
	})
}

func TestStressProcesses(t *testing.T) {
	s, processes := beginStress(t), sized(scaled(500, 100), 50000)
	s.adds(s.text("-e", "getppid", "stress", "processes", fmt.Sprint(processes)).counted(nil)(), processes)
}

func TestStressTracers(t *testing.T) {
	s, each := beginStress(t), sized(scaled(5000, 500), 500000)
	target := s.target("load", "held_storm", "2", fmt.Sprint(each))
	var results []func() count
	for range 8 {
		sysreel := s.text("-e", "getppid", "-p", target.id())
		results = append(results, sysreel.counted(nil))
		sysreel.logs(`^sysreel: attached to `)
	}
	target.step().says("done")
	target.step().exits(0)
	for _, result := range results {
		s.adds(result(), 2*each)
	}
}

func TestStressSaturatedCPUs(t *testing.T) {
	s, processes := beginStress(t), 2*runtime.NumCPU()
	each := sized(scaled(400e3, 40e3), 20e6) / processes
	s.adds(s.text("-e", "getppid", "load", "storm", fmt.Sprint(processes), fmt.Sprint(each)).counted(nil)(), processes*each)
}

// What `stress steady` does.
const roundsPerSecond, callsPerRound = 100, 200

func TestStressStalledReader(t *testing.T) {
	s, rounds := begin(t, needNewest), sized(1, 30)*roundsPerSecond
	stall := make(chan struct{})
	sysreel := s.text("-e", "getppid", "stress", "steady", fmt.Sprint(rounds))
	result := sysreel.counted(stall)
	sysreel.step().says("phase 1")
	sysreel.input.Close()
	close(stall)
	if s.adds(result(), rounds*callsPerRound).lost > 0 {
		t.Error("the backlog had room for all")
	}
}

// memory returns the KiB of a process's own memory, and how many descriptors it has.
func (p *process) memory() (kib, descriptors int) {
	p.Helper()
	kib, err := strconv.Atoi(regexp.MustCompile(`RssAnon:\s+(\d+)`).FindStringSubmatch(read("/proc/" + p.id() + "/status"))[1])
	p.must(err)
	open, err := os.ReadDir("/proc/" + p.id() + "/fd")
	p.must(err)
	return kib, len(open)
}

// All calls are traced, so that there are names of descriptors to remember.
func TestStressSteadyLoad(t *testing.T) {
	s, phases, rounds := begin(t, needNewest), sized(4, 20), sized(roundsPerSecond/4, 30*roundsPerSecond)
	sysreel := s.text("stress", "steady", fmt.Sprint(rounds))
	result := sysreel.counted(nil)
	var kib, descriptors []int
	for phase := range phases {
		sysreel.step().says(fmt.Sprint("phase ", phase+1))
		k, d := sysreel.memory()
		kib, descriptors = append(kib, k), append(descriptors, d)
	}
	sysreel.input.Close()
	if s.adds(result(), phases*rounds*callsPerRound).lost > 0 {
		t.Error("a light load lost events")
	}
	// The slack is for the backlog's memory and file, and the collector's cycle.
	t.Logf("KiB after each phase: %d", kib)
	if early, late := slices.Max(kib[:phases/2]), slices.Max(kib[phases/2:]); late > early+8<<10 {
		t.Errorf("memory grew from %d to %d KiB", early, late)
	}
	if descriptors[phases-1] > descriptors[0]+1 {
		t.Errorf("descriptors after each phase: %d", descriptors)
	}
}

const smallDisk = `mkdir disk; mount -t tmpfs -o size=256k tmpfs disk; `

func TestStressFullDisk(t *testing.T) {
	t.Run("backlog", func(t *testing.T) {
		s, each := beginStress(t), sized(100e3, 2e6)
		stall := make(chan struct{})
		sysreel := s.text("-e", "getppid", "-m=1M", "load", "storm", "2", fmt.Sprint(each)).withMounts(smallDisk + `TMPDIR=$PWD/disk exec "$@"`)
		result := sysreel.counted(stall)
		sysreel.says("done")
		close(stall)
		if s.adds(result(), 2*each).lost == 0 {
			t.Error("nothing was lost")
		}
	})
	// There is no room for a count either, so the trace fails; its command does not.
	t.Run("output", func(t *testing.T) {
		s := beginStress(t)
		sysreel := s.text("-e", "getppid", "-o", "disk/out", "load", "storm", "2", fmt.Sprint(sized(10e3, 2e6))).withMounts(smallDisk + `exec "$@"`)
		s.matches(sysreel.exits(125).stderr(), `^sysreel: write disk/out: no space left on device; the trace is cut short`)
		sysreel.says("done")
	})
}

func TestStressAttachAndDetach(t *testing.T) {
	const calls = 100
	s := beginStress(t)
	server := s.command("stress", "server", fmt.Sprint(calls)).start()
	server.says("ready")
	for round := range sized(4, 200) {
		sysreel := s.json("-e", "getppid,lseek", "-p", server.id()).attached()
		server.step().says(fmt.Sprint("step ", round+1))
		seeks := sysreel.shows("lseek").signal(syscall.SIGINT).finish().has(calls, "getppid").all("lseek")
		for i, seek := range seeks {
			if seek.number("args.offset") != seeks[0].number("args.offset")+i {
				t.Fatalf("a gap or a repeat between\n%s\n%s", seeks[i-1].line, seek.line)
			}
		}
	}
	server.input.Close()
	server.exits(0)
}
