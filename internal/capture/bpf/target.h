/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Which threads are traced, and what is remembered of each. */
#pragma once

enum phase {
	PHASE_IDLE,
	PHASE_IN_CALL,	/* its entry was sent */
	PHASE_SKIPPED,	/* its entry was not, so neither is its exit */
	PHASE_WAITING,	/* the launched command, before its execve */
	PHASE_ADOPTED,	/* found running; no hook has seen it yet */
	PHASE_SNAPSHOT, /* found asleep in a call, whose entry adopt sent */
};

struct thread {
	struct call call;
	enum phase phase;
	u32 pid, tid; /* in the tracer's PID namespace */
	u32 switches; /* of context, at the entry */
	/* The number, plus one, of the call that restart_syscall would resume. */
	u32 interrupted;
	u32 argc, envc; /* of the last execve; argc is 0 if the kernel rewrote argv */
	u8 level;	/* of the tracer's PID namespace */
	bool resume_selected;
	bool retry; /* the entry plan met unreadable memory */
	bool exec_path_kept;
	bool launching;	    /* the command has yet to be run */
	bool whole_process; /* its new threads are targets even without inherit */
};

/*
 * The key is the task's address, which unlike its id outlasts an execve from
 * a thread that is not the leader. Task storage would be no faster, and
 * creating it can fail under contention.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, u64);
	__type(value, struct thread);
} threads SEC(".maps");

/* The reader maps this. */
struct census {
	s64 live;      /* threads traced */
	u64 untracked; /* threads that the map had no room for */
	u64 adopted;
	u64 launcher; /* the tracer's thread whose next child is the command */

	/* Process ids in the kernel's own namespace, and when each was last sent a signal. */
	u32 tracer, command;
	u64 tracer_signalled[16], command_signalled[16];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct census);
} census SEC(".maps");

const volatile bool inherit;

static __always_inline struct census *the_census(void)
{
	u32 zero = 0;

	return bpf_map_lookup_elem(&census, &zero);
}

static __always_inline struct thread *thread_of(struct task_struct *task)
{
	u64 key = (u64)task;

	return bpf_map_lookup_elem(&threads, &key);
}

static __always_inline u32 id_at(struct pid *pid, u32 level)
{
	u64 at = field_at(pid, pid, numbers) + level * bpf_core_type_size(struct upid);

	return BPF_CORE_READ((struct upid *)at, nr);
}

static __always_inline void identify(struct thread *t, struct task_struct *task, u32 level)
{
	t->level = level;
	t->tid = id_at(BPF_CORE_READ(task, thread_pid), level);
	t->pid = id_at(BPF_CORE_READ(task, group_leader, thread_pid), level);
}

/* enlist starts tracing a task and reports whether it is new. */
static __always_inline bool enlist(struct census *c, struct task_struct *task, const struct thread *t)
{
	u64 key = (u64)task;
	long err = bpf_map_update_elem(&threads, &key, t, BPF_NOEXIST);

	if (!err)
		__sync_fetch_and_add(&c->live, 1);
	else if ((int)err != -EEXIST)
		__sync_fetch_and_add(&c->untracked, 1);
	return !err;
}

/* dismiss stops tracing a task and reports whether it was the last. */
static __always_inline bool dismiss(struct census *c, struct task_struct *task)
{
	u64 key = (u64)task;

	return !bpf_map_delete_elem(&threads, &key) && __sync_fetch_and_add(&c->live, -1) == 1;
}
