/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What a thread waits for, as its registers, its memory and the kernel's state tell while it sleeps. */
#pragma once

#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_FROZEN 0x8000
#define JOBCTL_TRAP_FREEZE (1 << 23)
#define MAX_WATCHED 1024 /* how many descriptors a poll or select may have, to be searched */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct rb_node {
	struct rb_node *rb_left, *rb_right;
};
struct rb_root {
	struct rb_node *rb_node;
};
struct rb_root_cached {
	struct rb_root rb_root;
};
struct eventpoll {
	struct list_head rdllist;
	struct rb_root_cached rbr;
};
struct epoll_filefd {
	struct file *file;
	int fd;
};
struct epitem {
	struct rb_node rbn;
	struct list_head rdllink;
	struct epoll_filefd ffd;
};
struct sock___served {
	u32 sk_max_ack_backlog;
};
struct task_struct___stoppable {
	unsigned long jobctl;
};

#pragma clang attribute pop

/* The enum wait_kind of each call, native and compat. The high four bits say which argument is a path. */
const volatile u8 wait_kinds[PLANS_URING];

/* Past the call's arguments, these registers of the scratch hold what is known of the object. */
enum {
	REG_FOUND = 8, /* how many descriptors a search has found */
	REG_FD,	       /* the first of those */
	REG_FILE,      /* its struct file, or 0 */
	REG_PATH,      /* the address of a path, or 0 */
	REG_INDEX,     /* where the search has got to */
	REG_READY,     /* the search is for those that are ready */
};

static __always_inline long note_found(struct scratch *s, s32 fd, u32 count)
{
	s->regs[REG_FD] = fd;
	s->regs[REG_FOUND] += count;
	return at_most(s->regs[REG_FOUND] > 1, 1);
}

static __always_inline long next_pollfd(struct run *r, struct task_struct *remote)
{
	struct scratch *s = r->s;
	u64 entry = load(s, remote, s->regs[0] + 8 * s->regs[REG_INDEX]++, 8);

	if (s->faulted)
		return 1;
	if ((s32)entry < 0 || (s->regs[REG_READY] && !(entry >> 48)))
		return 0;
	return note_found(s, entry, 1);
}
BOTH_WAYS(next_pollfd)

/* next_fd_word looks at 32 descriptors in each of the three sets of a select. */
static __always_inline long next_fd_word(struct run *r, struct task_struct *remote)
{
	struct scratch *s = r->s;
	u32 first = 32 * s->regs[REG_INDEX]++, left = s->regs[0] - first, bits = 0, lowest;

	for (int set = 1; set <= 3; set++) {
		if (s->regs[set])
			bits |= load(s, remote, s->regs[set] + first / 8, 4);
	}
	if (left < 32)
		bits &= (1u << left) - 1;
	if (s->faulted)
		return 1;
	if (!bits)
		return 0;
	lowest = bits & -bits;
	return note_found(s, first + __builtin_popcount(pinned(lowest - 1)), bits == lowest ? 1 : 2);
}
BOTH_WAYS(next_fd_word)

/* search_watched reports whether a poll or select has exactly one descriptor, or exactly one that is ready. */
static __always_inline bool search_watched(struct run *r, enum wait_kind kind, bool ready, bool remote)
{
	struct scratch *s = r->s;
	u32 n = kind == WAIT_POLL ? s->regs[1] : s->regs[0];

	if (n > MAX_WATCHED)
		return false;
	s->regs[REG_FOUND] = s->regs[REG_INDEX] = 0;
	s->regs[REG_READY] = ready;
	s->faulted = false;
	if (kind == WAIT_POLL)
		loop(n, next_pollfd, r, remote);
	else
		loop((n + 31) / 32, next_fd_word, r, remote);
	return !s->faulted && s->regs[REG_FOUND] == 1;
}

/* The struct that holds these two has changed its name, but not its layout. */
struct watched {
	u64 file;
	s32 fd;
} __attribute__((packed));

