//go:build ignore

/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The least that any tracer must do for a call: find the thread's state at
 * entry and exit, read the clock at both, and submit one fixed record.
 */

typedef unsigned char __u8;
typedef unsigned short __u16, __be16;
typedef unsigned int __u32, __be32, __wsum;
typedef unsigned long long __u64;
typedef short __s16;
typedef int __s32;
typedef long long __s64;

#include <bpf/bpf_helpers.h>

enum { MAP_RINGBUF = 27, MAP_TASK_STORAGE = 29, NO_PREALLOC = 1, STORAGE_CREATE = 1, NO_WAKEUP = 1 };

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/*
 * The launcher gives itself this state and its descendants inherit it. They are
 * traced from their exec on, which leaves out the launcher's own threads.
 */
struct thread {
	__u64 traced, entry, nr;
};

struct record {
	__u64 entry, exit, id, nr, ret, spare[5];
};
_Static_assert(sizeof(struct record) == 80, "the size of a call with its registers");

struct {
	__uint(type, MAP_TASK_STORAGE);
	__uint(map_flags, NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

struct {
	__uint(type, MAP_RINGBUF);
	__uint(max_entries, 32 << 20);
} ring SEC(".maps");

__u64 lost;

/* Without the record, this is the least that a summary must do. */
const volatile _Bool recording = 1;

static struct thread *current(void)
{
	return bpf_task_storage_get(&threads, bpf_get_current_task_btf(), 0, 0);
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *ctx)
{
	struct thread *parent = current(), *child;

	if (!parent)
		return 0;
	child = bpf_task_storage_get(&threads, (struct task_struct *)ctx[1], 0, STORAGE_CREATE);
	if (child)
		child->traced = parent->traced;
	else
		__sync_fetch_and_add(&lost, 1);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *ctx)
{
	struct thread *t = current();

	if (t)
		t->traced = 1;
	return 0;
}

/* Both kinds of hook have the call's number in the second word of ctx. */
static __always_inline void enter(__u64 *ctx)
{
	struct thread *t = current();

	if (t && t->traced) {
		t->entry = bpf_ktime_get_ns();
		t->nr = ctx[1];
	}
}

static __always_inline void leave(__u64 *ret)
{
	struct thread *t = current();
	struct record *r;

	if (!t || !t->traced)
		return;
	if (!recording) {
		t->entry = bpf_ktime_get_ns() - t->entry;
		return;
	}
	r = bpf_ringbuf_reserve(&ring, sizeof(*r), 0);
	if (!r) {
		__sync_fetch_and_add(&lost, 1);
		return;
	}
	*r = (struct record){ t->entry, bpf_ktime_get_ns(), bpf_get_current_pid_tgid(), t->nr, *ret };
	bpf_ringbuf_submit(r, NO_WAKEUP);
}

SEC("tp_btf/sys_enter")
int on_enter(__u64 *ctx)
{
	enter(ctx);
	return 0;
}

SEC("tp_btf/sys_exit")
int on_exit(__u64 *ctx)
{
	leave(&ctx[1]);
	return 0;
}

/* On a classic tracepoint, returning 0 would hide the event from other tracers. */
SEC("tracepoint/raw_syscalls/sys_enter")
int on_safe_enter(__u64 *ctx)
{
	enter(ctx);
	return 1;
}

SEC("tracepoint/raw_syscalls/sys_exit")
int on_safe_exit(__u64 *ctx)
{
	leave(&ctx[2]);
	return 1;
}

/* These are the least that a process can pay for a tracer that does not follow it. */
SEC("tp_btf/sys_enter")
int on_empty_enter(__u64 *ctx)
{
	return 0;
}

SEC("tp_btf/sys_exit")
int on_empty_exit(__u64 *ctx)
{
	return 0;
}
