package test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// From Linux 7.2, a task can be preempted inside a tp_btf program, and the other
// tasks on its CPU then skip that program. These tests crowd processes on one CPU.

// eachPreemption runs a test under lazy and under full preemption in the newest
// guest. Elsewhere it runs it once, with the kernel as it was booted.
func eachPreemption(t *testing.T, test func(t *testing.T)) {
	if !inNewest {
		t.Parallel()
		test(t)
		return
	}
	for _, mode := range []string{"lazy", "full"} {
		t.Run(mode, func(t *testing.T) {
			s := begin(t, needGuest, needSolitude)
			// The file lists the modes, with the current one in parentheses.
			preempt := func(script string) string {
				return s.command("sh", "-c", script).withMounts(`mount -t debugfs debugfs /sys/kernel/debug; cd /sys/kernel/debug/sched; exec "$@"`).exits(0).stdout()
			}
			before := regexp.MustCompile(`\((\w+)\)`).FindStringSubmatch(preempt("cat preempt"))[1]
			s.matches(preempt("echo "+mode+" >preempt; cat preempt"), `\(`+mode+`\)`)
			defer preempt("echo " + before + " >preempt")
			test(t)
		})
	}
}

// A crowd is so many processes on one CPU, each of which does something so often.
type crowd struct{ processes, each int }

func (c crowd) total() int { return c.processes * c.each }

// doing returns the command line of a scenario.
func (c crowd) doing(scenario string, args ...string) []string {
	return append([]string{"crowd", scenario, fmt.Sprint(c.processes), fmt.Sprint(c.each)}, args...)
}

// beginCrowded starts a test that runs alone where the mode of preemption is switched.
func beginCrowded(t *testing.T, needs ...need) *scene {
	t.Helper()
	if inNewest {
		needs = append(needs, needSolitude)
	}
	return begin(t, needs...)
}

// eachCrowd runs a test with a few and with many processes, which share total
// between them. On a kernel that does not preempt hooks, the many are enough.
func eachCrowd(t *testing.T, total int, test func(s *scene, c crowd)) {
	for _, processes := range []int{4, 64} {
		if processes == 64 || inNewest {
			t.Run(fmt.Sprint(processes), func(t *testing.T) { test(beginCrowded(t), crowd{processes, total / processes}) })
		}
	}
}

// A bulk is a JSON trace that is too long to parse under emulation.
type bulk struct {
	*scene
	lines []string
}

// runBulk lets a crowd start, and returns its trace.
func (p *process) runBulk() bulk {
	p.Helper()
	return p.start().step().bulk()
}

// bulk waits for sysreel to succeed, and checks that nothing is missing.
func (p *process) bulk() bulk {
	p.Helper()
	all := lines(read(filepath.Join(p.exits(0).files, "trace")))
	p.parse(all[len(all)-1]+"\n").has(1, "type=end lost=0 maybe_missed=false !lost_notices")
	return bulk{p.scene, all}
}

// has checks how many objects of a type hold all the pieces of text.
func (b bulk) has(want int, kind string, pieces ...string) bulk {
	b.Helper()
	got, start := 0, `{"type":"`+kind+`"`
	for _, line := range b.lines {
		holds := strings.HasPrefix(line, start)
		for _, piece := range pieces {
			holds = holds && strings.Contains(line, piece)
		}
		if holds {
			got++
		}
	}
	if got != want {
		b.Errorf("%d objects, want %d, of type %s with %q", got, want, kind, pieces)
	}
	return b
}

// hasCalls checks the trace of `crowd calls`.
func (b bulk) hasCalls(succeeding, failing int) {
	b.Helper()
	b.has(succeeding+failing, "syscall").has(succeeding, "syscall", `"name":"getppid"`).
		has(failing, "syscall", `"name":"close"`, `"errno":"EBADF"`).has(failing, "syscall", `"errno"`).
		has(0, "syscall", `"duration_ns":null`)
}

// crowdCalls is enough for the fast hooks to be skipped many times.
var crowdCalls = scaled(20000, 3200)

func TestPreemptedCalls(t *testing.T) {
	with := func(c crowd, options ...string) []string {
		return append(append(options, "-e", "getppid,close"), c.doing("calls")...)
	}
	ways := []struct {
		name string
		test func(s *scene, c crowd)
	}{
		{"lines", func(s *scene, c crowd) { s.json(with(c)...).runBulk().hasCalls(c.total(), c.total()) }},
		{"failure", func(s *scene, c crowd) { s.json(with(c, "--failure")...).runBulk().hasCalls(0, c.total()) }},
		{"summary", func(s *scene, c crowd) {
			table := s.json(with(c, "-s", "--summary-mode=total")...).start().step().summed().one("type=summary")
			s.row(table, "getppid", fmt.Sprintf("calls=%d errors=0 timed=%[1]d", c.total()))
			s.row(table, "close", fmt.Sprintf("calls=%d errors=%[1]d timed=%[1]d", c.total()))
		}},
		{"record", func(s *scene, c crowd) {
			s.reel(with(c)...).start().step().exits(0)
			s.json("-i", "x").bulk().hasCalls(c.total(), c.total())
		}},
	}
	eachPreemption(t, func(t *testing.T) {
		for _, way := range ways {
			t.Run(way.name, func(t *testing.T) { eachCrowd(t, crowdCalls, way.test) })
		}
	})
}

func TestPreemptedForksExecsExitsAndSignals(t *testing.T) {
	const signals = 10
	eachPreemption(t, func(t *testing.T) {
		eachCrowd(t, scaled(256, 64), func(s *scene, c crowd) {
			s.json(append([]string{"-e", "execve,getppid"}, c.doing("children", fmt.Sprint(signals))...)...).runBulk().
				has(c.total(), "syscall", `"name":"execve"`, `"child"`, `"ret":0`).
				has(c.total(), "syscall", `"name":"getppid"`).
				has(signals*c.total(), "signal", `"signal":"SIGUSR1"`).
				has(c.total(), "exit", `"code":7`).
				has(c.processes+1, "exit", `"code":0`)
		})
	})
}

func TestPreemptedUring(t *testing.T) {
	eachPreemption(t, func(t *testing.T) {
		eachCrowd(t, crowdCalls, func(s *scene, c crowd) {
			s.json(append([]string{"-e", "io_uring_enter"}, c.doing("nops")...)...).runBulk().
				has(c.total(), "syscall", `"name":"io_uring_enter"`, `"ret":1`).
				has(c.total(), "io_uring", `"name":"nop"`, `"ret":0`).has(c.total(), "io_uring")
		})
	})
}
