/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Which threads are followed, and what is remembered of each. scope.h narrows them down. */
#pragma once

enum phase {
	PHASE_IDLE,
	PHASE_IN_CALL,	/* its entry was sent */
	PHASE_SKIPPED,	/* its entry was not, so neither is its exit */
	PHASE_HELD,	/* its entry waits for the exit's verdict */
	PHASE_WAITING,	/* the launched command, before its execve */
	PHASE_ADOPTED,	/* found running; no hook has seen it yet */
	PHASE_SNAPSHOT, /* found asleep in a call, whose entry adopt sent */
};

/* What can take a thread into or out of scope. */
struct traits {
	u64 cgroup;
	u64 name[2]; /* of its process */
	u64 uid;
};

struct thread {
	struct call call;
	u64 entered; /* the time of a held entry */
	struct traits judged;
	enum phase phase;
	u32 pid, tid; /* in the tracer's PID namespace */
	u32 switches; /* of context, at the entry */
	/* The number, plus one, of the call that restart_syscall would resume. */
	u32 interrupted;
	u32 child;   /* the id of the last thread that it made, in our namespace */
	u32 stashed; /* the length of a held entry's record */
	u32 argc, envc; /* of the last execve; argc is 0 if the kernel rewrote argv */
	bool in_scope, excluded;
	bool relay;   /* it, or an ancestor, reads the trace */
	bool aborted; /* seccomp answered the call with SIGSYS */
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
struct shared_state {
	s64 live;      /* threads traced */
	u64 untracked; /* threads that the map had no room for */
	u64 unannounced;
	u64 children; /* processes followed since their fork, if counting_children */
	u64 too_deep; /* calls whose return no uretprobe could take */
	u64 adopted, adopted_in_scope;
	u64 pidns, pidns_level; /* the tracer's; pidns is 0 until there is a target */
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
	__type(value, struct shared_state);
} shared SEC(".maps");

const volatile bool inherit;
const volatile bool wide; /* every task but the tracer's is followed */

static __always_inline struct shared_state *shared_state(void)
{
	u32 zero = 0;

	return bpf_map_lookup_elem(&shared, &zero);
}

static __always_inline struct thread *thread_of(struct task_struct *task)
{
	u64 key = (u64)task;

	return bpf_map_lookup_elem(&threads, &key);
}

static __always_inline struct upid *upid_at(struct pid *pid, u64 level)
{
	return (void *)field_at(pid, pid, numbers) + level * bpf_core_type_size(struct upid);
}

/* meet_tracer notes who the current task is. */
static __always_inline void meet_tracer(struct shared_state *c)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *id;

	c->tracer = bpf_get_current_pid_tgid() >> 32;
	c->pidns_level = BPF_CORE_READ(pid, level);
	id = upid_at(pid, c->pidns_level);
	c->pidns = (u64)BPF_CORE_READ(id, ns);
}

/* id_of returns an id as the tracer sees it, or 0 if it does not. */
static __always_inline u32 id_of(const struct shared_state *c, struct pid *pid)
{
	struct upid *id = upid_at(pid, c->pidns_level);

	if (BPF_CORE_READ(pid, level) < c->pidns_level || (u64)BPF_CORE_READ(id, ns) != c->pidns)
		return 0;
	return BPF_CORE_READ(id, nr);
}

enum request_kind { REQUEST_PROCESS, REQUEST_THREAD, REQUEST_EXCLUDED };

struct target_request {
	u32 id;
	enum request_kind kind;
};

/* The ids that were named. The value says whether one was found. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct target_request);
	__type(value, u32);
} target_requests SEC(".maps");

static __always_inline bool requested(u32 id, enum request_kind kind)
{
	struct target_request key = { id, kind };
	u32 *found = bpf_map_lookup_elem(&target_requests, &key);

	if (found)
		*found = true;
	return found;
}

/* identify reports whether the task is in the tracer's PID namespace. */
static __always_inline bool identify(struct thread *t, const struct shared_state *c, struct task_struct *task)
{
	t->tid = id_of(c, BPF_CORE_READ(task, thread_pid));
	t->pid = id_of(c, BPF_CORE_READ(task, group_leader, thread_pid));
	t->call.born = BPF_CORE_READ(task, start_time);
	t->excluded = requested(t->pid, REQUEST_EXCLUDED) || requested(t->tid, REQUEST_EXCLUDED);
	return t->tid;
}

/* enlist starts tracing a task and reports whether it is new. */
static __always_inline bool enlist(struct shared_state *c, struct task_struct *task, const struct thread *t)
{
	u64 key = (u64)task;
	long err = bpf_map_update_elem(&threads, &key, t, BPF_NOEXIST);

	if (!err)
		__sync_fetch_and_add(&c->live, 1);
	else if ((int)err != -EEXIST)
		__sync_fetch_and_add(&c->untracked, 1);
	return !err;
}

static __always_inline void dismiss(struct shared_state *c, struct task_struct *task)
{
	u64 key = (u64)task;

	if (!bpf_map_delete_elem(&threads, &key))
		__sync_fetch_and_add(&c->live, -1);
}
