/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The evidence for why a call failed: what the kernel said during the call, and the
 * state of the thread at its exit. Package why draws the conclusions.
 */
#pragma once

#include "why_kernel.h"

const volatile bool explaining;
const volatile u32 own_mount_ns; /* the tracer's */

#define MAX_SAID 1024
#define MAX_LINE 256
#define LOG_TAIL 512
#define MAX_LOG (16 << 20)

enum voice {
	VOICE_NETLINK = 1,
	VOICE_LOG,
	VOICE_LOG_PART, /* of a line that the next piece continues */
};

/* What has been heard during a thread's current call. */
struct heard {
	/* These tell the call from others. A call that a filter rejects leaves its entry here. */
	u64 entered;
	u32 born, seq;

	u64 refused;	   /* a bit for each capability */
	u64 log_signature; /* of the verifier's log buffer at the entry */
	u32 log_length;
	u32 len;
	u8 said[MAX_SAID + MAX_LINE + 8]; /* lines, each after its voice and with its NUL */
	u64 log[LOG_TAIL / 8 + 1];
};

/* By task. The loader makes this only if explaining. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 2048);
	__uint(key_size, sizeof(u64));
	__uint(value_size, sizeof(struct heard));
} hearings SEC(".maps");

static __always_inline struct heard *heard_by(const struct thread *t)
{
	u64 task = bpf_get_current_task();
	struct heard *h = bpf_map_lookup_elem(&hearings, &task);

	return h && h->entered == t->entered && h->born == t->call.born && h->seq == t->call.seq ? h : NULL;
}

static __always_inline struct heard *start_hearing(const struct thread *t)
{
	u64 task = bpf_get_current_task();
	struct heard *h = heard_by(t);

	if (h)
		return h;
	/* An entry is too large for the stack. Any memory will do for its first value. */
	bpf_map_update_elem(&hearings, &task, arena_at(0), BPF_ANY);
	if (!(h = bpf_map_lookup_elem(&hearings, &task)))
		return NULL;
	h->entered = t->entered;
	h->born = t->call.born;
	h->seq = t->call.seq;
	h->refused = h->log_signature = h->len = 0;
	return h;
}

/* caller returns the current thread if the program runs on behalf of its selected call. */
static __always_inline struct thread *caller(const void *ctx)
{
	struct thread *t = thread_of(bpf_get_current_task_btf());

	return t && (t->phase == PHASE_IN_CALL || t->phase == PHASE_HELD) && in_task_context(ctx) ? t : NULL;
}

SEC("tp_btf/cap_capable")
int on_capable(u64 *ctx)
{
	struct thread *t = caller(ctx);
	struct heard *h;

	/* The kernel also asks about other tasks, and about the mounter of an overlay. */
	if (!t || address_of((void *)ctx[0]) != address_of(bpf_get_current_task_btf()->real_cred))
		return PASS_ON;
	if ((s32)ctx[4]) {
		if ((h = start_hearing(t)))
			h->refused |= 1ULL << (ctx[3] & 63);
	} else if ((h = heard_by(t))) {
		/* Another capability has stood in for those, or the call went on without them. */
		h->refused = 0;
	}
	return PASS_ON;
}

/*
 * ends_line reports whether a piece of the kernel's log had a newline. printk leaves that out of
 * the length, and has moved the text over its prefixes, which take two bytes each.
 */
static __always_inline bool ends_line(u64 text, u64 len)
{
	u8 rest[8] = {};

	bpf_probe_read_kernel_str(rest, sizeof(rest), (void *)text + len);
	return rest[0] == '\n' || rest[2] == '\n' || rest[4] == '\n';
}

