// Command vm runs the end-to-end tests, or a shell command, on Debian's kernels
// under QEMU's software emulation. It needs no privilege. Its exit status is
// that of the first guest that failed, or 125 for an error of its own.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	statusOwnError = 125
	endToEnd       = "sysreel/test"
)

// A job is what to do in each guest.
type job struct {
	shell      string // a command; if empty, the tests of pkg run
	pkg        string
	run        string
	count      int
	verbose    bool
	files      []string
	timeout    time.Duration
	full       bool   // ignore each guest's focus
	containers bool   // make the guest fit for a container runtime
	boot       string // further kernel parameters
	parallel   int

	scratch string   // a directory that is removed at the end
	fills   sync.Map // by architecture; see commonFiles
}

func main() {
	var j job
	names := flag.String("guest", "", "`names` of guests, with commas (default "+strings.Join(guestNames(), ",")+")")
	flag.StringVar(&j.shell, "sh", "", "run this shell `command`, with sysreel and the test programs on PATH, in place of the tests")
	flag.StringVar(&j.pkg, "pkg", endToEnd, "the `package` whose tests run")
	flag.StringVar(&j.run, "run", "", "run only the tests that match this `pattern`")
	flag.BoolVar(&j.full, "full", false, "run all tests also in the guests that by default run only those that bear on them")
	flag.StringVar(&j.boot, "append", "", "boot with these further kernel `parameters`, such as preempt=full")
	flag.BoolVar(&j.containers, "containers", false, "give the guest 5 GiB of memory, and a root from which runc can pivot")
	flag.IntVar(&j.parallel, "parallel", runtime.NumCPU(), "run up to `n` guests at once")
	flag.IntVar(&j.count, "count", 1, "run each test `n` times")
	flag.BoolVar(&j.verbose, "v", false, "name each test as it runs")
	flag.DurationVar(&j.timeout, "timeout", 45*time.Minute, "give a guest up after this `time`")
	flag.Func("with", "copy this `file` to the guest's PATH, with the libraries that it needs; may be repeated", func(file string) error {
		j.files = append(j.files, file)
		return nil
	})
	flag.Parse()

	chosen, err := choose(*names)
	if err == nil && flag.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q; pass a command with -sh", flag.Arg(0))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "vm:", err)
		os.Exit(statusOwnError)
	}
	os.Exit(runAll(chosen, &j))
}

func choose(names string) ([]guest, error) {
	if names == "" {
		return guests, nil
	}
	var chosen []guest
	for name := range strings.SplitSeq(names, ",") {
		i := slices.Index(guestNames(), name)
		if i < 0 {
			return nil, fmt.Errorf("no guest %q; there are %s", name, strings.Join(guestNames(), ", "))
		}
		chosen = append(chosen, guests[i])
	}
	return chosen, nil
}

func runAll(chosen []guest, j *job) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	var err error
	if j.scratch, err = os.MkdirTemp("", "sysreel-vm-"); err != nil {
		fmt.Fprintln(os.Stderr, "vm:", err)
		return statusOwnError
	}
	defer os.RemoveAll(j.scratch)

	turns := make(chan struct{}, max(j.parallel, 1))
	statuses, failures := make([]int, len(chosen)), make([][]string, len(chosen))
	var wg sync.WaitGroup
	for i, g := range chosen {
		prefix := ""
		if len(chosen) > 1 {
			prefix = fmt.Sprintf("%-12s | ", g.name)
		}
		turns <- struct{}{}
		wg.Go(func() {
			defer func() { <-turns }()
			start := time.Now()
			inFailure := false
			status, err := g.do(ctx, j, func(line string) {
				fmt.Println(prefix + line)
				fails := strings.Contains(line, "--- FAIL: ")
				if fails || inFailure {
					failures[i] = append(failures[i], prefix+line)
				}
				inFailure = fails
			})
			if err != nil {
				fmt.Fprintf(os.Stderr, "vm: %s: %v\n", g.name, err)
				status = statusOwnError
			} else {
				fmt.Fprintf(os.Stderr, "vm: %s: exit status %d after %.0f s\n", g.name, status, time.Since(start).Seconds())
			}
			statuses[i] = status
		})
	}
	wg.Wait()
	// The other guests' output would bury the failed tests, so each is named again with its first message.
	for _, line := range slices.Concat(failures...) {
		fmt.Printf("vm: %.300s\n", line)
	}
	for _, status := range statuses {
		if status != 0 {
			return status
		}
	}
	return 0
}
