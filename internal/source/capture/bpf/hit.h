/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The programs at probes. */
#pragma once

#define SITE_SHOWN 0x01
#define SITE_OPENS 0x02	 /* a call starts here, whose return is probed */
#define SITE_CLOSES 0x04 /* and here it returns */
#define SITE_GO 0x08
#define SITE_BY_RET 0x10 /* its return is probed at the RET instructions */

struct site {
	u32 source;
	u32 first_fetch, fetches;
	u32 function; /* the same where a call opens and closes */
	u16 flags;
	u16 goroutine; /* the offset of its register in pt_regs */
	u32 unused;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, u32);
	__type(value, struct site);
} sites SEC(".maps");

/* A call, by where its frame is. That of a goroutine moves, but not from the stack's top. */
struct frame {
	u64 owner; /* a task or a goroutine */
	u64 place;
	u32 pid, function;
};

/* When each call began. Those that never return, as after a longjmp, age out. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, struct frame);
	__type(value, u64);
} frames SEC(".maps");

const volatile bool idle_is_target;
const volatile bool with_cgroup;
const volatile u64 min_duration; /* of the returns that are shown */

#define GO_STACK_TOP 8 /* in a g */
#define MAX_URETPROBE_DEPTH 64

#if defined(__TARGET_ARCH_x86)
#define POPPED_BY_RETURN 8
#else
#define POPPED_BY_RETURN 0
#endif

static __always_inline void find_frame(struct frame *f, const struct site *site, struct pt_regs *ctx, u32 pid)
{
	u64 g = 0, top;

	*f = (struct frame){ bpf_get_current_task(), ctx->sp, pid, site->function };
	if (site->flags & SITE_GO) {
		bpf_probe_read_kernel(&g, sizeof(g), (void *)address_of(ctx) + site->goroutine);
		if (!bpf_probe_read_user(&top, sizeof(top), (void *)g + GO_STACK_TOP)) {
			f->owner = g;
			f->place = top - f->place;
		}
	} else if ((site->flags & (SITE_CLOSES | SITE_BY_RET)) == SITE_CLOSES) {
		f->place -= POPPED_BY_RETURN;
	}
}

static __always_inline void open_frame(const struct frame *f, u64 time)
{
	if (bpf_map_update_elem(&frames, f, &time, BPF_ANY))
		bpf_map_delete_elem(&frames, f);
}

/* close_frame returns when the call began, or 0 if that is not known. */
static __always_inline u64 close_frame(const struct frame *f)
{
	u64 *found = bpf_map_lookup_elem(&frames, f), since;

	if (!found)
		return 0;
	since = *found;
	bpf_map_delete_elem(&frames, f);
	return since;
}

/* The kernel omits a uretprobe that would nest too deeply, and tells only its log. */
static __always_inline void count_omitted_return(struct writer_context *wc, struct task_struct *task)
{
	struct shared_state *c;

	if (BPF_CORE_READ(task, utask, depth) < MAX_URETPROBE_DEPTH)
		return;
	count_lost(wc, &wc->state->lost);
	if ((c = shared_state()))
		WRITE_ONCE(c->too_deep, 1);
}

__noinline int copy_own_user_stack(u32 index)
{
	struct run r;

	if (own_run(&r, index))
		copy_user_stack(&r, false);
	return 0;
}

/* fill_hit makes all of the record but its header and duration. */
static __always_inline void fill_hit(struct run *r, struct pt_regs *ctx, const struct site *site, u32 pid, bool kernel)
{
	struct scratch *s = r->s;
	struct hit *h = (struct hit *)s->record;

	put_comm(h->comm, r->task);
	put_birth(&h->birth, r->task);
	h->pid = pid;
	h->source = site->source;
	h->cgroup = with_cgroup ? cgroup_of(r->task) : 0;
	s->len = sizeof(*h);
	s->faulted = false;
	s->pc = site->first_fetch;
	copy_registers(s, ctx);
	bpf_loop(site->fetches, kernel ? kernel_fetch_step : user_fetch_step, r, 0);
	h->stacks = s->len;
	if (!user_frames && !stack_bytes)
		return;
	if (kernel)
		copy_kernel_stack(r, ctx);
	if (r->task->mm)
		copy_own_user_stack(r->index);
}

/*
 * The cookie has the site in its low half. The high half is the process for
 * which the probe was set, if any: after a vfork, two have the same probes.
 */
static __always_inline int on_probe(struct pt_regs *ctx, bool kernel)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *t = thread_of(task);
	u32 cpu = bpf_get_smp_processor_id(), pid = 0, tid = 0, index, site_index;
	u64 cookie = bpf_get_attach_cookie(ctx), since = 0;
	bool target, shown = false;
	struct frame frame = {};
	struct slot *slot;
	struct site *site;
	struct writer_context wc;
	struct run r;

	if (t) {
		pid = t->pid;
		tid = t->tid;
		if (t->launching || (cookie >> 32 && cookie >> 32 != pid))
			return 0;
	} else if (!kernel || !idle_is_target || task->tgid) {
		return 0;
	}
	site_index = cookie;
	site = bpf_map_lookup_elem(&sites, &site_index);
	wc = (struct writer_context){ bpf_map_lookup_elem(&cpus, &cpu), 0, cpu, WRITERS };
	if (!site || !wc.state)
		return 0;
	index = try_slot(cpu) ? cpu : claim_spare_slot();
	slot = slot_at(index);
	if (!stamp(&wc, slot))
		goto out;

	target = t ? is_target(&wc, task, t) : cpu_selected(&wc);
	/* Even out of scope, or a later return would find the start of an earlier call. */
	if (site->flags & (SITE_OPENS | SITE_CLOSES))
		find_frame(&frame, site, ctx, pid);
	if (site->flags & SITE_CLOSES) {
		since = close_frame(&frame);
		target = target && (since ? wc.time - since : 0) >= min_duration;
	}
	if (target && site->flags & SITE_SHOWN) {
		if (!slot || !own_run(&r, index)) {
			count_lost(&wc, &wc.state->lost);
		} else {
			fill_hit(&r, ctx, site, pid, kernel);
			if (READ_ONCE(slot->writing) == SLOT_ASLEEP && !stamp(&wc, slot))
				goto out;
			shown = true;
		}
	}
	if (site->flags & SITE_OPENS)
		open_frame(&frame, wc.time);
	if (shown) {
		struct hit *h = (struct hit *)r.s->record;

		put_header(&h->h, &wc, RECORD_HIT, 0, tid, 0);
		h->duration = since ? wc.time - since ?: 1 : 0;
		send_scratch(&wc, r.s, OPENING);
	}
	if (!kernel && target && (site->flags & (SITE_OPENS | SITE_BY_RET)) == SITE_OPENS)
		count_omitted_return(&wc, (struct task_struct *)bpf_get_current_task());
out:
	release_slot(slot);
	return 0;
}

/* The loader makes it a multi-uprobe's where it can. */
SEC("uprobe.s")
int at_uprobe(struct pt_regs *ctx)
{
	return on_probe(ctx, false);
}

SEC("kprobe")
int at_kprobe(struct pt_regs *ctx)
{
	return on_probe(ctx, true);
}
