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

// scriptsAgree checks that perf and sysreel print the same words for a file, and returns them by line.
func (s *scene) scriptsAgree(file, fields string) []string {
	s.Helper()
	words := func(text string) (all []string) {
		for _, line := range lines(text) {
			all = append(all, strings.Join(strings.Fields(line), " "))
		}
		return all
	}
	ours := words(s.command("sysreel", "script", "-i", file, "-F", fields).exits(0).stdout())
	if theirs := words(s.perfReads("script", "-i", file, "-F", fields)); !slices.Equal(ours, theirs) {
		s.Errorf("%s: sysreel has %d lines and perf %d:\n%.500s\n%.500s", file, len(ours), len(theirs), fmt.Sprint(ours), fmt.Sprint(theirs))
	}
	return ours
}

func TestRecordGroups(t *testing.T) {
	s := begin(t, needHost)
	s.record("-e", "{faults,"+asksParent+"},cs", "sampled", "work", "30").exits(0).recorded()
	s.matches(s.perfReads("evlist", "-g"), `^\{faults,`+asksParent+`\}$`, `^cs$`)

	// The pages are touched before the first call, which must stand for them all.
	target := s.target("sampled", "steps", "30")
	sysreel := s.record("-e", "{"+asksParent+",minor-faults}:S", "-p", target.id()).recording()
	target.step().says("done1")
	sysreel.signal(syscall.SIGINT).exits(0)
	sums := map[string]int{}
	for _, line := range s.scriptsAgree("perf.data", "period,event") {
		period, event, _ := strings.Cut(line, " ")
		n, err := strconv.Atoi(period)
		s.must(err)
		sums[event] += n
	}
	if sysreel.tally().Kept != 30 || sums[asksParent+":"] != 30 || len(sums) > 2 {
		t.Errorf("the periods add up to %v", sums)
	}

	s.record("-g", "-e", "{faults/period=10/,minor-faults}:S", "sampled", "work", "300").exits(0)
	if got := s.scriptsAgree("perf.data", "comm,period,event"); !slices.Contains(got, "sampled 10 minor-faults:") {
		t.Errorf("got %q", got)
	}
	s.record("--strict", "-e", "{faults,cs}:S", "sampled", "users").exits(125).logs("not inherited")
}

func TestRecordToAPipe(t *testing.T) {
	s := begin(t, needHost)
	count := func(text, event string) int {
		return len(regexp.MustCompile(`sampled +`+event+":").FindAllString(text, -1))
	}
	for _, more := range []string{"-q", "-qz"} {
		sysreel := s.record(more, "-o", "-", "-e", "faults", "--filter", inArena, "-e", "{"+asksParent+",cs:u}", "sh", "-c", "echo noise; sampled work 40")
		sysreel.under(`"$@" | cat >piped`).exits(0).logs("^noise$")
		for _, reader := range []string{"perf", "sysreel"} {
			text := s.command(reader, "script", "-i", "-", "-F", "comm,event").under(`cat piped | "$@"`).exits(0).stdout()
			if faults, calls := count(text, "faults"), count(text, asksParent); faults != 40 || calls != 40 {
				t.Errorf("%s: %s reads %d faults and %d calls, want 40 of each", more, reader, faults, calls)
			}
		}
	}
	s.matches(s.command("perf", "report", "-i", "-", "--stdio").under(`cat piped | "$@"`).exits(0).stdout(), `% +sampled `)
	s.record("-o", "-", "-e", asksParent, "sampled", "work", "20000").under(`"$@" | head -c1`).exits(0).logs("broken pipe")
}

func TestRecordCompresses(t *testing.T) {
	s := begin(t, needHost)
	sysreel := s.record("-z3", "-e", asksParent, "sampled", "work", "20000").exits(0)
	sysreel.recorded(20000)
	if got, size := s.scriptsAgree("perf.data", "comm,tid,time"), len(read(s.path("perf.data"))); len(got) != 20000 || size > 20000*20 {
		t.Errorf("%d samples in %d bytes", len(got), size)
	}
}

