/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Naming what a descriptor refers to, at this moment. */
#pragma once

#define PIPEFS_MAGIC 0x50495045
#define SOCKFS_MAGIC 0x534f434b
#define ANON_INODE_FS_MAGIC 0x09041934
#define PID_FS_MAGIC 0x50494446
#define NSFS_MAGIC 0x6e736673
#define TMPFS_MAGIC 0x01021994
#define HUGETLBFS_MAGIC 0x958458f6
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define AF_NETLINK 16
#define NETLINK_KOBJECT_UEVENT 15 /* which carries text */
#define PATH_MAX 4096
#define NAME_MAX 255
#define MAX_DEPTH (PATH_MAX / 2)

/* as_number is address_of without a call: the verifier does not follow a pointer through a map. */
static __always_inline u64 as_number(struct scratch *s, u64 pointer)
{
	WRITE_ONCE(s->pointer, pointer);
	return READ_ONCE(s->pointer);
}

/* append_name adds a kernel string and its NUL, unless the record is full. */
static __always_inline bool append_name(struct scratch *s, u64 name)
{
	void *to = record_at(s, s->len);
	long n;

	if (!to)
		return false;
	n = bpf_probe_read_kernel_str(to, NAME_MAX + 1, (void *)name);
	if (n <= 0)
		return false;
	s->len += n;
	return true;
}

enum move { MOVE_ENDED, MOVE_LOST, MOVE_LEFT_MOUNT, MOVE_LEFT_NAME };

/* climb takes one step towards the root of the mount namespace. */
static __always_inline enum move climb(struct place *at)
{
	u64 dentry = at->dentry, mount = at->mount;

	if (dentry != at->root) {
		at->dentry = kread(dentry, dentry, d_parent);
		/* A file that was moved out of its mount has no path from there. */
		return at->dentry == dentry ? MOVE_LOST : MOVE_LEFT_NAME;
	}
	at->mount = kread(mount, mount, mnt_parent);
	if (at->mount == mount)
		return MOVE_ENDED;
	at->dentry = kread(mount, mount, mnt_mountpoint);
	at->root = kread(mount, at->mount, mnt.mnt_root);
	return MOVE_LEFT_MOUNT;
}

struct walker {
	struct scratch *s;
};

static long copy_name(u32 i, struct walker *w)
{
	struct scratch *s = w->s;
	u64 dentry = s->place.dentry;
	enum move move = climb(&s->place);

	s->ended = move == MOVE_ENDED;
	if (move != MOVE_LEFT_NAME)
		return move != MOVE_LEFT_MOUNT;
	return s->len - s->open > PATH_MAX + sizeof(struct item) || !append_name(s, kread(dentry, dentry, d_name.name));
}

#define MIX 0x9e3779b97f4a7c15

static __always_inline u64 mix(u64 hash, u64 value)
{
	return ((hash ^ hash >> 29) + value) * MIX;
}

/*
 * Copying a path costs many times more than walking it. So each use walks it for a
 * fingerprint, and copies it only if that is new.
 *
 * The fingerprint starts from the file. The kernel reuses a dentry's memory at once,
 * and gives an O_TMPFILE's name no hash, so the inode's identity is part of that.
 */
static __always_inline u64 first_fingerprint(const struct scratch *s, u64 dentry)
{
	u64 inode = kread(dentry, dentry, d_inode);

	return mix(mix(mix(s->epoch, dentry), kread(inode, inode, i_ino)), kread(inode, inode, i_generation));
}

/*
 * hash_name adds one step towards the root, and reports whether the walk is over.
 * Every rename raises a dentry's sequence count, even one that keeps the name's hash,
 * as a change of case can.
 */
static __always_inline bool hash_name(struct place *at, u64 *hash)
{
	u64 dentry = at->dentry;
	enum move move = climb(at);

	if (move == MOVE_LEFT_NAME) {
		*hash += kread(dentry, dentry, d_name.hash_len);
		*hash = mix(*hash, kread(dentry, dentry, d_seq.seqcount.sequence) << 40);
	} else if (move != MOVE_LEFT_MOUNT) {
		*hash += move;
		return true;
	}
	return false;
}

static long hash_two_names(u32 i, struct walker *w)
{
	struct scratch *s = w->s;

	return hash_name(&s->place, &s->fingerprint) || hash_name(&s->place, &s->fingerprint);
}

