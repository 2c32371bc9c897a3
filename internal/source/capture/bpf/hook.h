/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The two ways in which a program can be attached to a tracepoint.
 *
 * A BTF tracepoint is the cheaper. But a recent kernel can preempt a task inside
 * its program, and then skips that program for every other task on the CPU. A
 * classic tracepoint runs its programs with preemption off. It gives them the
 * event's record in place of the tracepoint's arguments.
 *
 * Each program is written once. The loader sets its type and the constants below,
 * and the verifier removes the code for the other type.
 */
#pragma once

const volatile bool classic_calls;  /* sys_enter and sys_exit */
const volatile bool classic_others; /* the hooks of tasks and of io_uring */
const volatile bool classic_rename; /* only where its record names the task */

/*
 * What every program returns. With 0, a classic tracepoint would withhold the
 * event from all other tracers.
 */
#define PASS_ON 1

/*
 * The verifier wants a constant offset for each read of the context, so the
 * compiler must not merge the reads for the two types.
 */
#define pinned(read)                                                                               \
	({                                                                                         \
		typeof(read) value_ = (read);                                                      \
		barrier_var(value_);                                                               \
		value_;                                                                            \
	})
#define classic_field(ctx, event, field) pinned(((struct trace_event_raw_##event *)(ctx))->field)
#define argument(ctx, n) pinned((ctx)[n])

/* Classic tracepoints need these, and can call them from Linux 6.12. */
extern struct task_struct *bpf_task_from_pid(s32 pid) __ksym __weak;
extern void bpf_task_release(struct task_struct *task) __ksym __weak;
