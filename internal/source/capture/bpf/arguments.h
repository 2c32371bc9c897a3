/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Keeping the registers of a function's entry, for the probe on its return. */
#pragma once

struct kept_registers {
	u64 words[KEPT_STACK_HIGH + 1 - KEPT];
};

/* Those of calls that never return are overwritten or age out. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, struct call_key);
	__type(value, struct kept_registers);
} kept_calls SEC(".maps");

/* read_go_stack reads the two bounds with which a g starts. They are 0 outside Go. */
static __always_inline void read_go_stack(struct scratch *s, u64 *bounds, u32 flags, u32 goroutine)
{
	bounds[0] = bounds[1] = 0;
	if (flags & SITE_GO)
		bpf_probe_read_user(bounds, 2 * sizeof(u64), (void *)s->pt_regs[goroutine / sizeof(u64) & 63]);
}

/*
 * carry_arguments stores the scratch's registers at an entry, and gives them back at a return.
 * Without a scratch it only forgets those of an earlier call.
 */
__noinline int carry_arguments(struct pairing *p, u32 index, u32 flags, u32 goroutine)
{
	struct scratch *s = scratch_at(index);
	struct kept_registers *kept;
	struct call_key key;

	if (!p)
		return 0;
	key = p->key;
	if (s && flags & SITE_OPENS) {
		__builtin_memcpy(&s->pt_regs[KEPT], s->pt_regs, KEPT_REGISTERS * sizeof(u64));
		read_go_stack(s, &s->pt_regs[KEPT_STACK_LOW], flags, goroutine);
		if (!bpf_map_update_elem(&kept_calls, &key, &s->pt_regs[KEPT], BPF_ANY))
			return 0;
	} else if (s) {
		s->pt_regs[KEPT_FOUND] = false;
		/* Without a start, what is kept may be another call's. */
		if (!p->call.since || !(kept = bpf_map_lookup_elem(&kept_calls, &key)))
			return 0;
		__builtin_memcpy(&s->pt_regs[KEPT], kept, sizeof(*kept));
		read_go_stack(s, &s->pt_regs[STACK_LOW], flags, goroutine);
		s->pt_regs[KEPT_FOUND] = true;
	}
	bpf_map_delete_elem(&kept_calls, &key);
	return 0;
}
