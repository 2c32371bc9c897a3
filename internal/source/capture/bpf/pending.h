/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Sending, at the end of a trace, the calls that a filter on duration still holds back. */
#pragma once

/* send_held sends a held call, and an exit which says that the trace ended first. */
static __always_inline void send_held(struct writer_context *wc, struct task_struct *task, struct thread *t)
{
	struct run r = { scratch_at(scratch_index(wc)), task, scratch_index(wc) };
	struct exit *e;

	if (!r.s)
		return;
	if (plan_of(t->call.abi, t->call.nr)->entry) {
		if (!send_stash(wc, address_of(task), t->stashed))
			return;
	} else {
		capture_entry(&r, wc, REMOTE, SENT, 0, t->pid, &t->call, 0, t->entered, false, NULL);
		if (!send_scratch(wc, r.s, OPENING))
			return;
	}
	e = begin_buffer(r.s, r.index, sizeof(*e));
	put_header(&e->h, wc, RECORD_EXIT, EXIT_DETACHED, t->call.tid, t->call.seq);
	e->ret = 0;
	/* A thread that has left the call since the stop has another stack. */
	if (!t->moved_on)
		add_stacks(&r, REMOTE);
	send_scratch(wc, r.s, CLOSING);
}

/* list_pending runs in the tracer after the stop, when no hook changes a thread's phase any more. */
SEC("iter.s/task")
int list_pending(struct bpf_iter__task *ctx)
{
	u32 cpu = bpf_get_smp_processor_id(), zero = 0;
	struct writer_context wc = { bpf_map_lookup_elem(&cpus, &cpu), bpf_ktime_get_ns(), cpu, WRITER_ATTACH };
	struct thread *spare = bpf_map_lookup_elem(&candidate, &zero), *t;
	struct task_struct *task = ctx->task;

	if (!task || !wc.state || !spare || !(t = thread_of(task)) || !t->in_scope)
		return 0;
	if (t->phase == PHASE_HELD && t->entered + min_duration <= wc.state->stopped)
		send_held(&wc, task, t);
	/* A call from before the trace has lasted at least as long as the trace. */
	else if (t->phase == PHASE_ADOPTED && !t->moved_on && wc.state->from < wc.state->stopped &&
		 wc.state->stopped - wc.state->from >= min_duration)
		snapshot(&wc, task, t, &spare->call);
	return 0;
}
