package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// timeout ends a run that hangs.
const timeout = 3 * time.Minute

func (b *bench) command(argv []string) (*exec.Cmd, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(b.ctx, timeout)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.WaitDelay = time.Second
	return cmd, cancel
}

// printed runs a command and returns its standard output.
func (b *bench) printed(argv ...string) (string, error) {
	cmd, cancel := b.command(argv)
	defer cancel()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", argv[0], err, &stderr)
	}
	return string(out), nil
}

// cpuAtExit waits for a child to exit and reads its CPU clock before it is
// reaped. Its rusage would include the workload's time.
func cpuAtExit(pid int) (float64, error) {
	var info unix.Siginfo
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT, nil)
	}
	if err != nil {
		return 0, fmt.Errorf("wait: %w", err)
	}
	// The id of the clock is made as in clock_getcpuclockid(3).
	const schedClock = 2
	var ts unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|schedClock), &ts); err != nil {
		return 0, fmt.Errorf("read CPU clock: %w", err)
	}
	return float64(ts.Nano()), nil
}
