/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Each thread's account of its wall time. Every nanosecond goes into the span that
 * the thread's clock holds. A span is sent only when the next wait is unlike those
 * in it, or after a while, so a thread that switches often costs few records.
 */
#pragma once

const volatile bool timing;
const volatile bool timing_exactly; /* no span has more than one switch */
const volatile bool timing_links;   /* a span ends where its thread starts another, or ends a long wait */

/* A wait of this many nanoseconds has a span to itself. Shorter ones share one for about SPAN_LIMIT. */
#define LONG_WAIT 100000
#define SPAN_LIMIT 20000000

/* event.Cause, event.Ending and plan.Wait explain these. */
enum wait_cause { WAITS_FOR_CPU, WAITS_IN_CALL, WAITS_IN_FAULT, WAITS_STOPPED, WAITS_FROZEN, WAITS_IN_KERNEL };
enum wait_ending { ENDED_UNKNOWN, ENDED_BY_TASK, ENDED_BY_INTERRUPT, ENDED_BY_TIMEOUT };
enum wait_kind { WAIT_OTHER, WAIT_FD, WAIT_ADDRESS, WAIT_PATH, WAIT_SLEEP, WAIT_POLL, WAIT_SELECT, WAIT_EPOLL };

struct waker {
	u64 comm[2];
	u32 pid, tid;
	struct birth birth;
};

/* How some time was spent. All the waits in it had one cause, and ended alike. */
struct share {
	u64 blocked, throttled, runnable, running, unexplained;
	u32 waits;
	u8 ending;
	bool on_ready; /* the waits were for the descriptor that was last named as ready */
	bool before;   /* the wait began before the trace */
	u8 unused;
	struct waker waker;
};

/* What the reader learns of a wait, besides the items of its object and its stacks. */
struct description {
	u64 address;
	s32 nr;
	u8 cause, abi, kind;
	bool accepted; /* the object is a socket that came from a listener */
};

/* These flags of a span say what its items are. */
#define SPAN_DESCRIBES 0x01   /* the object and the stacks of the waits that follow */
#define SPAN_NAMES_READY 0x02 /* the descriptor that ended the next wait */
#define SPAN_SAMPLED 0x04     /* the stacks of the running thread */
#define SPAN_EXECED 0x08      /* the arguments of its new program */
/* event.Span explains these. */
#define SPAN_MIXED 0x10
#define SPAN_LAST 0x20
#define SPAN_STARTS 0x40

/* Items follow. */
struct span {
	struct header h;
	u64 comm[2];
	u32 pid, unused;
	struct birth birth;
	u64 cgroup;
	u64 start;
	u64 from; /* the time before this is not selected */
	struct share share;
	u32 wakes, wakes_birth;
	struct description next;
};

/* What is known of a thread while it sleeps. */
struct sleep {
	struct description described;
	u64 key;   /* the same for waits that are alike; 0 if none can be taken to be */
	u64 epoll; /* the struct eventpoll that it sleeps on, or 0 */
	bool in_call;
	bool several;	/* the call watches more than one descriptor */
	bool networked; /* a packet can end it */
};

/* CLOCK_ADOPTED is the state of a thread that was found by adopt_clocks, until one of its own hooks runs. */
enum clock_state { CLOCK_OFF, CLOCK_RUNNING, CLOCK_RUNNABLE, CLOCK_BLOCKED, CLOCK_ADOPTED };

/* The reader maps these, to end the spans at the end of the trace. */
struct clock {
	struct span span;
	/* The last wait. While it is open, it is not in the span, since its call's result is needed. */
	struct share wait;
	u64 since; /* all time before this is in one of the two */
	u32 state;
	bool open;
	bool busy;	/* a hook that can be interrupted is at work here, so the others keep out */
	bool described; /* the reader has the cause of the wait */
	bool mixed;
	u64 exec_id;
	u64 cpu_time; /* as the kernel had counted it when the thread last left a CPU */
	struct sleep sleep;
	u64 ready_key; /* of the descriptor that was last named as ready, or 0 */

	/* The waker writes these, from any CPU. */
	u64 woken_at;
	struct waker woken_by;
	u64 ready_file;
	s32 ready_fd;
	u32 woken_how;
	/* The run queue of its cgroup, and for how long that had been throttled when the thread joined it. */
	u64 queue, queue_throttled;

	/* adopt_clocks writes only these and facts of the thread, since the thread can start its own clock meanwhile. */
	u64 adopted_at;
	u32 adopted_state;
	struct sleep adopted_sleep;
} __attribute__((aligned(64)));

/* A thread's clock has the index of its slot. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, u32);
	__type(value, struct clock);
} clocks SEC(".maps");

/* The reader maps this. */
struct cpu_context {
	u64 preempt_count; /* its address, or 0 until that is found */
	u64 sender;	   /* the task whose own packets the current softirq handles, or 0 */
	u64 tainted;	   /* a device's packets are waiting for the next softirq */
	u64 lost_ends;	   /* threads whose last span was dropped */
	u64 unused[4];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, u32);
	__type(value, struct cpu_context);
} cpu_contexts SEC(".maps");

static __always_inline struct cpu_context *context_here(void)
{
	u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&cpu_contexts, &cpu);
}

struct task_struct___clocked {
	u64 self_exec_id;
} __attribute__((preserve_access_index));

/* exec_id_of changes with each execve. */
static __always_inline u64 exec_id_of(struct task_struct *task)
{
	return ((struct task_struct___clocked *)task)->self_exec_id;
}

