/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Filters on a call's result and duration. Under those, and for a summary, an
 * entry is held until the exit, so that what is rejected never leaves the kernel.
 */
#pragma once

#define MAX_ERRNO 4095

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
 * A held call's memory is read at the exit, unless it will be gone or changed
 * by then. Such an entry's record waits here, by task or by io_uring request.
 */
struct stash {
	u64 len;
	union {
		struct header h;
		u8 record[STASH_SIZE];
	};
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 65536);
	__uint(key_size, sizeof(u64));
	__uint(value_size, sizeof(struct stash));
} stashes SEC(".maps");

static __always_inline bool stash(u64 key, struct scratch *s)
{
	s->stash_len = s->fits; /* set, since a held entry has ITEM_SINCE */
	return !bpf_map_update_elem(&stashes, &key, &s->stash_len, BPF_ANY);
}

static __always_inline void unstash(u64 key)
{
	if (holding)
		bpf_map_delete_elem(&stashes, &key);
}

/* send_stash sends a stashed record as one of now. */
static __always_inline bool send_stash(struct pen *p, u64 key)
{
	struct stash *held = bpf_map_lookup_elem(&stashes, &key);

	if (!held) {
		count_lost(p, &p->state->lost);
		return false;
	}
	held->h.time = p->time;
	held->h.cpu = p->cpu;
	held->h.lost = p->state->lost;
	return send_event(p, held->record, at_most(held->len, STASH_SIZE), OPENING);
}
