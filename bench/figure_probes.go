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

// callerSource is a program that calls hit N times, and prints the nanoseconds of each
// whole batch. The functions named many_* are added to it.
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
	long batches = atol(argv[1]) / BATCH;

	while (batches--) {
		long start = now();

		for (long i = 0; i < BATCH; i++)
			call("a short string", i);
		printf("%ld\n", now() - start);
	}
}
`

// probesFigure checks that many hits are all shown, and times the setting of many probes.
func (b *bench) probesFigure() error {
	if err := b.buildCallers(); err != nil {
		return err
	}
	return errors.Join(b.manyHits(), b.manyProbes())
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
	for _, t := range []*tool{untraced, floor, sysreel, released, perf, bpftrace} {
		if _, err := b.printed("clang-19", fmt.Sprint("-DBATCH=", batch), "-O2", "-g", "-fno-omit-frame-pointer", "-o", b.caller(t), file); err != nil {
			return err
		}
	}
	return nil
}

// calls returns a workload that runs the copy of the program that has no probe.
func calls(name, title string, n int) *workload {
	return &workload{name: name, title: title, n: n, command: func(b *bench, n int) ([]string, error) {
		return []string{b.caller(untraced), strconv.Itoa(n)}, nil
	}}
}

// probing returns a variant of a tool that runs its own copy of the program. start
// returns the tool's command line up to the workload.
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

func (b *bench) sysreelProbing(build *tool, definition string) *tool {
	return b.probing(build, func(out, caller string) []string {
		return build.with("", "-x", caller, "--probe", definition).command(b, out, nil)
	})
}

func (b *bench) bpftraceProbing(function, action string) *tool {
	return b.probing(bpftrace, func(out, caller string) []string {
		return []string{"bpftrace", "-o", out, "-e", fmt.Sprintf("uprobe:%s:%s { %s }", caller, function, action), "-c"}
	})
}

// hitsFigure measures the time that a probe adds to a call.
func (b *bench) hitsFigure() (err error) {
	if err := b.buildCallers(); err != nil {
		return err
	}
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
			// This does not use b.ctx, since the probe must also be deleted after an interrupt.
			err = errors.Join(err, exec.Command("perf", "probe", "-q", "-d", event).Run())
		}()
	}

	empty := b.probing(floor, func(out, _ string) []string { return []string{"sh", "-c", `: >"$0"; exec "$@"`, out} })
	empty.name, empty.lineless = "empty uprobe", true
	ours, old := b.sysreelProbing(sysreel, "hit"), b.sysreelProbing(released, "hit")
	ours.complete, old.complete = true, true
	w := calls("hits", "A function with a string and a number, probed", 100*batch)
	w.calls, w.batched = 1, true
	all, err := b.compare(w, untraced, empty, ours, old,
		b.probing(perf, func(out, _ string) []string { return []string{"perf", "trace", "-o", out, "-e", event, "--"} }),
		b.bpftraceProbing("hit", `printf("%llu %s/%d %s %ld\n", nsecs, comm, tid, str(arg0), arg1);`))
	if err != nil {
		return err
	}
	const title, yardstick = "Added to a probe's hit", "an empty uprobe's"
	b.judgeAdded(title, all, ours, empty, 1.2, yardstick)
	if b.uses(released) {
		b.judgeAdded(title+", released", all, old, empty, noTarget, yardstick)
	}
	return nil
}

func (b *bench) manyHits() error {
	ours, w := b.sysreelProbing(sysreel, "hit"), calls("many hits", "Many hits of one probe", 1e6)
	all, err := b.compare(w, ours)
	if err != nil {
		return err
	}
	n, missing := w.count(b, ours)/batch*batch, math.NaN()
	if all[ours] != nil {
		missing = 0
		for _, s := range all[ours].samples {
			missing = max(missing, math.Abs(float64(n-s.lines)))
		}
	}
	b.report.judge(fmt.Sprintf("%d hits", n), "none lost", show("%.0f missing in the worst run", missing), atMost(missing, 0))
	return nil
}

// emptyUprobe attaches a program that does nothing to hit. It uses a multi-uprobe, which
// is cheaper, if the kernel has those.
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
	title := fmt.Sprintf("%d functions attached and detached", manyFunctions)
	ours, seconds := b.sysreelProbing(sysreel, "many_*"), math.NaN()
	if features.HaveBPFLinkUprobeMulti() == nil {
		all, err := b.compare(calls("many probes", title, 1), ours)
		if err != nil {
			return err
		}
		seconds = all[ours].median(wall) / 1e9
	}
	b.report.judge(title, "under 2 s, with multi-uprobes", show("%.2f s", seconds), atMost(seconds, 2))
	return nil
}
