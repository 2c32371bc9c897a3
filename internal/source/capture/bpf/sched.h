/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The hooks that move the threads' clocks on. Those of the scheduler run with interrupts
 * off, so they are not preempted on any kernel, and share one writer. The exception is a
 * task that wakes itself: a wake-up that interrupts it there is skipped, and its wait
 * lasts until the thread runs, with no waker.
 */
#pragma once

#include "cause.h"
#include "waker.h"

#define MAX_COMMAND_LINE 256

/* Each CPU has a scratch for WRITER_SCHED and one for WRITER_TICK. This is the index of CPU 0's first. */
const volatile u32 first_timing_scratch;

static __always_inline bool timing_run(struct run *r, const struct header *h)
{
	struct writer_context wc = { .cpu = h->cpu, .writer = h->writer };

	if (wc.writer == WRITER_EXIT)
		return own_run(r, scratch_index(&wc));
	return own_run(r, first_timing_scratch + 2 * wc.cpu + (wc.writer == WRITER_TICK));
}

/* send_with_items sends the span of the current task with the items that the flags ask for. */
__noinline int send_with_items(struct clock *c, u32 flags)
{
	struct span *span;
	struct run r;
	bool sent;

	if (!c || !timing_run(&r, &c->span.h))
		return false;
	span = begin_buffer(r.s, r.index, sizeof(*span));
	*span = c->span;
	span->h.flags = flags | c->mixed * SPAN_MIXED;
	span->next = c->sleep.described;
	if (flags & (SPAN_DESCRIBES | SPAN_NAMES_READY))
		add_object(&r, false);
	if (flags & (SPAN_DESCRIBES | SPAN_SAMPLED) && !(r.task->flags & (PF_KTHREAD | PF_IO_WORKER)))
		add_stacks(&r, OWN);
	if (flags & SPAN_EXECED) {
		struct mm_struct *mm = r.task->mm;

		r.s->item_flags = 0;
		copy_bytes(r.s, NULL, mm->arg_start, mm->arg_end - mm->arg_start, MAX_COMMAND_LINE);
	}
	sent = output(record_of(r.s), at_most(r.s->len, buffer_size), OPENING);
	/* A path counts as sent only if its record went out. */
	r.s->epoch += !sent;
	next_span(c, sent);
	return sent;
}

/* throttled_so_far returns for how long a cgroup's run queue on one CPU has been throttled. */
static __always_inline u64 throttled_so_far(u64 queue)
{
	if (bpf_core_field_exists(struct cfs_rq, throttled_clock_self_time))
		return kread(cfs_rq, queue, throttled_clock_self_time);
	if (bpf_core_field_exists(struct cfs_rq, throttled_clock_pelt_time))
		return kread(cfs_rq, queue, throttled_clock_pelt_time);
	return 0;
}

/* join_queue notes that a thread waits for a CPU from now on. */
static __always_inline void join_queue(struct clock *c, struct task_struct *task)
{
	struct task_struct___scheduled *scheduled = (void *)task;

	if (!bpf_core_field_exists(scheduled->se.cfs_rq))
		return;
	WRITE_ONCE(c->queue, (u64)scheduled->se.cfs_rq);
	c->queue_throttled = throttled_so_far(READ_ONCE(c->queue));
}

/* end_sleep fills in the wait of a thread that has slept, and returns for how long it has been runnable since. */
static __always_inline u64 end_sleep(struct clock *c, u64 away)
{
	struct share *w = &c->wait;
	/* A waker can come just before the switch, when the thread has already decided to sleep. */
	u64 woken_at = c->woken_at, asleep = woken_at ? elapsed(c->since, woken_at) : away;

	asleep = asleep < away ? asleep : away;
	if (!c->described) {
		w->unexplained = asleep;
		return away - asleep;
	}
	w->blocked = asleep;
	w->waits = 1;
	w->ending = woken_at ? c->woken_how : ENDED_UNKNOWN;
	w->waker = c->woken_by;
	w->on_ready = false;
	c->open = c->sleep.in_call && (c->sleep.several || w->ending != ENDED_BY_TASK);
	return away - asleep;
}

/* switch_in is for a thread whose clock runs. */
__noinline int switch_in(struct clock *c)
{
	u64 away, queued, throttled = 0;

	if (!c)
		return 0;
	take_over(c);
	queued = away = elapsed(c->since, c->span.h.time);
	if (c->state == CLOCK_BLOCKED)
		queued = end_sleep(c, away);
	if (c->queue)
		throttled = throttled_so_far(c->queue) - c->queue_throttled;
	throttled = throttled < queued ? throttled : queued;
	c->wait.throttled += throttled;
	c->wait.runnable += queued - throttled;
	c->state = CLOCK_RUNNING;
	c->since += away;
	c->woken_at = c->queue = 0;
	if (!c->open)
		settle_wait(c);
	return 0;
}

static __always_inline u64 cpu_time_of(struct task_struct *task)
{
	return ((struct task_struct___scheduled *)task)->se.sum_exec_runtime;
}

/* catch_up_clock is for a running thread whose return to a CPU no hook has seen. The kernel knows for how long it has run since. */
__noinline int catch_up_clock(struct clock *c)
{
	u64 ran;

	if (!c)
		return 0;
	take_over(c);
	if (c->state != CLOCK_BLOCKED && c->state != CLOCK_RUNNABLE)
		return 0;
	ran = elapsed(c->cpu_time, cpu_time_of(bpf_get_current_task_btf()));
	c->span.h.time -= ran;
	switch_in(c);
	c->span.h.time += ran;
	return 0;
}

