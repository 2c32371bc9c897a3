/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Telling the task that woke a thread from one that an interrupt happened to land on. */
#pragma once

#define SERVING_SOFTIRQ 0x100
#define SOFTIRQS_OFF 0xff00 /* one is being served, or they are disabled */
#define NET_RX_SOFTIRQ 3
#define CONTEXT_UNKNOWN (~0u)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct rq {
	int cpu;
};
struct cfs_rq {
	struct rq *rq;
	u64 throttled_clock_pelt_time, throttled_clock_self_time;
};
struct sched_entity {
	u64 sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};
struct task_struct___scheduled {
	struct sched_entity se;
	int on_cpu;
};

#pragma clang attribute pop

/* The bits of the preemption count that say that a hardware interrupt or an NMI is being served. */
const volatile u32 hardirq_mask;
/* On amd64, how far that count lies from the run queue among a CPU's variables; 0 if that is not known. */
const volatile s64 preempt_count_offset;

#if defined(__TARGET_ARCH_x86)

/* A program can name a CPU's variables only if the kernel lists data among its symbols, and many do not. */
static __always_inline u32 preempt_count_of(struct cpu_context *here, struct task_struct *task)
{
	struct task_struct___scheduled *scheduled = (void *)task;

	if (!preempt_count_offset || !bpf_core_field_exists(scheduled->se.cfs_rq))
		return CONTEXT_UNKNOWN;
	if (!here->preempt_count) {
		struct rq *rq = BPF_CORE_READ(scheduled, se.cfs_rq, rq);

		if (!rq || BPF_CORE_READ(rq, cpu) != bpf_get_smp_processor_id())
			return CONTEXT_UNKNOWN;
		WRITE_ONCE(here->preempt_count, (u64)rq + preempt_count_offset);
	}
	/* Any struct that starts with an int will do to read one. */
	return kread(seqcount, READ_ONCE(here->preempt_count), sequence) & 0x7fffffff;
}

#else

struct thread_info___counted {
	u64 preempt_count;
} __attribute__((preserve_access_index));

static __always_inline u32 preempt_count_of(struct cpu_context *here, struct task_struct *task)
{
	return ((struct thread_info___counted *)&task->thread_info)->preempt_count & 0x7fffffff;
}

#endif

/*
 * A packet for this machine is received in a softirq that its sender raises, and runs
 * before it goes on. What that wakes, the sender has woken. Interrupts are off here.
 */
SEC("tp_btf/softirq_raise")
int on_softirq(u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct cpu_context *here = context_here();
	u32 count;

	if (!here)
		return PASS_ON;
	count = preempt_count_of(here, task);
	if ((u32)ctx[0] != NET_RX_SOFTIRQ) {
		if (!(count & SOFTIRQS_OFF))
			here->sender = 0;
	} else if (count & hardirq_mask) {
		here->sender = 0;
		here->tainted = count & SOFTIRQS_OFF && !(count & SERVING_SOFTIRQ);
	} else if (!(count & SERVING_SOFTIRQ)) {
		here->sender = here->tainted ? 0 : (u64)task;
		here->tainted = false;
	}
	return PASS_ON;
}

/* waking_context says whether the current task is the one that ends a sleep. */
static __always_inline enum wait_ending waking_context(struct task_struct *task, const struct sleep *z)
{
	struct cpu_context *here;
	u32 count;

	if (!task->pid)
		return ENDED_BY_INTERRUPT;
	if (!(here = context_here()) || (count = preempt_count_of(here, task)) == CONTEXT_UNKNOWN)
		return ENDED_UNKNOWN;
	if (count & hardirq_mask || (count & SERVING_SOFTIRQ && (here->sender != (u64)task || !z->networked)))
		return ENDED_BY_INTERRUPT;
	return ENDED_BY_TASK;
}

/* name_waker describes the current task; t is its thread, or NULL. Outside our PID namespace its ids are 0. */
static __always_inline void name_waker(struct waker *w, struct task_struct *task, const struct thread *t)
{
	struct shared_state *c;

	put_comm(w->comm, task);
	put_birth(&w->birth, task);
	if (t) {
		w->pid = t->pid;
		w->tid = t->tid;
	} else if ((c = shared_state()) && c->pidns_level) {
		w->pid = id_of(c, BPF_CORE_READ(task, group_leader, thread_pid));
		w->tid = id_of(c, BPF_CORE_READ(task, thread_pid));
	} else {
		w->pid = task->tgid;
		w->tid = task->pid;
	}
}