static __always_inline int hear(u64 *ctx, enum voice voice)
{
	struct thread *t = caller(ctx);
	struct heard *h = t ? start_hearing(t) : NULL;
	u64 at;
	long n;

	if (!h || h->len > MAX_SAID)
		return PASS_ON;
	at = at_most(h->len, MAX_SAID);
	h->said[at] = voice == VOICE_LOG && !ends_line(address_of((void *)ctx[0]), ctx[1]) ? VOICE_LOG_PART : voice;
	/* A line of the kernel's log has its length, and lacks a NUL where that is shorter than its buffer. */
	n = bpf_probe_read_kernel_str(&h->said[at + 1],
				      voice == VOICE_LOG ? at_most(ctx[1], MAX_LINE - 1) + 1 : MAX_LINE, (void *)ctx[0]);
	if (n > 0)
		h->len = at + 1 + n;
	return PASS_ON;
}

SEC("tp_btf/netlink_extack")
int on_extack(u64 *ctx)
{
	return hear(ctx, VOICE_NETLINK);
}

/* The kernel calls this where it stores the line, whether or not a console prints it. */
SEC("tp_btf/console")
int on_printk(u64 *ctx)
{
	return hear(ctx, VOICE_LOG);
}

/* log_buffer returns the address at which a call has the verifier write its log, or 0. */
static __always_inline u64 log_buffer(const struct call *c, u32 *size)
{
	u16 command = c->args[0];
	u32 attr[10];

	if (c->nr != (c->abi == ABI_AMD64 ? 321 : c->abi == ABI_I386 ? 357 : 280) || c->abi == ABI_FOREIGN ||
	    (command != BPF_PROG_LOAD && command != BPF_BTF_LOAD))
		return 0;
	/* Both commands have the log's level at the same place. */
	if (bpf_probe_read_user(attr, sizeof(attr), (void *)c->args[1]) || !attr[6])
		return 0;
	*size = command == BPF_PROG_LOAD ? attr[7] : attr[5];
	return command == BPF_PROG_LOAD ? (u64)attr[9] << 32 | attr[8] : (u64)attr[3] << 32 | attr[2];
}

struct log_search {
	struct heard *h;
	u64 buffer;
};

static long find_log_end(u32 i, struct log_search *search)
{
	struct heard *h = search->h;
	long n = bpf_probe_read_user_str(h->log, LOG_TAIL + 1, (void *)search->buffer + i * LOG_TAIL);

	if (n > LOG_TAIL)
		return 0;
	h->log_length = n > 0 ? i * LOG_TAIL + n - 1 : 0;
	return 1;
}

/* read_log leaves the end of a call's log in h->log. It returns a signature of that, or 0 if there is none. */
static __always_inline u64 read_log(struct heard *h, u64 buffer, u32 size)
{
	struct log_search search = { h, buffer };
	u64 signature, n;

	h->log_length = 0;
	bpf_loop(at_most(size, MAX_LOG) / LOG_TAIL + 1, find_log_end, &search, 0);
	signature = READ_ONCE(h->log_length);
	n = at_most(signature, LOG_TAIL);
	__builtin_memset(h->log, 0, LOG_TAIL);
	if (!n || signature >= size || bpf_probe_read_user(h->log, n, (void *)buffer + signature - n))
		return 0;
	for (int i = 0; i < LOG_TAIL / 8; i++)
		signature = mix(signature, h->log[i]);
	return signature | 1;
}

/* A call can fail before the verifier runs, and its buffer may then hold the log of an earlier call. */
__noinline int note_old_log(struct thread *t)
{
	struct heard *h;
	u32 size = 0;
	u64 buffer;

	if (t && (buffer = log_buffer(&t->call, &size)) && (h = start_hearing(t)))
		h->log_signature = read_log(h, buffer, size);
	return 0;
}

static __always_inline void add_kernel_bytes(struct scratch *s, enum item_kind kind, u64 key, const void *from, u64 n)
{
	struct item *it = item_open(s, kind, key);

	if (!it)
		return;
	bpf_probe_read_kernel(it->data, n, from);
	s->len += n;
	item_close(s, it);
}

