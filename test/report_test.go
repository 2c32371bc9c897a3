package test

import (
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	pprof "github.com/google/pprof/profile"

	"sysreel/internal/file/perfdata"
)

// buildBurn links against libc, unlike the other test programs.
func (s *scene) buildBurn(flags ...string) {
	s.Helper()
	source, err := filepath.Abs("testdata/profiled/burn.c")
	s.must(err)
	s.command(append([]string{"clang-19", "-O1", "-g", "-fno-optimize-sibling-calls", "-pthread", "-fuse-ld=lld", "-Wl,--build-id",
		"-o", "burn", source}, flags...)...).start().exits(0)
}

// perfSays runs perf, and returns its stdout. perf would take a pipe on stdin for its input.
func (s *scene) perfSays(args string) string {
	s.Helper()
	return s.command(append([]string{"perf"}, strings.Fields(args)...)...).withMounts(mountTracefs + `exec "$@" </dev/null`).start().exits(0).stdout()
}

func (s *scene) reading(args string) *process {
	s.Helper()
	return s.command(append([]string{"sysreel"}, strings.Fields(args)...)...)
}

func (s *scene) reported(args string) string {
	s.Helper()
	return s.reading(args).start().exits(0).stdout()
}

// rowsOf returns the sorted lines of a text that match, without their padding.
func rowsOf(text, expr string) (rows []string) {
	for _, line := range regexp.MustCompile(`(?m)`+expr).FindAllString(text, -1) {
		rows = append(rows, strings.Join(strings.Fields(line), " "))
	}
	slices.Sort(rows)
	return rows
}

// agrees compares what sysreel and perf print. Of several names for an address they may pick different ones.
func (s *scene) agrees(ours, perfs, expr string) {
	s.Helper()
	want := rowsOf(s.perfSays(perfs), expr)
	if diff := cmp.Diff(want, rowsOf(s.reported(ours), expr)); diff != "" || len(want) == 0 {
		s.Errorf("sysreel %s, beside the %d rows of perf %s: %s", ours, len(want), perfs, diff)
	}
}

const burnRows = `^ +[\d.]+%.*\[\.\] (spin|descend|ask_kernel|work) *$`

// foldedWeights adds up folded stacks by the match of expr in them.
func (s *scene) foldedWeights(folded, expr string) map[string]int {
	s.Helper()
	weights, re := map[string]int{}, regexp.MustCompile(expr)
	for _, line := range lines(folded) {
		at := strings.LastIndexByte(line, ' ')
		n, err := strconv.Atoi(line[at+1:])
		s.must(err)
		if match := re.FindString(line[:at]); match != "" {
			weights[match] += n
		}
	}
	return weights
}