/* resume_clock comes after stamp_span in each hook that runs in the thread itself. */
static __always_inline void resume_clock(struct clock *c)
{
	if (c->state != CLOCK_RUNNING)
		catch_up_clock(c);
}

/* still_in_scope is in_scope for the current task. As a function of its own, it keeps its large frame out of other chains of calls. */
__noinline int still_in_scope(struct thread *t, u32 cpu, u64 time, u32 writer)
{
	struct writer_context wc = { bpf_map_lookup_elem(&cpus, &cpu), time, cpu, writer };

	return t && wc.state && in_scope(&wc, bpf_get_current_task_btf(), t);
}

/* review_clock starts or stops the clock of the current task as it is in scope, and reports whether it runs. */
static __always_inline bool review_clock(struct writer_context *wc, struct clock *c, struct task_struct *task,
					 struct thread *t)
{
	bool wanted = !t->launching && (!scoped || still_in_scope(t, wc->cpu, wc->time, wc->writer));

	name_span(&c->span, task, t);
	stamp_span(&c->span, wc);
	resume_clock(c);
	if (!wanted)
		stop_clock(c);
	else if (c->state == CLOCK_OFF)
		start_clock(c, wc->time, CLOCK_RUNNING);
	return wanted;
}

/* find_own_cause is find_cause for the current task. It reports whether the reader has that cause already. */
__noinline int find_own_cause(struct clock *c, const struct thread *t, u32 state)
{
	struct run r;
	u64 known;

	if (!c || !t || !timing_run(&r, &c->span.h))
		return false;
	known = c->described ? c->sleep.key : 0;
	find_cause(&r, t, &c->sleep, state, false);
	return known && known == c->sleep.key;
}

/* switch_out has a state of 0 for a thread that can go on running. */
static __always_inline void switch_out(struct clock *c, struct task_struct *task, const struct thread *t, u32 state)
{
	bool stacks = user_frames || stack_bytes;

	c->cpu_time = cpu_time_of(task);
	if (!state)
		join_queue(c, task);
	if (!state && c->open) {
		c->wait.running += elapsed(c->since, c->span.h.time);
		c->since = c->span.h.time;
		c->state = CLOCK_RUNNABLE;
		return;
	}
	wind_clock(c);
	c->state = state ? CLOCK_BLOCKED : CLOCK_RUNNABLE;
	if ((state || stacks) && (!find_own_cause(c, t, state) || stacks))
		c->described = send_with_items(c, SPAN_DESCRIBES);
	else if (timing_exactly || c->span.share.blocked >= LONG_WAIT || c->since - c->span.start >= SPAN_LIMIT)
		send_span(c, 0);
}

SEC("tp_btf/sched_switch")
int on_switch(u64 *ctx)
{
	struct task_struct *prev = (void *)ctx[1], *next = (void *)ctx[2];
	struct thread *leaving = NULL, *coming = NULL;
	struct clock *out = clock_of(prev, &leaving), *in = clock_of(next, &coming);
	struct writer_context wc;

	/* The compiler would join the two tests by an operation on pointers, which the verifier forbids. */
	if ((!out && !pinned(in)) || !begin_writing(&wc, WRITER_SCHED))
		return PASS_ON;
	/* The state that the tracepoint is given can be stale: a pending signal keeps a task runnable. */
	if (out && leaving && !out->busy && review_clock(&wc, out, prev, leaving))
		switch_out(out, prev, leaving, (u8)ctx[0] ? 0 : READ_ONCE(prev->__state));
	if (in && coming && !in->busy) {
		stamp_span(&in->span, &wc);
		if (in->state != CLOCK_OFF) {
			switch_in(in);
		} else if (coming->in_scope && !coming->launching) {
			name_span(&in->span, next, coming);
			start_clock(in, wc.time, CLOCK_RUNNING);
			in->woken_at = 0;
		}
	}
	end_writing(&wc, WRITER_SCHED);
	return PASS_ON;
}

/* Unlike sched_wakeup, this always runs on the waker's CPU. */
SEC("tp_btf/sched_waking")
int on_waking(u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf(), *woken = (void *)ctx[0];
	struct thread *t = NULL;
	struct clock *c = clock_of(woken, &t), *own = NULL;
	struct writer_context wc;
	struct sleep *z;

	/* A task that wakes itself has not slept, and may have interrupts on. */
	if (!c || woken->pid == task->pid || !begin_writing(&wc, WRITER_SCHED))
		return PASS_ON;
	z = c->state == CLOCK_ADOPTED ? &c->adopted_sleep : &c->sleep;
	c->ready_file = 0;
	if (z->epoll)
		note_ready(c, z->epoll);
	c->woken_how = waking_context(task, z);
	if (c->woken_how == ENDED_BY_TASK) {
		own = clock_of(task, &t);
		name_waker(&c->woken_by, task, own ? t : NULL);
	} else {
		c->woken_by = (struct waker){};
	}
	join_queue(c, woken);
	c->woken_at = wc.time;
	if (timing_links && own && !own->busy && own->state != CLOCK_OFF && c->state == CLOCK_BLOCKED &&
	    elapsed(c->since, wc.time) >= LONG_WAIT) {
		stamp_span(&own->span, &wc);
		resume_clock(own);
		link_to(own, c, 0);
	}
	end_writing(&wc, WRITER_SCHED);
	return PASS_ON;
}
