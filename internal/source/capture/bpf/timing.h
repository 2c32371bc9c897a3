/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What moves the threads' clocks besides the scheduler: births, the results of calls, the sampling timer and the attach. */
#pragma once

#include "clock.h"
#include "sched.h"

#define WAIT_EAGAIN 11
#define WAIT_ETIME 62
#define WAIT_ETIMEDOUT 110

/* time_fork starts the clock of a new thread, which has not run yet. */
static __always_inline void time_fork(struct writer_context *wc, struct task_struct *child)
{
	struct clock *c, *parent;
	struct thread *t;

	if (!timing || !(c = clock_of(child, &t)))
		return;
	name_span(&c->span, child, t);
	stamp_span(&c->span, wc);
	start_clock(c, wc->time, t->in_scope && !t->launching ? CLOCK_RUNNABLE : CLOCK_OFF);
	c->exec_id = exec_id_of(child);
	c->woken_at = c->cpu_time = 0;
	c->busy = false;
	if (!timing_links || !(parent = clock_of(bpf_get_current_task_btf(), &t)))
		return;
	hold_clock(parent, true);
	if (parent->state != CLOCK_OFF) {
		stamp_span(&parent->span, wc);
		resume_clock(parent);
		link_to(parent, c, SPAN_STARTS);
	}
	hold_clock(parent, false);
}

/* time_exit ends the account of the current task. Its clock stays held until the slot has a new thread. */
static __always_inline void time_exit(struct writer_context *wc, struct task_struct *task)
{
	struct thread *t;
	struct clock *c;

	if (!timing || !(c = clock_of(task, &t)))
		return;
	hold_clock(c, true);
	name_span(&c->span, task, t);
	stamp_span(&c->span, wc);
	resume_clock(c);
	stop_clock(c);
}

static __always_inline bool timed_out(const struct clock *c, s64 ret)
{
	return ret == -WAIT_ETIMEDOUT || ret == -WAIT_ETIME || ret == -WAIT_EAGAIN ||
	       (!ret && c->sleep.described.kind >= WAIT_SLEEP);
}

/* conclude_wait completes the open wait of the current task, whose call has just ended. */
__noinline int conclude_wait(struct clock *c, const struct thread *t)
{
	struct pt_regs *regs;
	struct run r;
	u64 key;
	s64 ret;

	if (!c || !t || !timing_run(&r, &c->span.h))
		return 0;
	regs = (struct pt_regs *)bpf_task_pt_regs(r.task);
	ret = result_of(regs, c->sleep.described.abi);
	/* If the kernel has skipped on_exit, the result may be another call's. */
	if (nr_of(regs) != c->sleep.described.nr && t->interrupted != c->sleep.described.nr + 1)
		return 0;
	if (c->wait.ending != ENDED_BY_TASK && timed_out(c, ret))
		c->wait.ending = ENDED_BY_TIMEOUT;
	if (!c->sleep.several || ret <= 0)
		return 0;
	find_ready(&r, c, regs);
	if (!r.s->regs[REG_FILE])
		return 0;
	key = mix(file_fingerprint(r.s), t->tid) | 1;
	if (key != c->ready_key)
		c->ready_key = send_with_items(c, SPAN_NAMES_READY) ? key : 0;
	c->wait.on_ready = c->ready_key;
	return 0;
}

/* time_exec notes the new program of the current task, and starts the clock of the launched command. */
static __always_inline void time_exec(struct writer_context *wc, struct clock *c, struct task_struct *task,
				      struct thread *t)
{
	c->exec_id = exec_id_of(task);
	/* Before adopt_clocks has come by, any thread gets here once. */
	if (task->pid != task->tgid)
		return;
	/* The kernel may have skipped on_exec, and on_enter may not be attached. */
	if (t->launching || t->tid != t->pid)
		note_exec(t, bpf_get_current_task());
	if (t->phase == PHASE_WAITING)
		t->phase = PHASE_SKIPPED;
	if (!review_clock(wc, c, task, t))
		return;
	wind_clock(c);
	send_with_items(c, SPAN_EXECED);
}

