/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The hooks that keep the targets current, and report signals and exits. */
#pragma once

const volatile u64 pidns_dev, pidns_inode; /* the tracer's PID namespace */
const volatile bool trace_command;
const volatile bool counting_children;
const volatile bool noticing; /* signals and exits are shown */

static __always_inline bool is_launcher(const struct shared_state *c)
{
	struct bpf_pidns_info ids;

	return c->launcher && !bpf_get_ns_current_pid_tgid(pidns_dev, pidns_inode, &ids, sizeof(ids)) &&
	       ids.pid == c->launcher;
}

/* follows decides on a new task, and starts its state. */
static __always_inline bool follows(struct thread *t, struct shared_state *c, struct task_struct *child, bool is_thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *parent = thread_of(task);

	if (!is_thread && is_launcher(c)) {
		meet_tracer(c);
		c->command = child->tgid;
		t->phase = PHASE_WAITING;
		t->launching = t->whole_process = true;
		return trace_command;
	}
	t->relay = parent && parent->relay;
	if (wide)
		return c->pidns && task->tgid != c->tracer;
	if (!parent)
		return false;
	t->whole_process = parent->whole_process;
	return inherit || (is_thread && parent->whole_process);
}

static __always_inline void forked(struct task_struct *child)
{
	struct thread_slot *old = thread_slot_of((u64)child);
	struct shared_state *c = shared_state();
	struct writer_context wc;
	struct thread t = {};

	/* After the stop, the reader needs the states of dead targets as they are. */
	if (!c || !begin_writing(&wc, WRITER_FORK))
		return;
	/* If on_gone was skipped, a dead target's address now belongs to another task. */
	if (old && old->thread.call.born != (u32)child->start_time)
		dismiss(c, child);
	if (follows(&t, c, child, child->pid != child->tgid) && identify(&t, c, child)) {
		struct thread *parent = thread_of(bpf_get_current_task_btf());

		if (parent)
			parent->child = t.tid;
		first_judgement(&t, child);
		if (enlist(c, child, &t)) {
			announce(&wc, child, &t, 0, NULL);
			time_fork(&wc, child);
		}
		if (counting_children && t.tid == t.pid && !t.launching)
			__sync_fetch_and_add(&c->children, 1);
	}
	end_writing(&wc, WRITER_FORK);
}

/* Unlike sched_process_fork, this sees io_uring's threads too. The child has not run yet. */
SEC("tp_btf/task_newtask")
int on_fork(u64 *ctx)
{
	struct task_struct *child = classic_others ? bpf_task_from_pid(classic_field(ctx, task_newtask, pid)) :
						     (struct task_struct *)argument(ctx, 0);

	if (!child)
		return PASS_ON;
	forked(child);
	if (classic_others)
		bpf_task_release(child);
	return PASS_ON;
}

static __always_inline void renamed(struct task_struct *task, u64 name)
{
	struct thread *t = thread_of(task);
	struct writer_context wc;

	if (!t || !begin_writing(&wc, WRITER_RENAME))
		return;
	if (task->pid == task->tgid)
		t->tid = t->pid;
	announce(&wc, task, t, 0, (void *)name);
	end_writing(&wc, WRITER_RENAME);
}

/* Only for announcing. execve renames too, and by then has changed the thread's id. */
SEC("tp_btf/task_rename")
int on_rename(u64 *ctx)
{
	struct task_struct *task;

	if (!classic_rename) {
		renamed((struct task_struct *)argument(ctx, 0), argument(ctx, 1));
	} else if ((task = bpf_task_from_pid(classic_field(ctx, task_rename, pid)))) {
		renamed(task, field_at(trace_event_raw_task_rename, address_of(ctx), newcomm));
		bpf_task_release(task);
	}
	return PASS_ON;
}

/*
 * This is always a BTF tracepoint, since the classic one lacks the linux_binprm. If the
 * kernel skips it, on_exit calls note_exec, and arguments that were absent at the
 * entry stay marked as unreadable.
 */
SEC("tp_btf/sched_process_exec")
int on_exec(u64 *ctx)
{
	struct linux_binprm *bprm = (struct linux_binprm *)ctx[2];
	struct thread *t = thread_of((struct task_struct *)ctx[0]);

	if (!t)
		return PASS_ON;
	note_exec(t, bpf_get_current_task());
	/* For a script, the kernel has put the interpreter into argv. */
	t->argc = bprm->interp == bprm->filename ? bprm->argc : 0;
	t->envc = bprm->envc;
	t->exec_path_kept = !bprm->fdpath;
	t->exec_seen = true;
	return PASS_ON;
}

/* Several threads can find at once that their process is ending. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 512);
	__type(key, u32);
	__type(value, u64);
} reported SEC(".maps");

enum news { NEWS_KILLED, NEWS_GONE };

static __always_inline bool first_to_report(struct task_struct *task, enum news news)
{
	u32 key = (task->tgid & 255) * 2 + news;
	u64 *last = bpf_map_lookup_elem(&reported, &key), process = task->group_leader->start_time + task->tgid;

	return last && __sync_lock_test_and_set(last, process) != process;
}

/*
 * The kernel ties a process's uprobes to its main thread, so the reader must know when
 * that goes first. Bit 32 says that it was killed, which is by another thread's execve.
 */
