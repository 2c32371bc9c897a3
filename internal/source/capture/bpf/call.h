/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Making and sending the records of a syscall. */
#pragma once

static __always_inline u32 switches_of(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

static __always_inline void read_call(struct call *c, const struct thread *t, struct pt_regs *regs, enum abi abi,
				      s32 nr, u8 plan_flags)
{
	read_args(c->args, regs, abi);
	if (plan_flags & PLAN_STACK) {
		c->args[0] = stack_of(regs, abi);
		/* Merged with the load below, this one would go through two types of pointer. */
		barrier();
	}
	if (plan_flags & PLAN_RESTARTS)
		c->args[0] = t->interrupted;
	c->nr = nr;
	c->abi = abi;
	c->tid = t->tid;
}

/* add_facts adds what a plan cannot know. since is the time of a held entry, or 0. */
static __always_inline void add_facts(struct run *r, u64 since)
{
	if (holding && since)
		add_fact(r->s, ITEM_SINCE, since);
	if (with_cgroup)
		add_fact(r->s, ITEM_CGROUP, cgroup_of(r->task));
}

/* add_stacks comes before any plan, whose copies can fill the record. */
static __always_inline void add_stacks(struct run *r, enum source source)
{
	if (!user_frames && !stack_bytes)
		return;
	if (source == REMOTE)
		copy_stacks(r, true);
	else
		copy_own_stacks(r->index);
}

/*
 * capture_entry makes the entry record of c and reports whether c is still selected.
 * t is c's thread, or NULL if that must not be written to.
 */
static __always_inline bool capture_entry(struct run *r, const struct writer_context *wc, enum source source,
					  enum delivery delivery, u8 flags, u32 pid, const struct call *c, u32 pc,
					  u64 since, bool stacks, struct thread *t)
{
	const volatile struct plan *plan = plan_of(c->abi, c->nr);
	u8 nargs = plan->flags & PLAN_RESTARTS ? 1 : plan->args;

	put_entry(begin_entry(r, wc, nargs), wc, RECORD_ENTRY, flags, r->task, pid, c, nargs);
	add_facts(r, since);
	if (stacks)
		add_stacks(r, source);
	r->s->netlink = false;
	run_plan(r, source, delivery, pc, c->args, 0, t);
	return !r->s->rejected;
}

/* open_call sends the entry of t->call, with the items of the plan at pc. */
static __always_inline void open_call(struct run *r, struct writer_context *wc, enum source source, struct thread *t, u8 flags,
				      u32 pc, u64 since)
{
	t->phase = PHASE_SKIPPED;
	/* Until the command runs, the stack is the tracer's. */
	if (!capture_entry(r, wc, source, SENT, flags, t->pid, &t->call, pc, since, !holding && !t->launching, t)) {
		r->s->epoch++;
		return;
	}
	t->retry = r->s->faulted;
	t->netlink = r->s->netlink;
	if (send_scratch(wc, r->s, OPENING))
		t->phase = PHASE_IN_CALL;
}

/* hold_call keeps t->call for its exit. */
static __always_inline void hold_call(struct writer_context *wc, struct thread *t, const volatile struct plan *plan)
{
	struct run r;

	t->phase = PHASE_HELD;
	t->entered = wc->time;
	t->retry = t->netlink = false;
	/* A summary needs no items, but must know whether a multiplexer's call is selected. */
	if (!plan->entry || (tallying && !(plan->flags & PLAN_MULTIPLEXES)) || !own_run(&r, scratch_index(wc)))
		return;
	if (!capture_entry(&r, wc, OWN_HOT, HELD, 0, t->pid, &t->call, plan->entry, wc->time, false, t)) {
		t->phase = PHASE_SKIPPED;
		return;
	}
	t->retry = r.s->faulted;
	t->netlink = r.s->netlink;
	t->stashed = stash(&r, bpf_get_current_task());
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
	run_plan(r, AFTER_EXEC, SENT, pc, t->call.args, ITEM_RETRY, NULL);
}

/* killed reports whether the call was cut short by the end of its thread, which never sees ret. */
static __always_inline bool killed(struct task_struct *task, s64 ret)
{
	return (ret == -EINTR || (ret <= -ERESTARTSYS && ret >= -ERESTART_RESTARTBLOCK)) &&
	       task->pending.signal.sig[0] & (1 << (SIGKILL - 1));
}

static __always_inline u32 exit_plan(const volatile struct plan *plan, s64 ret)
{
	return *(errno_of(ret) ? &plan->on_error : &plan->on_success);
}

/*
 * replaced reports whether another thread has closed or replaced the descriptor that
 * the entry named, so that the kernel may have used another file. A call that worked
 * on a descriptor that is merely closed by now has used the file that was named.
 */
static __always_inline bool replaced(struct run *r, const struct thread *t, s64 ret)
{
	u64 file = file_at(r->s, r->task, t->fd);

	return file != t->file && (file || ret == -EBADF);
}

/* The rare parts of on_exit are global functions, so that the verifier checks each once. */
__noinline int exit_flags(struct thread *t, u32 index, s64 ret)
{
	struct run r;
	u8 flags = 0;

	if (!t || !own_run(&r, index))
		return 0;
	if (killed(r.task, ret) || t->aborted)
		flags = EXIT_NO_RETURN;
	else if (t->file && !(plan_of(t->call.abi, t->call.nr)->flags & PLAN_CLOSES) && replaced(&r, t, ret))
		flags = EXIT_REPLACED;
	t->aborted = false;
	return flags;
}

/* add_late_items adds to an exit what its entry could not have: a child, a held call's stacks, memory that was absent. */
__noinline int add_late_items(struct thread *t, u32 index, s64 ret)
{
	const volatile struct plan *plan;
	struct run r;
	bool execed;

	if (!t || !own_run(&r, index))
		return 0;
	plan = plan_of(t->call.abi, t->call.nr);
	execed = plan->flags & PLAN_EXECS && !ret;
	r.s->item_flags = 0;
	if (t->child && plan->flags & PLAN_FORKS && ret > 0)
		add_fact(r.s, ITEM_CHILD, t->child);
	t->child = 0;
	if (holding && !execed)
		add_stacks(&r, OWN);
	if (t->retry && execed && t->exec_seen)
		reread_exec(&r, t, plan->entry);
	else if (t->retry && !execed)
		run_plan(&r, OWN, SENT, plan->entry, t->call.args, ITEM_RETRY, NULL);
	return 0;
}

/* close_call sends the exit of t->call. */
static __always_inline void close_call(struct writer_context *wc, struct task_struct *task, struct thread *t, s64 ret)
{
	struct run r = { scratch_at(scratch_index(wc)), task, scratch_index(wc) };
	u8 flags = t->switches != switches_of(task) ? EXIT_SWITCHED : 0;
	struct exit *e;

	if (!r.s)
		return;
	if (killed(task, ret) || t->aborted || (t->file && file_at(r.s, task, t->fd) != t->file))
		flags |= exit_flags(t, r.index, ret);
	e = begin_record(r.s, r.index, wc, sizeof(*e));
	put_header(&e->h, wc, RECORD_EXIT, flags, t->call.tid, t->call.seq);
	e->ret = ret;
	r.s->netlink = t->netlink;
	if (holding || t->retry || t->child)
		add_late_items(t, r.index, ret);
	if (explaining)
		add_evidence(t, r.index, ret);
	r.s->regs[REG_RET] = ret;
	run_plan(&r, OWN_HOT, SENT, exit_plan(plan_of(t->call.abi, t->call.nr), ret), t->call.args, 0, NULL);
	send_scratch(wc, r.s, CLOSING);
}

/* resume_exit gives a global function, which can be passed no pointers, the writer context and the run of on_exit. */
static __always_inline bool resume_exit(struct writer_context *wc, struct run *r, u32 cpu, u64 time)
{
	*wc = (struct writer_context){ bpf_map_lookup_elem(&cpus, &cpu), time, cpu, WRITER_EXIT };
	return wc->state && own_run(r, scratch_index(wc));
}

/* open_held sends the entry of a held call that has passed the filters. */
__noinline int open_held(struct thread *t, u32 cpu, u64 time)
{
	struct writer_context wc;
	struct run r;

	if (!t || !resume_exit(&wc, &r, cpu, time))
		return 0;
	if (!t->stashed && (tallying || !plan_of(t->call.abi, t->call.nr)->entry))
		open_call(&r, &wc, OWN, t, 0, 0, t->entered);
	else
		t->phase = send_stash(&wc, bpf_get_current_task(), t->stashed) ? PHASE_IN_CALL : PHASE_SKIPPED;
	return 0;
}

#define NLMSG_ERROR 2
#define NLMSG_DONE 3

/*
 * netlink_refusal returns the negative errno with which the data that t->call has received
 * from a netlink socket starts, or 0. Only the exit plan knows where that data is, so it is
 * run for a record that is never sent.
 */
__noinline int netlink_refusal(struct thread *t, u32 index, s64 ret)
{
	struct run r;
	s32 error;
	u16 type;

	if (!t || !own_run(&r, index))
		return 0;
	begin_buffer(r.s, index, 0);
	r.s->netlink = true;
	r.s->first_message = 0;
	r.s->regs[REG_RET] = ret;
	run_plan(&r, OWN, HELD, plan_of(t->call.abi, t->call.nr)->on_success, t->call.args, 0, NULL);
	if (r.s->first_message <= NO_MESSAGE)
		return 0;
	type = load(r.s, NULL, r.s->first_message + 4, sizeof(type));
	error = load(r.s, NULL, r.s->first_message + 16, sizeof(error));
	return (type == NLMSG_ERROR || type == NLMSG_DONE) && errno_of(error) ? error : 0;
}

/* open_late sends the entry of t->call, whose start no hook saw, at its exit. */
__noinline int open_late(struct thread *t, u32 cpu, u64 time, s64 ret, u32 flags)
{
	const volatile struct plan *plan;
	struct writer_context wc;
	struct run r;

	if (!t || !resume_exit(&wc, &r, cpu, time))
		return 0;
	plan = plan_of(t->call.abi, t->call.nr);
	/* A finished execve has left neither its registers nor its memory. */
	if (plan->flags & PLAN_EXECS && !ret)
		__builtin_memset(t->call.args, 0, sizeof(t->call.args));
	t->call.seq++;
	t->file = 0;
	t->switches = switches_of(r.task);
	open_call(&r, &wc, OWN, t, flags, plan->entry, 0);
	t->retry = false;
	return 0;
}