func TestRecordPerThread(t *testing.T) {
	s := begin(t)
	s.record("--strict", "--per-thread", "-e", "faults", "--filter", inArena, "sampled", "users").exits(0).recorded(1)
}

func TestRecordSwitchesAndCounts(t *testing.T) {
	s := begin(t, needHost)
	s.record("-s", "--switch-events", "-e", asksParent, "sampled", "users").exits(0).recorded(321, 0)
	switches := s.perfReads("script", "--show-switch-events")
	s.matches(switches, `sampled .* PERF_RECORD_SWITCH OUT`, `sampled .* PERF_RECORD_SWITCH IN`)
	// On one CPU the command often follows sysreel, and the kernel would then let them trade their events.
	for range 10 {
		var counts []string
		_, table, _ := strings.Cut(s.perfReads("report", "-T", "--stdio"), "PID")
		for _, row := range regexp.MustCompile(`(?m)^ *\d+ +\d+ +(\d+)`).FindAllStringSubmatch(table, -1) {
			counts = append(counts, row[1])
		}
		if slices.Sort(counts); !slices.Equal(counts, []string{"1", "10", "10", "300"}) {
			t.Fatalf("the threads' counts are:\n%s", table)
		}
		s.record("-s", "-e", asksParent, "sampled", "users").under(`exec taskset -c $(awk '{print $39}' /proc/self/stat) "$@"`).exits(0)
	}

	// The shell is root's, and of the processes that it starts only one becomes this user.
	shell := s.target("sh", "-c", "echo ready; read step; sampled users")
	sysreel := s.record("--switch-events", "-u", "1002", "-e", asksParent, "-p", shell.id()).recording()
	shell.step().exits(0)
	sysreel.exits(0).recorded(300, 0)
	switches = s.perfReads("script", "--show-switch-events", "-F", "tid")
	if tids := regexp.MustCompile(`(?m)^ *\d+`).FindAllString(switches, -1); !strings.Contains(switches, "SWITCH") || len(slices.Compact(tids)) != 1 {
		t.Errorf("want the switches of one thread:\n%.2000s", switches)
	}
}

func TestRecordClocks(t *testing.T) {
	s := begin(t, needHost)
	for name, clock := range map[string]int32{"CLOCK_REALTIME": unix.CLOCK_REALTIME, "raw": unix.CLOCK_MONOTONIC_RAW} {
		now := func() float64 {
			var ts unix.Timespec
			s.must(unix.ClockGettime(clock, &ts))
			return float64(ts.Nano()) / 1e9
		}
		before := now()
		s.record("-k", name, "-e", "faults", "--filter", inArena, "sampled", "work", "1").exits(0).recorded(1)
		var at float64
		_, err := fmt.Sscanf(s.scriptsAgree("perf.data", "comm,time")[0], "sampled %f:", &at)
		if after := now(); err != nil || at < before || at > after {
			t.Errorf("%s: the sample is at %f, not from %f to %f: %v", name, at, before, after, err)
		}
		s.matches(s.perfReads("report", "--header-only"), fmt.Sprintf(`^# clockid: \S+ \(%d\)`, clock))
	}
	s.record("-k", "boottime", "-e", asksParent, "true").exits(125).logs("only with the clocks monotonic and")
}

