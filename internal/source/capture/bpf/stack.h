/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Capturing a thread's stacks. */
#pragma once

#include "runtime.h"

const volatile u32 kernel_frames; /* how many to take, as of the next two; 0 for none */
const volatile u32 user_frames;
const volatile u32 stack_bytes;

/* next_frame follows the frame pointer in s->array, which must lead up the stack. */
static __always_inline long next_frame(struct run *r, struct task_struct *remote)
{
	struct scratch *s = r->s;
	u64 *to = record_at(s, s->len), at = s->array, fp, ret;

	if (!to || !at)
		return 1;
	fp = load(s, remote, at, s->pointer_size);
	ret = load(s, remote, at + s->pointer_size, s->pointer_size);
	if (!ret)
		return 1;
	*to = ret;
	s->len += sizeof(ret);
	s->array = fp > at ? fp : 0;
	return 0;
}
BOTH_WAYS(next_frame)

/*
 * next_page copies the stack from s->array to the end of that page. Large frames have pages
 * that were never touched, which read as zeros; s->count is the length up to the last real one.
 */
static __always_inline long next_page(struct run *r, struct task_struct *remote)
{
	struct scratch *s = r->s;
	u64 at = s->array, n = PAGE - (at & (PAGE - 1));
	void *to = record_at(s, s->len);

	n = room(s, n < s->budget ? n : s->budget);
	if (!to || !n)
		return 1;
	if (!read_user(remote, to, n, at))
		s->count = s->len + n;
	s->len += n;
	s->array += n;
	s->budget -= n;
	return 0;
}
BOTH_WAYS(next_page)

/* copy_kernel_stack starts from a kprobe's registers, or without those from here. It is false for a full record. */
static __always_inline bool copy_kernel_stack(struct run *r, struct pt_regs *from)
{
	struct scratch *s = r->s;
	struct item *it;
	long n;

	if (!kernel_frames)
		return true;
	if (!(it = item_open(s, ITEM_KERNEL_FRAMES, 0)))
		return false;
	n = room(s, kernel_frames * sizeof(u64)) & ~7;
	n = from ? bpf_get_stack(from, it->data, n, 0) : bpf_get_task_stack(r->task, it->data, n, 0);
	if (n > 0)
		s->len += n;
	item_close(s, it);
	return true;
}

/* caller is a return address that the chain of frame pointers lacks, or 0. */
static __always_inline void copy_user_stack(struct run *r, bool remote, u64 caller)
{
	struct scratch *s = r->s;
	struct user_regs *regs;
	struct item *it;

	it = item_open(s, stack_bytes ? ITEM_USER_STACK : ITEM_USER_FRAMES, 0);
	if (!it)
		return;
	regs = (struct user_regs *)it->data;
	s->len += sizeof(*regs);
	s->pointer_size = 8;
	if (read_user_regs(regs, r->task, (struct pt_regs *)bpf_task_pt_regs(r->task))) {
		it->flags |= ITEM_COMPAT;
		s->pointer_size = 4;
	}
	if (stack_bytes) {
		s->array = regs->sp;
		s->budget = stack_bytes;
		s->count = s->len;
		loop(stack_bytes / PAGE + 2, next_page, r, remote);
		s->len = s->count;
	} else {
		u64 *first = caller ? record_at(s, s->len) : NULL;

		if (first) {
			*first = caller;
			s->len += sizeof(caller);
		}
		s->array = regs->fp;
		loop(user_frames - !!first, next_frame, r, remote);
	}
	item_close(s, it);
	copy_runtime_frames(r, remote);
}

static __always_inline void copy_stacks(struct run *r, bool remote)
{
	r->s->item_flags = 0;
	if (copy_kernel_stack(r, NULL))
		copy_user_stack(r, remote, 0);
}

__noinline int copy_own_stacks(u32 index)
{
	struct run r;

	if (own_run(&r, index))
		copy_stacks(&r, false);
	return 0;
}
