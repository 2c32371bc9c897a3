/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Pairing a function's returns with its entries. The stack pointer is the same at
 * a call's entry, at its tail calls and at its return, and so identifies the call
 * through recursion, longjmp and switches between fibers.
 */
#pragma once

/* What a site does. probe.Waypoint explains the first five. */
#define SITE_ARRIVES 0x01
#define SITE_JUMPS 0x02
#define SITE_LOOPS 0x04
#define SITE_STAYS 0x08
#define SITE_OWN_CODE 0x10
#define SITE_OPENS 0x20	 /* a call starts here, whose return is probed */
#define SITE_CLOSES 0x40 /* a call returns here */
#define SITE_PAIRS 0x7f
#define SITE_SHOWN 0x80
#define SITE_GO 0x100
#define SITE_HIJACKS 0x200   /* a uretprobe replaces the return address here */
#define SITE_RETURNED 0x400  /* this is that uretprobe, or a kretprobe */
#define SITE_FRAMELESS 0x800 /* the frame pointer is still, or again, the caller's */
#define SITE_KEEPS 0x1000    /* the return uses the registers of the entry */

struct site {
	u32 source;
	u32 first_fetch, fetches;
	u32 function; /* the same at all sites that follow one function's calls */
	u16 flags;
	u16 goroutine;	   /* the offset of its register in pt_regs */
	u32 return_offset; /* with SITE_FRAMELESS on amd64, of the return address from the stack pointer */
};

struct call_key {
	/* A goroutine, a task in the kernel, or the time at which a process started. */
	u64 owner;
	/* The stack pointer. A goroutine's stack moves, so there it is the distance from the top. */
	u64 place;
	u32 pid, function;
	/* 0, or the number of an earlier call in the same frame: see open_call.outer. */
	u64 level;
};

struct open_call {
	u64 since; /* 0 if the entry was not seen */
	/* How many calls of the function led to this one by tail calls. They all return together. */
	u32 outer;
	u32 jump; /* SITE_JUMPS or SITE_LOOPS between such a site and its target, or else 0 */
	/*
	 * If an earlier call in this frame has not returned, a hash of the registers that a
	 * call preserves; else 0. That call was left by longjmp, or its fiber shares a stack
	 * with this one and it may yet return. The registers then tell the two apart.
	 */
	u64 registers;
};

/* Calls that never return, as after a longjmp, are overwritten or age out. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, struct call_key);
	__type(value, struct open_call);
} open_calls SEC(".maps");

/* How many outer calls keep their start. The returns of the others are counted as lost. */
#define MAX_OUTER 4096
#define GO_STACK_TOP 8 /* in a g */

#if defined(__TARGET_ARCH_x86)
#define POPPED_BY_RETURN 8
#else
#define POPPED_BY_RETURN 0
#endif

/* A call as one hit finds it. */
struct pairing {
	struct call_key key;
	struct open_call call; /* at first, only its registers are set */
};

static __always_inline u64 hash_preserved_registers(const struct pt_regs *ctx)
{
	/* On amd64 those are r15 to r12, bp and bx. On arm64 they are x19 to x29. */
#if defined(__TARGET_ARCH_x86)
	const int first = 0, last = 5;
#else
	const int first = 19, last = 29;
#endif
	u64 hash = 0;

#pragma unroll
	for (int i = first; i <= last; i++)
		hash = (hash ^ ((const volatile u64 *)ctx)[i]) * 0x9e3779b97f4a7c15;
	return hash | 1;
}

static __always_inline void identify_call(struct pairing *p, const struct site *site, struct pt_regs *ctx, u32 pid,
					  bool kernel)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct call_key *key = &p->key;
	u64 g = 0, top;

	/* A fiber can return on another thread, and a pid can be reused. */
	*key = (struct call_key){ kernel ? bpf_get_current_task() : task->group_leader->start_time, ctx->sp, pid,
				  site->function };
	if (site->flags & SITE_GO) {
		bpf_probe_read_kernel(&g, sizeof(g), (void *)address_of(ctx) + site->goroutine);
		if (!bpf_probe_read_user(&top, sizeof(top), (void *)g + GO_STACK_TOP)) {
			key->owner += g;
			key->place = top - key->place;
		}
		return;
	}
	if (site->flags & SITE_RETURNED)
		key->place -= POPPED_BY_RETURN;
	p->call.registers = hash_preserved_registers(ctx);
}

static __always_inline void store_call(const struct call_key *key, struct open_call call)
{
	/* No start is better than that of an earlier call. */
	if (bpf_map_update_elem(&open_calls, key, &call, BPF_ANY))
		bpf_map_delete_elem(&open_calls, key);
}

/*
 * follow_call does what a site's flags say to the call of p->key, and leaves that
 * in p->call. It returns false if the hit is no entry or return of the function.
 */
__noinline bool follow_call(struct pairing *p, u32 flags, u64 time)
{
	u32 jump = flags & (SITE_JUMPS | SITE_LOOPS);
	struct open_call *call;
	struct call_key key;

	if (!p)
		return false;
	key = p->key; /* Linux 6.1 does not take a key from an argument's memory. */
	call = bpf_map_lookup_elem(&open_calls, &key);
	if (call && flags & SITE_STAYS)
		call->jump = 0;

	if (flags & SITE_OPENS) {
		if (call && call->jump == SITE_LOOPS) {
			call->jump = jump;
			return false;
		}
		if (call && call->jump) {
			key.level = call->outer + 1;
			if (key.level <= MAX_OUTER)
				store_call(&key, *call);
		}
		p->call = (struct open_call){ time, key.level, jump, call ? p->call.registers : 0 };
		key.level = 0;
		store_call(&key, p->call);
		return true;
	}

	if (call && flags & SITE_ARRIVES) {
		/* This is a plain call of the callee. The call that had this frame never returned. */
		if (!call->jump) {
			bpf_map_delete_elem(&open_calls, &key);
			return false;
		}
		call->jump = 0;
	}
	if (jump && call) {
		call->jump = jump;
	} else if (jump && flags & SITE_OWN_CODE) {
		p->call.jump = jump;
		store_call(&key, p->call);
	}

	if (!(flags & SITE_CLOSES))
		return true;
	if (!call || (call->registers && call->registers != p->call.registers))
		return flags & SITE_OWN_CODE;
	p->call = *call;
	bpf_map_delete_elem(&open_calls, &key);
	return true;
}

/* take_outer_call removes the next outer call of p, and returns its start or 0. */
static __always_inline u64 take_outer_call(struct pairing *p)
{
	struct open_call *call;
	u64 since;

	p->key.level = p->call.outer--;
	if (!(call = bpf_map_lookup_elem(&open_calls, &p->key)))
		return 0;
	since = call->since;
	bpf_map_delete_elem(&open_calls, &p->key);
	return since;
}