static __always_inline void report_leaderless(struct shared_state *c, struct task_struct *task, u32 pid)
{
	u64 news = (u64)!!(task->flags & PF_SIGNALED) << 32 | pid;

	/* If there is no room, the trace at least says that hits may be missing. */
	if (__sync_val_compare_and_swap(&c->leaderless[pid % 16], 0, news))
		__sync_fetch_and_add(&c->children, 1);
}

SEC("tp_btf/sched_process_exit")
int on_gone(u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct signal_struct *signal = task->signal;
	struct thread *t = thread_of(task);
	struct shared_state *c = shared_state();
	struct notice n = {};
	struct writer_context wc;
	bool shown;

	if (!t || !c || !begin_writing(&wc, WRITER_GONE))
		return PASS_ON;
	if (t->phase == PHASE_IN_CALL || t->phase == PHASE_SNAPSHOT) {
		struct exit e = {};

		put_header(&e.h, &wc, RECORD_EXIT, EXIT_NO_RETURN, t->phase == PHASE_IN_CALL ? t->call.tid : t->tid,
			   t->call.seq);
		send_event(&wc, &e, sizeof(e), CLOSING);
	}

	time_exit(&wc, task);
	unstash(bpf_get_current_task(), t->stashed);
	announce(&wc, task, t, TASK_GONE, NULL);
	if (counting_children && t->tid == t->pid && signal->live.counter && !(signal->flags & SIGNAL_GROUP_EXIT))
		report_leaderless(c, task, t->pid);

	put_notice(&n, &wc, RECORD_GONE, 0, task, t,
		   signal->flags & SIGNAL_GROUP_EXIT ? signal->group_exit_code : task->exit_code);
	if (!signal->live.counter && first_to_report(task, NEWS_GONE))
		n.h.flags = signal->oom_mm ? GONE_PROCESS | GONE_OOM_VICTIM : GONE_PROCESS;
	shown = noticing && !t->launching && t->in_scope && cpu_selected(&wc) && !(task->flags & PF_KTHREAD) &&
		(n.h.flags || !(task->flags & PF_IO_WORKER));
	if (shown)
		send_notice(&wc, &n, sizeof(n), CLOSING);
	dismiss(c, task);
	end_writing(&wc, WRITER_GONE);
	return PASS_ON;
}

#define MAX_QUEUED 8

/* find_queued returns the address of the siginfo of sig among the first in a queue, or 0. */
__noinline u64 find_queued(u64 head, int sig)
{
	u64 at = head;

	for (int i = 0; i < MAX_QUEUED; i++) {
		at = (u64)BPF_CORE_READ((struct list_head *)at, next);
		if (at == head)
			break;

		u64 info = field_at(sigqueue, at - field_at(sigqueue, 0, list), info);
		int found = 0;

		bpf_probe_read_kernel(&found, sizeof(found), (void *)info);
		if (found == sig)
			return info;
	}
	return 0;
}

/* The signal hooks run under a spinlock, where no task is preempted. */
SEC("tp_btf/signal_deliver")
int on_signal(u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *t = thread_of(task);
	u64 info = ctx[1];
	int sig = ctx[0];
	struct signal_notice n;
	struct writer_context wc;

	if (!t || t->launching)
		return PASS_ON;
	/*
	 * The kernel ends every thread of a process with a SIGKILL of its own:
	 * for exit_group, for execve, and for a fatal signal, which it then
	 * leaves in its queue. Only that last one is news.
	 */
	if (sig == SIGKILL) {
		u64 self = bpf_get_current_task();

		sig = task->signal->group_exit_code & 0x7f;
		if (!sig)
			return PASS_ON;
		info = find_queued(field_at(task_struct, self, pending.list), sig);
		if (!info)
			info = find_queued(field_at(signal_struct, BPF_CORE_READ((struct task_struct *)self, signal),
						    shared_pending.list),
					   sig);
		if (!info || !first_to_report(task, NEWS_KILLED))
			return PASS_ON;
	}
	if (!begin_writing(&wc, WRITER_SIGNAL))
		return PASS_ON;
	if (is_target(&wc, task, t)) {
		put_notice(&n.notice, &wc, RECORD_SIGNAL, 0, task, t, sig);
		bpf_probe_read_kernel(n.info, sizeof(n.info), (void *)info);
		send_notice(&wc, &n, sizeof(n), OPENING);
	}
	end_writing(&wc, WRITER_SIGNAL);
	return PASS_ON;
}

/*
 * The tracer passes its signals on to the command, unless they reached that
 * too, as Ctrl-C does. Only the kernel knows that, and who sends a signal.
 */
SEC("tp_btf/signal_generate")
int on_kill(u64 *ctx)
{
	u32 to = ((struct task_struct *)ctx[2])->tgid, from = bpf_get_current_pid_tgid() >> 32;
	struct shared_state *c = shared_state();
	u64 sig = ctx[0];

	if (noticing)
		report_sender(ctx);
	if (!c || sig >= 16)
		return PASS_ON;
	if (to == c->tracer)
		c->tracer_signalled[sig] = bpf_ktime_get_ns();
	else if (to == c->command && from != c->tracer)
		c->command_signalled[sig] = bpf_ktime_get_ns();
	return PASS_ON;
}