__noinline int add_verifier_log(struct thread *t, u32 index)
{
	struct scratch *s = scratch_at(index);
	u64 buffer, signature;
	struct heard *h;
	u32 size = 0;

	if (!t || !s || !(buffer = log_buffer(&t->call, &size)) || !(h = heard_by(t)))
		return 0;
	signature = read_log(h, buffer, size);
	if (signature && signature != h->log_signature)
		add_kernel_bytes(s, ITEM_VERIFIER_LOG, h->log_length, h->log, at_most(h->log_length, LOG_TAIL));
	return 0;
}

#define MAX_GROUPS 32
#define MAX_EXTENTS 5 /* the kernel keeps a longer map elsewhere */
#define ANCESTORS 4
#define MAX_LEVELS 32

enum limit { LIMIT_NONE, LIMIT_PROCESSES, LIMIT_CGROUP, LIMIT_INOTIFY_INSTANCES, LIMIT_INOTIFY_WATCHES };

#define FAILURE_SECCOMP 0x01
#define FAILURE_USER_NS 0x02
#define FAILURE_DIRECT 0x04

struct id_map {
	u32 count;
	u32 extents[MAX_EXTENTS][3];
};

/* The data of ITEM_FAILURE. event.Circumstances explains the fields. */
struct failure {
	u64 refused, effective;
	u64 root_inode;
	u64 limit_max;
	u64 max_files;
	s64 position;
	u32 flags;
	u32 root_mount, mount_ns, net_ns;
	u32 uid, gid, fsuid, fsgid;
	u32 limit, free_files;
	u32 block_size, memory_mask;
	u32 ancestors[ANCESTORS];
	u32 group_count, unused;
	u32 groups[MAX_GROUPS];
	struct id_map uids, gids;
	u8 cgroup[64];
};

static __always_inline u64 kernel_word(u64 addr)
{
	u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)addr);
	return word;
}

static __always_inline void put_id_map(struct id_map *to, u64 map)
{
	to->count = BPF_CORE_READ((struct uid_gid_map *)map, nr_extents);
	bpf_probe_read_kernel(to->extents, sizeof(to->extents), (void *)field_at(uid_gid_map, map, extent));
}

__noinline int put_credentials(struct failure *f)
{
	const struct cred___why *cred = BPF_CORE_READ((struct task_struct___why *)bpf_get_current_task(), real_cred);
	struct user_namespace *ns = BPF_CORE_READ(cred, user_ns);
	struct group_info *groups = BPF_CORE_READ(cred, group_info);

	if (!f)
		return 0;
	f->uid = BPF_CORE_READ(cred, uid.val);
	f->gid = BPF_CORE_READ(cred, gid.val);
	f->fsuid = BPF_CORE_READ(cred, fsuid.val);
	f->fsgid = BPF_CORE_READ(cred, fsgid.val);
	f->effective = kernel_word(field_at(cred___why, cred, cap_effective));
	f->group_count = BPF_CORE_READ(groups, ngroups);
	bpf_probe_read_kernel(f->groups, at_most(f->group_count * 4ULL, sizeof(f->groups)), (void *)field_at(group_info, groups, gid));
	if (bpf_core_field_exists(struct user_namespace, level) && BPF_CORE_READ(ns, level)) {
		f->flags |= FAILURE_USER_NS;
		put_id_map(&f->uids, field_at(user_namespace, ns, uid_map));
		put_id_map(&f->gids, field_at(user_namespace, ns, gid_map));
	}
	return 0;
}

/* put_surroundings notes what the reader needs in order to look at the thread's files and sockets. */
__noinline int put_surroundings(struct failure *f)
{
	struct task_struct___why *task = (void *)bpf_get_current_task();
	struct task_struct *ancestor = (void *)task;
	u64 mount = (u64)BPF_CORE_READ(task, fs, root.mnt) - field_at(mount, 0, mnt);

	if (!f)
		return 0;
	f->root_mount = BPF_CORE_READ((struct mount___why *)mount, mnt_id);
	f->root_inode = BPF_CORE_READ(task, fs, root.dentry, d_inode, i_ino);
	f->mount_ns = BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
	f->net_ns = BPF_CORE_READ(task, nsproxy, net_ns, ns.inum);
	if (bpf_core_field_exists(struct seccomp, mode) && BPF_CORE_READ(task, seccomp.mode) == SECCOMP_MODE_FILTER)
		f->flags |= FAILURE_SECCOMP;
	for (int i = 0; i < ANCESTORS; i++) {
		ancestor = BPF_CORE_READ(ancestor, real_parent);
		f->ancestors[i] = visible_id((u64)ancestor);
	}
	return 0;
}

