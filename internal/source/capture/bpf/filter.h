/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Filters on a call's result and duration. Under those, and for a summary, an
 * entry is held until the exit, so that what is rejected never leaves the kernel.
 */
#pragma once

#define MAX_ERRNO 4095

const volatile bool holding;
const volatile bool want_success;
const volatile u64 wanted_errors[(MAX_ERRNO + 1) / 64]; /* a bit for each */
const volatile u64 min_duration;

static __always_inline u32 errno_of(s64 ret)
{
	return ret < 0 && ret >= -MAX_ERRNO ? -ret : 0;
}

/* passes takes a duration of 0 if that is not known. */
static __always_inline bool passes(s64 ret, u64 duration)
{
	u64 error = at_most(errno_of(ret), MAX_ERRNO);

	if (!holding)
		return true;
	return duration >= min_duration && (error ? wanted_errors[error / 64] >> (error % 64) & 1 : want_success);
}

/*
 * The record of a held entry is made at the entry like any other, since what it
 * shows may have changed by the exit. It waits here in chunks, by task or by
 * io_uring request; most take one.
 */
#define CHUNK 384

struct chunk_key {
	u64 owner, number;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1 << 17);
	__uint(key_size, sizeof(struct chunk_key));
	__uint(value_size, CHUNK);
} stashes SEC(".maps");

enum stash_op { STASH_PUT, STASH_GET, STASH_DROP };

struct stash_move {
	struct scratch *s;
	u64 owner;
	enum stash_op op;
	bool failed;
};

static long move_chunk(u32 i, struct stash_move *move)
{
	struct chunk_key key = { move->owner, i };
	void *piece = arena_at(move->s->start + (u64)i * CHUNK);

	if (move->op == STASH_PUT)
		move->failed = bpf_map_update_elem(&stashes, &key, piece, BPF_ANY);
	else if (move->op == STASH_GET)
		move->failed = bpf_probe_read_kernel(piece, CHUNK, bpf_map_lookup_elem(&stashes, &key));
	else
		bpf_map_delete_elem(&stashes, &key);
	return at_most(move->failed, 1);
}

/* move_stash reports whether it could move the first len bytes of a scratch's record. */
__noinline int move_stash(u32 index, u64 owner, u32 len, u32 op)
{
	struct stash_move move = { scratch_at(index), owner, op };

	if (!move.s)
		return false;
	bpf_loop((len + CHUNK - 1) / CHUNK, move_chunk, &move, 0);
	return !move.failed;
}

static __always_inline void unstash(u64 owner, u32 len)
{
	if (holding && len)
		move_stash(0, owner, len, STASH_DROP);
}

/* stash returns the length of the record, or 0 if there was no room for it. */
static __always_inline u32 stash(struct run *r, u64 owner)
{
	u32 len = r->s->len;

	if (move_stash(r->index, owner, len, STASH_PUT))
		return len;
	unstash(owner, len);
	return 0;
}

/* send_stash sends a stashed record as one of now, as send_event does. */
static __always_inline bool send_stash(struct writer_context *wc, u64 owner, u32 len)
{
	struct scratch *s = scratch_at(scratch_index(wc));
	struct header *h;

	if (s)
		begin_record(s, scratch_index(wc), wc, len);
	if (!s || !len || !move_stash(scratch_index(wc), owner, len, STASH_GET)) {
		count_lost(wc, &wc->state->lost);
		return false;
	}
	h = record_of(s);
	h->time = wc->time;
	h->cpu = wc->cpu;
	h->lost = wc->state->lost;
	return send_scratch(wc, s, OPENING);
}
