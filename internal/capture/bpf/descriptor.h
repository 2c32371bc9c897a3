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
#define PATH_MAX 4096
#define NAME_MAX 255
#define MAX_DEPTH (PATH_MAX / 2)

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

struct walker {
	struct scratch *s;
};

/*
 * climb takes one step towards the root of the mount namespace, and either
 * copies the name that it leaves or adds it to the fingerprint. Pointers go
 * through the scratch, which is how the verifier lets them become numbers.
 */
static long climb(u32 i, struct walker *ctx)
{
	struct scratch *s = ctx->s;
	volatile struct walk *w = &s->walk;
	u64 dentry = w->dentry;

	if (dentry == w->root) {
		u64 mount = w->mount;

		w->mount = kread(mount, mount, mnt_parent);
		if (w->mount == mount) {
			w->ended = true;
			return 1;
		}
		w->dentry = kread(mount, mount, mnt_mountpoint);
		w->root = kread(mount, w->mount, mnt.mnt_root);
		return 0;
	}

	w->dentry = kread(dentry, dentry, d_parent);
	if (w->dentry == dentry)
		return 1; /* moved out of its mount: the rest of the path is unknown */
	if (w->copying)
		return s->len - s->open > PATH_MAX + sizeof(struct item) ||
		       !append_name(s, kread(dentry, dentry, d_name.name));

	u64 hash = (w->hash ^ dentry ^ kread(dentry, dentry, d_name.hash_len)) * 0x9e3779b97f4a7c15;
	w->hash = hash ^ hash >> 29;
	return 0;
}

static __always_inline void walk(struct scratch *s, u64 dentry, u64 mount, bool copying)
{
	struct walker ctx = { s };

	s->walk.dentry = dentry;
	s->walk.mount = mount;
	s->walk.root = kread(mount, mount, mnt.mnt_root);
	s->walk.copying = copying;
	s->walk.ended = false;
	bpf_loop(MAX_DEPTH, climb, &ctx, 0);
}

/*
 * Copying a path costs many times more than walking it. So each use walks it
 * for a fingerprint of every dentry and name hash on the way, which any rename
 * or mount above the file changes, and copies it only if that is new.
 */
static __always_inline void name_path(struct scratch *s, struct item *it, u64 dentry, u64 mount)
{
	if (s->cached) {
		s->walk.hash = s->epoch;
		walk(s, dentry, mount, false);

		u64 hash = s->walk.hash | 1, slot = hash >> 56;

		it->slot = slot;
		if (s->sent[slot] == hash) {
			it->kind = ITEM_PATH_AGAIN;
			return;
		}
		s->sent[slot] = hash;
	}
	walk(s, dentry, mount, true);
	if (!s->walk.ended) {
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
	volatile u64 *sk = &s->pointer;

	*sk = kread(file, file, private_data);
	*sk = kread(socket, *sk, sk);
	__builtin_memset(&n->peer_inode, 0, offsetof(struct socket_name, path) - sizeof(u64));
	s->len += offsetof(struct socket_name, path) - sizeof(u64);
	n->family = kread(sock, *sk, __sk_common.skc_family);
	n->type = kread(sock, *sk, sk_type);
	n->protocol = kread(sock, *sk, sk_protocol);

	if (n->family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
		name_unix(s, n, *sk);
		return;
	}
	if (n->family == AF_INET) {
		*(u32 *)n->local = kread(sock, *sk, __sk_common.skc_rcv_saddr);
		*(u32 *)n->peer = kread(sock, *sk, __sk_common.skc_daddr);
	} else if (n->family == AF_INET6 && bpf_core_field_exists(struct sock_common, skc_v6_daddr)) {
		bpf_probe_read_kernel(n->local, 16, (void *)field_at(sock, *sk, __sk_common.skc_v6_rcv_saddr));
		bpf_probe_read_kernel(n->peer, 16, (void *)field_at(sock, *sk, __sk_common.skc_v6_daddr));
	} else {
		return;
	}
	n->local_port = kread(sock, *sk, __sk_common.skc_num);
	n->peer_port = __builtin_bswap16(kread(sock, *sk, __sk_common.skc_dport));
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

/*
 * name_file adds an item for descriptor fd, whose struct path is at path. It
 * is a global function so that the verifier checks it once.
 */
__noinline int name_file(u32 index, s32 fd, u64 path)
{
	struct scratch *s = scratch_at(index);
	struct item *it;
	u64 dentry, mount;
	bool top;
	volatile struct walk *w;

	if (!s || !(it = item_open(s, ITEM_PATH, (s64)fd)))
		return 0;
	w = &s->walk;
	w->dentry = kread(path, path, dentry);
	w->mount = kread(path, path, mnt);
	w->root = kread(vfsmount, w->mount, mnt_root);
	dentry = w->dentry;
	mount = w->mount - field_at(mount, 0, mnt);
	WRITE_ONCE(s->pointer, kread(dentry, dentry, d_parent));
	top = READ_ONCE(s->pointer) == dentry;

	if (top && w->root != dentry) {
		name_pathless(s, it, dentry, path - field_at(file, 0, f_path));
	} else {
		if (!top && !kread(dentry, dentry, d_hash.pprev))
			it->flags |= ITEM_DELETED;
		name_path(s, it, dentry, mount);
	}
	item_close(s, it);
	return 0;
}

/* name_descriptor adds an item for fd if the task has it open. */
static __always_inline void name_descriptor(struct scratch *s, u32 index, struct task_struct *task,
					    s32 fd, bool may_be_cwd)
{
	u64 path = 0;

	if (may_be_cwd && fd == AT_FDCWD) {
		WRITE_ONCE(s->pointer, (u64)task->fs);
		path = field_at(fs_struct, READ_ONCE(s->pointer), pwd);
	} else {
		struct fdtable *table = task->files->fdt;

		if ((u32)fd >= table->max_fds)
			return;
		WRITE_ONCE(s->pointer, (u64)table->fd);
		bpf_probe_read_kernel(&path, sizeof(path), (u64 *)READ_ONCE(s->pointer) + fd);
		if (!path)
			return;
		path = field_at(file, path, f_path);
	}
	name_file(index, fd, path);
}