/* clock_of is thread_of, and finds the clock too. */
static __always_inline struct clock *clock_of(struct task_struct *task, struct thread **t)
{
	u32 index = task->pid & thread_mask, *place;
	struct thread_slot *slot = thread_slot_at(index);

	if (!slot || !READ_ONCE(slot->residents))
		return NULL;
	if (READ_ONCE(slot->task) != (u64)task) {
		u64 key = (u64)task;

		if (!(place = bpf_map_lookup_elem(&thread_places, &key)))
			return NULL;
		index = *place & thread_mask;
		if (!(slot = thread_slot_at(index)))
			return NULL;
	}
	*t = &slot->thread;
	return bpf_map_lookup_elem(&clocks, &index);
}

/* elapsed is 0 where the clocks of two CPUs disagree. It has no branch for the verifier to follow. */
static __always_inline u64 elapsed(u64 from, u64 to)
{
	u64 ns = to - from;

	return ns & ~pinned((s64)ns >> 63);
}

static __always_inline u64 length_of(const struct share *s)
{
	return s->blocked + s->throttled + s->runnable + s->running + s->unexplained;
}

static __always_inline void clear_share(struct share *s)
{
	s->blocked = s->throttled = s->runnable = s->running = s->unexplained = 0;
	s->waits = 0;
}

static __always_inline void name_span(struct span *span, struct task_struct *task, const struct thread *t)
{
	put_comm(span->comm, task);
	put_birth(&span->birth, task);
	span->h.type = RECORD_SPAN;
	span->h.tid = t->tid;
	span->pid = t->pid;
	span->cgroup = shown_cgroup(task);
}

/* stamp_span comes first in each hook that can send the span. Its time is "now" to all that follows. */
static __always_inline void stamp_span(struct span *span, const struct writer_context *wc)
{
	span->h.time = wc->time;
	span->h.cpu = wc->cpu;
	span->h.writer = wc->writer;
	span->from = wc->state->from;
}

static __always_inline void start_clock(struct clock *c, u64 at, enum clock_state state)
{
	clear_share(&c->span.share);
	clear_share(&c->wait);
	c->span.start = c->since = at;
	c->span.wakes = 0;
	c->open = c->described = c->mixed = c->wait.before = false;
	c->sleep.key = c->sleep.epoll = c->ready_key = c->queue = 0;
	c->state = state;
}

/* take_over is for the first of a thread's own hooks to find its clock adopted. */
static __always_inline void take_over(struct clock *c)
{
	if (c->state != CLOCK_ADOPTED)
		return;
	start_clock(c, c->adopted_at, c->adopted_state);
	c->sleep = c->adopted_sleep;
	c->sleep.key = 0;
	c->described = c->wait.before = c->adopted_state == CLOCK_BLOCKED;
}

/* next_span follows the sending of a span. One that was dropped goes on, and loses only the cause of its waits. */
static __always_inline void next_span(struct clock *c, bool sent)
{
	struct share *s = &c->span.share;

	if (sent) {
		c->span.start += length_of(s);
		clear_share(s);
	} else {
		s->unexplained += s->blocked;
		s->blocked = s->waits = 0;
	}
	c->span.wakes = 0;
	c->mixed = !sent;
}

/* send_span sends the span without items, and reports whether there was room. */
__noinline int send_span(struct clock *c, u32 flags)
{
	bool sent;

	if (!c)
		return false;
	c->span.h.flags = flags | c->mixed * SPAN_MIXED;
	sent = output(&c->span, sizeof(c->span), flags & SPAN_LAST ? CLOSING : OPENING);
	next_span(c, sent);
	return sent;
}

/* joins reports whether the last wait can be added to the span. */
static __always_inline bool joins(const struct clock *c)
{
	const struct share *s = &c->span.share, *w = &c->wait;

	if (w->blocked >= LONG_WAIT)
		return !length_of(s);
	return !w->waits || !s->waits ||
	       !((s->ending ^ w->ending) | (s->on_ready ^ w->on_ready) | (s->waker.tid ^ w->waker.tid));
}

/* settle_wait adds the last wait to the span. */
__noinline int settle_wait(struct clock *c)
{
	struct share *s, *w;

	if (!c)
		return 0;
	s = &c->span.share;
	w = &c->wait;
	if (!joins(c))
		send_span(c, 0);
	if (length_of(s))
		c->mixed = true;
	s->blocked += w->blocked;
	s->throttled += w->throttled;
	s->runnable += w->runnable;
	s->running += w->running;
	s->unexplained += w->unexplained;
	if (w->waits) {
		s->waits++;
		s->ending = w->ending;
		s->on_ready = w->on_ready;
		s->before = w->before;
		s->waker = w->waker;
	}
	clear_share(w);
	c->open = w->before = false;
	return 0;
}

/* wind_clock brings the span of the running thread up to now. */
static __always_inline void wind_clock(struct clock *c)
{
	u64 ns = elapsed(c->since, c->span.h.time);

	if (c->open)
		settle_wait(c);
	c->span.share.running += ns;
	c->since += ns;
}

/* link_to ends the span of the running thread, which has just woken or started another. */
static __always_inline void link_to(struct clock *c, const struct clock *other, u8 flags)
{
	wind_clock(c);
	c->span.wakes = other->span.h.tid;
	c->span.wakes_birth = other->span.birth.thread;
	send_span(c, flags);
}

/* stop_clock ends the account of the running thread. */
__noinline int stop_clock(struct clock *c)
{
	struct cpu_context *here;

	if (!c || c->state == CLOCK_OFF)
		return 0;
	wind_clock(c);
	if (!send_span(c, SPAN_LAST) && (here = context_here()))
		__sync_fetch_and_add(&here->lost_ends, 1);
	c->state = CLOCK_OFF;
	return 0;
}

static __always_inline void hold_clock(struct clock *c, bool busy)
{
	barrier();
	WRITE_ONCE(c->busy, busy);
	barrier();
}
