package main

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"syscall"
	"time"
)

const (
	// memoryCalls is the length of the shorter run.
	memoryCalls = 250e3
	// ringsKiB is the size of rings that sysreel is given.
	ringsKiB = 32 << 10
	// flatMiB is how much the peak may grow in a run ten times as long.
	flatMiB = 4
)

// memoryFigure measures sysreel's peak beside its rings.
func (b *bench) memoryFigure() error {
	if !b.uses(sysreel) {
		return nil
	}
	for _, stalled := range []bool{false, true} {
		title := "Memory beside the rings"
		if stalled {
			title += ", reader stalled"
		}
		fmt.Fprintln(os.Stderr, "bench:", strings.ToLower(title))
		n := b.scaled(memoryCalls)
		short, err := b.peak(n, stalled)
		if err != nil {
			return err
		}
		long, err := b.peak(10*n, stalled)
		if err != nil {
			return err
		}
		measured := show("%.1f MiB for %.0f calls, %.1f MiB for ten times that", short, float64(n), long)
		if math.IsNaN(short + long) {
			measured += " (events were lost)"
		}
		b.report.judge(title, fmt.Sprintf("under 64 MiB, and flat (within %d MiB)", flatMiB), measured,
			atMost(max(short, long)/64, 1).and(atMost(long-short, flatMiB)))
	}
	return nil
}

// peak returns sysreel's peak resident memory in MiB, less the rings, over n
// reads; NaN if it lost any. The trace goes to a pipe, which a stalled reader
// leaves alone until the workload is done.
func (b *bench) peak(n int, stalled bool) (float64, error) {
	target, err := read.command(b, n)
	if err != nil {
		return 0, err
	}
	cmd, cancel := b.command(append([]string{b.sysreel, "trace", "--strict", fmt.Sprintf("-m=%dK", ringsKiB), "--"}, target...))
	defer cancel()
	result, resultErr := cmd.StdoutPipe()
	trace, traceErr := cmd.StderrPipe()
	if err := errors.Join(resultErr, traceErr); err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}

	var seen tally
	done := make(chan error)
	go func() {
		if stalled {
			_, _ = bufio.NewReader(result).ReadString('\n') // a failure shows in the exit status
		}
		var err error
		seen, err = tallyTrace(trace)
		done <- err
	}()
	rings, err := watchRings(cmd.Process.Pid, done)
	err = errors.Join(cmd.Wait(), err)
	switch {
	case seen.incomplete:
		return math.NaN(), nil
	case err != nil:
		return 0, fmt.Errorf("%s: %w", cmd, err)
	}
	return float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss-rings) / 1024, nil
}

// watchRings waits for done, and returns how many KiB of a process's resident memory
// were its rings. Kernels differ in whether they count those.
func watchRings(pid int, done <-chan error) (kiB int64, err error) {
	for tick := time.Tick(5 * time.Millisecond); ; {
		select {
		case err := <-done:
			return min(kiB, ringsKiB), err
		case <-tick:
			if kiB < ringsKiB {
				smaps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps", pid)) // it may have exited
				kiB = max(kiB, residentMaps(string(smaps)))
			}
		}
	}
}

// residentMaps adds up the resident KiB of BPF maps in /proc/PID/smaps.
func residentMaps(smaps string) (total int64) {
	for _, mapping := range strings.Split(smaps, "anon_inode:bpf-map\n")[1:] {
		var kiB int64
		_, rest, _ := strings.Cut(mapping, "\nRss:")
		if _, err := fmt.Sscan(rest, &kiB); err == nil {
			total += kiB
		}
	}
	return total
}
