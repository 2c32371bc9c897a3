/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The hooks at every syscall's entry and exit. */
#pragma once

/* Whether or not they are selected, these calls can change a thread's state. */
#define PLAN_WATCHED (PLAN_SELECTED | PLAN_EXECS | PLAN_RESTARTS)

static __always_inline bool selected(const struct thread *t, u8 plan_flags)
{
	return plan_flags & PLAN_SELECTED || (plan_flags & PLAN_RESTARTS && t->resume_selected);
}

static __always_inline void enter(struct writer_context *wc, struct task_struct *task, struct thread *t,
				  const volatile struct plan *plan)
{
	u8 flags = t->phase == PHASE_IN_CALL || t->phase == PHASE_SNAPSHOT ? ENTRY_EXIT_MISSED : 0;
	struct run r;

	t->call.seq++;
	t->overtaken = false;
	t->file = 0;
	t->switches = switches_of(task);
	if (holding)
		hold_call(wc, t, plan);
	else if (own_run(&r, scratch_index(wc)))
		open_call(&r, wc, OWN_HOT, t, flags, plan->entry, 0);
	if (explaining)
		note_old_log(t);
}

static __always_inline struct pt_regs *regs_of(u64 *ctx, struct task_struct *task)
{
	return (struct pt_regs *)(classic_calls ? bpf_task_pt_regs(task) : argument(ctx, 0));
}

static __always_inline void call_entered(struct task_struct *task, struct thread *t, struct pt_regs *regs)
{
	s32 nr = nr_of(regs);
	enum abi abi = abi_of(task, nr);
	const volatile struct plan *plan = plan_of(abi, nr);
	u8 plan_flags = plan->flags;
	struct writer_context wc;

	if (plan_flags & PLAN_EXECS) {
		t->exec_seen = false;
		/* An execveat leaves execve's number, and its exit must not be taken for one of those. */
		if (!(plan_flags & PLAN_SELECTED))
			t->phase = PHASE_SKIPPED;
		else if (t->phase == PHASE_WAITING)
			t->phase = PHASE_IDLE;
	}
	if (!selected(t, plan_flags)) {
		t->overtaken = true;
		return;
	}
	if (t->phase == PHASE_WAITING)
		return;
	if (!begin_writing(&wc, WRITER_ENTER)) {
		t->moved_on = true;
		return;
	}
	if (is_target(&wc, task, t)) {
		read_call(&t->call, t, regs, abi, nr, plan_flags);
		enter(&wc, task, t, plan);
	} else {
		/* Like a call that is older than the trace, one older than -D shows if it ends later. */
		t->phase = t->in_scope && wc.state->from != -1 && !(plan_flags & PLAN_EXECS) ? PHASE_ADOPTED :
												PHASE_SKIPPED;
	}
	end_writing(&wc, WRITER_ENTER);
}

SEC("tp_btf/sys_enter")
int on_enter(u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *t = thread_of(task);

	if (t)
		call_entered(task, t, regs_of(ctx, task));
	return PASS_ON;
}

/* release decides on a held call. */
static __always_inline void release(struct writer_context *wc, struct task_struct *task, struct thread *t, s64 ret,
				    u8 plan_flags)
{
	u64 duration = wc->time - t->entered;
	u32 sub = plan_flags & PLAN_MULTIPLEXES ? (u16)t->call.args[0] : 0;

	if (killed(task, ret))
		return;
	if (!passes(ret, duration)) {
		/* A call that receives netlink's refusal of a request passes as that error would. */
		s32 refusal = !tallying && t->netlink && ret > 0 ? netlink_refusal(t, scratch_index(wc), ret) : 0;

		if (!refusal || !passes(refusal, duration))
			return;
	}
	/* Only the reader can tell whether the kernel has skipped hooks while the thread was off its CPU. */
	if (!tallying || (wc->state->skippable && t->switches != switches_of(task)) ||
	    !tally_call(t, wc->cpu, errno_of(ret), duration, sub))
		open_held(t, wc->cpu, wc->time);
}

/*
 * catch_up deals with an exit whose entry on_enter did not see: seccomp runs
 * before that hook, and a call may be older than the trace.
 */
