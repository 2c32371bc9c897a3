package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestRecordFilters(t *testing.T) {
	s := begin(t)
	target := s.target("sampled", "steps", "100")
	id, page := target.id(), os.Getpagesize()
	sysreel := s.record("-p", id,
		// On Linux 6.1 the kernel applies the first term of each, and the reader the rest.
		"-e", "page-faults", "--filter", "tid=="+id+",ip>0x1000,ip<0x60000000,period==1,"+inArena,
		"-e", "minor-faults", "--filter", fmt.Sprintf("uid==0, addr==0x60000000 || (addr&%d && %s)", page, inArena), "--filter", "cpu<4096",
		"-e", asksParent, "--filter", "pid == "+id+", comm == sampled",
		"-e", asksParent, "--filter", "tid != "+id,
	).recording()
	target.step().says("done1")
	events := sysreel.signal(syscall.SIGINT).exits(0).recorded(100, 51, 100, 0).Events
	if events[1].Filtered < 49 || events[3].Filtered != 100 {
		t.Errorf("filtered are %d of 100 faults and %d of 100 calls", events[1].Filtered, events[3].Filtered)
	}

	events = s.record("-e", "faults", "--filter", "pid == 1 || gid > 0",
		"-e", "minor-faults/period=10/", "--filter", "period == 10, time > 0, id > 0, code_pgsz > 0, mem_op == na, weight2 == 0, "+inArena,
		"sampled", "work", "100").exits(0).recorded().Events
	// Each CPU counts towards a period by itself.
	if events[0].Samples != 0 || events[0].Filtered < 100 || events[1].Samples == 0 || events[1].Samples > 20 {
		t.Errorf("got %+v and %+v", events[0], events[1])
	}
}

// The file must have the period that the filter saw, which need not be that of -c.
func TestRecordSamplesThePeriodOfAClock(t *testing.T) {
	s := begin(t, needHost)
	clock := s.record("-e", "cpu-clock", "-c", "100000", "sampled", "spin", "10").exits(0).recorded().Events[0]
	if !clock.Has(unix.PERF_SAMPLE_PERIOD) || clock.Samples == 0 {
		t.Errorf("got %+v", clock)
	}
}

// Some kernels give the samples of both the id of one.
func TestRecordOfOneCounterTwice(t *testing.T) {
	s := begin(t)
	sysreel := s.record("-e", "faults", "--filter", inArena, "-e", "faults", "--filter", "addr == 0x60000000", "sampled", "work", "5")
	if sysreel.status() == 0 {
		sysreel.recorded(5, 1)
	} else {
		sysreel.exits(125).logs("faults is there twice")
	}
}

func TestRecordFiltersByUserInTheKernel(t *testing.T) {
	s := begin(t, needAnyKernel)
	// The rings would not hold the rest.
	s.record("-m", "1", "-e", "faults", "--filter", "addr == 0x60000000", "sampled", "work", "5000").exits(0).recorded(1)
	s.record("-e", "faults", "--filter", "uid==1002,"+inArena, "-e", "minor-faults", "--filter", "gid==77,"+inArena, "sampled", "users").exits(0).recorded(300, 20)
}

