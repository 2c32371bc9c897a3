/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Finding the targets that already run, and what they are blocked in. */
#pragma once

const volatile bool snapshots;

/* The state of the thread that adopt is looking at, for which its stack has no room. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct thread);
} candidate SEC(".maps");

/*
 * snapshot sends the entry of the call that the task sleeps in, without waking
 * it. The task may wake by itself at any moment, so nothing is written to its
 * state but the phase, and that only if none of its own hooks has run.
 */
static __always_inline void snapshot(struct writer_context *wc, struct task_struct *task, struct thread *t, struct call *c)
{
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	const volatile struct plan *plan;
	struct run r = { scratch_at(scratch_index(wc)), task, scratch_index(wc) };
	s32 nr;

	if (!(task->__state & TASK_NORMAL) || task->flags & (PF_KTHREAD | PF_IO_WORKER) || !in_syscall(regs))
		return;
	nr = nr_of(regs);
	c->abi = abi_of(task, nr);
	plan = plan_of(c->abi, nr);
	if (!(plan->flags & PLAN_SELECTED) || !r.s)
		return;
	read_call(c, t, regs, c->abi, nr, plan->flags);
	if (!capture_entry(&r, wc, REMOTE, SENT, ENTRY_BEFORE, t->pid, c, plan->entry, 0, true, NULL))
		return;
	if (__sync_val_compare_and_swap(&t->phase, PHASE_ADOPTED, PHASE_SNAPSHOT) != PHASE_ADOPTED)
		return;
	if (!send_scratch(wc, r.s, CLOSING))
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
	u32 zero = 0;
	struct thread *fresh = bpf_map_lookup_elem(&candidate, &zero), *t;
	struct task_struct *task = ctx->task;
	struct shared_state *c = shared_state();
	bool named;
	struct writer_context wc;

	if (!task || !c || !fresh)
		return 0;
	*fresh = (struct thread){ .phase = PHASE_ADOPTED };
	meet_tracer(c);
	if (task->tgid == c->tracer || task->flags & PF_EXITING || !identify(fresh, c, task))
		return 0;
	fresh->whole_process = requested(fresh->pid, REQUEST_PROCESS);
	named = requested(fresh->tid, REQUEST_THREAD) || fresh->whole_process;
	if (!wide && !named && !(inherit && thread_of(task->real_parent)))
		return 0;
	first_judgement(fresh, task);
	if (!enlist(c, task, fresh))
		return 0;
	/* It may have passed on_gone meanwhile. */
	if (READ_ONCE(task->flags) & PF_EXITING) {
		dismiss(c, task);
		return 0;
	}
	c->adopted++;
	c->adopted_in_scope += fresh->in_scope;

	t = thread_of(task);
	if (t && begin_writing(&wc, WRITER_ATTACH)) {
		announce(&wc, task, t, 0, NULL);
		if (snapshots && t->in_scope)
			snapshot(&wc, task, t, &fresh->call);
		end_writing(&wc, WRITER_ATTACH);
	}
	return 0;
}