/* The state of a walk over the open descriptors, the cgroups or the user namespaces. */
struct limit_walk {
	struct failure *f;
	u64 at;
	u32 counter;
	enum limit limit;
};

static long count_free_files(u32 i, struct limit_walk *w)
{
	u64 free = ~kernel_word(w->at + i * 8ULL), left = w->f->max_files - i * 64ULL;

	if (left < 64)
		free &= (1ULL << left) - 1;
	w->f->free_files += !!free + !!(free & (free - 1));
	return w->f->free_files >= 2;
}

static long check_pids(u32 i, struct limit_walk *w)
{
	struct pids_cgroup *pids = (void *)(w->at - field_at(pids_cgroup, 0, css));
	s64 limit = BPF_CORE_READ(pids, limit.counter);

	/* The root has no limit. */
	if (!(w->at = (u64)BPF_CORE_READ(pids, css.parent)))
		return 1;
	if (BPF_CORE_READ(pids, counter.counter) < limit)
		return 0;
	w->f->limit = LIMIT_CGROUP;
	w->f->limit_max = limit;
	bpf_probe_read_kernel_str(w->f->cgroup, sizeof(w->f->cgroup), BPF_CORE_READ(pids, css.cgroup, kn, name));
	return 1;
}

/* A user is charged in its own user namespace, and that namespace's owner in the next. */
static long check_ucount(u32 i, struct limit_walk *w)
{
	struct ucounts *counts = (void *)w->at;
	struct user_namespace *ns = BPF_CORE_READ(counts, ns);
	u64 max = kernel_word(field_at(user_namespace, ns, ucount_max) + w->counter * 8ULL);

	if (!ns)
		return 1;
	if (kernel_word(field_at(ucounts, w->at, ucount) + w->counter * 8ULL) >= max) {
		w->f->limit = w->limit;
		w->f->limit_max = max;
		return 1;
	}
	w->at = (u64)BPF_CORE_READ(ns, ucounts);
	return 0;
}

#define CAP_SYS_ADMIN 21
#define CAP_SYS_RESOURCE 24

static __always_inline void put_task_limit(struct limit_walk *w, struct task_struct___why *task)
{
	struct failure *f = w->f;
	u64 max = BPF_CORE_READ(task, signal, rlim[RLIMIT_NPROC].rlim_cur);
	bool exempt = !f->uid || (!(f->flags & FAILURE_USER_NS) && f->effective & (1 << CAP_SYS_ADMIN | 1 << CAP_SYS_RESOURCE));

	/* The count of tasks is the first of a user's counts. */
	if (bpf_core_field_exists(struct ucounts, rlimit) && !exempt && kernel_word(field_at(ucounts, w->at, rlimit)) >= max) {
		f->limit = LIMIT_PROCESSES;
		f->limit_max = max;
	} else if (bpf_core_enum_value_exists(enum cgroup_subsys_id, pids_cgrp_id)) {
		w->at = kernel_word(field_at(css_set___why, BPF_CORE_READ((struct task_struct *)task, cgroups), subsys) +
				    bpf_core_enum_value(enum cgroup_subsys_id, pids_cgrp_id) * 8);
		bpf_loop(MAX_LEVELS, check_pids, w, 0);
	}
}