func TestRecordInAPIDNamespace(t *testing.T) {
	s := begin(t, needHost)
	const script = `sampled steps 7 <steps >said & exec 3>steps
		until grep -q ready said; do :; done
		exec sysreel record -e faults --filter "pid==$!,` + inArena + `" -p $! sh -c 'echo >steps; until grep -q done1 said; do :; done'`
	s.must(syscall.Mkfifo(s.path("steps"), 0o600))
	s.command("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script).exits(0).recorded(7)
}

func TestRecordWithoutPrivilege(t *testing.T) {
	s := begin(t, needHost)
	s.must(os.Chmod(s.dir, 0o777))
	sysreel := s.record("-e", "faults", "--filter", inArena, "sampled", "work", "9").asNobody()
	if level, _ := strconv.Atoi(strings.TrimSpace(read("/proc/sys/kernel/perf_event_paranoid"))); level > 2 {
		sysreel.exits(125).logs("perf_event_paranoid")
		return
	}
	sysreel.exits(0).logs("filtered as they are read").recorded(9)
	s.record("-e", "faults", "--filter", "uid==0", "true").asNobody().exits(125).logs("no permission to load a BPF program")
}

func TestRecordsDoNotDisturbEachOther(t *testing.T) {
	s := begin(t, needHost)
	inner := []string{"sysreel", "record", "-e", "faults," + asksParent, "--filter", "tid==0", "sampled", "work", "200"}
	sysreel := s.command(append([]string{"perf", "record", "-qBN", "-m1024", "--no-bpf-event", "-o", "other", "-c1", "-d", "-e", "faults," + asksParent, "--"}, inner...)...)
	sysreel.withMounts(mountTracefs+`exec "$@"`).exits(0).recorded(0, 0)
	seen := s.perfReads("script", "-i", "other", "--comms", "sampled", "-F", "comm,event,addr")
	if faults, calls := len(regexp.MustCompile(`faults: +60\w{6}\b`).FindAllString(seen, -1)), strings.Count(seen, asksParent); faults != 200 || calls != 200 {
		t.Errorf("perf has %d faults and %d calls, want 200 of each", faults, calls)
	}
}

func TestRecordKeepsItsOrder(t *testing.T) {
	s := begin(t, needHost)
	target := s.target("sampled", "steps", "1")
	s.command("sysreel", "trace", "--strict", "--format=strace", "-o", "calls", "-e", "perf_event_open,ioctl,mmap", "--",
		"sysreel", "record", "-e", "cpu-clock", "-u", "0", "-p", target.id(), "true").exits(0)
	calls := rejoined(read(s.path("calls")))
	const fd = `(\d+)(?:<[^>]*>)?`
	var lives []*string // the steps of each event that samples the target
	open, mapped := map[string]*string{}, map[string]bool{}
	for _, line := range lines(calls) {
		if m := regexp.MustCompile(`perf_event_open\(.* = ` + fd).FindStringSubmatch(line); m != nil {
			open[m[1]], mapped[m[1]] = new(string), false
			if strings.Contains(line, "CPU_CLOCK") && strings.Contains(line, "}, "+target.id()+", ") {
				s.matches(line, `disabled`)
				lives = append(lives, open[m[1]])
			}
		} else if m := regexp.MustCompile(`mmap\(.*MAP_SHARED, ` + fd).FindStringSubmatch(line); m != nil {
			mapped[m[1]] = true
		} else if m := regexp.MustCompile(`ioctl\(` + fd + `, PERF_EVENT_IOC_(SET_\w+|ENABLE)(?:, (\d+))?`).FindStringSubmatch(line); m != nil {
			if m[2] == "SET_OUTPUT" && mapped[m[3]] {
				m[2] = "ring"
			}
			*open[m[1]] += m[2] + " "
		}
	}
	if len(lives) == 0 || slices.ContainsFunc(lives, func(steps *string) bool { return *steps != "SET_BPF ring ENABLE " }) {
		t.Errorf("want each event opened, filtered, given a ring and enabled once:\n%s", calls)
	}
}

// withSymbols builds sampled as most programs are: movable, and with shared libraries.
func (s *scene) withSymbols() string {
	s.Helper()
	source, err := filepath.Abs("testdata/sampled.c")
	s.must(err)
	s.command("clang-19", "-O1", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer", "-fno-optimize-sibling-calls", "-D_GNU_SOURCE", "-o", "sampled", source).exits(0)
	return "./sampled"
}

func TestPerfReadsStacks(t *testing.T) {
	s := begin(t, needHost)
	program := s.withSymbols()
	for method, outermost := range map[string]string{"fp": "main", "dwarf": "_start"} {
		sysreel := s.record("--call-graph", method, "-F", "500", program, "spin", "50").exits(0)
		s.matches(s.perfReads("script", "-F", "ip,sym", "--no-inline"), ` inner\n.* outer\n.* scenario_spin\n(.+\n)*.* `+outermost+`$`)
		s.matches(s.perfReads("report", "--stats"), fmt.Sprintf(`^ +SAMPLE events: +%d\b`, sysreel.tally().Kept))
	}

	s.record("-g", "-e", generated, "--filter", "sig == SIGUSR2", "events", "signals").exits(0).recorded(1)
	s.matches(s.perfReads("script"), `^events .* `+generated+`: sig=12 errno=0 .*comm=events`, `send_signal\w*\+0x\w+ \(\[kernel.kallsyms\]\)`)
	s.perfReads("inject", "-i", "perf.data", "-o", "copy")
	s.matches(s.perfReads("script", "-i", "copy"), `sig=12`)
	s.matches(s.perfReads("buildid-list"), `^\w{8,} +\[kernel.kallsyms\]$`)
	if info, err := os.Stat(s.path("perf.data")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("perf.data is not private: %v, %v", info, err)
	}
	s.matches(s.perfReads("evlist", "-i", "perf.data.old"), `^(cycles|cpu-clock)$`)
}

func TestPerfReadsRunningProcesses(t *testing.T) {
	s := begin(t, needHost)
	target := s.target(s.withSymbols(), "held_spin", "100")
	sysreel := s.record("-e", "cpu-clock:u", "--sample-cpu", "--all-cgroups", "-p", target.id()).recording()
	target.step().exits(0)
	sysreel.exits(0).recorded()
	top := s.perfReads("report", "--stdio", "-q", "--sort", "comm,dso,symbol,cgroup")
	s.matches(lines(top)[0], `% +worker +sampled +\[\.\] inner +/`)
}

func TestRecordCountsWhatIsLost(t *testing.T) {
	s := begin(t, needHost)
	const calls = 5000
	target := s.target("sampled", "steps", fmt.Sprint(calls))
	sysreel := s.record("--strict", "-m", "2", "-e", asksParent, "-e", "faults", "--filter", inArena, "-p", target.id()).recording()
	sysreel.suspendedDuring(func() { target.step().says("done1") })
	for _, e := range sysreel.signal(syscall.SIGTERM).exits(125).logs("the rings were full").recorded().Events {
		if e.Lost == 0 || e.Samples+e.Lost != calls {
			t.Errorf("%s: %d kept and %d lost, want %d together", e.Name, e.Samples, e.Lost, calls)
		}
	}
	s.matches(s.perfReader("report", "--stdio").exits(0).stdout(), fmt.Sprintf(`Total Lost Samples: %d$`, sysreel.tally().Lost))
}

func TestRecordOnAFullDisk(t *testing.T) {
	s := begin(t, needHost)
	const calls = 20000
	s.must(os.Mkdir(s.path("small"), 0o755))
	sysreel := s.record("-o", "small/perf.data", "-e", asksParent, "sampled", "work", fmt.Sprint(calls)).
		withMounts(`mount -t tmpfs -o size=128k none small; "$@" || status=$?; cp small/perf.data .; exit $status`)
	sysreel.exits(125).logs("no space left on device").recorded()
	if got := sysreel.tally(); got.Kept < 500 || got.Lost == 0 || got.Kept+got.Lost > calls {
		t.Errorf("got %+v of %d", got, calls)
	}
	seen := s.perfReader("script").exits(0).stdout()
	if got := uint64(strings.Count(seen, asksParent)); got != sysreel.tally().Kept {
		t.Errorf("perf reads %d samples", got)
	}
}

func TestRecordThatIsKilledLeavesAFile(t *testing.T) {
	s := begin(t, needHost)
	target := s.target("sampled", "steps", "25")
	sysreel := s.record("-e", asksParent, "-p", target.id()).recording()
	target.step().says("done1")
	sysreel.until("the samples to be written", func() bool {
		perf := s.perfReader("script")
		return perf.status() == 0 && strings.Count(perf.stdout(), asksParent) == 25
	})
	sysreel.signal(syscall.SIGKILL).status()
	if got := strings.Count(s.perfReads("script"), asksParent); got != 25 {
		t.Errorf("perf reads %d samples", got)
	}
}

func TestRecordOfACommand(t *testing.T) {
	s := begin(t, needAnyKernel)
	faults := func(args ...string) *process {
		return s.record(append([]string{"-e", "faults", "--filter", inArena}, args...)...)
	}
	faults("sh", "-c", "sampled work 3; exit 7").exits(7).recorded(3)
	faults("--no-inherit", "sampled", "users").exits(0).recorded(1)
	faults("-D", "1h", "sampled", "work", "3").exits(0).recorded(0)
	s.record("-e", "sched:sched_wakeup_new", "load", "storm", "20", "1").exits(0).recorded(20)
	if quiet := faults("-qBNTRd", "--synth=no", "-o", os.DevNull, "true").exits(0); quiet.stderr() != "" {
		t.Errorf("-q says %q", quiet.stderr())
	}

	// What the command does about a signal is recorded too.
	sysreel := faults("sh", "-c", `trap 'sampled work 4; exit 3' INT; echo ready; read step`).start()
	sysreel.says("ready")
	sysreel.reaches(asleep).signal(syscall.SIGINT).exits(3).recorded(4)

	// After a delay, with a timeout that the command outlives.
	sysreel = s.record("-D", "1", "--timeout", "1ms", "-e", "cpu-clock", "sampled", "steps", "1").start()
	sysreel.logs("waiting for the command").input.Close()
	sysreel.exits(98).recorded()
}

func TestRecordTellsOfASetIDProgram(t *testing.T) {
	s := begin(t, needAnyKernel)
	// The kernel takes the events from any process that execs with ids that differ.
	s.record("--strict", "-e", "faults", "setpriv", "--euid", "1", "sampled", "work", "1").exits(125).logs(`"sampled", a set-id`)
}

func TestRecordRefuses(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.must(os.WriteFile(s.path("perf.data"), []byte("old"), 0o600))
	for args, want := range map[string]string{
		"-e cs_etm//u":                       "cs_etm writes to an AUX area",
		"-e faults --filter pid==1,,":        `column 8: want a term.*\n    pid==1,,\n {11}\^$`,
		"--filter pid==1 -e faults":          "belongs after the -e",
		"-e faults --filter cgroup==/absent": "column 9: ",
		"-e " + generated + " --filter sg>1": `unknown term "sg"; there are .* sig,`,
		"-e cpu-clok":                        `did you mean "cpu-clock"`,
		"-e absent/event=1/":                 `has no PMU "absent"`,
		"-e openat":                          "names syscalls",
		"-e {cs,faults":                      "want a group",
		"-e {cs,faults}:S --filter pid==1":   "none can be filtered out",
		"-e cs -Se":                          "-S: there is no hardware trace",
		"-e cs -m ,8":                        "-m: there is no hardware trace",
		"-e cs -b":                           "branch records take a hardware event",
		"-j any,some":                        "want any, any_call",
		"-k sundial":                         "want monotonic",
		"-z23":                               "want 1 to 22",
		"--switch-output=5":                  "want signal",
		"--overwrite --switch-output=1G":     "no size can end it",
		"--kcore":                            "an option of perf record that sysreel lacks",
		"-F 10 -c 10":                        "give one",
		"-F 0":                               "want max",
		"-e cs --call-graph lbr":             "branch records take",
		"--synth=some":                       "want no, all",
		"-o - --switch-output":               "only a regular file",
		"-p 4194304":                         "no process",
	} {
		s.record(append(strings.Fields(args), "touch", "ran")...).exits(125).logs(want)
	}
	s.record("absent").exits(127)
	if left, _ := filepath.Glob(s.path("*")); len(left) != 1 || read(left[0]) != "old" {
		t.Errorf("the directory has %q", left)
	}
}