static __always_inline struct watched watched_by(u64 epitem)
{
	struct watched w;

	bpf_probe_read_kernel(&w, sizeof(w), (void *)field_at(epitem, epitem, ffd));
	return w;
}

/* only_item returns the struct epitem of an epoll that watches one descriptor, or 0. */
static __always_inline u64 only_item(struct scratch *s, u64 epoll)
{
	u64 node = as_number(s, kread(eventpoll, epoll, rbr.rb_root.rb_node));

	if (!node || as_number(s, kread(rb_node, node, rb_left)) || as_number(s, kread(rb_node, node, rb_right)))
		return 0;
	return node - field_at(epitem, 0, rbn);
}

/* note_ready keeps the descriptor that an epoll has just put on its empty list of those that are ready. */
static __always_inline void note_ready(struct clock *c, u64 epoll)
{
	u64 first = (u64)BPF_CORE_READ((struct eventpoll *)epoll, rdllist.next);
	struct watched w;

	if (first == field_at(eventpoll, epoll, rdllist))
		return;
	w = watched_by(first - field_at(epitem, 0, rdllink));
	c->ready_fd = w.fd;
	c->ready_file = w.file;
}

static __always_inline u64 inode_at(struct scratch *s, u64 file)
{
	return as_number(s, kread(dentry, as_number(s, kread(file, file, f_path.dentry)), d_inode));
}

/* The kernel reuses a file's memory at once, and all anonymous files share an inode but not a name. */
static __always_inline u64 file_fingerprint(struct scratch *s)
{
	u64 file = s->regs[REG_FILE], dentry = as_number(s, kread(file, file, f_path.dentry));
	u64 inode = as_number(s, kread(dentry, dentry, d_inode));

	return mix(mix(mix(s->regs[REG_FD], file), kread(inode, inode, i_ino)), kread(dentry, dentry, d_name.hash_len));
}

static __always_inline bool is_socket_file(struct scratch *s, u64 file)
{
	return (kread(inode, inode_at(s, file), i_mode) & S_IFMT) == 0140000;
}

/* find_object sets the registers of the object of a call, whose arguments are in the first. */
static __always_inline void find_object(struct run *r, struct sleep *z, u8 entry, bool remote)
{
	struct scratch *s = r->s;
	enum wait_kind kind = entry & 15;
	struct watched w;
	u64 item;

	s->regs[REG_FD] = (s32)s->regs[0];
	if (kind == WAIT_PATH)
		s->regs[REG_PATH] = s->regs[entry >> 4];
	if (kind == WAIT_POLL || kind == WAIT_SELECT) {
		if ((z->several = !search_watched(r, kind, false, remote)))
			return;
	} else if (kind != WAIT_FD && kind != WAIT_EPOLL) {
		return;
	}
	s->regs[REG_FILE] = file_at(s, r->task, s->regs[REG_FD]);
	if (kind != WAIT_EPOLL || !s->regs[REG_FILE])
		return;
	z->epoll = as_number(s, kread(file, s->regs[REG_FILE], private_data));
	s->regs[REG_FILE] = 0;
	item = only_item(s, z->epoll);
	if ((z->several = !item))
		return;
	/* An epoll keeps a file whose descriptor has been closed, if the file has another. */
	w = watched_by(item);
	s->regs[REG_FD] = w.fd;
	s->regs[REG_FILE] = w.file;
}

static __always_inline enum wait_cause cause_of(struct task_struct *task, struct pt_regs *regs, u32 state)
{
	if (task->flags & (PF_KTHREAD | PF_IO_WORKER))
		return WAITS_IN_KERNEL;
	if (state & TASK_STOPPED_OR_TRACED)
		return WAITS_STOPPED;
	if (state & TASK_FROZEN ||
	    (((struct task_struct___stoppable *)task)->jobctl & JOBCTL_TRAP_FREEZE && !in_syscall(regs)))
		return WAITS_FROZEN;
	return nr_of(regs) == -1 ? WAITS_IN_FAULT : WAITS_IN_CALL;
}

