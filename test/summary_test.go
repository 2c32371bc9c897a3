package test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// rows returns those of a summary object, by name.
func (o object) rows() map[string]object {
	rows := map[string]object{}
	list, _ := o.get("syscalls")
	for _, fields := range list.([]any) {
		row := object{fmt.Sprint(fields), fields}
		name := row.text("name")
		if _, uring := row.get("io_uring"); uring {
			name = "io_uring:" + name
		}
		rows[name] = row
	}
	return rows
}

// counts returns the calls and errors of each row.
func (o object) counts() map[string][2]int {
	counts := map[string][2]int{}
	for name, row := range o.rows() {
		counts[name] = [2]int{row.number("calls"), row.number("errors")}
	}
	return counts
}

// summed waits for sysreel to succeed with nothing lost. Unlike finish, it does not
// expect a line for each event.
func (p *process) summed() *trace {
	p.Helper()
	return p.exits(0).trace().has(1, "type=end lost=0 maybe_missed=false")
}

// row checks the one of that name against a pattern.
func (s *scene) row(table object, name, terms string) object {
	s.Helper()
	row := table.rows()[name]
	if !pattern(terms)(row) {
		s.Errorf("no row %s with %s in %s", name, terms, table.line)
	}
	return row
}

// eachSummary runs a test with the kernel counting, and with sysreel counting.
// In the guests, TestKernelCountsAsSysreelDoes covers the second.
func eachSummary(t *testing.T, test func(s *scene, option string)) {
	t.Parallel()
	t.Run("-s", func(t *testing.T) { test(begin(t), "-s") })
	t.Run("-S", func(t *testing.T) { test(begin(t, needAnyKernel), "-S") })
}

func TestSummaryModes(t *testing.T) {
	t.Parallel()
	for mode, tables := range map[string]map[string]int{
		"thread":  {"comm=first": 1, "comm=second": 1, "comm=child": 1},
		"process": {"comm=first !tid": 2, "comm=child !tid": 1},
		"cgroup":  {"!pid": 3},
		"total":   {"!pid": 3},
	} {
		t.Run(mode, func(t *testing.T) {
			eachSummary(t, func(s *scene, option string) {
				tr := s.json(option, "--summary-mode", mode, "--errno-summary", "-e", "getppid,chdir", "filters", "counted").summed()
				tr.has(len(tables), "type=summary").has(1, "type=end events=3105").has(map[string]int{"-S": 3000}[option], "getppid")
				for terms, n := range tables {
					table := tr.one(fmt.Sprintf("type=summary mode=%s events=%d %s", mode, 1035*n, terms))
					s.row(table, "chdir", fmt.Sprintf(`calls=%d errors=%[1]d errnos={"ENOENT":%d,"EFAULT":%d}`, 35*n, 30*n, 5*n))
					row := s.row(table, "getppid", fmt.Sprintf("calls=%d timed=%[1]d errors=0 !errnos", 1000*n))
					if least, mean := row.number("min_ns"), row.number("avg_ns"); least == 0 || least > mean || mean > row.number("max_ns") {
						s.Errorf("impossible times: %s", row.line)
					}
					if path := table.text("cgroup"); mode == "cgroup" && !strings.Contains(read("/proc/self/cgroup"), "0::"+path+"\n") {
						s.Errorf("not our cgroup: %s", table.line)
					}
				}
			})
		})
	}
}

func TestSummaryIsThatOfTheLines(t *testing.T) {
	s := begin(t, needAnyKernel)
	tr := s.json("-S", "-e", "getppid", "filters", "lone").finish()
	total, least, most := 0, int(1e9), 0
	for _, o := range tr.all("getppid") {
		ns := o.number("duration_ns")
		total, least, most = total+ns, min(least, ns), max(most, ns)
	}
	s.row(tr.one("type=summary"), "getppid", fmt.Sprintf("calls=1000 total_ns=%d min_ns=%d max_ns=%d", total, least, most))
}

func TestKernelCountsAsSysreelDoes(t *testing.T) {
	for _, c := range []struct {
		args  string
		needs []need
	}{
		{"filters lone", nil},
		{"arguments common", nil},
		{"uring nops 100", nil},
		{"--failure filters results", nil},
		{"--errno ENOTDIR filters results", nil},
		{"--success filters results", nil},
		{"--path in/* filters paths", []need{needAnyKernel}},
		{"--no-idle filters idle", []need{needAnyKernel}},
		{"compat-i386 socketcall", []need{needAMD64}},
		{"-e bind compat-i386 socketcall", []need{needAMD64}},
		{"compat-i386 ipc", []need{needAMD64}},
	} {
		t.Run(c.args, func(t *testing.T) {
			s := begin(t, c.needs...)
			run := func(option string) *trace {
				s.dir = s.TempDir()
				return s.json(append([]string{option, "--summary-mode=total"}, strings.Fields(c.args)...)...).step().summed()
			}
			kernel, own := run("-s"), run("-S").one("type=summary")
			if diff := cmp.Diff(own.counts(), kernel.one("type=summary").counts()); diff != "" || len(own.rows()) == 0 {
				t.Errorf("calls and errors (-S +s):\n%s", diff)
			}
			kernel.has(2, fmt.Sprint("events=", own.number("events")))
		})
	}
}