/* put_limits notes which of the limits that can cause an error has been reached. */
__noinline int put_limits(struct failure *f, u32 error)
{
	struct task_struct___why *task = (void *)bpf_get_current_task();
	struct limit_walk w = { .at = (u64)BPF_CORE_READ(task, real_cred, ucounts) };
	struct fdtable *table;

	if (!f)
		return 0;
	w.f = f;
	if (error == EAGAIN) {
		put_task_limit(&w, task);
		return 0;
	}
	if (bpf_core_enum_value_exists(enum ucount_type, UCOUNT_INOTIFY_WATCHES)) {
		w.limit = error == EMFILE ? LIMIT_INOTIFY_INSTANCES : LIMIT_INOTIFY_WATCHES;
		w.counter = error == EMFILE ? bpf_core_enum_value(enum ucount_type, UCOUNT_INOTIFY_INSTANCES) :
					      bpf_core_enum_value(enum ucount_type, UCOUNT_INOTIFY_WATCHES);
		bpf_loop(MAX_LEVELS + 1, check_ucount, &w, 0);
	}
	if (error == EMFILE) {
		table = BPF_CORE_READ((struct task_struct *)task, files, fdt);
		f->max_files = BPF_CORE_READ(task, signal, rlim[RLIMIT_NOFILE].rlim_cur);
		w.at = (u64)BPF_CORE_READ((struct fdtable___why *)table, open_fds);
		/* The table grows when it must, so all descriptors past its end are free. */
		u64 size = BPF_CORE_READ(table, max_fds), counted = f->max_files < size ? f->max_files : size;

		f->free_files = at_most(f->max_files - counted, 2);
		if (bpf_loop((counted + 63) / 64, count_free_files, &w, 0) < 0)
			f->free_files = 2;
	}
	return 0;
}

__noinline int put_direct_io(struct failure *f, u64 address)
{
	struct file___why *file = (void *)address;
	struct request_queue *queue;

	if (!f || !(BPF_CORE_READ(file, f_flags) & O_DIRECT) || !bpf_core_type_exists(struct request_queue))
		return 0;
	queue = BPF_CORE_READ(file, f_inode, i_sb, s_bdev, bd_queue);
	f->flags |= FAILURE_DIRECT;
	f->position = BPF_CORE_READ(file, f_pos);
	f->block_size = BPF_CORE_READ(queue, limits.logical_block_size);
	if (bpf_core_field_exists(struct queue_limits, dma_alignment))
		f->memory_mask = BPF_CORE_READ(queue, limits.dma_alignment);
	return 0;
}

/* add_evidence adds the items that explain a call to its exit. */
__noinline int add_evidence(struct thread *t, u32 index, s64 ret)
{
	u64 task = bpf_get_current_task(), refused = 0;
	struct scratch *s = scratch_at(index);
	u32 error = errno_of(ret);
	struct failure *f;
	struct heard *h;
	struct item *it;

	if (!t || !s)
		return 0;
	if ((h = heard_by(t))) {
		refused = h->refused;
		/* A netlink request that is refused is still sent with success. */
		if (h->len)
			add_kernel_bytes(s, ITEM_SAID, 0, h->said, at_most(h->len, sizeof(h->said)));
		if (error)
			add_verifier_log(t, index);
		bpf_map_delete_elem(&hearings, &task);
	}
	if (!error || !(it = item_open(s, ITEM_FAILURE, 0)))
		return 0;
	f = (struct failure *)it->data;
	__builtin_memset(f, 0, sizeof(*f));
	s->len += sizeof(*f);
	item_close(s, it);

	f->refused = refused;
	put_credentials(f);
	put_surroundings(f);
	if (error == EMFILE || error == ENOSPC || (error == EAGAIN && plan_of(t->call.abi, t->call.nr)->flags & PLAN_FORKS))
		put_limits(f, error);
	if (error == EINVAL)
		put_direct_io(f, file_at(s, bpf_get_current_task_btf(), t->call.args[0]));
	/* A namespace or a socket may end at any moment, so the reader should look at once. */
	if (error == EADDRINUSE || (f->mount_ns != own_mount_ns && error != EAGAIN && error < ERESTARTSYS))
		wake_reader(bpf_ktime_get_ns());
	return 0;
}