func TestRecordSwitchesOutput(t *testing.T) {
	s := begin(t, needHost)
	target := s.target(s.withSymbols(), "steps", "25")
	sysreel := s.record("--switch-output", "--switch-max-files=3", "-e", "faults:u", "--filter", inArena, "-p", target.id()).recording()
	for step := 1; step <= 3; step++ {
		target.step().says(fmt.Sprint("done", step))
		sysreel.signal(syscall.SIGUSR2).until("the next file", func() bool { return strings.Count(sysreel.stderr(), "is complete, with 25 samples") == step })
	}
	target.step().says("done4")
	sysreel.signal(syscall.SIGINT).exits(0).logs("100 samples kept.* the last of 4 files")
	files, _ := filepath.Glob(s.path("perf.data*"))
	for _, file := range files {
		s.matches(file, `perf\.data\.\d{16}$`)
		if got := s.scriptsAgree(file, "comm,ip,sym"); len(got) != 25 || !regexp.MustCompile(`^sampled \w+ touch$`).MatchString(got[0]) {
			t.Errorf("%s has %q", file, got)
		}
	}
	if len(files) != 3 {
		t.Errorf("the files are %q", files)
	}
	s.record("-o", "sized", "--switch-output=100K", "-e", asksParent, "--filter", "comm == sampled", "sh", "-c", "sampled work 3000; until ls sized.*; do :; done 2>/dev/null").
		exits(0).logs("3000 samples kept.* the last of . files")
}

func TestRecordOverwrites(t *testing.T) {
	s := begin(t, needHost)
	target := s.target(s.withSymbols(), "steps", "500")
	// The rings may drop some of the burst. What they pass on is more than is held, so the mappings are overwritten too.
	sysreel := s.record("--overwrite", "-m", "64K", "-e", "faults:u", "--filter", inArena, "-p", target.id()).recording()
	const steps = 12
	for step := 1; step <= steps; step++ {
		target.step().says(fmt.Sprint("done", step))
		sysreel.reaches(asleep)
	}
	sysreel.signal(syscall.SIGINT).exits(0).recorded()
	var overwritten uint64
	_, err := fmt.Sscan(regexp.MustCompile(`\d+ overwritten`).FindString(sysreel.stderr()), &overwritten)
	s.must(err)
	if got := sysreel.tally(); overwritten == 0 || got.Kept > 64<<10/48 || got.Kept+got.Lost+overwritten != steps*500 {
		t.Errorf("got %+v, and %d overwritten", got, overwritten)
	}
	s.matches(s.command("sysreel", "script", "-F", "comm,ip,sym").exits(0).stdout(), `^ *sampled +\w+ touch$`)
}

// A software PMU stands in for those of a hybrid machine.
func TestRecordOnTheCPUsOfAPMU(t *testing.T) {
	s := begin(t, needHost)
	var allowed unix.CPUSet
	s.must(unix.SchedGetaffinity(0, &allowed))
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	for name, cpus := range map[string]int{"here": cpu, "there": cpu + 1} {
		s.must(os.MkdirAll(s.path("pmus/"+name), 0o755))
		s.must(os.WriteFile(s.path("pmus/"+name+"/type"), []byte("1\n"), 0o644))
		s.must(os.WriteFile(s.path("pmus/"+name+"/cpus"), fmt.Appendln(nil, cpus), 0o644))
	}
	s.record("-e", "here/config=2/,there/config=5/", "--filter", inArena, "taskset", "-c", fmt.Sprint(cpu), "sampled", "work", "9").
		withMounts(`mount --bind pmus /sys/bus/event_source/devices; exec "$@"`).exits(0).recorded(9, 0)
}

func TestRecordCycles(t *testing.T) {
	s := begin(t, needGuest, needARM64) // QEMU emulates a cycle counter only there.
	sysreel := s.record("-F", "100", "sampled", "spin", "300").exits(0)
	if cycles := sysreel.recorded().Events[0]; cycles.Name != "cycles" || cycles.Type != unix.PERF_TYPE_HARDWARE || cycles.Samples == 0 {
		t.Errorf("got %+v", cycles)
	}
	s.record("-c", "10000000", "-e", "{cycles:uP,cpu-clock}:S", "sampled", "spin", "300").exits(0)
	s.matches(s.command("sysreel", "script", "-F", "comm,period,event").exits(0).stdout(), `sampled +\d{7,} +cycles:uP:`, `sampled +\d+ +cpu-clock:`)
	s.record("-b", "true").exits(125).logs("branch records take")
}