func TestSummaryAgreesWithStrace(t *testing.T) {
	s := begin(t, needHost)
	want := map[string][2]int{}
	for _, line := range lines(s.command("strace", "-c", "-U", "name,calls,errors", "filters", "lone").exits(0).stderr()) {
		var name string
		var calls, errors int
		if n, _ := fmt.Sscan(line, &name, &calls, &errors); n >= 2 && name != "total" {
			want[name] = [2]int{calls, errors}
		}
	}
	got := s.json("-c", "filters", "lone").summed().one("type=summary mode=total").counts()
	if diff := cmp.Diff(want, got); diff != "" || want["chdir"] != [2]int{35, 35} {
		t.Errorf("calls and errors (-strace +sysreel):\n%s", diff)
	}
}

func TestSummaryTableIsPerfs(t *testing.T) {
	s := begin(t, needHost)
	// Times, ids and the order of rows differ; perf counts entries and exits as events.
	varying := regexp.MustCompile(`[ \d]{3}\d\.\d\d+|\(\d+\), \d+ events, [\d.]+%`)
	table := func(argv ...string) string {
		out := s.command(append(argv, "-s", "--errno-summary", "-e", "openat", "filters", "results")...).withMounts(mountTracefs + `exec "$@"`).exits(0).stderr()
		_, table, _ := strings.Cut(out, "Summary")
		return varying.ReplaceAllStringFunc(table, func(number string) string {
			if number[0] == '(' {
				return "HEADING"
			}
			return strings.Repeat("#", len(number))
		})
	}
	want := table("perf", "trace")
	s.matches(want, `^\t\t\t\tENOTDIR: 1$`)
	for _, format := range []string{"text", "strace"} {
		if diff := cmp.Diff(want, table("sysreel", "trace", "--format", format)); diff != "" {
			t.Errorf("%s (-perf +sysreel):\n%s", format, diff)
		}
	}
}

func TestErrnoSummaryImpliesSummary(t *testing.T) {
	s := begin(t, needAnyKernel)
	out := s.text("--errno-summary", "filters", "lone").exits(0).stderr()
	s.matches(out, `\A\n Summary of events:\n\n lone \(\d+\), \d+ events, 100\.0%$`, `^   chdir +35 +35 .*\n\t{4}ENOENT: 30\n\t{4}EFAULT: 5$`)
}

func TestSummaryCannotOverflow(t *testing.T) {
	s := begin(t)
	tr := s.overflow(s.json, "-s", "--summary-mode=total").summed()
	s.row(tr.one("type=summary"), "getppid", fmt.Sprint("calls=", overflowCalls))
}

func TestSummaryOfARunningProcess(t *testing.T) {
	eachSummary(t, func(s *scene, option string) {
		target := s.target("load", "mixed", "500")
		sysreel := s.json(option, "-p", target.id()).attached()
		target.step().says("done")
		target.reaches(asleep)
		table := sysreel.signal(syscall.SIGINT).summed().one("type=summary comm=load tid=" + target.id())
		s.row(table, "getppid", "calls=500")
		// One read began before the trace, and the other has not returned.
		s.row(table, "read", "calls=1 timed=0 total_ns=0 !min_ns")
		target.step().exits(0)
	})
}

func TestMaxSummary(t *testing.T) {
	eachSummary(t, func(s *scene, option string) {
		tr := s.json(option, "--max-summary", "1", "-e", "nanosleep,execve,brk", "filters", "sleeps").summed()
		tr.has(1, "type=summary omitted=2 !syscalls.1")
	})
}

func TestHistogram(t *testing.T) {
	eachSummary(t, func(s *scene, option string) {
		table := s.json(option, "--histogram", "-e", "nanosleep", "filters", "sleeps").summed().one("type=summary")
		row, binned := s.row(table, "nanosleep", "calls=100"), 0
		for i := range 100 {
			binned += row.number(fmt.Sprintf("histogram.%d.count", i))
		}
		if binned != 100 || row.number("p99_bounds_ns.1") < 100e6 || row.number("p50_ns") < row.number("min_ns") || row.number("p50_ns") > row.number("p99_ns") {
			s.Errorf("%d calls in the histogram of %s", binned, row.line)
		}
	})
}

func TestSched(t *testing.T) {
	eachSummary(t, func(s *scene, option string) {
		p := s.json(option, "--sched", "-e", "nanosleep", "filters", "spin")
		got := p.summed().one("type=summary").number("cpu_ns")
		// The program's clock also holds the time before its execve.
		if used, _ := strconv.Atoi(p.says("used")); got < used/2 || got > 2*used {
			s.Errorf("%d ns of CPU time for a program that used %d", got, used)
		}
	})
}

func TestSummaryOfSamples(t *testing.T) {
	eachSummary(t, func(s *scene, option string) {
		tr := s.json(option, "-F", "all", "-e", "getppid,sched:sched_process_fork", "--summary-mode=total", "filters", "counted").summed()
		table := tr.one(`type=summary hits={"sched:sched_process_fork":2}`)
		faults := table.number("major_faults") + table.number("minor_faults")
		if faults == 0 || table.number("events") != 3002+faults || tr.one("type=end").number("events") != 3002+faults {
			s.Errorf("faults do not add up: %s", table.line)
		}
	})
}
