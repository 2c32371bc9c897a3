package test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// outline lists the finished calls: a mark by its label, others by name and error.
func (t *trace) outline() string {
	var words []string
	for _, o := range t.all("type=syscall") {
		word := o.text("name")
		if word == "chdir" {
			word = o.text("args.filename")
		} else if errno := o.text("errno"); errno != "" {
			word += ":" + errno
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestFilters(t *testing.T) {
	const (
		results  = " -e openat,read filters results"
		switches = " -e chdir,getuid,getpgid filters switches"
	)
	for args, want := range map[string]string{
		"--failure" + results:                         "openat:ENOENT openat:ENOTDIR read:EBADF",
		"-Z" + results:                                "openat:ENOENT openat:ENOTDIR read:EBADF",
		"--success" + results:                         "openat",
		"--errno ENOENT,EBADF" + results:              "openat:ENOENT read:EBADF",
		"--failure --path file" + results:             "read:EBADF",
		"--failure --path missing" + results:          "openat:ENOENT",
		"--failure --max-events 2" + results:          "openat:ENOENT openat:ENOTDIR",
		"--path missing --path */below" + results:     "openat:ENOENT openat:ENOTDIR",
		"-e futex,ppoll,nanosleep,chdir filters idle": "futex:EAGAIN ppoll nanosleep busy",

		"--no-idle -e futex,ppoll,nanosleep,chdir filters idle": "busy",

		"--max-events 3" + switches:                                               "1 getuid 2",
		"--switch-off getpgid" + switches:                                         "1 getuid 2",
		"--switch-on getpgid" + switches:                                          "3 getuid 4 getpgid 5 getuid",
		"--switch-on getuid --switch-off getpgid" + switches:                      "2 4",
		"--switch-on getpgid --switch-off getuid --show-on-off-events" + switches: "getpgid 3 getuid getpgid 5 getuid",
	} {
		t.Run(args, func(t *testing.T) {
			var needs []need
			if regexp.MustCompile(`--switch|--max-events|--path|idle|-Z`).MatchString(args) {
				needs = append(needs, needAnyKernel)
			}
			p := begin(t, needs...).json(strings.Fields(args)...)
			if got := p.finish().outline(); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func TestFailedCallKeepsItsArguments(t *testing.T) {
	s := begin(t)
	tr := s.json("--failure", "filters", "results").finish()
	tr.inOrder("openat args.filename=missing", "read fds.3.path="+s.path("file")).has(0, "exit_group")
	if call := tr.one("read"); call.number("duration_ns") == 0 {
		t.Errorf("no duration: %s", call.line)
	}
}

func TestFilteredCallShowsWhatItWasGiven(t *testing.T) {
	s := begin(t)
	path := s.path(strings.Repeat(strings.Repeat("n", 199)+"/", 6) + "file")
	s.verify("--success", "filters", "consuming").has(1, "close fds.3.path="+path)
}

// What they reject takes no room in the rings, so none of it is lost however long
// the tracer is away.
func TestFiltersWorkInTheKernel(t *testing.T) {
	for _, option := range []string{"--failure", "--errno=ENOENT", "--duration=60000"} {
		t.Run(option, func(t *testing.T) {
			s := begin(t)
			s.overflow(s.json, option).finish().has(0, "getppid")
		})
	}
}

func TestDuration(t *testing.T) {
	sysreel := begin(t).json("--duration", "299.5", "filters", "slow").start()
	tr := sysreel.shows("nanosleep args.rqtp.tv_nsec=300000000").step().finish().has(0, "type=unfinished")
	for _, o := range tr.all("type=syscall") {
		if o.number("duration_ns") < 299.5e6 {
			t.Errorf("too short: %s", o.line)
		}
	}
}

func TestDelay(t *testing.T) {
	s, delay := begin(t), time.Duration(scaled(1500, 5000))*time.Millisecond
	earliest := time.Now().Add(delay)
	sysreel := s.json("-D", fmt.Sprint(delay.Milliseconds()), "filters", "ticks").start()
	for _, o := range sysreel.shows(marked("late")).step().finish().all("type=syscall") {
		if at := time.Unix(0, int64(o.number("time_ns"))); at.Before(earliest) {
			t.Fatalf("%v too early: %s", earliest.Sub(at), o.line)
		}
	}
}

func TestTimeout(t *testing.T) {
	s := begin(t, needAnyKernel)
	target := s.target("family", "steps", "label")
	s.json("--timeout", "200ms", "-p", target.id()).finish().has(1, "read detached=true")
	target.step().exits(0)
}

func TestPath(t *testing.T) {
	for _, program := range []string{"filters", "filters-i386"} {
		t.Run(program, func(t *testing.T) {
			var needs []need
			if strings.HasSuffix(program, "386") {
				needs = append(needs, needAMD64)
			}
			p := begin(t, needs...).json("--path", "in/*", program, "paths")
			p.finish().fulfils(p).has(len(lines(p.stdout())), "type=syscall")
		})
	}
}

func TestMaxEventsCountsLines(t *testing.T) {
	for _, format := range []string{"text", "strace"} {
		t.Run(format, func(t *testing.T) {
			s := begin(t, needAnyKernel)
			s.text("--format", format, "-o", "out", "--max-events", "100", "load", "storm", "4", "1000").exits(0)
			free := regexp.MustCompile(`exit_group| \+\+\+$| ---$`)
			if got := slices.DeleteFunc(lines(read(s.path("out"))), free.MatchString); len(got) != 100 {
				t.Errorf("%d lines:\n%s", len(got), strings.Join(got, "\n"))
			}
		})
	}
}

func TestMaxEventsDetaches(t *testing.T) {
	s := begin(t, needAnyKernel)
	target := s.target("load", "mixed", "1000")
	sysreel := s.json("-e", "getppid", "--max-events", "7", "-p", target.id()).attached()
	target.step()
	sysreel.finish().has(7, "getppid")
	target.step().exits(0)
}

func TestMaxEventsEndsAtABlockedCall(t *testing.T) {
	s := begin(t, needAnyKernel)
	target := s.target("family", "steps", "label")
	s.json("--max-events", "1", "-p", target.id()).finish().has(1, "type=unfinished name=read").has(0, "type=syscall")
	target.step().exits(0)
}

func TestSwitchByTracepoint(t *testing.T) {
	const exec = "sched:sched_process_exec"
	s := begin(t, needAnyKernel)
	tr := s.json("-e", "execve,chdir,"+exec, "--switch-on", exec, "family", "mark", "label").finish()
	tr.has(0, "execve").has(0, "type=event").has(1, marked("label"))
}

func TestMinStack(t *testing.T) {
	for depth, want := range map[string]int{"2": 1, "100": 0} {
		t.Run(depth, func(t *testing.T) {
			begin(t, needAnyKernel).json("--min-stack", depth, "-e", "chdir", "family", "mark", "label").finish().has(want, marked("label"))
		})
	}
}

func TestInterruptUnderAFilter(t *testing.T) {
	s := begin(t)
	target := s.target("family", "steps", "label")
	s.json("--failure", "-p", target.id()).attached().signal(syscall.SIGINT).finish().has(0, "read")
	target.step().exits(0)
}

func TestBadFilters(t *testing.T) {
	for options, message := range map[string]string{
		"--errno ENOSUCH":            `ENOSUCH`,
		"--failure --success":        `--success`,
		"--duration soon":            `soon`,
		"--duration=-1":              `duration`,
		"--timeout never":            `never`,
		"-D later":                   `later`,
		"--max-events=-1":            `max-events`,
		"--path /a[b":                `/a\[b`,
		"--switch-on nothing":        `nothing`,
		"--switch-off read -e write": `"read".*-e`,
		"-s --summary-mode planet":   `planet`,
		"-s --max-summary=-1":        `max-summary`,
	} {
		t.Run(options, func(t *testing.T) {
			begin(t, needAnyKernel).text(append(strings.Fields(options), "family", "mark", "label")...).refuses(message)
		})
	}
}
