package main

import (
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// offCPUScript adds up the command's time off the CPU by kernel stack, as offcputime does.
const offCPUScript = `
tracepoint:sched:sched_switch {
	if (pid == cpid) { @since[tid] = nsecs; @stack[tid] = kstack; }
	$since = @since[args->next_pid];
	if ($since) { @off[@stack[args->next_pid]] = sum(nsecs - $since); delete(@since[args->next_pid]); }
}
END { clear(@since); clear(@stack); }`

// schedEvents are those of perf sched record, which itself would watch the whole machine.
const schedEvents = "sched:sched_switch,sched:sched_stat_runtime,sched:sched_waking,sched:sched_wakeup_new,sched:sched_process_fork,sched:sched_migrate_task"

// timeFigure measures what --digest=time adds to a context switch, beside two other ways to
// learn where threads wait.
func (b *bench) timeFigure() error {
	ours := sysreel.with("sysreel --digest=time", "--digest=time")
	perfSched := &tool{name: "perf, with the events of sched record", slow: true, lineless: true, base: perf, command: func(_ *bench, out string, target []string) []string {
		return append([]string{"perf", "record", "-q", "-N", "-B", "--no-bpf-event", "-R", "-m", "1024", "-c", "1", "-e", schedEvents, "-o", out, "--"}, target...)
	}}
	offCPU := &tool{name: "bpftrace, off-CPU time", slow: true, base: bpftrace, command: func(_ *bench, out string, target []string) []string {
		return []string{"bpftrace", "-o", out, "-e", offCPUScript, "-c", strings.Join(target, " ")}
	}}
	rivals := b.chosen(untraced, ours, perfSched, offCPU)
	judge := func(title string, all results) {
		added, least := all.added, math.NaN()
		if peers := slices.DeleteFunc([]float64{added(perfSched), added(offCPU)}, func(ns float64) bool { return !(ns > 0) }); len(peers) > 0 {
			least = slices.Min(peers)
		}
		b.judgeRatio(title, added(ours)/least, 0.5, "the better peer's", show("%.0f ns, against %.0f", added(ours), least), all[ours])
	}

	all, err := b.compare(&workload{name: "pingpong", title: "A pipe ping-pong; a call here is a switch", n: 100 * batch, batched: true, command: load("pingpong")}, rivals...)
	if err != nil {
		return err
	}
	judge("Time added to a switch by `--digest=time`: pipe ping-pong", all)

	// With one client, the server sleeps and is woken once for each request.
	lonely := redis
	lonely.title, lonely.client = "redis-server with one client", func(b *bench, _ *tool, port string) []string {
		return []string{filepath.Join(b.bin, "load"), "redis", strconv.Itoa(b.scaled(20000)), port}
	}
	lonely.rate = regexp.MustCompile(`rate ([\d.]+)`)
	// On one CPU, a request takes what the server and the client spend on it, and no time to wake a CPU.
	unpin, err := pin()
	if err != nil {
		return err
	}
	defer unpin()
	if all, err = b.inRounds(lonely.title, rivals, func(t *tool) (sample, error) {
		one, err := b.serve(lonely, t)
		one.call = 1e9 / one.rate
		return one, err
	}); err != nil {
		return err
	}
	table := b.report.table(lonely.title, "Tool", "A request, ns", "Added, ns")
	for _, t := range rivals {
		table.add(t.name, show("%.0f", all[t].perCall()), show("%.0f", all.added(t))+all[t].voided())
	}
	judge("Time added to a request by `--digest=time`: Redis", all)
	return nil
}
