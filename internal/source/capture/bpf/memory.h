/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Copying the target's memory into a record. Everywhere, remote is NULL for
 * the current task. No page of that can be faulted in from a tracepoint; a
 * copy that meets an absent one is marked, and tried again at the exit.
 */
#pragma once

#define PAGE 4096 /* the least of any architecture */
#define MAX_ARRAY (1 << 17)

/* The making of one record. */
struct run {
	struct scratch *s;
	struct task_struct *task;
	u32 index; /* of s */
};

/* own_run is for a global function, which can be given no pointers. */
static __always_inline bool own_run(struct run *r, u32 index)
{
	*r = (struct run){ scratch_at(index), bpf_get_current_task_btf(), index };
	return r->s;
}

/*
 * A tracepoint's program may not even contain a remote read, which can sleep.
 * So each loop's body is compiled twice, and loop picks one at compile time.
 */
#define BOTH_WAYS(body)                                                                            \
	static long own_##body(u32 i, struct run *r)                                               \
	{                                                                                          \
		return body(r, NULL);                                                              \
	}                                                                                          \
	static long remote_##body(u32 i, struct run *r)                                            \
	{                                                                                          \
		return r->task ? body(r, r->task) : 1;                                             \
	}
#define loop(n, body, r, remote) bpf_loop(n, (remote) ? remote_##body : own_##body, r, 0)

static __always_inline long read_user(struct task_struct *remote, void *to, u64 n, u64 from)
{
	if (remote)
		return bpf_copy_from_user_task(to, n, (void *)from, remote, 0);
	return bpf_probe_read_user(to, n, (void *)from);
}

/* read_some returns how many of n bytes it could read: all, those of the first page, or none. */
static __always_inline u64 read_some(struct task_struct *remote, void *to, u64 n, u64 from)
{
	u64 first = PAGE - (from & (PAGE - 1));

	if (!read_user(remote, to, n, from))
		return n;
	if (first < n && !read_user(remote, to, first, from))
		return first;
	return 0;
}

/* read_string is bpf_probe_read_user_str, for a remote task too. */
static __always_inline long read_string(struct task_struct *remote, void *to, u64 size, u64 from)
{
	u64 got;
	long n;

	/* Older kernels return 0 for an empty string, leaving out its NUL. */
	if (!remote)
		return bpf_probe_read_user_str(to, size, (void *)from) ?: 1;
	got = read_some(remote, to, size, from);
	n = bpf_probe_read_kernel_str(to, size, to);
	return n > got ? -1 : n;
}

static __always_inline void fault(struct scratch *s, struct item *it)
{
	it->flags |= ITEM_FAULT;
	s->faulted = true;
}

static __always_inline u64 load(struct scratch *s, struct task_struct *remote, u64 addr, u8 size)
{
	u64 v = 0;

	if (read_user(remote, &v, ((size - 1) & 7) + 1, addr) && addr)
		s->faulted = true;
	return v;
}

/* append_bytes adds as many of the want bytes at addr to the open item as the limit lets it. */
static __always_inline void append_bytes(struct scratch *s, struct task_struct *remote, struct item *it,
					 void *to, u64 addr, u64 want, u64 limit)
{
	u64 n = room(s, want < limit ? want : limit), got = read_some(remote, to, n, addr);

	s->len += got;
	if (got < n)
		fault(s, it);
	else if (n < want)
		it->flags |= ITEM_CUT;
}

static __always_inline void copy_bytes(struct scratch *s, struct task_struct *remote, u64 addr, u64 want,
				       u64 limit)
{
	struct item *it;

	if (!addr || !want || !(it = item_open(s, ITEM_BYTES, addr)))
		return;
	append_bytes(s, remote, it, it->data, addr, want, limit);
	item_close(s, it);
}

/* copy_string records the string at from as that at addr. */
static __always_inline void copy_string(struct scratch *s, struct task_struct *remote, u64 addr, u64 from,
					u64 limit)
{
	struct item *it;
	long n;

	if (!addr || !from || !(it = item_open(s, ITEM_STRING, addr)))
		return;
	limit = room(s, limit);
	/* One byte more, and the NUL, tell a string that just fits from a longer one. */
	n = read_string(remote, it->data, limit + 2, from) - 1;
	if (n < 0) {
		fault(s, it);
	} else if (n > limit) {
		it->flags |= ITEM_CUT;
		s->len += limit;
	} else {
		s->len += n;
	}
	item_close(s, it);
}

/* next_string takes one element of s->array. Past the first that is not whole, it only counts. */
static __always_inline long next_string(struct run *r, struct task_struct *remote)
{
	struct scratch *s = r->s;
	u64 addr = 0, limit;
	void *to;
	long n;

	if (read_user(remote, &addr, ((s->pointer_size - 1) & 7) + 1, s->array)) {
		s->array_flags |= ITEM_FAULT;
		return 1;
	}
	if (!addr) {
		s->array_flags &= ~ITEM_UNCOUNTED;
		return 1;
	}
	s->array += s->pointer_size;
	s->count++;
	if (s->array_flags & (ITEM_CUT | ITEM_FAULT))
		return 0;

	limit = room(s, s->budget);
	to = record_at(s, s->len);
	if (!to || !limit) {
		s->array_flags |= ITEM_CUT;
		return 0;
	}
	n = read_string(remote, to, limit + 1, addr);
	if (n <= 0) {
		s->array_flags |= ITEM_FAULT;
		return 0;
	}
	if (n > limit) {
		s->array_flags |= ITEM_CUT;
		n = limit;
	}
	s->len += n;
	s->budget -= n;
	return 0;
}
BOTH_WAYS(next_string)

static __always_inline void copy_strings(struct run *r, bool remote, u64 addr, u8 pointer_size, u32 limit)
{
	struct scratch *s = r->s;
	struct item *it;

	if (!addr || !(it = item_open(s, ITEM_STRINGS, addr)))
		return;
	s->len += sizeof(u64);
	s->array = addr;
	s->count = 0;
	s->budget = limit;
	s->pointer_size = pointer_size;
	s->array_flags = ITEM_UNCOUNTED;
	loop(MAX_ARRAY, next_string, r, remote);
	*(u64 *)it->data = s->count;
	it->flags |= s->array_flags;
	if (s->array_flags & ITEM_FAULT)
		s->faulted = true;
	item_close(s, it);
}

/* copy_exec_array records the next array of a finished execve as that at addr. */
static __always_inline void copy_exec_array(struct scratch *s, u64 addr, u32 limit)
{
	struct exec_array *a = &s->exec_arrays[s->arrays_seen++ & 1];
	struct item *it;

	if (!addr || !a->start || !(it = item_open(s, ITEM_STRINGS, addr)))
		return;
	*(u64 *)it->data = a->count;
	s->len += sizeof(u64);
	append_bytes(s, NULL, it, it->data + sizeof(u64), a->start, a->size, limit);
	item_close(s, it);
}
