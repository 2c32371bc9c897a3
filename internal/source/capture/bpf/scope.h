/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Which of the followed threads are targets at this moment: by user, cgroup and name. */
#pragma once

#define MAX_CGROUP_DEPTH 256

const volatile bool scoped; /* by any of these, or by exclusion */
const volatile bool by_uid;
const volatile u32 scope_uid;
const volatile bool by_cgroup;
/* A cgroup whose name can hold a container's id is in scope until the reader refuses it. */
const volatile bool provisional;
/* Records carry their thread's cgroup. */
const volatile bool with_cgroup;

#define CONTAINER_ID_LENGTH 64

/*
 * A cgroup is in scope by its id, or by its parent's id and its name. The second
 * form also matches one that is made later, as when a service restarts.
 */
struct cgroup_key {
	u64 id;
	u64 name; /* one of these, or the name's FNV-1a hash with the second bit set */
};

#define CGROUP_ITSELF 0
#define CGROUP_HAS_NAMES 1
#define CGROUP_REFUSED 4

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct cgroup_key);
	__type(value, u8);
} cgroups SEC(".maps");

/*
 * The name globs as one automaton with a bit for each state. A byte moves the
 * states in name_steps on by one, and leaves those in name_stars as they are.
 */
const volatile u64 name_start, name_stars, name_accept;
const volatile u64 name_steps[256];

/* The reader has samples of its own, and needs to know whose to keep. */
const volatile bool announcing;

static __always_inline u64 cgroup_of(struct task_struct *task)
{
	return task->cgroups->dfl_cgrp->kn->id;
}

static __always_inline u64 shown_cgroup(struct task_struct *task)
{
	return with_cgroup ? cgroup_of(task) : 0;
}

static __always_inline bool name_matches(const u8 *name)
{
	u64 states = name_start;

	for (int i = 0; i < 16 && name[i]; i++)
		states = (states & name_steps[name[i]]) << 1 | (states & name_stars);
	return states & name_accept;
}

#define MAX_PIPES 8

/* The inodes of the pipes that carry the trace, then zeros. */
const volatile u64 trace_pipes[MAX_PIPES];

/*
 * reads_trace reports whether a task's stdin is one of those. The tracer names
 * the readers that it can see; this finds the ones that start later.
 */
