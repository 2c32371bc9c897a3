package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	generated = "signal:signal_generate"
	// asksParent is hit by each getppid.
	asksParent = "syscalls:sys_enter_getppid"
)

func hit(name string) string { return "type=event name=" + name }

func TestTracepointsAmongSyscalls(t *testing.T) {
	begin(t).verify("-e", generated+",chdir", "events", "signals")
}

func TestTracepointsAlone(t *testing.T) {
	s := begin(t)
	s.json("-e", generated, "events", "signals").finish().has(0, "type=syscall")
	s.json("-e", generated, "--syscalls", "events", "signals").finish().marks("before", "after")
}

func TestTracepointsWithoutChildren(t *testing.T) {
	s := begin(t)
	threadsOnly := func(trace *trace) {
		trace.has(1, "type=event args.sig=10").has(1, "type=event args.sig=12").has(0, "type=event args.sig=23")
	}
	for _, options := range [][]string{{"-e", generated, "--no-inherit"}, {"-e", generated + "/no-inherit/"}} {
		threadsOnly(s.json(append(options, "events", "signals")...).finish())

		target := s.target("sh", "-c", "echo ready; read step; exec events signals")
		sysreel := s.json(append(options, "-p", target.id())...).attached()
		target.step().exits(0)
		threadsOnly(sysreel.finish())
	}
}

func TestTracepointsAfterADelay(t *testing.T) {
	begin(t).json("-D", "3600000", "-e", generated, "-F", "all", "events", "signals").finish().has(1, "type=end events=0")
}

func TestTheTracersOwnSamplesStayOut(t *testing.T) {
	s := begin(t)
	trace := s.json("-e", "raw_syscalls:sys_enter,sched:sched_process_exec", "events", "opens").finish()
	trace.has(len(trace.all("type=event")), "type=event comm=events")
	s.matches(trace.all("type=event")[0].line, `"sched:sched_process_exec".*"filename":"/.*/events"`)
}

func TestTheCommandInheritsNoEventsDescriptors(t *testing.T) {
	s := begin(t)
	const script = "ulimit -n; ls /proc/$$/fd; true"
	lowered := `ulimit -Sn 333; exec "$@"`
	alone := s.command("sh", "-c", script).under(lowered).exits(0).stdout()
	if traced := s.json("-e", generated, "-F", "all", "sh", "-c", script).under(lowered).exits(0).stdout(); traced != alone {
		t.Errorf("traced:\n%s\nalone:\n%s", traced, alone)
	}
}

func TestTracepointFilters(t *testing.T) {
	s := begin(t)
	s.json("-e", generated, "--filter", "sig==SIGUSR2 || sig==URG", "--filter", "comm==events && sig!=23", "events", "signals").
		finish().has(1, "type=event").has(1, hit(generated)+" args.sig=12")
	s.json("-e", "syscalls:sys_enter_openat", "--filter", "flags & O_CREAT", "events", "opens").
		finish().has(1, "type=event").has(1, "type=event args.dfd=-100 args.flags~O_EXCL")
}

// The kernel offers a wake-up to the events of both the waker and the woken.
func TestTracepointBetweenTwoTargetsShowsOnce(t *testing.T) {
	begin(t).json("-e", "sched:sched_wakeup_new", "load", "storm", "20", "1").finish().has(20, "type=event")
}

func TestTracepointLimit(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.json("-e", asksParent+"/nr=3,name=asked/,exit_group", "load", "storm", "2", "100").finish().has(3, hit("asked")).has(3, "exit_group")

	// With nothing left to show, the trace ends.
	target := s.target("load", "held_storm", "1", "100")
	sysreel := s.json("-e", asksParent+"/nr=2/", "-p", target.id()).attached()
	target.step()
	sysreel.finish().has(2, "type=event")
}

func TestTracepointStacks(t *testing.T) {
	s := begin(t)
	first := hit(generated) + " args.sig=10 stack.0.kernel=true"
	s.json("-e", generated+"/max-stack=3/", "events", "signals").finish().one(first + " stack.2.kernel=true !stack.3 stack_cut=true")

	sysreel := s.json("-e", generated+"/call-graph=dwarf/", "events", "signals")
	s.matches(sysreel.finish().one(first).line, `"symbol":"\w*tgkill".*\{"address":`+sysreel.says("caller")+`,"function_offset":\d+,"object":"[^"]*/events"`)
}

func TestCounter(t *testing.T) {
	s := begin(t)
	program, err := filepath.EvalSymlinks(filepath.Join(binDir, "events"))
	s.must(err)
	sysreel := s.json("-e", "cpu-clock/period=1000000/u", "events", "spin").start()
	sysreel.shows(hit("cpu-clock") + " code.object=" + program).input.Close()
	sysreel.exits(0).trace().totals()
}

