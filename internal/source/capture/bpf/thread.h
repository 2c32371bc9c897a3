/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What is remembered of each followed thread, and how a hook finds it. */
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
	u32 uid;
	u32 scope_version;
};

struct thread {
	struct call call;
	enum phase phase;
	u32 pid, tid; /* in the tracer's PID namespace */
	u32 switches; /* of context, at the entry */
	u32 child;    /* the id of the last thread that it made, in our namespace */
	/* The file that was named at the entry, if another thread could replace it; or 0. */
	s32 fd;
	u64 file;
	bool in_scope, excluded;
	bool relay;	/* it, or an ancestor, reads the trace */
	bool aborted;	/* the call has no result: seccomp answered with SIGSYS, or the exit is another's */
	bool overtaken; /* a call that is not selected has begun since the entry */
	bool moved_on;	/* it has entered or left a call since the trace stopped */
	bool resume_selected;
	bool retry; /* the entry plan met unreadable memory */
	bool netlink; /* the entry plan named a netlink socket */
	bool launching;	    /* the command has yet to be run */
	bool whole_process; /* its new threads are targets even without inherit */
	bool exec_seen;	    /* on_exec has set the next three for this call */
	bool exec_path_kept;
	u32 argc, envc; /* argc is 0 if the kernel rewrote argv */
	/* The number, plus one, of the call that restart_syscall would resume. */
	u32 interrupted;
	u32 stashed; /* the length of a held entry's record */
	u64 entered; /* the time of a held entry */
	struct traits judged;
};

/*
 * Every syscall on the machine looks its thread up, so that takes no hash. The low
 * bits of a task's id give its home in an array of slots. A thread whose home is
 * taken lives in another slot, which thread_places names.
 */
struct thread_slot {
	u64 task; /* 0 if the slot is free; with the low bit set while it is being filled */
	/*
	 * How many threads have their home here, or would after an execve gave them their
	 * process's id. For nearly every task that is no target, this is 0.
	 */
	u32 residents;
	u32 homes[2]; /* the two slots that count this thread */
	struct thread thread;
};
_Static_assert(sizeof(struct thread_slot) % 64 == 0, "two threads must not share a cache line");

/* The reader maps this. Its size is a power of two. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, u32);
	__type(value, struct thread_slot);
} threads SEC(".maps");

const volatile u32 thread_mask;

/* The slot of every thread, by its task's address, which unlike its id outlasts an execve. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, u64);
	__type(value, u32);
} thread_places SEC(".maps");

static __always_inline struct thread_slot *thread_slot_at(u32 index)
{
	index &= thread_mask;
	return bpf_map_lookup_elem(&threads, &index);
}

static __always_inline struct thread_slot *thread_slot_of(u64 task)
{
	u32 *index = bpf_map_lookup_elem(&thread_places, &task);

	return index ? thread_slot_at(*index) : NULL;
}

static __always_inline struct thread *thread_of(struct task_struct *task)
{
	struct thread_slot *slot = thread_slot_at(task->pid);

	if (!slot || !READ_ONCE(slot->residents))
		return NULL;
	if (READ_ONCE(slot->task) != (u64)task && !(slot = thread_slot_of((u64)task)))
		return NULL;
	return &slot->thread;
}

/* Ids come in runs. An odd stride this long leaves a run at once, and still visits every slot. */
#define SLOT_STRIDE 0x9e3779b1

struct slot_search {
	u64 task;
	u32 index;
};

static long try_thread_slot(u32 i, struct slot_search *search)
{
	struct thread_slot *slot = thread_slot_at(search->index);

	if (slot && !READ_ONCE(slot->task) && !__sync_val_compare_and_swap(&slot->task, 0, search->task | 1))
		return 1;
	search->index += SLOT_STRIDE;
	return 0;
}

static __always_inline void count_resident(const struct thread_slot *slot, s32 n)
{
	for (int i = 0; i < 2; i++) {
		struct thread_slot *home = thread_slot_at(slot->homes[i]);

		if (home)
			__sync_fetch_and_add(&home->residents, n);
	}
}

static __always_inline void free_thread_slot(struct thread_slot *slot)
{
	count_resident(slot, -1);
	store_release(&slot->task, 0);
}

/* add_thread gives a task a slot with a copy of t. It returns 0, -EEXIST, or -ENOSPC if none is free. */
__noinline int add_thread(u64 task, u32 tid, u32 pid, const struct thread *t)
{
	struct slot_search search = { task, tid };
	struct thread_slot *slot;
	int err;

	if (!t || thread_slot_of(task))
		return -EEXIST;
	bpf_loop(thread_mask + 1, try_thread_slot, &search, 0);
	slot = thread_slot_at(search.index);
	if (!slot || slot->task != (task | 1))
		return -ENOSPC;
	slot->thread = *t;
	slot->homes[0] = tid;
	slot->homes[1] = pid;
	count_resident(slot, 1);
	/* adopt and on_fork can both come this far with one task. The hash decides between them. */
	err = bpf_map_update_elem(&thread_places, &task, &search.index, BPF_NOEXIST);
	if (err)
		free_thread_slot(slot);
	else
		__sync_val_compare_and_swap(&slot->task, task | 1, task);
	return err == -EEXIST || !err ? err : -ENOSPC;
}

/* remove_thread reports whether the task had a slot. */
__noinline int remove_thread(u64 task)
{
	struct thread_slot *slot = thread_slot_of(task);

	if (!slot || bpf_map_delete_elem(&thread_places, &task))
		return false;
	free_thread_slot(slot);
	return true;
}
