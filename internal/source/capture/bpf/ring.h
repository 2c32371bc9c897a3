/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Putting records into the rings, and counting those that do not fit.
 *
 * Each CPU has a ring of its own for syscalls, whose records are made in place,
 * with no lock and no copy. All other records go into one shared ring, as do
 * those of syscalls when their CPU's ring is full.
 */
#pragma once

#include "hook.h"
#include "writer.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} shared_ring SEC(".maps");

const volatile u64 shared_ring_size;

enum urgency {
	/* Leaves an eighth of the shared ring free, so that calls that began can end. */
	OPENING,
	CLOSING,
};

/*
 * output puts a record into the shared ring and reports whether it had room. A
 * wake-up costs more than all the rest of a call, so there is one only as the ring
 * passes a quarter full; otherwise the reader comes by on a timer.
 */
static __always_inline bool output(void *data, u64 size, enum urgency urgency)
{
	u64 used = bpf_ringbuf_query(&shared_ring, BPF_RB_AVAIL_DATA), flags = BPF_RB_NO_WAKEUP;

	if (urgency == OPENING && used + size > shared_ring_size - shared_ring_size / 8)
		return false;
	if (shared_ring_size / 4 - used - 1 < size + FRAME_HEADER)
		flags = BPF_RB_FORCE_WAKEUP;
	return !bpf_ringbuf_output(&shared_ring, data, size, flags);
}

static __always_inline bool output_or_count(struct writer_context *wc, void *data, u64 size, enum urgency urgency,
					    u64 *counter)
{
	if (output(data, size, urgency))
		return true;
	__sync_fetch_and_add(&wc->state->ring_full, 1);
	count_lost(wc, counter);
	return false;
}

/* send_event sends a record without which a call cannot be shown. */
static __always_inline bool send_event(struct writer_context *wc, void *data, u64 size, enum urgency urgency)
{
	return output_or_count(wc, data, size, urgency, &wc->state->lost);
}

static __always_inline void send_notice(struct writer_context *wc, void *data, u64 size, enum urgency urgency)
{
	output_or_count(wc, data, size, urgency, &wc->state->lost_notices);
}

/*
 * The arena holds a buffer for each scratch, and then the CPUs' rings. As all are
 * in one array, the same code makes a record in either. The loader sets its size.
 */
u8 arena[8] __attribute__((aligned(8)));

const volatile u32 arena_limit; /* the last place at which an item can start */

static __always_inline void *arena_at(u64 offset)
{
	u8 *start = arena;

	barrier_var(start); /* hides the declared size */
	return start + at_most(offset, arena_limit);
}

/* A record that starts within a CPU's ring can run over its end. The next starts at 0. */
const volatile u32 cpu_ring_size;
/* A record's size is not known until it is made, so a ring must have room for the largest. */
const volatile u32 buffer_size;

/* place_in_ring returns where in the arena the writer can make its next record, or 0. */
static __always_inline u32 place_in_ring(const struct writer_context *wc)
{
	struct cpu_state *state = wc->state;

	if (!cpu_ring_size || wc->writer > WRITER_EXIT)
		return 0;
	/*
	 * The two writers share the ring. Each announces itself before it looks for the
	 * other, so the ring has one writer even where they preempt each other.
	 */
	if (READ_ONCE(state->writing[wc->writer ^ 1]) || !state->ring_start ||
	    state->produced - READ_ONCE(state->consumed) > cpu_ring_size - buffer_size)
		return 0;
	return state->ring_start + state->ring_offset + FRAME_HEADER;
}

/*
 * A CPU's ring has no wake-up of its own, so an empty record goes through the shared
 * one. That can wait until the ring is half full, since the shared one backs it up.
 */
__noinline int wake_reader(u64 time)
{
	struct header h = { .time = time, .type = RECORD_WAKE };

	return bpf_ringbuf_output(&shared_ring, &h, sizeof(h), BPF_RB_FORCE_WAKEUP);
}

/* publish gives the reader the len bytes at the place that place_in_ring returned. */
static __always_inline void publish(struct writer_context *wc, u32 place, u32 len)
{
	struct cpu_state *state = wc->state;
	u64 size = FRAME_HEADER + ((len + 7) & ~7), produced = state->produced;
	u64 used = produced - READ_ONCE(state->consumed), next = state->ring_offset + size;

	*(u64 *)arena_at(place - FRAME_HEADER) = len;
	state->ring_offset = next & pinned((s64)(next - cpu_ring_size) >> 63);
	store_release(&state->produced, produced + size);
	if (cpu_ring_size / 2 - used - 1 < size)
		wake_reader(wc->time);
}