func TestReportAgreesWithPerf(t *testing.T) {
	s := begin(t, needHost)
	s.buildBurn("-DSEED=1", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")
	s.perfSays("record --no-bpf-event -q -N -e cpu-clock -g ./burn")

	s.agrees("report -n", "report --stdio --no-inline -n --no-children -g none", burnRows)
	s.agrees("report --children", "report --stdio --no-inline -g none", burnRows)
	s.agrees("report --sort comm,dso", "report --stdio --no-inline --no-children -g none --sort comm,dso", `^ +[\d.]+% +burn +(burn|libc\S+) *$`)
	s.agrees("report --stats", "report --stats", `^ +(SAMPLE|MMAP2|FORK|EXIT|COMM) events: +\d+`)
	s.agrees("script -G", "script -G", `^.* (spin|descend)\+0x.*$`)
	s.matches(s.reported("report"), `\[\.\] spin\n.*%- descend\n( \S* +descend\n|[ |]+descend\n){3}[ |]+work\n`)
	// Each of these samples is in the kernel's code for syscalls.
	s.perfSays("record --no-bpf-event -q -N -e raw_syscalls:sys_enter -o kernel.data true")
	s.matches(s.reported("report -i kernel.data --sort sym"), `\[k\] \w*sys(call|_enter)`)

	// Neither needs privilege. Without it the kernel may keep its names to itself.
	s.must(os.Chmod(s.path("perf.data"), 0o644))
	if diff := cmp.Diff(rowsOf(s.reported("report"), burnRows), rowsOf(s.reading("report").asNobody().start().exits(0).stdout(), burnRows)); diff != "" {
		t.Errorf("as nobody: %s", diff)
	}

	s.reported("report --format=pprof -o profile")
	profile, err := pprof.ParseData([]byte(read(s.path("profile"))))
	s.must(err)
	weights := map[string]int{}
	for _, sample := range profile.Sample {
		if line := sample.Location[0].Line[0]; line.Function.Name == "spin" && filepath.Base(line.Function.Filename) == "burn.c" {
			weights["spin"] += int(sample.Value[1])
		}
	}
	if want := s.foldedWeights(s.reported("report --format=folded"), `spin$`); !maps.Equal(weights, want) || len(want) == 0 {
		t.Errorf("pprof has %v, and the folded stacks %v", weights, want)
	}
}

func TestReportUnwindsCompressedStacks(t *testing.T) {
	s := begin(t, needHost)
	s.buildBurn("-DSEED=1", "-fomit-frame-pointer")
	s.perfSays("record --no-bpf-event -q -N -z -m 1024 -e cpu-clock -F 1000 --call-graph dwarf,4096 ./burn")
	s.agrees("report -n", "report --stdio --no-inline -n --no-children -g none --max-stack 1", burnRows)
	stacks := s.foldedWeights(s.reported("report --format=folded"), `.*;spin$`)
	whole := regexp.MustCompile(`^burn;(_start;.*;main|[^;]+;[^;]+);work;((descend;){4})?spin$`)
	for stack := range stacks {
		if !whole.MatchString(stack) {
			t.Errorf("a wrong or cut stack: %s", stack)
		}
	}
	if len(stacks) < 2 {
		t.Errorf("too few stacks: %v", stacks)
	}
}

func TestReportNeverNamesFromAnotherBuild(t *testing.T) {
	s := begin(t, needHost)
	s.buildBurn("-DSEED=1")
	s.perfSays("record --no-bpf-event -q -N -e cpu-clock:u -o ids.data ./burn")
	s.perfSays("record --no-bpf-event -q -N -B -e cpu-clock:u -o inodes.data ./burn")
	whole := read(s.path("ids.data"))
	var header perfdata.Header
	s.must(binary.Read(strings.NewReader(whole), binary.LittleEndian, &header))
	records := header.Data
	s.must(os.WriteFile(s.path("cut.data"), []byte(whole[:records.Offset+records.Size-3]), 0o600))
	s.matches(s.reported("report -i inodes.data"), `\[\.\] spin$`)
	cut := s.reading("report -i cut.data").start().exits(0)
	s.matches(cut.stdout()+cut.stderr(), `\[\.\] spin$`, `^sysreel: cut.data is cut short`)

	kept := filepath.Join(s.path("root"), s.dir)
	s.must(os.MkdirAll(kept, 0o700))
	s.must(os.WriteFile(filepath.Join(kept, "burn"), []byte(read(s.path("burn"))), 0o600))
	s.buildBurn("-DSEED=2")
	for _, file := range []string{"ids.data", "inodes.data", "cut.data"} {
		p := s.reading("report -i " + file).start().exits(0)
		if s.matches(p.stderr(), `^sysreel: no symbols: \S+/burn (has changed|is not the file)`); strings.Contains(p.stdout(), "spin") {
			t.Errorf("%s is named from the new build", file)
		}
		s.matches(s.reported("report --symfs root -i "+file), `\[\.\] spin$`)
	}
}

func TestScriptReadsAPipeWithTracepoints(t *testing.T) {
	s := begin(t, needHost)
	s.must(os.WriteFile(s.path("piped"), []byte(s.perfSays("record --no-bpf-event -q -o - -e sched:sched_process_exec,raw_syscalls:sys_enter family mark label")), 0o600))
	want := slices.Compact(rowsOf(s.perfSays("script -i piped"), `^.+$`))
	got := rowsOf(s.reading("script -i -").under(`cat piped | "$@"`).start().exits(0).stdout(), `^.+$`)
	if diff := cmp.Diff(want, slices.Compact(got)); diff != "" || len(want) < 3 {
		t.Errorf("beside perf's %d lines: %s", len(want), diff)
	}
}

func TestReportRefuses(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.must(os.WriteFile(s.path("notes"), []byte("not a recording at all"), 0o600))
	s.must(os.WriteFile(s.path("notes.old"), []byte("nor is this"), 0o600))
	for args, want := range map[string]string{
		"report":                            "no perf.data here",
		"script -i notes":                   "notes: not a perf.data file",
		"script notes":                      `use sysreel script -i "notes"`,
		"report -i .":                       "is a directory",
		"report -i notes -o notes":          "is the recording itself",
		"report -i notes.old -o notes":      "notes.old, which is the recording",
		"report --stats -n":                 "does not apply to --stats",
		"report --sort nonsense":            `unknown key "nonsense"`,
		"report --sort mispredict":          "a sort key of perf report that sysreel lacks",
		"report --tui":                      "an option of perf report that sysreel lacks",
		"script -F brstack":                 "a field of perf script that sysreel lacks",
		"script -F pid,+tid":                "mixes two forms",
		"report --format=svg":               `unknown --format "svg"`,
		"report --format=folded --children": "--children does not apply",
		"report -g spiral":                  "takes a percentage",
	} {
		s.matches(s.reading(args).start().exits(125).stderr(), regexp.QuoteMeta(want))
	}
}

func TestReplayOfPerfTraceRecord(t *testing.T) {
	s := begin(t, needHost)
	s.perfSays("trace record --no-bpf-event -q -o calls.data family mark label")
	s.perfSays("trace -i calls.data -o perfs")
	s.reported("trace -i calls.data -o ours")
	names := func(file string) (calls []string) {
		for _, m := range regexp.MustCompile(`(?m)ms\): (?:family/\d+ +)?(\w+)\(`).FindAllStringSubmatch(read(s.path(file)), -1) {
			calls = append(calls, m[1])
		}
		return calls
	}
	if diff := cmp.Diff(names("perfs"), names("ours")); diff != "" || len(names("ours")) < 3 {
		t.Errorf("beside perf: %s\n%s", diff, read(s.path("ours")))
	}
	s.matches(read(s.path("ours")), `chdir\(filename: 0x[0-9a-f]+\) += -1 ENOENT`, `exit_group\(.*= \?`)
	s.reading("trace -i /dev/stdin").under(`cat calls.data | "$@"`).start().exits(125).logs("cannot read a perf.data through a pipe")
}

// Each instruction set has its own order of registers in a sample.
func TestReportUnwindsOurRecordings(t *testing.T) {
	s := begin(t)
	programs := []string{"stacks"}
	if runtime.GOARCH == "amd64" && !inGuest {
		programs = append(programs, "stacks-i386")
	}
	for _, program := range programs {
		s.reported("record -q -e page-faults:u -c 1 --call-graph dwarf " + program + " fault")
		s.matches(s.reported("report --format=folded"), `^`+program+`;_start;.*;main;scenario_fault;touch 1$`)
	}
}
