/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The programs at probes. */
#pragma once

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, u32);
	__type(value, struct site);
} sites SEC(".maps");

const volatile bool idle_is_target;
const volatile u64 min_duration; /* of the returns that are shown */

#define MAX_URETPROBE_DEPTH 64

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

__noinline int copy_own_user_stack(u32 index, u64 caller)
{
	struct run r;

	if (own_run(&r, index))
		copy_user_stack(&r, false, caller);
	return 0;
}

/* missing_caller returns the return address if no frame pointer leads to it, or else 0. */
static __always_inline u64 missing_caller(struct scratch *s, struct pt_regs *ctx, const struct site *site)
{
	if (!user_frames || !(site->flags & SITE_FRAMELESS))
		return 0;
#if defined(__TARGET_ARCH_x86)
	return load(s, NULL, ctx->sp + site->return_offset, sizeof(u64));
#else
	return ctx->regs[30];
#endif
}

/* fill_hit makes all of the record but its header and duration. */
static __always_inline void fill_hit(struct run *r, struct pt_regs *ctx, const struct site *site, u32 pid, bool kernel)
{
	struct scratch *s = r->s;
	struct hit *h = begin_buffer(s, r->index, sizeof(*h));

	put_comm(h->comm, r->task);
	put_birth(&h->birth, r->task);
	h->pid = pid;
	h->source = site->source;
	h->cgroup = shown_cgroup(r->task);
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
		copy_own_user_stack(r->index, kernel ? 0 : missing_caller(s, ctx, site));
}

/* duration_since returns 0 for a call whose start is not known. */
static __always_inline u64 duration_since(u64 since, u64 now)
{
	return since ? now - since ?: 1 : 0;
}

struct outer_returns {
	struct pairing *pairing;
	struct writer_context *wc;
	struct scratch *s;
};

/* send_outer_return sends the record of a return again, for a call that led to it by tail calls. */
static long send_outer_return(u32 i, struct outer_returns *o)
{
	struct hit *h = record_of(o->s);

	h->duration = duration_since(take_outer_call(o->pairing), h->h.time);
	h->h.lost = o->wc->state->lost;
	if (h->duration >= min_duration)
		send_scratch(o->wc, o->s, OPENING);
	return 0;
}

static __always_inline void send_outer_returns(struct writer_context *wc, struct scratch *s, struct pairing *pairing,
					       u32 flags)
{
	struct outer_returns o = { pairing, wc, s };
	/* The record has the arguments of the innermost call, which are not theirs. */
	u32 most = keeps_arguments && flags & SITE_KEEPS ? 0 : MAX_OUTER;

	if (pairing->call.outer > most) {
		WRITE_ONCE(wc->state->lost_at, wc->time);
		__sync_fetch_and_add(&wc->state->lost, pairing->call.outer - most);
		pairing->call.outer = most;
	}
	bpf_loop(pairing->call.outer, send_outer_return, &o, 0);
}

/*
 * The cookie has the site in its low half. The high half is the process for
 * which the probe was set, if any: after a vfork, two have the same probes.
 */
static __always_inline int on_probe(struct pt_regs *ctx, bool kernel)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *t = thread_of(task);
	u32 cpu = bpf_get_smp_processor_id(), pid = 0, tid = 0, index, site_index, flags;
	u64 cookie = bpf_get_attach_cookie(ctx);
	struct pairing pairing = {};
	bool target, shown;
	struct slot *slot;
	struct site *site;
	struct hit *h;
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
	flags = site->flags;
	shown = target && flags & SITE_SHOWN;
	/* Calls are followed out of scope too, or a later return would find the start of an earlier call. */
	if (flags & SITE_PAIRS) {
		identify_call(&pairing, site, ctx, pid, kernel);
		if (!follow_call(&pairing, flags, wc.time)) {
			shown = false;
		} else if (keeps_arguments && flags & SITE_KEEPS) {
			if (own_run(&r, index))
				copy_registers(r.s, ctx);
			carry_arguments(&pairing, index, flags, site->goroutine);
		}
	}
	if (!kernel && target && flags & SITE_HIJACKS)
		count_omitted_return(&wc, (struct task_struct *)bpf_get_current_task());
	if (!shown)
		goto out;
	if (flags & SITE_CLOSES && !pairing.call.outer && duration_since(pairing.call.since, wc.time) < min_duration)
		goto out;
	if (!slot || !own_run(&r, index)) {
		count_lost(&wc, &wc.state->lost);
		goto out;
	}

	fill_hit(&r, ctx, site, pid, kernel);
	if (READ_ONCE(slot->writing) == SLOT_ASLEEP) {
		if (!stamp(&wc, slot))
			goto out;
		if (flags & SITE_OPENS) {
			pairing.call.since = wc.time;
			store_call(&pairing.key, pairing.call);
		}
	}
	h = record_of(r.s);
	put_header(&h->h, &wc, RECORD_HIT, 0, tid, 0);
	h->duration = flags & SITE_CLOSES ? duration_since(pairing.call.since, wc.time) : 0;
	if (!(flags & SITE_CLOSES) || h->duration >= min_duration)
		send_scratch(&wc, r.s, OPENING);
	if (!kernel && flags & SITE_CLOSES && pairing.call.outer)
		send_outer_returns(&wc, r.s, &pairing, flags);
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
