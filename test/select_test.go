package test

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestSelection(t *testing.T) {
	for _, c := range []struct {
		options string
		only    string // the names of all calls shown, sorted
		with    string // or some that are
		without string // and some that are not
	}{
		{options: "-e openat", only: "openat"},
		{options: "-e openat,nanosleep", only: "nanosleep openat"},
		{options: "-e openat -e nanosleep", only: "nanosleep openat"},
		{options: "-e *sleep", only: "nanosleep"},
		{options: "-e trace=openat,mmap", only: "mmap openat"},
		{options: "-e exit_group", only: "exit_group"},
		{options: "-e %process", only: "execve exit_group"},
		{options: "-e !openat,write", with: "execve mmap nanosleep syscall_999 exit_group", without: "openat write"},
		{options: "-e trace=!*sleep", with: "openat write", without: "nanosleep"},
		{options: "-e %file", with: "execve openat", without: "write mmap nanosleep"},
		{options: "-e file", with: "execve openat write", without: "mmap nanosleep"},
		{options: "-e %memory", with: "brk mmap", without: "openat write"},
	} {
		t.Run(c.options, func(t *testing.T) {
			tr := begin(t, needAnyKernel).json(append(strings.Fields(c.options), "arguments", "common")...).finish()
			shown := map[string]bool{}
			for _, o := range tr.all("type=syscall") {
				shown[o.text("name")] = true
			}
			if got := strings.Join(slices.Sorted(maps.Keys(shown)), " "); c.only != "" && got != c.only {
				t.Errorf("shown: %s; want %s", got, c.only)
			}
			for name := range strings.FieldsSeq(c.with) {
				if !shown[name] {
					t.Errorf("%s is not shown", name)
				}
			}
			for name := range strings.FieldsSeq(c.without) {
				tr.has(0, name)
			}
		})
	}
}

// Calls that are not selected take no room in the rings, so none is lost
// however long the tracer is away.
func TestSelectionHappensInTheKernel(t *testing.T) {
	s := begin(t)
	s.overflow(s.json, "-e", "getpgid").finish().has(0, "getppid")
}

// A successful execveat returns under execve's number.
func TestExecveatIsNotTakenForExecve(t *testing.T) {
	s := begin(t)
	s.json("-e", "execve", "arguments", "exec_at").finish().has(1, "type=syscall")
	s.json("-e", "execve,execveat", "arguments", "exec_at").finish().has(1, "execve").has(1, "execveat ret=0")
}
