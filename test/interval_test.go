package test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// periods returns the trace's periods, having checked that each begins where the last ended.
func (t *trace) periods(length int) []object {
	t.Helper()
	all := t.all("type=period")
	for i, p := range all {
		if p.number("period") != i || p.number("time_ns") != all[0].number("time_ns")+i*length || i < len(all)-1 && p.number("duration_ns") != length {
			t.Errorf("period %d is %s", i, p.line)
		}
	}
	return all
}

// sum adds up a number of the objects that match.
func (t *trace) sum(terms, path string) (sum int) {
	for _, o := range t.all(terms) {
		sum += o.number(path)
	}
	return sum
}

func TestIntervalGoesOnWhileNothingHappens(t *testing.T) {
	eachSummary(t, func(s *scene, option string) {
		calls := scaled(50000, 5000)
		target := s.target("load", "mixed", fmt.Sprint(calls))
		sysreel := s.json(option, "--interval", "20ms", "--histogram", "-e", "getppid", "-p", target.id()).attached().shows("type=period period=2")
		target.step().says("done")
		sysreel.until("every call to be in a period", func() bool { return sysreel.trace().sum("type=summary", "syscalls.0.calls") >= calls })
		tr := sysreel.signal(syscall.SIGINT).summed().has(0, "type=summary period=1").has(1, fmt.Sprint("type=end events=", calls))
		if tr.periods(20e6); tr.sum("type=summary", "syscalls.0.calls") != calls {
			s.Errorf("the periods have %d calls, want %d", tr.sum("type=summary", "syscalls.0.calls"), calls)
		}
		target.step().exits(0)
	})
}

func TestIntervalOfAReplay(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.text("record", "filters", "sleeps").exits(0)
	whole, parts := s.json("-i", "trace.reel").finish(), s.json("-i", "trace.reel", "-c", "--digest=exec", "--interval=30ms").summed()
	periods := parts.periods(30e6)
	for i, p := range periods {
		within := slices.DeleteFunc(whole.all("nanosleep"), func(o object) bool {
			return (o.number("time_ns")+o.number("duration_ns")-periods[0].number("time_ns"))/30e6 != i
		})
		if got := parts.one(fmt.Sprint("type=summary period=", i)).rows()["nanosleep"].number("calls"); got != len(within) {
			t.Errorf("%d calls ended in %s, and its summary has %d", len(within), p.line, got)
		}
	}
	parts.has(len(periods), "type=digest").has(1, "type=process ended=true code=0")
	text := s.text("-i", "trace.reel", "-s", "--interval=30ms").exits(0).stderr()
	if s.matches(text, `^=== 0\.030 s to 0\.060 s, until [-\d]+ [:\d]+ ===$`, `^ none$`); strings.Count(text, "\n=== ") != len(periods) || len(periods) < 7 {
		t.Errorf("want %d periods, at least 7:\n%s", len(periods), text)
	}
}

func TestIntervalRefusals(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.text("record", "--sched", "true").exits(0)
	for flags, want := range map[string]string{
		"--interval 1s true":                     `--interval.*add -s or --digest`,
		"-s --interval 1us true":                 `--interval.*at least 10ms`,
		"record --interval 1s true":              `--interval`,
		"-i trace.reel -s --sched --interval 1s": `--sched.*only for the whole trace`,
	} {
		s.matches(s.text(strings.Fields(flags)...).exits(125).stderr(), want)
	}
}
