/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Who sends a signal. That is known only when the signal is sent, so it gets a
 * record of its own, which the reader pairs with the delivery or the death.
 */
#pragma once

#define SI_USER 0
#define SI_QUEUE -1
#define SI_TKILL -6
#define SI_KERNEL 0x80

/* The kernel passes these in place of the address of a siginfo. */
#define SEND_SIG_NOINFO 0
#define SEND_SIG_PRIV 1

/* With any other result, signal_generate has added no signal. */
#define TRACE_SIGNAL_DELIVERED 0
#define TRACE_SIGNAL_LOSE_INFO 4

#define SENT_BY_KERNEL 0x01

struct party {
	u64 comm[2];
	u32 pid, unused;
};

/* The header's tid is 0 for a signal to the whole process. */
struct sent {
	struct header h;
	u32 pid, born; /* of the process that gets it */
	s32 signal, code;
	u32 si_pid, unused;
	struct party sender, parent;
};

/* The start of a siginfo, which is the same on every 64-bit kernel that we support. */
struct siginfo_start {
	s32 signo, error, code, unused;
	u32 pid;
};

/*
 * in_task_context reports whether a program runs for the current task, and not in an
 * interrupt. Interrupts have stacks of their own, and a program's context is on the stack.
 */
static __always_inline bool in_task_context(const void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u64 here = address_of(ctx), bottom = address_of(task->stack);

	return here - bottom < address_of((void *)bpf_task_pt_regs(task)) - bottom;
}

/* visible_id is id_of for a task's own id. As a global function, it is verified once. */
__noinline u32 visible_id(u64 task)
{
	struct shared_state *c = shared_state();

	return c ? id_of(c, BPF_CORE_READ((struct task_struct *)task, thread_pid)) : 0;
}

static __always_inline void put_party(struct party *party, struct task_struct *leader)
{
	put_comm(party->comm, leader);
	party->pid = visible_id(address_of(leader));
}

/*
 * may_be_target is true for every task whose process has a target, and for few others. A signal
 * to a process names its main thread, which may have ended, or may not be the one that is traced.
 */
static __always_inline bool may_be_target(struct task_struct *task)
{
	struct thread_slot *home = thread_slot_at(task->tgid);
	struct thread *t;

	if (scoped && (t = thread_of(task)))
		return t->in_scope;
	return home && READ_ONCE(home->residents);
}

/* in_kill reports whether the current task is in kill or pidfd_send_signal. */
static __always_inline bool in_kill(struct task_struct *task)
{
	s32 nr = nr_of((struct pt_regs *)bpf_task_pt_regs(task));
	enum abi abi = abi_of(task, nr);

	return nr == 424 || nr == (abi == ABI_AMD64 ? 62 : abi == ABI_ARM64 ? 129 : 37);
}

/* last_queued returns the address of the siginfo that was added last to a task's or its process's queue. */
static __always_inline u64 last_queued(struct task_struct *task, bool shared)
{
	u64 head = shared ? field_at(signal_struct, address_of(task->signal), shared_pending.list) :
			    field_at(task_struct, address_of(task), pending.list);
	u64 last = 0;

	bpf_probe_read_kernel(&last, sizeof(last), (void *)head + sizeof(void *));
	return field_at(sigqueue, last - field_at(sigqueue, 0, list), info);
}

/* report_sender takes the arguments of signal_generate. */
static __always_inline void report_sender(u64 *ctx)
{
	struct task_struct *to = (struct task_struct *)ctx[2], *from = bpf_get_current_task_btf();
	struct siginfo_start info = {};
	u64 given = address_of((void *)ctx[1]);
	s32 result = ctx[4];
	struct writer_context wc;
	struct sent r = {};
	u8 flags = 0;

	if ((result != TRACE_SIGNAL_DELIVERED && result != TRACE_SIGNAL_LOSE_INFO) || !may_be_target(to))
		return;
	/*
	 * The queue has the siginfo as it will be delivered. SIGKILL is never queued. If
	 * there is nothing to read, the zeros are those of SI_USER.
	 */
	r.signal = ctx[0];
	bpf_probe_read_kernel(&info, sizeof(info),
			      (void *)(r.signal == SIGKILL || result == TRACE_SIGNAL_LOSE_INFO ? given : last_queued(to, (s32)ctx[3])));
	r.code = given == SEND_SIG_PRIV ? SI_KERNEL : info.code;
	r.si_pid = info.pid;
	if (given == SEND_SIG_NOINFO) {
		/* The kernel raises SIGPIPE and SIGXFSZ as if the task had sent them to itself. */
		if (!in_task_context(ctx) || (to == from && !in_kill(from)))
			flags = SENT_BY_KERNEL;
	} else if (r.code != SI_USER && r.code != SI_QUEUE && r.code != SI_TKILL) {
		/* Every other signal has a siginfo, whose code says where it comes from. */
		if (r.signal != SIGKILL)
			return;
		flags = SENT_BY_KERNEL;
	}
	/* on_signal is the same writer. Both run with interrupts off, so they never overlap on a CPU. */
	if (!begin_writing(&wc, WRITER_SIGNAL))
		return;
	put_header(&r.h, &wc, RECORD_SENT, flags, (s32)ctx[3] ? 0 : visible_id(address_of(to)), 0);
	r.pid = visible_id(address_of(to->group_leader));
	r.born = to->group_leader->start_time;
	put_party(&r.sender, from->group_leader);
	put_party(&r.parent, from->real_parent->group_leader);
	/* If there is no room, the signal is shown without its sender. */
	output(&r, sizeof(r), OPENING);
	end_writing(&wc, WRITER_SIGNAL);
}
