package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

// Both tracers watch the same run. Each has its own clock readings, so only the
// order within a thread must agree.
func TestSafeAndFastHooksGiveTheSameTrace(t *testing.T) {
	s := begin(t, needHost)
	shell := s.target("sh", "-c", `trap : USR1; echo ready; read go; kill -USR1 $$; cat /etc/passwd missing; uring plain_then_exec; signals restart; :`)
	tracers := []*process{s.json("--hooks=fast", "-p", shell.id()).attached(), s.json("--hooks=safe", "-p", shell.id()).attached()}
	shell.step().exits(0)
	var threads [2]map[int][]string
	for i, sysreel := range tracers {
		threads[i] = map[int][]string{}
		for _, o := range sysreel.finish().has(1, "openat args.filename=missing errno=ENOENT").objects {
			if line := timeless.ReplaceAllString(o.line+"\n", ""); line != "" && o.text("type") != "note" {
				threads[i][o.number("tid")] = append(threads[i][o.number("tid")], line)
			}
		}
	}
	if diff := cmp.Diff(threads[0], threads[1]); diff != "" {
		t.Errorf("-fast +safe:\n%s", diff)
	}
}

func TestSafeHooksOnEveryKernel(t *testing.T) {
	verifyEach(t, "arguments", "common", "--hooks=safe")
}

func TestDoctorNamesTheHooks(t *testing.T) {
	s := begin(t)
	want := "fast|safe" // The host may be either.
	if inNewest {
		want = "safe"
	} else if inGuest {
		want = "fast"
	}
	s.matches(s.command("sysreel", "doctor").exits(0).stdout(), `(?i)hooks\W+(`+want+`)\b.+`)
}

// The guests have no tracefs mounted, and this user cannot mount one.
func TestWithoutTracefsTheSafeHooksAreNotToBeHad(t *testing.T) {
	t.Run("needed", func(t *testing.T) {
		s := begin(t, needGuest, needNewest)
		sysreel := s.json("-e", "getppid", "sh", "-c", "echo started >&2").asNobody(unix.CAP_BPF, unix.CAP_PERFMON)
		s.matches(sysreel.exits(0).stderr(), `^sysreel: .*tracefs(?s:.*)^started$`)
	})
	t.Run("forced", func(t *testing.T) {
		s := begin(t, needGuest)
		sysreel := s.json("--hooks=safe", "echo", "started").asNobody(unix.CAP_BPF, unix.CAP_PERFMON)
		if s.matches(sysreel.exits(125).stderr(), `^sysreel: .*tracefs`); sysreel.stdout() != "" {
			t.Error("the command was started")
		}
	})
}

// admitsGaps checks that a trace with fewer calls than were made says so.
func (s *scene) admitsGaps(end object, made int) {
	s.Helper()
	accounted := end.number("events") + end.number("lost")
	s.Logf("%d of %d calls are shown or counted", accounted, made)
	if accounted > made || accounted < made && !pattern("maybe_missed=true")(end) {
		s.Errorf("for %d calls: %s", made, end.line)
	}
}

func TestPreemptedFastHooksNeverMixCallsUp(t *testing.T) {
	c := crowd{16, scaled(500, 250)}
	start := func(t *testing.T, options ...string) (*scene, *process) {
		s := beginCrowded(t, needNewest)
		options = append(options, "--hooks=fast", "-e", "getppid,close,lseek")
		return s, s.json(append(options, c.doing("seeks")...)...).start().step().exits(0)
	}
	eachPreemption(t, func(t *testing.T) {
		t.Run("lines", func(t *testing.T) {
			s, sysreel := start(t)
			trace := sysreel.trace()
			s.admitsGaps(trace.totals(), 3*c.total())
			right := map[string]func(object) bool{
				"getppid": pattern("ret=" + sysreel.says("ready")),
				"close":   pattern("args.fd=-1 errno=EBADF"),
				"lseek":   func(o object) bool { return o.number("ret") == o.number("args.offset") },
			}
			unreturned := pattern("ret=null")
			for _, call := range trace.all("type=syscall") {
				if !unreturned(call) && !right[call.text("name")](call) {
					t.Fatalf("the result of another call: %s", call.line)
				}
			}
		})
		t.Run("summary", func(t *testing.T) {
			s, sysreel := start(t, "-s", "--summary-mode=total")
			trace := sysreel.trace()
			s.admitsGaps(trace.one("type=end"), 3*c.total())
			for name, count := range trace.one("type=summary").counts() {
				calls, errors := count[0], count[1]
				if calls > c.total() || errors != map[string]int{"close": calls}[name] {
					t.Errorf("%s: %d calls and %d errors, where %d calls were made", name, calls, errors, c.total())
				}
			}
		})
	})
}

// The safe hooks share their tracepoints with perf, and could hide events from it.
// One tracer follows the crowd, one sums it up, and one follows another process.
func TestPreemptedSafeHooksHideNothingFromPerf(t *testing.T) {
	const enter, exit = "raw_syscalls:sys_enter", "raw_syscalls:sys_exit"
	c := crowd{16, scaled(500, 200)}
	eachPreemption(t, func(t *testing.T) {
		t.Run("record", func(t *testing.T) {
			s := beginCrowded(t, needNewest, needPerf)
			getppid := fmt.Sprint("id==", unix.SYS_GETPPID)
			perf := s.command(append([]string{"perf", "record", "-qBN", "-m4M", "-o", "perf.data", "--no-bpf-event", "--synth=no",
				"-e", enter, "--filter", getppid, "-e", exit, "--filter", getppid}, c.doing("calls")...)...)
			pid := perf.withMounts(mountTracefs + `exec "$@"`).start().says("ready")
			other := s.target("load", "mixed", "1")
			elsewhere := s.json("--hooks=safe", "-p", other.id()).attached()
			summing := s.json("--hooks=safe", "-s", "-e", "getppid", "-p", pid).attached()
			following := s.json("--hooks=safe", "-e", "getppid,close", "-p", pid).attached()
			perf.step().exits(0)
			following.bulk().hasCalls(c.total(), c.total())
			summing.summed().has(1, fmt.Sprint("type=end events=", c.total()))
			elsewhere.signal(unix.SIGINT).exits(0)

			events := s.perfSays("script -i perf.data -F event")
			for _, name := range []string{enter, exit} {
				if n := strings.Count(events, name); n != c.total() {
					t.Errorf("perf has %s for %d of %d calls", name, n, c.total())
				}
			}
		})
	})
}