/* time_result is part of on_exit. Only a call's result says that it has timed out, or what a poll has found. */
__noinline int time_result(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct writer_context wc;
	struct thread *t;
	struct clock *c = clock_of(task, &t);

	if (!c || (!c->open && c->state <= CLOCK_RUNNING && c->exec_id == exec_id_of(task)) || !begin_writing(&wc, WRITER_EXIT))
		return 0;
	hold_clock(c, true);
	stamp_span(&c->span, &wc);
	resume_clock(c);
	if (c->open) {
		conclude_wait(c, t);
		settle_wait(c);
	}
	if (c->exec_id != exec_id_of(task))
		time_exec(&wc, c, task, t);
	hold_clock(c, false);
	end_writing(&wc, WRITER_EXIT);
	return 0;
}

/* tick samples the stacks of the running thread, from a timer's interrupt. With 0, the kernel makes no sample of its own. */
SEC("perf_event")
int tick(void *ctx)
{
	struct writer_context wc;
	struct thread *t;
	struct clock *c = clock_of(bpf_get_current_task_btf(), &t);

	if (!c || c->busy || c->open || c->state == CLOCK_OFF || !begin_writing(&wc, WRITER_TICK))
		return 0;
	stamp_span(&c->span, &wc);
	resume_clock(c);
	wind_clock(c);
	send_with_items(c, SPAN_SAMPLED);
	end_writing(&wc, WRITER_TICK);
	return 0;
}

static __always_inline bool is_on_cpu(struct task_struct *task)
{
	struct task_struct___scheduled *scheduled = (void *)task;
	u8 low_byte = 0;

	/* The size of the field differs between kernels. */
	if (bpf_core_field_exists(scheduled->on_cpu))
		bpf_probe_read_kernel(&low_byte, 1, (void *)address_of(task) + bpf_core_field_offset(scheduled->on_cpu));
	return low_byte;
}

/* describe_adopted sends the cause for which a task sleeps, without waking it. */
static __always_inline bool describe_adopted(struct writer_context *wc, struct task_struct *task, struct clock *c,
					     const struct thread *t, u32 state)
{
	struct run r = { scratch_at(scratch_index(wc)), task, scratch_index(wc) };
	struct span *span;

	if (!r.s)
		return false;
	find_cause(&r, t, &c->adopted_sleep, state, true);
	span = begin_buffer(r.s, r.index, sizeof(*span));
	*span = (struct span){ .h.flags = SPAN_DESCRIBES, .start = wc->time };
	span->next = c->adopted_sleep.described;
	name_span(span, task, t);
	stamp_span(span, wc);
	add_object(&r, true);
	if (!(task->flags & (PF_KTHREAD | PF_IO_WORKER)))
		add_stacks(&r, REMOTE);
	return output(record_of(r.s), at_most(r.s->len, buffer_size), CLOSING);
}

/* adopt_clocks runs in the tracer after adopt. It starts the clocks of the threads that have not done so themselves. */
SEC("iter.s/task")
int adopt_clocks(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct writer_context wc;
	struct cpu_context *here;
	struct thread *t;
	struct clock *c;
	u32 state;

	if (!task || !(c = clock_of(task, &t)) || READ_ONCE(c->state) != CLOCK_OFF || !t->in_scope || t->launching ||
	    !begin_writing(&wc, WRITER_ATTACH))
		return 0;
	name_span(&c->span, task, t);
	c->exec_id = exec_id_of(task);
	c->cpu_time = cpu_time_of(task);
	c->adopted_at = wc.time;
	state = READ_ONCE(task->__state);
	c->adopted_state = is_on_cpu(task) ? CLOCK_RUNNING : state ? CLOCK_BLOCKED : CLOCK_RUNNABLE;
	if (c->adopted_state != CLOCK_BLOCKED || describe_adopted(&wc, task, c, t, state))
		__sync_val_compare_and_swap(&c->state, CLOCK_OFF, CLOCK_ADOPTED);
	else if ((here = context_here()))
		__sync_fetch_and_add(&here->lost_ends, 1);
	end_writing(&wc, WRITER_ATTACH);
	return 0;
}
