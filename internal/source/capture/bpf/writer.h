/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What a program does before and after it makes records, so that the reader can order them. */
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
	WRITER_SCHED,
	WRITER_TICK,
	WRITERS,
};

/* The reader maps this. It fills whole cache lines, so that CPUs share none. */
struct cpu_state {
	/*
	 * The time of the record that each writer is making: 0 for none, 1 until
	 * it has read the clock. From these the reader knows the time before
	 * which no record is still to come.
	 */
	u64 writing[WRITERS];
	u64 last_time;
	u64 lost, lost_notices;
	u64 lost_at;
	u64 ring_full; /* how often a record found no room */

	/* The CPU's own ring: the bytes that have been written, and those that the reader has taken. */
	u64 produced, consumed;
	u32 ring_start; /* in the arena; 0 if the CPU has no ring */
	u32 ring_offset; /* of the next record */

	/* The reader sets these. */
	u64 stopped;   /* when the trace stopped, or 0; unlike detaching, this ends all hooks at once */
	u64 from;      /* nothing before this time is selected */
	u64 skippable; /* the kernel can skip the hooks of syscalls */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, u32);
	__type(value, struct cpu_state);
} cpus SEC(".maps");

/* The CPU and the timestamp of one run of a writer. */
struct writer_context {
	struct cpu_state *state;
	u64 time;
	u32 cpu;
	enum writer writer;
};

/*
 * begin_writing reads the clock for the records of this run. It returns false if
 * the trace has stopped. Otherwise end_writing must follow.
 */
static __always_inline bool begin_writing(struct writer_context *wc, enum writer writer)
{
	u32 cpu = bpf_get_smp_processor_id();
	struct cpu_state *state = bpf_map_lookup_elem(&cpus, &cpu);
	u64 now, step;

	if (!state)
		return false;
	WRITE_ONCE(state->writing[writer], 1);
	if (READ_ONCE(state->stopped)) {
		WRITE_ONCE(state->writing[writer], 0);
		return false;
	}
	/*
	 * A CPU's records can go into two rings, and only their times order them. So
	 * on a coarse clock each is put a nanosecond after the last. This is the
	 * greater of the two times, without a branch for the verifier to follow.
	 */
	now = bpf_ktime_get_ns();
	step = state->last_time + 1 - now;
	now += step & ~pinned((s64)step >> 63);
	state->last_time = now;
	WRITE_ONCE(state->writing[writer], now);
	*wc = (struct writer_context){ state, now, cpu, writer };
	return true;
}

static __always_inline void end_writing(struct writer_context *wc, enum writer writer)
{
	barrier();
	WRITE_ONCE(wc->state->writing[writer], 0);
}

/* cpu_selected reports whether this CPU is being traced at this time. */
static __always_inline bool cpu_selected(const struct writer_context *wc)
{
	return wc->time >= wc->state->from;
}

static __always_inline void count_lost(struct writer_context *wc, u64 *counter)
{
	WRITE_ONCE(wc->state->lost_at, wc->time);
	__sync_fetch_and_add(counter, 1);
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