func TestBadEvents(t *testing.T) {
	for _, c := range []struct{ args, says string }{
		{"-e sched:sched_swich", `unknown event "sched:sched_swich"; did you mean "sched:sched_switch"`},
		{"-e trace=sched:sched_switch", `trace= takes only syscalls: use -e sched:sched_switch`},
		{"-e sched_switch", `"sched_switch"; did you mean "sched:sched_switch"`},
		{"-e nosuch:*", `no event matches "nosuch:\*"`},
		{"-e openat/nr=1/", `syscalls take no terms`},
		{"-e sched:*/nr=x/", `nr=x: want a number`},
		{"-e sched:*/size=1/", `unknown term "size"`},
		{"-e sched:*/nr=1", `closing /`},
		{"-e cpu-clock/freq=99999999/", `perf_event_max_sample_rate`},
		{"--filter sig==1", `after the -e`},
		{"-e openat --filter sig==1", `"sig==1".*no tracepoint`},
		{"-e " + generated + " --filter sog==1", `filter "sog==1".*no field "sog"; it has sig, `},
		{"-e " + generated + " --filter sig==NOSUCH", `no value "NOSUCH"`},
		{"-e " + generated + " --filter (sig==1", `filter "\(sig==1" for ` + generated},
		{"-F=some", `want maj, min or all`},
	} {
		t.Run(c.args, func(t *testing.T) {
			s := begin(t, needAnyKernel)
			s.matches(s.text(append(strings.Fields(c.args), "touch", "ran")...).exits(125).stderr(), `^sysreel: .*`+c.says)
			if _, err := os.Stat(s.path("ran")); err == nil {
				t.Error("the command ran")
			}
		})
	}
	t.Run("no tracefs", func(t *testing.T) {
		s := begin(t, needGuest)
		s.matches(s.text("-e", generated, "true").asNobody(unix.CAP_BPF, unix.CAP_PERFMON).exits(125).stderr(), `tracefs.*root`)
	})
}

func TestTracepointLossIsExact(t *testing.T) {
	for name, list := range map[string]string{"alone": asksParent, "with stacks": asksParent + "/call-graph=dwarf/"} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			if s.overflow(s.json, "-e", list).exits(0).trace().accountsFor(overflowCalls) == 0 {
				t.Error("nothing was lost")
			}
		})
	}
	t.Run("while draining", func(t *testing.T) {
		calls := scaled(50000, 2000)
		begin(t).json("-m=1", "-e", asksParent, "load", "storm", "4", fmt.Sprint(calls)).exits(0).trace().accountsFor(4 * calls)
	})
	t.Run("with syscalls", func(t *testing.T) {
		s := begin(t)
		target := s.target("load", "mixed", fmt.Sprint(overflowCalls))
		sysreel := s.json(tinyRings, "-e", asksParent+",sched_yield", "-p", target.id()).attached()
		sysreel.suspendedDuring(func() { target.step().says("done") })
		sysreel.signal(syscall.SIGINT).exits(0).trace().accountsFor(2 * overflowCalls)
	})
}

func TestTracepointsOfRunningThreads(t *testing.T) {
	// watch checks that the threads which call getppid are those with a sample, once each.
	watch := func(target *process, want int) {
		sysreel := target.json("-e", asksParent+",getppid", "-p", target.id()).attached()
		target.step().exits(0)
		trace := sysreel.finish().has(want, "getppid")
		threads := func(terms string) (tids []int) {
			for _, o := range trace.all(terms) {
				tids = append(tids, o.number("tid"))
			}
			return slices.Sorted(slices.Values(tids))
		}
		if called, sampled := threads("getppid"), threads("type=event"); !slices.Equal(called, sampled) {
			target.Errorf("calls by %v, samples of %v", called, sampled)
		}
	}
	t.Run("still", func(t *testing.T) { watch(begin(t).target("events", "crowd", "20"), 2*20) })
	// These two end in CPU-wide events.
	t.Run("many", func(t *testing.T) { watch(begin(t, needGuest).target("events", "crowd", "700"), 2*700) })
	t.Run("coming and going", func(t *testing.T) {
		target := begin(t, needGuest).command("events", "breeders", "3", "30").start()
		target.says("ready")
		watch(target, 3*30)
	})
}

func TestWideTracepoints(t *testing.T) {
	s := begin(t, needGuest, needSolitude)
	const calls = 50
	on0, on1 := s.target("load", "pinned", "0", fmt.Sprint(calls)), s.target("load", "pinned", "1", fmt.Sprint(calls))
	everywhere := s.json("-a", "-e", asksParent).attached()
	second := s.json("-C", "1", "-e", asksParent).attached()
	on0.step().exits(0)
	on1.step().exits(0)
	of := func(p *process) string { return hit(asksParent) + " comm=load pid=" + p.id() }
	everywhere.signal(syscall.SIGINT).finish().has(calls, of(on0)).has(calls, of(on1))
	second.signal(syscall.SIGINT).finish().has(0, of(on0)).has(calls, of(on1))
}

