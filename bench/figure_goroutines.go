package main

import (
	"bufio"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
)

// goroutinesFigure times stuck on a stripped Go program whose goroutines queue for a mutex.
func (b *bench) goroutinesFigure() error {
	const goroutines = 10000
	if !b.uses(sysreel) {
		return nil
	}
	program := filepath.Join(b.dir, "gojam")
	if err := b.runIn(".", "go", "build", "-ldflags=-s", "-o", program, "./test/testdata/gojam"); err != nil {
		return err
	}
	// In a PID namespace of its own, the search for holders does not depend on what else runs.
	target, cancel := b.command([]string{"sh", "-c", `mount -t proc proc /proc && exec "$0" "$1"`, program, fmt.Sprint(goroutines)})
	target.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	defer cancel()
	if _, err := target.StdinPipe(); err != nil {
		return err
	}
	out, err := target.StdoutPipe()
	if err != nil {
		return err
	}
	if err := target.Start(); err != nil {
		return err
	}
	defer func() { cancel(); _ = target.Wait() }()
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		return fmt.Errorf("start gojam: %w", err)
	}
	var times []float64
	for round := range b.rounds + 1 {
		text, seconds, err := b.runForReport([]string{"nsenter", "-t", fmt.Sprint(target.Process.Pid), "-p", "-m", b.sysreel, "stuck", "1"})
		if err != nil {
			return err
		}
		if round == 0 { // The goroutines may still have been starting.
			continue
		}
		if !strings.Contains(text, fmt.Sprint(goroutines, " wait for the sync.Mutex")) {
			return fmt.Errorf("stuck did not list all goroutines:\n%s", text)
		}
		times = append(times, seconds)
	}
	b.report.judge("`stuck` on 10,000 goroutines", "≤ 1 s", show("%.2f s", median(times)), atMost(median(times), 1))
	return nil
}
