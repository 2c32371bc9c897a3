package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
)

// workload is a command that does something n times.
type workload struct {
	name, title string
	n           int
	// fewer divides n for the tools that would take too long.
	fewer map[*tool]int
	// calls is how many syscalls it makes for each of n, where that is known.
	calls int
	// batched says that it prints the nanoseconds of each batch of calls. Such a
	// workload runs on one CPU with its tracer.
	batched bool
	command func(b *bench, n int) ([]string, error)
}

func (w *workload) String() string { return w.name }

func (w *workload) titled(title string) *workload {
	changed := *w
	changed.title = title
	return &changed
}

// long is a loop of a million calls, free to run on any CPU.
func (w *workload) long() *workload {
	changed := w.titled(w.title + ", on any CPU")
	changed.n, changed.fewer, changed.batched = 1e6, fewerCalls, false
	return changed
}

// count returns how many times the workload does its thing under a tool.
func (w *workload) count(b *bench, t *tool) int {
	n := b.scaled(w.n / max(1, w.fewer[t.plain()]))
	if w.batched {
		return (n + batch - 1) / batch * batch
	}
	return n
}

var (
	fewerCalls   = map[*tool]int{perf: 20, strace: 50, bpftrace: 10}
	fewerBatches = map[*tool]int{strace: 5}

	getppid = &workload{name: "getppid", title: "A `getppid` loop", n: 100 * batch, fewer: fewerBatches, calls: 1, batched: true, command: load("getppid")}
	read    = &workload{name: "read", title: "A loop that reads 64 bytes", n: 100 * batch, fewer: fewerBatches, calls: 1, batched: true, command: load("read")}
	dd      = &workload{name: "dd", title: "`dd bs=1`", n: 250e3, fewer: map[*tool]int{strace: 10}, calls: 2, command: ddCommand}
	find    = &workload{name: "find", title: "`find`, with a `stat` of each file", n: 50e3, command: findCommand}
	threads = &workload{name: "threads", title: "8 busy threads", n: 1e6, fewer: fewerCalls, calls: 1, command: load("threads")}
	spawn   = &workload{name: "spawn", title: "Short processes", n: 2000, fewer: map[*tool]int{strace: 4}, command: load("spawn")}

	workloads = []*workload{getppid, read, dd, find, threads, spawn}

	nothing = &workload{name: "true", title: "`true`", n: 1, command: func(*bench, int) ([]string, error) { return installed("true") }}
)

// among leaves out the workloads that -workloads does not name.
func (b *bench) among(workloads ...*workload) []*workload {
	return slices.DeleteFunc(workloads, func(w *workload) bool { return !slices.Contains(b.workloads, w) })
}

func load(name string) func(*bench, int) ([]string, error) {
	return func(b *bench, n int) ([]string, error) {
		return []string{filepath.Join(b.bin, "load"), name, strconv.Itoa(n)}, nil
	}
}

// installed returns a command line with the program's whole path, so that no
// tool is timed searching for it.
func installed(program string, args ...string) ([]string, error) {
	path, err := exec.LookPath(program)
	return append([]string{path}, args...), err
}

func ddCommand(_ *bench, n int) ([]string, error) {
	return installed("dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count="+strconv.Itoa(n), "status=none")
}

func findCommand(b *bench, n int) ([]string, error) {
	root := filepath.Join(b.dir, "tree")
	if _, err := os.Stat(root); err != nil {
		if err := makeTree(root, n); err != nil {
			return nil, err
		}
	}
	return installed("find", root, "-size", "+1M")
}

func makeTree(root string, files int) error {
	const perDirectory = 25
	for i := range files {
		leaf := i / perDirectory
		dir := fmt.Sprintf("%s/module%d/package%d", root, leaf/perDirectory, leaf%perDirectory)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(fmt.Sprintf("%s/file%d.c", dir, i), nil, 0o600); err != nil {
			return err
		}
	}
	return nil
}
