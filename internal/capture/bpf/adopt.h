/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Finding the targets that already run, and what they are blocked in. */
#pragma once

struct wish {
	u32 id;
	u32 is_thread;
};

/* The ids that were asked for. The value says whether one was found. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct wish);
	__type(value, u32);
} wanted SEC(".maps");

static __always_inline bool is_wanted(u32 id, bool is_thread)
{
	struct wish key = { id, is_thread };
	u32 *found = bpf_map_lookup_elem(&wanted, &key);

	if (found)
		*found = true;
	return found;
}

/*
 * snapshot sends the entry of the call that the task sleeps in, without waking
 * it. The task may wake by itself at any moment, so nothing is written to its
 * state but the phase, and that only if none of its own hooks has run.
 */
static __always_inline void snapshot(struct pen *p, struct task_struct *task, struct thread *t)
{
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	const volatile struct plan *plan;
	struct call c = {};
	struct run r;
	s32 nr;

	if (!(task->__state & TASK_NORMAL) || task->flags & (PF_KTHREAD | PF_IO_WORKER) || !in_syscall(regs))
		return;
	nr = nr_of(regs);
	c.abi = abi_of(task, nr);
	plan = plan_of(c.abi, nr);
	if (!(plan->flags & PLAN_SELECTED) || !run_begin(&r, p, task))
		return;
	read_call(&c, t, regs, c.abi, nr, plan->flags);
	if (!capture_entry(&r, p, REMOTE, ENTRY_BEFORE, t->pid, &c, plan) ||
	    __sync_val_compare_and_swap(&t->phase, PHASE_ADOPTED, PHASE_SNAPSHOT) != PHASE_ADOPTED)
		return;
	if (!send_scratch(p, r.s, WAKING))
		__sync_val_compare_and_swap(&t->phase, PHASE_SNAPSHOT, PHASE_SKIPPED);
}

/*
 * adopt runs in the tracer, for each task of its PID namespace. It takes a
 * child only once it has the parent, so the tracer repeats it until it finds
 * no more.
 */
SEC("iter.s/task")
int adopt(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task, *tracer = bpf_get_current_task_btf();
	struct thread fresh = { .phase = PHASE_ADOPTED }, *t;
	struct census *c = the_census();
	bool thread;
	struct pen p;

	if (!task || !c || task->tgid == tracer->tgid || task->flags & PF_EXITING)
		return 0;
	identify(&fresh, task, tracer->thread_pid->level);
	fresh.whole_process = is_wanted(fresh.pid, false);
	thread = is_wanted(fresh.tid, true);
	if (!fresh.whole_process && !thread && !(inherit && thread_of(task->real_parent)))
		return 0;
	if (!enlist(c, task, &fresh))
		return 0;
	/* It may have passed on_gone meanwhile. */
	if (READ_ONCE(task->flags) & PF_EXITING) {
		dismiss(c, task);
		return 0;
	}
	c->adopted++;

	t = thread_of(task);
	if (t && pen_take(&p, WRITER_ATTACH)) {
		snapshot(&p, task, t);
		pen_drop(&p, WRITER_ATTACH);
	}
	return 0;
}