func TestTracepointsOfACgroup(t *testing.T) {
	s := begin(t, needGuest)
	const dir, calls = "/sys/fs/cgroup/sampled", 50
	// Until a controller is enabled, the kernel keeps perf_event at the root too.
	s.must(os.WriteFile("/sys/fs/cgroup/cgroup.subtree_control", []byte("+pids"), 0))
	s.must(os.Mkdir(dir, 0o755))
	t.Cleanup(func() { s.await("the cgroup to empty", func() bool { return os.Remove(dir) == nil }) })
	inside, outside := s.target("load", "pinned", "0", fmt.Sprint(calls)), s.target("load", "pinned", "0", fmt.Sprint(overflowCalls))
	s.must(os.WriteFile(dir+"/cgroup.procs", []byte(inside.id()), 0))
	sysreel := s.json(tinyRings, "-G", "sampled", "-S", "--summary-mode=cgroup", "-e", asksParent).attached()
	// The samples of others do not even enter the rings.
	sysreel.suspendedDuring(func() {
		outside.step().exits(0)
		inside.step().exits(0)
	})
	trace := sysreel.signal(syscall.SIGINT).finish().has(calls, "type=event")
	s.matches(trace.one("type=summary").line, fmt.Sprintf(`"/sampled".*"%s":%d`, asksParent, calls))
}

func TestTracepointsOnANewCPU(t *testing.T) {
	s := begin(t, needGuest, needSolitude)
	const cpu, calls = "2", 50
	setOnline := func(state string) {
		s.must(os.WriteFile("/sys/devices/system/cpu/cpu"+cpu+"/online", []byte(state), 0))
	}
	first, second := s.target("load", "pinned", cpu, fmt.Sprint(calls)), s.target("load", "pinned", cpu, fmt.Sprint(calls))
	narrow := s.json("-e", asksParent, "-p", first.id()).attached()
	wide := s.json("-a", "-e", asksParent).attached()
	t.Cleanup(func() { setOnline("0") })
	setOnline("1")
	wide.shows("type=lost maybe_missed=true")
	first.step().exits(0)
	narrow.finish().has(calls, hit(asksParent))

	// Going offline ends the CPU's events, also if nobody sees it happen.
	wide.suspendedDuring(func() {
		setOnline("0")
		setOnline("1")
	})
	wide.until("a second warning", func() bool { return len(wide.trace().all("type=lost maybe_missed=true")) == 2 })
	second.step().exits(0)
	wide.signal(syscall.SIGINT).exits(0).trace().has(calls, hit(asksParent)+" pid="+first.id()).has(calls, hit(asksParent)+" pid="+second.id())
}

func TestSetIDProgramIsNotMissedInSilence(t *testing.T) {
	s := begin(t, needGuest)
	s.command("sh", "-ec", `cp "$(which load)" .; chown 1 load; chmod u+s load`).exits(0)
	trace := s.json("-e", asksParent, "sh", "-c", "./load storm 1 1; true").exits(0).trace()
	trace.notes(`"load".*set-id`)
	trace.has(1, "type=end maybe_missed=true")
}

func TestTracepointsAsPerfSeesThem(t *testing.T) {
	s := begin(t, needHost)
	const events = generated + ",sched:sched_process_fork,sched:sched_process_exec,task:task_rename,raw_syscalls:sys_enter"
	// Both watch the same run.
	target := s.command("sh", "-c", "echo ready; read step; events signals >/dev/null; echo done; read step").start()
	target.says("ready")
	target.reaches(asleep)
	s.must(unix.Mkfifo(s.path("control"), 0o600))
	perf := s.command("perf", "record", "-BN", "--no-bpf-event", "-D", "-1", "--control", "fifo:control", "-e", events, "-p", target.id()).
		withMounts(mountTracefs + `exec "$@"`)
	perf.start().logs("Events disabled")
	s.must(os.WriteFile(s.path("control"), []byte("enable\n"), 0))
	perf.logs("Events enabled")
	sysreel := s.text("--libtraceevent_print", "-e", events, "-p", target.id()).attached()
	target.step().says("done")
	target.step().exits(0)
	perf.status()

	normal := func(text, expr string) (all []string) {
		for _, m := range regexp.MustCompile(expr).FindAllStringSubmatch(text, -1) {
			all = append(all, strings.Join(m[1:], " "))
		}
		return slices.Sorted(slices.Values(all))
	}
	want := normal(s.command("perf", "script", "-i", "perf.data", "-F", "tid,event,trace").withMounts(mountTracefs+`exec "$@"`).exits(0).stdout(), `(?m)^ *(\d+) +(\w+:\w+): (.*)$`)
	got := normal(sysreel.exits(0).stderr(), `(?m)/(\d+) (\w+:\w+)\((.*)\)$`)
	if len(want) < 10 || !slices.Equal(got, want) {
		t.Errorf("sysreel:\n%s\nperf:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
