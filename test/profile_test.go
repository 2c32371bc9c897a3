package test

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"testing"

	pprof "github.com/google/pprof/profile"
)

func TestProfileOfATrace(t *testing.T) {
	s := begin(t, needAnyKernel)
	const stacks = `(main;scenario_family;breed|start_thread;worker);outer;inner;chdir;chdir$`
	want := map[string]int{"main;scenario_family;breed;outer;inner;chdir;chdir": 1, "start_thread;worker;outer;inner;chdir;chdir": 1}
	live := s.text("--format=folded", "-o", "-", "-e", "chdir", "stacks", "family").exits(0).stdout()
	if got := s.foldedWeights(live, stacks); !maps.Equal(got, want) {
		t.Errorf("got %v in:\n%s", got, live)
	}

	s.text("record", "-k", "-o", "t.reel", "stacks", "family").exits(0)
	if got := s.foldedWeights(s.reported("trace -i t.reel --format=folded -o - -e chdir"), stacks); !maps.Equal(got, want) {
		t.Errorf("from the reel: %v", got)
	}
	s.matches(s.reported("trace -i t.reel --format=flamegraph -o -"), `<!doctype html|<!DOCTYPE html`, `\["inner","stacks","native"\]`, `\["chdir","\[syscall\]","kernel"\]`)

	// By time, each stack weighs what its calls took.
	total := 0
	calls := s.json("-i", "t.reel", "-e", "chdir").finish().all("chdir")
	for _, o := range calls {
		total += o.number("duration_ns")
	}
	if got := s.foldedWeights(s.reported("trace -i t.reel --format=folded --weight=time -o - -e chdir"), `chdir$`); got["chdir"] != total {
		t.Errorf("got %v, want %d ns", got, total)
	}
	profile, err := pprof.ParseData([]byte(s.reported("trace -i t.reel --format=pprof --weight=time -o - -e chdir")))
	s.must(err)
	sums := [2]int{}
	for _, sample := range profile.Sample {
		sums[0], sums[1] = sums[0]+int(sample.Value[0]), sums[1]+int(sample.Value[1])
		if line := sample.Location[2].Line[0]; line.Function.Name != "inner" || filepath.Base(line.Function.Filename) != "stacks.c" {
			t.Errorf("the caller of chdir is %+v", line.Function)
		}
	}
	if got := fmt.Sprint(sums, profile.SampleType[1].Unit); got != fmt.Sprint([2]int{len(calls), total}, "nanoseconds") {
		t.Errorf("pprof has %s, want %d calls and %d ns", got, len(calls), total)
	}
}

func TestProfileOfFaultsAndProbes(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.matches(s.text("--format=folded", "--no-syscalls", "-F", "min", "stacks", "fault").exits(0).stderr(), `^stacks;_start;.*;scenario_fault;touch;minfault 1$`)
	s.matches(s.text("--format=folded", "--weight=time", "--probe", "inner%return", "stacks", "plain").exits(0).stderr(), `^stacks;.*;outer;.*inner\S* [1-9]\d*$`)
}

func TestProfileOfATraceRefuses(t *testing.T) {
	s := begin(t, needAnyKernel)
	for args, want := range map[string]string{
		"--weight=time":                  "only flamegraph, folded and pprof weigh events",
		"--format=folded --weight=bytes": "want count or time",
		"--format=folded -s":             "no place for a summary",
		"--format=pprof":                 "give -o FILE",
		"record --weight=time":           "is for showing a trace",
	} {
		s.matches(s.reading("trace "+args+" true").exits(125).stderr(), regexp.QuoteMeta(want))
	}
	s.text("record", "-o", "t.reel", "-e", "chdir", "stacks", "plain").exits(0)
	s.matches(s.text("-i", "t.reel", "--format=folded").exits(0).stderr(), `no event has a stack`, `^stacks;chdir 1$`)
}
