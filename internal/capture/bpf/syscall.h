/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The hooks at every syscall's entry and exit. */
#pragma once

static __always_inline u32 switches_of(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

static __always_inline bool selected(const struct thread *t, u8 plan_flags)
{
	return plan_flags & PLAN_SELECTED || (plan_flags & PLAN_RESTARTS && t->resume_selected);
}

static __always_inline void read_call(struct call *c, const struct thread *t, struct pt_regs *regs,
				      enum abi abi, s32 nr, u8 plan_flags)
{
	read_args(c->args, regs, abi);
	if (plan_flags & PLAN_RESTARTS)
		c->args[0] = t->interrupted;
	c->nr = nr;
	c->abi = abi;
	c->tid = t->tid;
}

/* capture_entry makes the entry record of c and reports whether c is still selected. */
static __always_inline bool capture_entry(struct run *r, const struct pen *p, enum source source, u8 flags,
					  u32 pid, const struct call *c, const volatile struct plan *plan)
{
	u8 nargs = plan->flags & PLAN_RESTARTS ? 1 : plan->args;

	put_entry(begin_entry(r->s, nargs), p, RECORD_ENTRY, flags, r->task, pid, c, nargs);
	run_plan(r, source, plan->entry, c->args, 0);
	return !r->s->rejected;
}

/* open_call sends the entry of t->call. */
static __always_inline void open_call(struct run *r, struct pen *p, struct thread *t, u8 flags,
				      const volatile struct plan *plan)
{
	t->call.seq++;
	t->switches = switches_of(r->task);
	t->phase = PHASE_SKIPPED;
	if (!capture_entry(r, p, OWN, flags, t->pid, &t->call, plan))
		r->s->epoch++;
	else if (send_scratch(p, r->s, OPENING))
		t->phase = PHASE_IN_CALL;
	t->retry = r->s->faulted;
}

SEC("tp_btf/sys_enter")
int on_enter(u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	s32 nr = ctx[1];
	enum abi abi = abi_of(task, nr);
	const volatile struct plan *plan = plan_of(abi, nr);
	u8 plan_flags = plan->flags;
	struct thread *t;
	struct pen p;
	struct run r;

	if (!(plan_flags & (PLAN_SELECTED | PLAN_EXECS | PLAN_RESTARTS)) || !(t = thread_of(task)))
		return 0;
	if (t->phase == PHASE_WAITING) {
		if (!(plan_flags & PLAN_EXECS))
			return 0;
		t->phase = PHASE_IDLE;
	}
	if (!selected(t, plan_flags) || !pen_take(&p, WRITER_ENTER))
		return 0;
	if (run_begin(&r, &p, task)) {
		u32 phase = t->phase;

		read_call(&t->call, t, (struct pt_regs *)ctx[0], abi, nr, plan_flags);
		open_call(&r, &p, t, phase == PHASE_IN_CALL || phase == PHASE_SNAPSHOT ? ENTRY_EXIT_MISSED : 0,
			  plan);
	}
	pen_drop(&p, WRITER_ENTER);
	return 0;
}

/*
 * After a successful execve the memory that it was given is gone, but the
 * kernel has copied the arguments, the environment and then the path to the
 * new stack. So the entry plan is run again on those.
 */
static __always_inline void reread_exec(struct run *r, const struct thread *t, u32 pc)
{
	struct mm_struct *mm = r->task->mm;
	struct scratch *s = r->s;

	s->arrays_seen = 0;
	s->exec_path = t->exec_path_kept ? mm->env_end : 0;
	s->exec_arrays[0] = (struct exec_array){ t->argc ? mm->arg_start : 0, mm->arg_end - mm->arg_start, t->argc };
	s->exec_arrays[1] = (struct exec_array){ mm->env_start, mm->env_end - mm->env_start, t->envc };
	run_plan(r, AFTER_EXEC, pc, t->call.args, ITEM_RETRY);
}

/* killed reports whether the call was cut short by the end of its thread, which never sees ret. */
static __always_inline bool killed(struct task_struct *task, s64 ret)
{
	return (ret == -EINTR || (ret <= -ERESTARTSYS && ret >= -ERESTART_RESTARTBLOCK)) &&
	       task->pending.signal.sig[0] & (1 << (SIGKILL - 1));
}

/* close_call sends the exit of t->call. It is global so that the verifier checks it once. */
__noinline int close_call(u32 index, u32 cpu, u64 time, s64 ret, struct thread *t)
{
	struct run r = { scratch_at(index), bpf_get_current_task_btf(), index };
	struct pen p = { bpf_map_lookup_elem(&cpus, &cpu), time, cpu, WRITER_EXIT };
	const volatile struct plan *plan;
	struct exit *e;

	if (!r.s || !p.state || !t)
		return 0;
	plan = plan_of(t->call.abi, t->call.nr);
	e = (struct exit *)r.s->record;
	put_header(&e->h, &p, RECORD_EXIT, 0, t->call.tid, t->call.seq);
	if (t->switches != switches_of(r.task))
		e->h.flags |= EXIT_SWITCHED;
	if (killed(r.task, ret))
		e->h.flags |= EXIT_NO_RETURN;
	e->ret = ret;
	r.s->len = sizeof(*e);

	if (t->retry) {
		if (plan->flags & PLAN_EXECS && !ret)
			reread_exec(&r, t, plan->entry);
		else
			run_plan(&r, OWN, plan->entry, t->call.args, ITEM_RETRY);
	}
	r.s->regs[REG_RET] = ret;
	run_plan(&r, OWN, plan->exit, t->call.args, 0);
	send_scratch(&p, r.s, CLOSING);
	return 0;
}

/*
 * open_late deals with an exit whose entry on_enter did not see: seccomp runs
 * before that hook, and a call may be older than the trace. It is global so
 * that the verifier checks it once.
 */
__noinline int open_late(u32 index, u32 cpu, u64 time, s64 ret, struct thread *t)
{
	struct run r = { scratch_at(index), bpf_get_current_task_btf(), index };
	struct pen p = { bpf_map_lookup_elem(&cpus, &cpu), time, cpu, WRITER_EXIT };
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(r.task);
	s32 nr = nr_of(regs);
	enum abi abi = abi_of(r.task, nr);
	const volatile struct plan *plan = plan_of(abi, nr);
	u32 phase;

	if (!r.s || !p.state || !t)
		return 0;
	/* adopt may be about to send this call's entry. Only one of us does. */
	phase = __sync_val_compare_and_swap(&t->phase, PHASE_ADOPTED, PHASE_IDLE);
	if (nr == -1 || !selected(t, plan->flags) || (plan->flags & PLAN_FORKS && !ret))
		return 0;
	read_call(&t->call, t, regs, abi, nr, plan->flags);
	if (phase == PHASE_SNAPSHOT) {
		t->phase = PHASE_IN_CALL;
		return 0;
	}
	/* A finished execve has left neither its registers nor its memory. */
	if (plan->flags & PLAN_EXECS && !ret)
		__builtin_memset(t->call.args, 0, sizeof(t->call.args));
	open_call(&r, &p, t, phase == PHASE_ADOPTED ? ENTRY_BEFORE : ENTRY_UNSEEN, plan);
	t->retry = false;
	return 0;
}

SEC("tp_btf/sys_exit")
int on_exit(u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	s32 nr = nr_of((struct pt_regs *)ctx[0]);
	enum abi abi = abi_of(task, nr);
	u8 plan_flags = plan_of(abi, nr)->flags;
	s64 ret = abi == ABI_I386 ? (s32)ctx[1] : ctx[1];
	struct thread *t;
	struct pen p;

	/*
	 * sigreturn leaves -1 for its number, and execveat that of execve, so for
	 * those only the thread knows whether it is in a selected call.
	 */
	if (!(plan_flags & (PLAN_SELECTED | PLAN_EXECS | PLAN_RESTARTS)) && nr != -1 &&
	    ret != -ERESTART_RESTARTBLOCK)
		return 0;
	t = thread_of(task);
	if (!t || t->phase == PHASE_WAITING || !pen_take(&p, WRITER_EXIT))
		return 0;

	if (t->phase != PHASE_IN_CALL && t->phase != PHASE_SKIPPED)
		open_late(scratch_index(&p), p.cpu, p.time, ret, t);
	if (t->phase == PHASE_IN_CALL)
		close_call(scratch_index(&p), p.cpu, p.time, ret, t);
	/* If the command could not be run, what follows is the tracer's own code. */
	t->phase = t->launching ? PHASE_WAITING : PHASE_IDLE;
	pen_drop(&p, WRITER_EXIT);

	if (ret == -ERESTART_RESTARTBLOCK && !(plan_flags & PLAN_RESTARTS)) {
		t->interrupted = nr + 1;
		t->resume_selected = plan_flags & PLAN_SELECTED;
	}
	return 0;
}
