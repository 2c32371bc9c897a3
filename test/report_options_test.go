package test

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// sampleTimes returns the times of a recording's samples, as perf prints them with --ns.
func (s *scene) sampleTimes() []string {
	s.Helper()
	times := strings.Fields(strings.ReplaceAll(s.perfSays("script --ns -F time"), ":", ""))
	if len(times) < 4 {
		s.Fatalf("only %d samples", len(times))
	}
	return times
}

func TestReportOptionsAgreeWithPerf(t *testing.T) {
	s := begin(t, needHost)
	// sysreel names code in the vDSO and in lld's PLT that perf cannot, so with a sample there -U would differ.
	s.buildBurn("-DSEED=1", "-DWITHOUT_VDSO", "-fno-plt", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")
	s.perfSays("record --no-bpf-event -q -N -e cpu-clock:u -F 1000 --sample-cpu -g ./burn")
	times := s.sampleTimes()
	cpu := strings.TrimPrefix(strings.TrimPrefix(s.perfSays("script -G -S spin -F cpu")[1:4], "0"), "0")
	const perf, rows = "report --stdio --no-inline --no-children ", `^ +[\d.]+%.*\b(spin|burn|burn\.c\S*) *$`
	for _, args := range []string{
		"-n --show-total-period", "--dsos burn,other", "--symbols spin,work", "-S spin,work --percentage relative", "--symbol-filter spi",
		"-U", "-C " + cpu, "--time 50%/2", "--time 0%-10%,30%-100%", "--time " + times[1] + "," + times[len(times)/2],
		"--comms burn,other --percentage absolute", "-d burn,other --sort srcline", "-d burn,other --sort srcfile", "-F overhead,sample,period,sym",
	} {
		s.agrees("report -q -g none "+args, perf+"-q -g none "+args, rows)
	}
	// The two may differ in their names for the functions of libc.
	for _, graph := range []string{"folded,0,callee,count", "folded,0,callee,period", "folded,0.5,callee,percent"} {
		s.agrees("report -q --max-stack 2 -g "+graph, perf+"-q --max-stack 2 -g "+graph, `^[\d.]+%? spin;\w+$`)
	}
	s.agrees("report -s comm -g folded,0,caller,count", perf+"-s comm -g folded,0,caller,count", `;main;work;.*spin$`)
	s.agrees("report -S spin,none -g flat,0 --max-stack 2", perf+"-S spin,none -g flat,0 --max-stack 2", `^ +([\d.]+%|spin|work|descend)$`)
	s.agrees("report --header-only", "report --header-only", `^# (hostname|os release|perf version|arch|nrcpus \w+|cpudesc|cmdline|time of .*|sample duration) :.*$`)

	unpadded := strings.NewReplacer(" ,", ",", ", ", ",")
	want := unpadded.Replace(unpadded.Replace(strings.Join(rowsOf(s.perfSays(perf+"-q -g none -n -t ,"), `^.*spin$`), "\n")))
	s.matches(s.reported("report -q -g none -n -t ,"), `^`+regexp.QuoteMeta(want)+`$`, `^[\d.]+%,\d+,burn,burn,\[\.\] spin$`)

	s.matches(s.reported("report -G"), `main\n[ |]+work\n`)
	s.matches(s.reported("report -g --stdio"), `%- descend\n`)
	s.matches(s.reported("report -g address"), `%- spin burn\.c:\d+\n`)
	empty := s.reading("report --comms nobody").start().exits(0)
	s.matches(empty.stdout()+empty.stderr(), `\A# Samples: 0 of event 'cpu-clock:u'\n(#.*\n)+sysreel: no sample of perf.data is selected\n\z`)
}

func TestScriptOptionsAgreeWithPerf(t *testing.T) {
	s := begin(t, needHost)
	s.buildBurn("-DSEED=1")
	s.perfSays("record --no-bpf-event -q -N -e cpu-clock:u -F 500 -k monotonic --sample-cpu --switch-events --namespaces --call-graph dwarf,1024 ./burn")
	times := s.sampleTimes()
	// These lines are compared with their padding.
	same := func(args, expr string) {
		t.Helper()
		re := regexp.MustCompile(`(?m)` + expr)
		want := re.FindAllString(s.perfSays("script --no-inline "+args), -1)
		if diff := cmp.Diff(want, re.FindAllString(s.reported("script "+args), -1)); diff != "" || len(want) == 0 {
			t.Errorf("script %s, beside perf's %d lines: %s", args, len(want), diff)
		}
	}
	same("", `^burn .*$`)
	for _, args := range []string{
		"", "--ns", "-F +pid", "-F +pid,-period,-dso", "-F comm,tid,ip,sym", "-F sw:time,ip,sym,symoff,dso", "-F +misc,+tod", "--reltime", "--deltatime",
		"--time 50%/2", "--time " + times[2] + ",", "-S spin", "--dsos burn",
	} {
		same("-G "+args, `^.* spin\b.*$`)
	}
	same("-G -F +srcline", `^.* spin\b.*\n.*$`)
	same("-F pid,tid,event", `^.+$`)
	for _, kind := range []string{"task", "mmap", "switch", "namespace", "round"} {
		same("--show-"+kind+"-events", `^(.*PERF_RECORD_.*|\t\t.*)$`)
	}
	s.matches(s.reported("script --header -G"), `\A# ========\n(#.*\n)+ +burn `, `^# event : name = cpu-clock:u, .*sample_freq = 500, .*exclude_kernel = 1`)
	s.reading("script -F +tod -i -").under(`perf record --no-bpf-event -q -N -e cpu-clock:u -o - true | "$@"`).start().exits(125).logs("record with -k")
}

func TestScriptKeepsTheModifiersOfAPipe(t *testing.T) {
	s := begin(t, needHost)
	s.must(os.WriteFile(s.path("piped"), []byte(s.perfSays("record --no-bpf-event -q -o - -c 1 -d -e page-faults:u,minor-faults:k family mark label")), 0o600))
	s.agrees("script -i piped -F tid,time,event,addr,ip", "script -i piped -F tid,time,event,addr,ip", `^.+$`)
	s.matches(s.reported("script -i piped"), `page-faults:u: +[0-9a-f]+ \S+ \(\S+/family\)$`)
}

func TestProbeDeletesTheEventsOfAFile(t *testing.T) {
	s := begin(t, needHost)
	group := s.eventGroup()
	s.compile("gcc -g $src/calc.c -o calc; cp calc other")
	s.probe("-x", "calc", "-a", group+":parse=parse", "-a", group+":note=note").exits(0)
	s.probe("-x", "other", group+":drain=drain").exits(0)
	s.matches(s.probe("-x", "other", "-l", group+":*").exits(0).stdout(), `\A.*:drain .*\n\z`)
	s.matches(s.probe("-x", "other", "-d", group+":parse").exits(125).stderr(), `no probe event matches .* in other`)
	s.matches(s.probe("-x", "./calc", "-d", group+":parse").exits(0).stderr(), `\ARemoved event: \w+:parse\n\z`)
	s.must(os.Remove(s.path("calc")))
	s.matches(s.probe("-x", "./calc", "-d", group+":*").exits(0).stderr(), `\ARemoved event: \w+:note\n\z`)
	s.matches(s.probe("-l", group+":*").exits(0).stdout(), `\A.*:drain .*\n\z`)
}

func TestListAsJSON(t *testing.T) {
	s := begin(t, needAnyKernel)
	type listed struct {
		EventName, EventType string
		Arguments, Fields    []string
	}
	var got []listed
	s.must(json.Unmarshal([]byte(s.reported("list -j dup3 cpu-clock sched_process_exec")), &got))
	got = slices.DeleteFunc(got, func(e listed) bool { return strings.HasPrefix(e.EventName, "syscalls:") })
	if diff := cmp.Diff([]listed{
		{EventName: "dup3", EventType: "Syscall", Arguments: []string{"oldfd", "newfd", "flags"}},
		{EventName: "cpu-clock", EventType: "Software event"},
		{EventName: "sched:sched_process_exec", EventType: "Tracepoint event", Fields: []string{"char[] filename", "pid_t pid", "pid_t old_pid"}},
	}, got); diff != "" {
		t.Error(diff)
	}
}
