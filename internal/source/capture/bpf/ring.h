/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Putting records into the rings, and counting those that do not fit. */
#pragma once

/*
 * A writer is one program on one CPU. The kernel never runs a program twice at
 * once on a CPU, but one program can interrupt or preempt another.
 */
enum writer {
	WRITER_ENTER,
	WRITER_EXIT,
	WRITER_SUBMIT,
	WRITER_REFUSED,
	WRITER_COMPLETE,
	WRITER_OVERFLOW,
	WRITER_ATTACH,
	WRITER_SIGNAL,
	WRITER_GONE,
	WRITER_FORK,
	WRITER_RENAME,
	WRITERS,
};

/* The reader maps this. It fills two cache lines, so that CPUs share none. */
struct cpu_state {
	/*
	 * The time of the record that each writer is making: 0 for none, 1 until
	 * it has read the clock. From these the reader knows the time before
	 * which no record is still to come.
	 */
	u64 writing[WRITERS];
	u64 lost, lost_notices;
	u64 lost_at;
	u64 stopped; /* set by the reader: unlike detaching, it ends all hooks at once */
	u64 from;    /* set by the reader: nothing before this time is selected */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, u32);
	__type(value, struct cpu_state);
} cpus SEC(".maps");

/*
 * The rings are separate maps, not a map of maps, since each insertion into one
 * of those waits for an RCU grace period at start-up.
 */
#define EACH_RING(f)                                                                               \
	f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15)
#define DEFINE_RING(n)                                                                             \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_RINGBUF);                                                \
	} ring##n SEC(".maps");
EACH_RING(DEFINE_RING)

const volatile u32 ring_mask; /* the rings in use, less one */
const volatile u64 ring_size;

/* One run of a writer. */
struct writer_context {
	struct cpu_state *state;
	u64 time;
	u32 cpu;
	enum writer writer;
};

/* begin_writing reads the clock for the records of this run. end_writing must follow. */
static __always_inline bool begin_writing(struct writer_context *wc, enum writer writer)
{
	u32 cpu = bpf_get_smp_processor_id();

	wc->state = bpf_map_lookup_elem(&cpus, &cpu);
	if (!wc->state)
		return false;
	wc->cpu = cpu;
	wc->writer = writer;
	WRITE_ONCE(wc->state->writing[writer], 1);
	if (READ_ONCE(wc->state->stopped)) {
		WRITE_ONCE(wc->state->writing[writer], 0);
		return false;
	}
	wc->time = bpf_ktime_get_ns();
	WRITE_ONCE(wc->state->writing[writer], wc->time);
	return true;
}

static __always_inline void end_writing(struct writer_context *wc, enum writer writer)
{
	WRITE_ONCE(wc->state->writing[writer], 0);
}

/* cpu_selected reports whether this CPU is being traced at this time. */
static __always_inline bool cpu_selected(const struct writer_context *wc)
{
	return wc->time >= wc->state->from;
}

static __always_inline void put_header(struct header *h, const struct writer_context *wc, enum record_type type,
				       u8 flags, u32 tid, u16 seq)
{
	*h = (struct header){
		.time = wc->time,
		.tid = tid,
		.seq = seq,
		.writer = wc->writer,
		.lost = wc->state->lost,
		.type = type,
		.flags = flags,
		.cpu = wc->cpu,
	};
}

static __always_inline void put_comm(u64 *comm, struct task_struct *task)
{
	const u64 *from = (const u64 *)task->comm;

	comm[0] = from[0];
	comm[1] = from[1];
}

static __always_inline void put_birth(struct birth *birth, struct task_struct *task)
{
	birth->thread = task->start_time;
	birth->process = task->group_leader->start_time;
}

enum urgency {
	/* Leaves an eighth of the ring free, so that calls that began can end. */
	OPENING,
	CLOSING,
};

/*
 * output reports whether the record went out. A wake-up costs more than all
 * the rest of a call, so there is one only as a ring passes a quarter full;
 * otherwise the reader comes by on a timer.
 */
static __always_inline bool output(u32 cpu, void *data, u64 size, enum urgency urgency)
{
	u64 flags = BPF_RB_NO_WAKEUP, mark = ring_size / 4, used;
	struct bpf_ringbuf_map *ring;

#define PICK_RING(n)                                                                               \
	case n:                                                                                    \
		ring = (void *)&ring##n;                                                           \
		break;
	switch (cpu & ring_mask) {
	default:
		EACH_RING(PICK_RING)
	}

	/* As bpf_ringbuf_query, without a call. In this order it is never negative. */
	used = -READ_ONCE(ring->rb->consumer_pos);
	used += READ_ONCE(ring->rb->producer_pos);
	if (urgency == OPENING && used + size > ring_size - ring_size / 8)
		return false;
	if (mark - used - 1 < size + 8)
		flags = BPF_RB_FORCE_WAKEUP;
	return !bpf_ringbuf_output(ring, data, size, flags);
}

static __always_inline void count_lost(struct writer_context *wc, u64 *counter)
{
	WRITE_ONCE(wc->state->lost_at, wc->time);
	__sync_fetch_and_add(counter, 1);
}

/* send_event sends a record without which a call cannot be shown. */
static __always_inline bool send_event(struct writer_context *wc, void *data, u64 size, enum urgency urgency)
{
	if (output(wc->cpu, data, size, urgency))
		return true;
	count_lost(wc, &wc->state->lost);
	return false;
}

static __always_inline void send_notice(struct writer_context *wc, void *data, u64 size, enum urgency urgency)
{
	if (!output(wc->cpu, data, size, urgency))
		count_lost(wc, &wc->state->lost_notices);
}