/* A stored fingerprint is odd, so that none equals an unused slot. */
static __always_inline u64 stored_form(u64 fingerprint)
{
	return fingerprint * 2 + 1;
}

static __always_inline u64 name_slot(u64 stored)
{
	return stored >> 56;
}

static __always_inline void name_path(struct scratch *s, struct item *it, struct place start)
{
	struct walker w = { s };

	if (s->cached) {
		s->place = start;
		s->fingerprint = first_fingerprint(s, start.dentry);
		bpf_loop(MAX_DEPTH / 2, hash_two_names, &w, 0);

		u64 stored = stored_form(s->fingerprint), slot = name_slot(stored);

		it->slot = slot;
		if (s->sent[slot] == stored) {
			it->kind = ITEM_PATH_AGAIN;
			return;
		}
		s->sent[slot] = stored;
	}
	s->place = start;
	s->ended = false;
	bpf_loop(MAX_DEPTH, copy_name, &w, 0);
	if (!s->ended) {
		it->flags |= ITEM_CUT;
		s->epoch++;
	}
}

static __always_inline u64 inode_of(u64 dentry)
{
	return kread(inode, kread(dentry, dentry, d_inode), i_ino);
}

static __always_inline void name_unix(struct scratch *s, struct socket_name *n, u64 sk)
{
	u64 addr = (u64)BPF_CORE_READ((struct unix_sock *)sk, addr), len;
	struct sock *peer = BPF_CORE_READ((struct unix_sock *)sk, peer);

	n->peer_inode = BPF_CORE_READ(peer, sk_socket, file, f_path.dentry, d_inode, i_ino);
	if (!addr)
		return;
	len = at_most(BPF_CORE_READ((struct unix_address *)addr, len) - sizeof(short), sizeof(n->path));
	bpf_probe_read_kernel(n->path, len, (void *)field_at(unix_address, addr, name) + sizeof(short));
	s->len += len;
}

static __always_inline void name_socket(struct scratch *s, struct socket_name *n, u64 file)
{
	u64 sk = as_number(s, kread(socket, as_number(s, kread(file, file, private_data)), sk));

	__builtin_memset(&n->peer_inode, 0, offsetof(struct socket_name, path) - sizeof(u64));
	s->len += offsetof(struct socket_name, path) - sizeof(u64);
	n->family = kread(sock, sk, __sk_common.skc_family);
	n->type = kread(sock, sk, sk_type);
	n->protocol = kread(sock, sk, sk_protocol);
	s->netlink = n->family == AF_NETLINK && n->protocol != NETLINK_KOBJECT_UEVENT;

	if (n->family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
		name_unix(s, n, sk);
		return;
	}
	if (n->family == AF_INET) {
		*(u32 *)n->local = kread(sock, sk, __sk_common.skc_rcv_saddr);
		*(u32 *)n->peer = kread(sock, sk, __sk_common.skc_daddr);
	} else if (n->family == AF_INET6 && bpf_core_field_exists(struct sock_common, skc_v6_daddr)) {
		bpf_probe_read_kernel(n->local, 16, (void *)field_at(sock, sk, __sk_common.skc_v6_rcv_saddr));
		bpf_probe_read_kernel(n->peer, 16, (void *)field_at(sock, sk, __sk_common.skc_v6_daddr));
	} else {
		return;
	}
	n->local_port = kread(sock, sk, __sk_common.skc_num);
	n->peer_port = __builtin_bswap16(kread(sock, sk, __sk_common.skc_dport));
}

static __always_inline void put_inode(struct scratch *s, struct item *it, enum item_kind kind, u64 dentry)
{
	it->kind = kind;
	*(u64 *)it->data = inode_of(dentry);
	s->len += sizeof(u64);
}

