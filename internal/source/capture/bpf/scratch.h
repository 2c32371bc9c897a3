/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The state of a writer while it makes a record, which includes that of all its
 * loops. The verifier does not track what is in a map, so it checks each loop's
 * body once.
 */
#pragma once

#include "python_state.h"

#ifndef MAX_COPY
#define MAX_COPY 65536
#endif

#define NO_MESSAGE 1

/* Where a walk from a file to the root has got to. */
struct place {
	u64 dentry, mount, root;
};

/* The state of goroutine.h. */
struct go_search {
	u64 sp, signal_stack, tls; /* of the thread */
	u64 g, m, shift, tried, word;
	u64 low, next, end; /* of the goroutine's stack */
};

struct scratch {
	u64 regs[16];
	u32 pc;
	u32 start; /* of the record, in the arena */
	u32 len;   /* of the record so far */
	u32 open;  /* where the last item starts */
	u8 item_flags;
	bool in_ring; /* the record is being made in place */
	bool faulted, rejected;
	bool cached; /* the reader keeps this writer's paths */
	bool netlink; /* the call's descriptor is a socket that carries netlink messages */

	struct place place;
	u64 fingerprint, pointer;
	bool ended;

	/* The array of strings, or the stack, that is being copied. */
	u64 array, count;
	u32 budget;
	u8 pointer_size, array_flags;

	/* What a successful execve left on the new stack: see reread_exec. */
	u8 arrays_seen;
	u64 exec_path;
	struct exec_array {
		u64 start, size, count;
	} exec_arrays[2];

	/* The fingerprints of the paths that the reader has. A new epoch changes them all. */
	u64 epoch;
	u64 sent[NAME_SLOTS];

	/* Where the plan first copied netlink messages from, or NO_MESSAGE if that was too short for an error. */
	u64 first_message;
	/* The buffer that an io_uring operation will fill. */
	u64 expected;
	u32 expected_len;

	u64 pt_regs[64]; /* at a probe */

	struct python_walk python;
	struct go_search go;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, u32);
	__type(value, struct scratch);
} scratches SEC(".maps");

/* No item starts past this length, and none is copied past it but a name of bounded size. */
const volatile u32 record_limit;
const volatile u32 scratch_writers; /* the first of enum writer have one on every CPU */

static __always_inline u32 scratch_index(const struct writer_context *wc)
{
	return wc->writer == WRITER_ATTACH ? 0 : 1 + wc->cpu * scratch_writers + wc->writer;
}

static __always_inline struct scratch *scratch_at(u32 index)
{
	return bpf_map_lookup_elem(&scratches, &index);
}

static __always_inline void *record_of(const struct scratch *s)
{
	return arena_at(s->start);
}

static __always_inline void *begin_at(struct scratch *s, u32 start, u32 len)
{
	s->start = start;
	s->len = len;
	/* Read back from the map, all places are one case to the verifier. */
	barrier();
	return record_of(s);
}

/* begin_buffer starts a record of len bytes so far in the buffer of the scratch, whose index that is. */
static __always_inline void *begin_buffer(struct scratch *s, u32 index, u32 len)
{
	return begin_at(s, index * buffer_size, len);
}

/* begin_record is begin_buffer, except that it starts the record in the CPU's ring if it can. */
static __always_inline void *begin_record(struct scratch *s, u32 index, const struct writer_context *wc, u32 len)
{
	u32 place = place_in_ring(wc);

	s->in_ring = place;
	return begin_at(s, place ?: index * buffer_size, len);
}

/* record_at returns NULL past the limit. An item header and MAX_COPY bytes fit after it. */
static __always_inline void *record_at(struct scratch *s, u64 offset)
{
	return offset <= record_limit ? arena_at(s->start + offset) : NULL;
}

/* room is how many of n bytes may be added to the record. */
static __always_inline u64 room(struct scratch *s, u64 n)
{
	u64 len = s->len, left = len < record_limit ? record_limit - len : 0;

	return at_most(n < left ? n : left, MAX_COPY);
}

/* item_open starts an item, or returns NULL if the record is full. item_close must follow. */
static __always_inline struct item *item_open(struct scratch *s, enum item_kind kind, u64 key)
{
	u32 at = s->len;
	struct item *it = record_at(s, at);

	if (!it)
		return NULL;
	*it = (struct item){ .key = key, .kind = kind, .flags = s->item_flags, .slot = NO_SLOT };
	s->open = at;
	s->len = at + sizeof(*it);
	return it;
}

static __always_inline void item_close(struct scratch *s, struct item *it)
{
	u32 end = s->len;

	it->len = end - s->open - sizeof(*it);
	s->len = (end + 7) & ~7;
}

/* add_fact adds an item that is only a key. */
static __always_inline void add_fact(struct scratch *s, enum item_kind kind, u64 key)
{
	item_open(s, kind, key);
}

/* send_scratch sends the record as send_event does. */
static __always_inline bool send_scratch(struct writer_context *wc, struct scratch *s, enum urgency urgency)
{
	if (cpu_ring_size && wc->writer <= WRITER_EXIT && s->in_ring) {
		publish(wc, s->start, s->len);
		return true;
	}
	if (send_event(wc, record_of(s), at_most(s->len, buffer_size), urgency))
		return true;
	/* A path counts as sent only if its record went out. */
	s->epoch++;
	return false;
}