__noinline int reads_trace(u64 task)
{
	struct file *stdin = NULL;
	struct inode *inode;
	u64 number;

	if (!trace_pipes[0])
		return false;
	bpf_probe_read_kernel(&stdin, sizeof(stdin), BPF_CORE_READ((struct task_struct *)task, files, fdt, fd));
	inode = BPF_CORE_READ(stdin, f_path.dentry, d_inode);
	if ((BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFIFO)
		return false;
	number = BPF_CORE_READ(inode, i_ino);
	for (int i = 0; i < MAX_PIPES; i++) {
		if (trace_pipes[i] == number)
			return true;
	}
	return false;
}

/* note_exec records what a successful execve has changed about a thread. */
static __always_inline void note_exec(struct thread *t, u64 task)
{
	t->tid = t->pid;
	t->launching = false;
	if (reads_trace(task)) {
		t->relay = true;
		t->in_scope = false;
	}
}

struct name_hash {
	u64 name, hash;
};

static long hash_byte(u32 i, struct name_hash *h)
{
	u8 byte = 0;

	bpf_probe_read_kernel(&byte, 1, (void *)h->name + i);
	if (!byte)
		return 1;
	h->hash = (h->hash ^ byte) * 0x100000001b3;
	return 0;
}

__noinline u64 hash_cgroup_name(u64 cgroup)
{
	struct name_hash h = { (u64)BPF_CORE_READ((struct cgroup *)cgroup, kn, name), 0xcbf29ce484222325 };

	bpf_loop(4096, hash_byte, &h, 0);
	return h.hash | 2;
}

__noinline int has_long_name(u64 cgroup)
{
	struct name_hash h = { (u64)BPF_CORE_READ((struct cgroup *)cgroup, kn, name) };

	return bpf_loop(CONTAINER_ID_LENGTH + 1, hash_byte, &h, 0) > CONTAINER_ID_LENGTH;
}

static __always_inline bool has_cgroup_key(u64 id, u64 name)
{
	struct cgroup_key key = { id, name };

	return bpf_map_lookup_elem(&cgroups, &key);
}

struct ascent {
	u64 cgroup;
	bool found;
};

/*
 * Linux 6.1 verifies only the first round of a loop, and removes the code that this round cannot
 * reach. So no branch here may depend on what an earlier round has stored.
 */
static long ascend(u32 depth, struct ascent *a)
{
	struct cgroup *cgroup = (void *)a->cgroup;
	u64 id = BPF_CORE_READ(cgroup, kn, id), parent = (u64)BPF_CORE_READ(cgroup, self.parent);
	struct cgroup *above = (void *)(parent - field_at(cgroup, 0, self));
	u64 parent_id = BPF_CORE_READ(above, kn, id);

	if (has_cgroup_key(id, CGROUP_ITSELF) || (provisional && !has_cgroup_key(id, CGROUP_REFUSED) && has_long_name(a->cgroup)) ||
	    (has_cgroup_key(parent_id, CGROUP_HAS_NAMES) && has_cgroup_key(parent_id, hash_cgroup_name(a->cgroup)))) {
		a->found = true;
		return 1;
	}
	a->cgroup = (u64)above;
	return !parent;
}

/* judge decides on the traits in t->judged. */
__noinline int judge(struct thread *t, u64 task)
{
	struct ascent a = {};

	if (!t || t->excluded || t->relay || (by_uid && t->judged.uid != scope_uid))
		return false;
	if (name_start && !name_matches((const u8 *)t->judged.name))
		return false;
	if (!by_cgroup)
		return true;
	a.cgroup = (u64)BPF_CORE_READ((struct task_struct *)task, cgroups, dfl_cgrp);
	bpf_loop(MAX_CGROUP_DEPTH, ascend, &a, 0);
	return a.found;
}

static __always_inline void read_traits(struct traits *now, struct task_struct *task)
{
	struct shared_state *c;

	*now = (struct traits){};
	if (by_cgroup && (c = shared_state())) {
		now->cgroup = cgroup_of(task);
		now->scope_version = c->scope_version;
	}
	if (name_start)
		put_comm(now->name, task->group_leader);
	if (by_uid)
		now->uid = task->real_cred->uid.val;
}

static __always_inline void first_judgement(struct thread *t, struct task_struct *task)
{
	t->relay = t->relay || reads_trace(address_of(task));
	read_traits(&t->judged, task);
	t->in_scope = !scoped || judge(t, address_of(task));
}

static __always_inline void put_notice(struct notice *n, const struct writer_context *wc, enum record_type type, u8 flags,
				       struct task_struct *task, const struct thread *t, u32 value)
{
	put_header(&n->h, wc, type, flags, t->tid, 0);
	put_comm(n->comm, task);
	put_birth(&n->birth, task);
	n->pid = t->pid;
	n->value = value;
	n->cgroup = shown_cgroup(task);
}

/* announce tells the reader of a thread; comm is its new name, or NULL. */
static __always_inline void announce(struct writer_context *wc, struct task_struct *task, const struct thread *t, u8 flags,
				     const void *comm)
{
	struct shared_state *c;
	struct notice n;

	if (!announcing)
		return;
	put_notice(&n, wc, RECORD_TASK, flags | (t->in_scope ? TASK_TARGET : 0), task, t, 0);
	if (comm)
		bpf_probe_read_kernel_str(n.comm, sizeof(n.comm), comm);
	if (!output(&n, sizeof(n), CLOSING) && !(flags & TASK_GONE) &&
	    (c = shared_state()))
		__sync_fetch_and_add(&c->unannounced, 1);
}

/* in_scope judges the current task again only if its traits have changed. */
static __always_inline bool in_scope(struct writer_context *wc, struct task_struct *task, struct thread *t)
{
	struct traits now, *old = &t->judged;

	if (!scoped)
		return true;
	read_traits(&now, task);
	if ((now.cgroup ^ old->cgroup) | (now.name[0] ^ old->name[0]) | (now.name[1] ^ old->name[1]) |
	    (now.uid ^ old->uid) | (now.scope_version ^ old->scope_version)) {
		*old = now;
		t->in_scope = judge(t, bpf_get_current_task());
		announce(wc, task, t, 0, NULL);
	}
	return t->in_scope;
}

static __always_inline bool is_target(struct writer_context *wc, struct task_struct *task, struct thread *t)
{
	return in_scope(wc, task, t) && cpu_selected(wc);
}
