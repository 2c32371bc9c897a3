/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Counting calls for a summary, in place of sending them. */
#pragma once

enum grouping { BY_THREAD, BY_PROCESS, BY_CGROUP, BY_NOTHING };

const volatile bool tallying, tally_errors, tally_buckets;
const volatile enum grouping grouping;

enum tally_kind { TALLY_TIMES, TALLY_ERRNO, TALLY_BUCKET, TALLY_RUNTIME };

/* A group of several threads has a tally for each CPU, so that none needs atomics. */
struct tally_key {
	u64 group; /* an id and its birth, or a cgroup */
	u32 period;
	s32 nr;
	u16 cpu, detail, sub;
	u8 abi, kind;
};

struct tally {
	u64 count, errors, total, min, max;
	/* The sum of squares is high * 2^64 + cross * 2^33 + low. */
	u64 squares_low, squares_cross, squares_high;
	u64 cgroup;
	u64 named; /* when comm was read */
	u64 comm[2];
	u32 pid, tid;
	struct birth birth;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct tally_key);
	__type(value, struct tally);
} tallies SEC(".maps");

/* With a length, each period has tallies of its own, which the reader takes once it is over. */
struct periods {
	u64 start, length;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct periods);
} periods SEC(".maps");

static __always_inline u32 period_of(u64 time)
{
	u32 zero = 0;
	const struct periods *p = bpf_map_lookup_elem(&periods, &zero);

	return p && p->length ? (time - p->start) / p->length : 0;
}

/* group_of names the table of a thread, whose id was tid when its call began. */
static __always_inline u64 group_of(struct task_struct *task, const struct thread *t, u32 tid)
{
	if (grouping == BY_THREAD && tid != t->pid)
		return (u64)t->call.born << 32 | tid;
	if (grouping == BY_THREAD || grouping == BY_PROCESS)
		return task->group_leader->start_time << 32 | t->pid;
	return grouping == BY_CGROUP ? cgroup_of(task) : 0;
}

static __always_inline struct tally_key key_of(struct task_struct *task, const struct thread *t, u32 tid, u32 cpu,
					       u64 time)
{
	return (struct tally_key){
		.group = group_of(task, t, tid),
		.period = period_of(time),
		.cpu = grouping == BY_THREAD ? 0 : cpu,
	};
}

static __always_inline void put_name(struct tally *tally, struct task_struct *task)
{
	if (grouping == BY_THREAD || grouping == BY_PROCESS)
		put_comm(tally->comm, grouping == BY_PROCESS ? task->group_leader : task);
}

static __always_inline struct tally *tally_for(const struct tally_key *key, struct task_struct *task,
					       const struct thread *t)
{
	struct tally *found = bpf_map_lookup_elem(&tallies, key);

	if (found)
		return found;

	struct tally fresh = { .min = -1, .named = bpf_ktime_get_ns(), .pid = t->pid, .tid = t->tid };

	fresh.cgroup = shown_cgroup(task);
	put_birth(&fresh.birth, task);
	if (grouping == BY_THREAD || grouping == BY_PROCESS) {
		fresh.tid = key->group;
		fresh.birth.thread = key->group >> 32;
	}
	put_name(&fresh, task);
	bpf_map_update_elem(&tallies, key, &fresh, BPF_NOEXIST);
	return bpf_map_lookup_elem(&tallies, key);
}

/* bucket_of is event.Bucket. It has no branches, which the verifier would multiply. */
static __always_inline u32 bucket_of(u64 ns)
{
	u64 v = ns >> 3, shift = 0;

	for (int bits = 32; bits; bits /= 2) {
		u64 above = v >> bits, step;

		above = -above;
		barrier_var(above);
		step = (above >> 63) * bits;
		v >>= step;
		shift += step;
	}
	return 8 * shift + (ns >> shift);
}

/* tally_call counts the current task's call, wholly or, if the map is full, not at all. */
__noinline int tally_call(struct thread *t, u32 cpu, u32 error, u64 ns, u32 sub)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct tally *times, *by_error = NULL, *by_time = NULL;
	u64 low = (u32)ns, high = ns >> 32;
	struct tally_key key;

	if (!t)
		return false;
	key = key_of(task, t, t->call.tid, cpu, t->entered + ns);
	key.nr = t->call.nr;
	key.abi = t->call.abi;
	key.sub = sub;
	if (!(times = tally_for(&key, task, t)))
		return false;
	if (tally_errors && error) {
		key.kind = TALLY_ERRNO;
		key.detail = error;
		if (!(by_error = tally_for(&key, task, t)))
			return false;
	}
	if (tally_buckets) {
		key.kind = TALLY_BUCKET;
		key.detail = bucket_of(ns);
		if (!(by_time = tally_for(&key, task, t)))
			return false;
		by_time->count++;
	}
	if (by_error)
		by_error->count++;

	times->named = t->entered + ns;
	put_name(times, task);
	times->count++;
	times->errors += error != 0;
	times->total += ns;
	if (ns < times->min)
		times->min = ns;
	if (ns > times->max)
		times->max = ns;
	times->squares_low += low * low;
	times->squares_high += high * high + (times->squares_low < low * low);
	times->squares_cross += high * low;
	return true;
}

/* on_runtime can run for a task on another CPU, and inside our other programs. */
SEC("tp_btf/sched_stat_runtime")
int on_runtime(u64 *ctx)
{
	struct task_struct *task = (struct task_struct *)ctx[0];
	struct thread *t = thread_of(task);
	u32 cpu = bpf_get_smp_processor_id();
	struct cpu_state *state = bpf_map_lookup_elem(&cpus, &cpu);
	struct tally_key key;
	struct tally *runtime;
	u64 now;

	if (!t || !state || !t->in_scope || t->launching || state->stopped)
		return 0;
	now = bpf_ktime_get_ns();
	if (now < state->from)
		return 0;
	key = key_of(task, t, t->tid, cpu, now);
	key.kind = TALLY_RUNTIME;
	if ((runtime = tally_for(&key, task, t)))
		__sync_fetch_and_add(&runtime->total, ctx[1]);
	return 0;
}
