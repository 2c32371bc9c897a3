// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The frames of language runtimes for the samples of perf events. A sample has no room for
 * them, so they go through a ring of their own, and the reader finds them by time.
 */
#include "kernel.h"

#define MAX_COPY 4096

#include "record.h"
#include "arch.h"
#include "ring.h"
#include "scratch.h"
#include "memory.h"
#include "runtime.h"
#include "thread.h"

#define PERF_SAMPLE_TIME 4

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct perf_sample_data {
	u64 sample_flags, time;
};
struct bpf_perf_event_data_kern {
	struct perf_sample_data *data;
};
#pragma clang attribute pop

/* An item follows, if the thread has such frames. */
struct sampled {
	u64 time;
	u64 lost_at; /* when a record of a tracepoint last found no room */
	u32 tid;     /* of a tracepoint's record; else 0 */
	u16 cpu;
	bool exact; /* time is the sample's own */
	u8 unused;
};

struct sampling_state {
	u64 lost_at;   /* in the first element, for all CPUs */
	u64 had_frames; /* whether the CPU's last record of a counter has any */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, u32);
	__type(value, struct sampling_state);
} sampling_states SEC(".maps");

static __always_inline struct sampling_state *sampling_state(u32 index)
{
	return bpf_map_lookup_elem(&sampling_states, &index);
}

/* begin_sampled makes a record in the scratch of that index. Each program has one for each CPU. */
static __always_inline struct sampled *begin_sampled(struct run *r, u32 index)
{
	struct sampled *record;

	if (!own_run(r, index))
		return NULL;
	record = begin_buffer(r->s, index, sizeof(*record));
	*record = (struct sampled){};
	if (r->task->mm)
		copy_runtime_frames(r, false);
	return record;
}

/* send_sampled leaves the frames out if they do not fit. */
static __always_inline bool send_sampled(struct scratch *s)
{
	if (output(record_of(s), at_most(s->len, buffer_size), OPENING))
		return true;
	s->len = sizeof(struct sampled);
	return output(record_of(s), sizeof(struct sampled), CLOSING);
}

/*
 * at_counter runs just before a sample is written, so the sample's record is the last of its
 * CPU. Of a run of samples without frames, only the first needs a record.
 */
SEC("perf_event")
int at_counter(void *ctx)
{
	struct perf_sample_data *sample = BPF_CORE_READ((struct bpf_perf_event_data_kern *)ctx, data);
	u32 cpu = bpf_get_smp_processor_id();
	struct sampling_state *state = sampling_state(cpu);
	struct sampled *record;
	struct run r;

	if (!state || !(record = begin_sampled(&r, 2 * cpu)))
		return PASS_ON;
	if (r.s->len == sizeof(*record) && !state->had_frames)
		return PASS_ON;
	record->cpu = cpu;
	/* From Linux 6.3 the sample has its time by now. */
	record->exact = BPF_CORE_READ(sample, sample_flags) & PERF_SAMPLE_TIME;
	record->time = record->exact ? BPF_CORE_READ(sample, time) : bpf_ktime_get_ns();
	if (send_sampled(r.s))
		state->had_frames = r.s->len > sizeof(*record);
	return PASS_ON;
}

/*
 * at_tracepoint runs just after a sample is written, so the sample's record is the next of its
 * thread. A program on the perf event itself would make the kernel withhold nested hits from
 * all tracers.
 */
SEC("raw_tp")
int at_tracepoint(void *ctx)
{
	struct thread *t = thread_of(bpf_get_current_task_btf());
	struct sampling_state *state = sampling_state(0);
	struct sampled *record;
	struct run r;

	if (!t || !state || !(record = begin_sampled(&r, 2 * bpf_get_smp_processor_id() + 1)))
		return 0;
	record->tid = t->tid;
	record->lost_at = READ_ONCE(state->lost_at);
	record->time = bpf_ktime_get_ns();
	if (!send_sampled(r.s))
		WRITE_ONCE(state->lost_at, bpf_ktime_get_ns());
	return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
