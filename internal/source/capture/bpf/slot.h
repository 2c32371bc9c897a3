/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A probe's program can be preempted, or sleep, and run again on that CPU. So
 * each run claims a slot, which gives it the scratch of the same index.
 */
#pragma once

#define SLOT_ASLEEP (~0ULL)

/* The reader maps these. Each fills a cache line. */
struct slot {
	/* The time of the record being made, or SLOT_ASLEEP while the watermark need not wait for it. */
	u64 writing;
	u64 unused[7];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, u32);
	__type(value, struct slot);
} slots SEC(".maps");

const volatile u32 slot_count;

static __always_inline struct slot *slot_at(u32 index)
{
	return bpf_map_lookup_elem(&slots, &index);
}

static __always_inline bool try_slot(u32 index)
{
	struct slot *slot = slot_at(index);

	return slot && !READ_ONCE(slot->writing) && !__sync_val_compare_and_swap(&slot->writing, 0, 1);
}

/* The search goes downwards, since the first slots are each some CPU's own. */
static long try_spare_slot(u32 i, u32 *found)
{
	u32 index = slot_count - 1 - i;

	if (!try_slot(index))
		return 0;
	*found = index;
	return 1;
}

/* claim_spare_slot returns slot_count if all are taken. */
__noinline u32 claim_spare_slot(void)
{
	u32 found = slot_count;

	bpf_loop(slot_count, try_spare_slot, &found, 0);
	return found;
}

/* stamp is begin_writing for the holder of a slot, which may be NULL. */
static __always_inline bool stamp(struct writer_context *wc, struct slot *slot)
{
	if (slot)
		WRITE_ONCE(slot->writing, 1);
	if (READ_ONCE(wc->state->stopped))
		return false;
	wc->time = bpf_ktime_get_ns();
	if (slot)
		WRITE_ONCE(slot->writing, wc->time);
	return true;
}

static __always_inline void release_slot(struct slot *slot)
{
	/* Whoever claims it next must find the scratch read. */
	if (slot)
		store_release(&slot->writing, 0);
}