static __always_inline void catch_up(struct writer_context *wc, struct task_struct *task, struct thread *t,
				     struct pt_regs *regs, s64 *ret, u8 plan_flags)
{
	/* adopt may be about to send this call's entry. Only one of us does. */
	u32 phase = __sync_val_compare_and_swap(&t->phase, PHASE_ADOPTED, PHASE_IDLE);
	s32 nr = nr_of(regs);
	/* A call that seccomp traps or kills for has no result, whatever is in the register. */
	bool aborted = phase != PHASE_SNAPSHOT && task->pending.signal.sig[0] & (1 << (SIGSYS - 1));

	if (aborted)
		*ret = -ENOSYS;
	if (phase == PHASE_SKIPPED || nr == -1 || !selected(t, plan_flags) || (plan_flags & PLAN_FORKS && !*ret))
		return;
	read_call(&t->call, t, regs, abi_of(task, nr), nr, plan_flags);
	if (phase == PHASE_SNAPSHOT)
		t->phase = PHASE_IN_CALL;
	else if (is_target(wc, task, t) && passes(*ret, 0))
		open_late(t, wc->cpu, wc->time, *ret, phase == PHASE_ADOPTED ? ENTRY_BEFORE : ENTRY_UNSEEN);
	t->aborted = aborted && t->phase == PHASE_IN_CALL;
}

/*
 * exit_matches reports whether an exit can be that of t->call. It is another call's
 * if the kernel has skipped on_exit for that one. sigreturn leaves -1 for its number,
 * and an execve that of the new program's ABI.
 */
static __always_inline bool exit_matches(const struct thread *t, s32 nr, u8 plan_flags)
{
	return !t->overtaken &&
	       (nr == t->call.nr || nr == -1 || plan_flags & plan_of(t->call.abi, t->call.nr)->flags & PLAN_EXECS);
}

static __always_inline void call_left(struct task_struct *task, struct thread *t, struct pt_regs *regs)
{
	s32 nr = nr_of(regs);
	enum abi abi = abi_of(task, nr);
	u8 plan_flags = plan_of(abi, nr)->flags;
	s64 ret = result_of(regs, abi);
	struct writer_context wc;

	/*
	 * sigreturn leaves -1 for its number, and execveat that of execve, so for
	 * those only the thread knows whether it is in a selected call. And any
	 * call may have moved the thread into or out of scope.
	 */
	if (!(plan_flags & PLAN_WATCHED) && nr != -1 && ret != -ERESTART_RESTARTBLOCK && !(announcing && scoped))
		return;
	if (t->phase == PHASE_WAITING)
		return;
	if (!begin_writing(&wc, WRITER_EXIT)) {
		t->moved_on = true;
		return;
	}
	if (plan_flags & PLAN_INT_RESULT)
		ret = (s32)ret;
	if (plan_flags & PLAN_EXECS && !ret && !t->exec_seen)
		note_exec(t, bpf_get_current_task());

	if (t->phase == PHASE_IN_CALL) {
		if (!exit_matches(t, nr, plan_flags))
			t->aborted = true;
	} else if (t->phase != PHASE_SKIPPED) {
		if (!holding || t->phase != PHASE_HELD)
			catch_up(&wc, task, t, regs, &ret, plan_flags);
		else if (exit_matches(t, nr, plan_flags))
			release(&wc, task, t, ret, plan_flags);
		/* An entry that was sent just now must be older than its exit. */
		wc.state->last_time = ++wc.time;
	}
	if (t->phase == PHASE_IN_CALL)
		close_call(&wc, task, t, ret);
	if (holding && t->stashed) {
		unstash(bpf_get_current_task(), t->stashed);
		t->stashed = 0;
	}
	/* If the command could not be run, what follows is the tracer's own code. */
	t->phase = t->launching ? PHASE_WAITING : PHASE_IDLE;
	if (announcing)
		in_scope(&wc, task, t);
	end_writing(&wc, WRITER_EXIT);

	if (ret == -ERESTART_RESTARTBLOCK && !(plan_flags & PLAN_RESTARTS)) {
		t->interrupted = nr + 1;
		t->resume_selected = plan_flags & PLAN_SELECTED;
	}
}

SEC("tp_btf/sys_exit")
int on_exit(u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *t = thread_of(task);

	if (!t)
		return PASS_ON;
	if (timing)
		time_result();
	call_left(task, t, regs_of(ctx, task));
	return PASS_ON;
}