/* name_pathless names a file that is in no directory, as /proc/PID/fd does. */
static __always_inline void name_pathless(struct scratch *s, struct item *it, u64 dentry, u64 file)
{
	u64 name = kread(dentry, dentry, d_name.name);

	switch (kread(super_block, kread(dentry, dentry, d_sb), s_magic)) {
	case PIPEFS_MAGIC:
		put_inode(s, it, ITEM_PIPE, dentry);
		return;
	case SOCKFS_MAGIC:
		put_inode(s, it, ITEM_SOCKET, dentry);
		name_socket(s, (struct socket_name *)it->data, file);
		return;
	case PID_FS_MAGIC:
		it->kind = ITEM_ANONYMOUS;
		__builtin_memcpy(it->data, "[pidfd]", 8);
		s->len += 8;
		return;
	case NSFS_MAGIC:
		put_inode(s, it, ITEM_NAMESPACE, dentry);
		name = (u64)BPF_CORE_READ((struct dentry *)dentry, d_inode, i_private);
		name = (u64)BPF_CORE_READ((struct ns_common *)name, ops, name);
		break;
	case ANON_INODE_FS_MAGIC:
		it->kind = ITEM_ANONYMOUS;
		break;
	case TMPFS_MAGIC: /* a memfd */
	case HUGETLBFS_MAGIC:
		it->flags |= ITEM_DELETED;
		break;
	default:
		it->flags |= ITEM_CUT;
	}
	if (!append_name(s, name))
		it->flags |= ITEM_CUT;
}

static __always_inline struct place place_of(struct scratch *s, u64 path)
{
	struct place at;

	at.dentry = as_number(s, kread(path, path, dentry));
	at.mount = as_number(s, kread(path, path, mnt)) - field_at(mount, 0, mnt);
	at.root = kread(mount, at.mount, mnt.mnt_root);
	return at;
}

static __always_inline bool unlinked(u64 dentry)
{
	return !kread(dentry, dentry, d_hash.pprev);
}

/*
 * name_file adds an item for descriptor fd, whose struct path is at path. It
 * is a global function so that the verifier checks it once.
 */
__noinline int name_file(u32 index, s32 fd, u64 path)
{
	struct scratch *s = scratch_at(index);
	struct place start;
	struct item *it;
	bool top;

	if (!s || !(it = item_open(s, ITEM_PATH, (s64)fd)))
		return 0;
	start = place_of(s, path);
	top = kread(dentry, start.dentry, d_parent) == start.dentry;

	if (top && start.root != start.dentry) {
		name_pathless(s, it, start.dentry, path - field_at(file, 0, f_path));
	} else {
		if (!top && unlinked(start.dentry))
			it->flags |= ITEM_DELETED;
		name_path(s, it, start);
	}
	item_close(s, it);
	return 0;
}

/* file_at returns the address of the file that the task has open as fd, or 0. */
static __always_inline u64 file_at(struct scratch *s, struct task_struct *task, s32 fd)
{
	struct fdtable *table = task->files->fdt;

	if ((u32)fd >= table->max_fds)
		return 0;
	/* Any struct that starts with a pointer will do to read one. */
	return as_number(s, kread(list_head, as_number(s, (u64)table->fd) + (u32)fd * sizeof(u64), next));
}

/* path_at returns the address of the struct path that fd stands for, or 0. */
static __always_inline u64 path_at(struct scratch *s, struct task_struct *task, s32 fd, bool may_be_cwd)
{
	u64 file;

	if (may_be_cwd && fd == AT_FDCWD)
		return field_at(fs_struct, as_number(s, (u64)task->fs), pwd);
	file = file_at(s, task, fd);
	return file ? field_at(file, file, f_path) : 0;
}

/* The most names and mounts in a path that name_again takes. */
#define INLINE_STEPS 10

/*
 * name_again does the work of name_file for the commonest case, without a call: a
 * short path that the reader has already. It reports whether this was that case.
 */
static __always_inline bool name_again(struct scratch *s, s32 fd, u64 path)
{
	struct place at;
	struct item *it;
	u64 dentry, hash;

	if (!has_cast || !s->cached)
		return false;
	at = place_of(s, path);
	dentry = at.dentry;
	if (kread(dentry, dentry, d_parent) == dentry || unlinked(dentry))
		return false;
	hash = first_fingerprint(s, dentry);
#pragma clang loop unroll(disable)
	for (int n = 1; !hash_name(&at, &hash); n++) {
		if (n == INLINE_STEPS)
			return false;
	}
	hash = stored_form(hash);
	if (s->sent[name_slot(hash)] != hash || !(it = item_open(s, ITEM_PATH_AGAIN, (s64)fd)))
		return false;
	it->slot = name_slot(hash);
	return true;
}
