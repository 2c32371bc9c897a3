package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/link"
)

// manyFunctions is how many are probed at once.
const manyFunctions = 500

// callerSource is a program that calls hit N times, and prints how many nanoseconds
// that took. The functions named many_* are added to it.
const callerSource = `
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define PROBED __attribute__((noinline, used))

PROBED long hit(const char *text, long n)
{
	return text[n & 3] + n;
}

static long now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000 + t.tv_nsec;
}

int main(int argc, char **argv)
{
	long (*volatile call)(const char *, long) = hit;
	long n = atol(argv[1]), start = now();

	for (long i = 0; i < n; i++)
		call("a short string", i);
	printf("%ld\n", now() - start);
}
`

// probesFigure measures the cost of a hit, and of setting many probes.
func (b *bench) probesFigure() error {
	if err := b.buildCallers(); err != nil {
		return err
	}
	return errors.Join(b.hitCost(), b.manyProbes())
}

// caller is a tool's own copy of the program, so that it pays for no other's probe.
func (b *bench) caller(t *tool) string { return filepath.Join(b.dir, "caller_"+t.name) }

func (b *bench) buildCallers() error {
	var source strings.Builder
	source.WriteString(callerSource)
	for i := range manyFunctions {
		fmt.Fprintf(&source, "PROBED long many_%d(long n) { return n * %[1]d + 1; }\n", i)
	}
	file := filepath.Join(b.dir, "caller.c")
	if err := os.WriteFile(file, []byte(source.String()), 0o600); err != nil {
		return err
	}
	for _, t := range []*tool{untraced, floor, sysreel, perf, bpftrace} {
		if _, err := b.printed("clang-19", "-O2", "-g", "-fno-omit-frame-pointer", "-o", b.caller(t), file); err != nil {
			return err
		}
	}
	return nil
}

// calls is the workload of untraced's copy.
func calls(name, title string, n int) *workload {
	return &workload{name: name, title: title, n: n, command: func(b *bench, n int) ([]string, error) {
		return []string{b.caller(untraced), strconv.Itoa(n)}, nil
	}}
}

// probing returns a variant of a tool that runs its own copy, after the words that start gives it.
func (b *bench) probing(base *tool, start func(out, caller string) []string) *tool {
	return &tool{name: base.name, slow: base.slow, base: base, command: func(_ *bench, out string, target []string) []string {
		if target[0] == b.caller(untraced) {
			target = slices.Concat([]string{b.caller(base)}, target[1:])
		}
		if base == bpftrace {
			target = []string{strings.Join(target, " ")}
		}
		return append(start(out, b.caller(base)), target...)
	}}
}

func (b *bench) sysreelProbing(definition string) *tool {
	return b.probing(sysreel, func(out, caller string) []string {
		return []string{b.sysreel, "trace", "--strict", "-o", out, "-x", caller, "--probe", definition, "--"}
	})
}

func (b *bench) bpftraceProbing(function, action string) *tool {
	return b.probing(bpftrace, func(out, caller string) []string {
		return []string{"bpftrace", "-o", out, "-e", fmt.Sprintf("uprobe:%s:%s { %s }", caller, function, action), "-c"}
	})
}

func (b *bench) hitCost() (err error) {
	probe, err := emptyUprobe(b.caller(floor))
	if err != nil {
		return fmt.Errorf("set an empty uprobe: %w", err)
	}
	defer probe.Close()
	event := fmt.Sprintf("sysreel_bench_%d:hit", os.Getpid())
	if b.uses(perf) {
		if _, err := b.printed("perf", "--buildid-dir", b.dir, "probe", "-x", b.caller(perf), event+"=hit text:string n"); err != nil {
			return err
		}
		defer func() {
			// Even after an interrupt, which ends b.ctx.
			err = errors.Join(err, exec.Command("perf", "probe", "-q", "-d", event).Run())
		}()
	}

	empty := b.probing(floor, func(out, _ string) []string { return []string{"sh", "-c", `: >"$0"; exec "$@"`, out} })
	empty.name = "empty uprobe"
	ours := b.sysreelProbing("hit")
	w := calls("hits", "A function with a string and a number, probed", 1e6)
	w.calls, w.timed, w.fewer = 1, true, map[*tool]int{perf: 10, bpftrace: 10}
	all, err := b.compare(w, b.chosen([]*tool{untraced, empty, ours,
		b.probing(perf, func(out, _ string) []string { return []string{"perf", "trace", "-o", out, "-e", event, "--"} }),
		b.bpftraceProbing("hit", `printf("%llu %s/%d %s %ld\n", nsecs, comm, tid, str(arg0), arg1);`),
	}), min(b.repeats, 3))
	if err != nil {
		return err
	}
	b.judgeAdded("Time added to a probed call; the floor is an empty uprobe", all[untraced], all[ours], all[empty], 1.2)

	n, missing := b.scaled(w.n), math.NaN()
	if all[ours] != nil {
		missing = 0
		for _, s := range all[ours].samples {
			missing = max(missing, math.Abs(float64(n-s.lines)))
		}
	}
	b.report.judge(fmt.Sprintf("%d hits", n), "none lost", show("%.0f missing in the worst run", missing), atMost(missing, 0))
	return nil
}

// emptyUprobe sets a program that does nothing at hit, in the cheaper way where there are two.
func emptyUprobe(path string) (link.Link, error) {
	spec := ebpf.ProgramSpec{Type: ebpf.Kprobe, Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()}}
	multi := features.HaveBPFLinkUprobeMulti() == nil
	if multi {
		spec.AttachType = ebpf.AttachTraceUprobeMulti
	}
	program, err := ebpf.NewProgram(&spec)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	file, err := link.OpenExecutable(path)
	if err != nil {
		return nil, err
	}
	if multi {
		return file.UprobeMulti([]string{"hit"}, program, nil)
	}
	return file.Uprobe("hit", program, nil)
}

// manyProbes times a whole run that has many probes and no hit.
func (b *bench) manyProbes() error {
	title := fmt.Sprintf("%d functions probed and let go", manyFunctions)
	ours, wall := b.sysreelProbing("many_*"), math.NaN()
	if features.HaveBPFLinkUprobeMulti() == nil {
		all, err := b.compare(calls("many probes", title, 1), b.chosen([]*tool{ours}), b.repeats)
		if err != nil {
			return err
		}
		wall = all[ours].wall() / 1e9
	}
	b.report.judge(title, "under 2 s, with multi-uprobes", show("%.2f s", wall), atMost(wall, 2))
	return nil
}