/* find_cause says in z why a task is off its CPU. The state is 0 if the task was preempted. */
static __always_inline void find_cause(struct run *r, const struct thread *t, struct sleep *z, u32 state, bool remote)
{
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(r->task);
	struct description *d = &z->described;
	struct scratch *s = r->s;
	u32 index;
	u8 entry;

	s->regs[REG_FILE] = s->regs[REG_PATH] = 0;
	*d = (struct description){ .cause = state ? cause_of(r->task, regs, state) : WAITS_FOR_CPU };
	z->epoll = 0;
	z->several = z->in_call = z->networked = false;
	z->key = (u64)t->tid << 32 | d->cause;
	if (d->cause != WAITS_IN_CALL)
		return;

	d->nr = nr_of(regs);
	d->abi = abi_of(r->task, d->nr);
	/* restart_syscall finds the arguments of the call that it resumes still in their registers. */
	if (plan_of(d->abi, d->nr)->flags & PLAN_RESTARTS && t->interrupted)
		d->nr = t->interrupted - 1;
	z->key = mix(z->key, (u64)d->nr << 8 | d->abi) | 1;
	barrier();
	/* On its way out of a call, a thread has the result in the place of an argument. */
	if (!in_syscall(regs) || (u32)d->nr >= MAX_CALLS || d->abi == ABI_FOREIGN)
		return;
	read_args(s->regs, regs, d->abi);
	index = d->abi == ABI_I386 ? PLANS_COMPAT + d->nr : d->nr;
	entry = wait_kinds[at_most(index, PLANS_URING - 1)];
	z->in_call = true;
	d->kind = entry & 15;
	if (d->kind == WAIT_ADDRESS)
		d->address = s->regs[0];
	find_object(r, z, entry, remote);
	barrier();
	z->networked = d->kind >= WAIT_POLL || (s->regs[REG_FILE] && is_socket_file(s, s->regs[REG_FILE]));
	z->key = s->regs[REG_PATH] ? 0 : mix(z->key, s->regs[REG_FILE] ? file_fingerprint(s) : d->address) | 1;
}

/* find_ready sets the registers of the descriptor that ended the current task's poll, select or epoll. */
static __always_inline void find_ready(struct run *r, struct clock *c, struct pt_regs *regs)
{
	struct scratch *s = r->s;

	s->regs[REG_FILE] = s->regs[REG_PATH] = 0;
	if (c->sleep.described.kind == WAIT_EPOLL) {
		s->regs[REG_FD] = c->ready_fd;
		/* The file may have been closed since the wake-up. */
		if (file_at(s, r->task, c->ready_fd) == c->ready_file)
			s->regs[REG_FILE] = c->ready_file;
		return;
	}
	read_args(s->regs, regs, c->sleep.described.abi);
	if (search_watched(r, c->sleep.described.kind, true, false))
		s->regs[REG_FILE] = file_at(s, r->task, s->regs[REG_FD]);
}

/* add_object adds to a span's record what find_cause or find_ready has found, if anything. */
static __always_inline void add_object(struct run *r, bool remote)
{
	struct scratch *s = r->s;
	u64 file = s->regs[REG_FILE], sk;

	s->item_flags = 0;
	s->cached = !remote;
	if (!file) {
		copy_string(s, remote ? r->task : NULL, s->regs[REG_PATH], s->regs[REG_PATH], PATH_MAX);
		return;
	}
	name_file(r->index, s->regs[REG_FD], field_at(file, file, f_path));
	if (!is_socket_file(s, file))
		return;
	/* A socket that is accepted starts as a copy of its listener, with the length of that one's queue. */
	sk = as_number(s, kread(socket, as_number(s, kread(file, file, private_data)), sk));
	((struct span *)record_of(s))->next.accepted = BPF_CORE_READ((struct sock___served *)sk, sk_max_ack_backlog);
}
