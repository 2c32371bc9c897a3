/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Which threads are followed. scope.h narrows them down. */
#pragma once

#include "thread.h"

#define SKIPS 128

/* A range of a TCP stream that need not be copied. */
struct skip {
	u64 owner; /* twice the socket's inode, plus one for what it sends */
	u64 range; /* the first position, and in the high half the end */
};

/* The reader maps this. */
struct shared_state {
	s64 live;      /* threads traced */
	u64 untracked; /* threads that the map had no room for */
	u64 unannounced;
	u64 children; /* processes followed since their fork, if counting_children */
	/* If counting_children, processes that outlive their main thread, until the reader takes them. */
	u64 leaderless[16];
	u64 too_deep; /* calls whose return no uretprobe could take */
	u64 adopted, adopted_in_scope;
	u64 requests_found; /* but for those that exclude */
	u64 pidns, pidns_level; /* the tracer's; pidns is 0 until there is a target */
	u64 scope_version; /* the reader raises it after each change to the scope */
	u64 launcher; /* the tracer's thread whose next child is the command */

	/* Process ids in the kernel's own namespace, and when each was last sent a signal. */
	u32 tracer, command;
	u64 tracer_signalled[16], command_signalled[16];

	struct skip skips[SKIPS];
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
	struct shared_state *c = shared_state();

	if (found && !*found && kind != REQUEST_EXCLUDED && c) {
		*found = true;
		c->requests_found++;
	}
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
	int err = c->live > thread_mask ? -ENOSPC : add_thread(address_of(task), task->pid, task->tgid, t);

	if (!err)
		__sync_fetch_and_add(&c->live, 1);
	else if (err != -EEXIST)
		__sync_fetch_and_add(&c->untracked, 1);
	return !err;
}

static __always_inline void dismiss(struct shared_state *c, struct task_struct *task)
{
	if (remove_thread(address_of(task)))
		__sync_fetch_and_add(&c->live, -1);
}
