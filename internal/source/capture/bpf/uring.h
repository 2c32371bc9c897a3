/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The hooks that follow io_uring operations from submission to completion. */
#pragma once

#define IORING_SETUP_SQE128 (1 << 10)
#define IORING_SETUP_NO_SQARRAY (1 << 16)
#define IOSQE_CQE_SKIP_SUCCESS (1 << 6)
#define IORING_CQE_F_MORE (1 << 1)

/* The layouts that the kernel shares with programs. */
struct sqe {
	u8 opcode, flags;
	u16 ioprio;
	u32 fd;
	u64 off, addr;
	u32 len, op_flags;
	u64 user_data;
	u16 buf_index, personality;
	u32 file_index;
};

struct cqe {
	u64 user_data;
	s32 res;
	u32 flags;
};

/* How the program knows an operation. Several may have the same tag. */
struct tag {
	u64 ring, user_data;
};

struct operation {
	struct tag tag;
	u64 held; /* since when, if its submission is in the stash */
	u32 stashed;
	u32 tid;
	u16 seq;
	bool silent;
	u8 unused;
	/* The buffer that it fills, of which so many bytes are wanted, and the memory that this is in. */
	u32 wanted;
	u64 buffer, mm;
};

/* The operations in flight, by the address of their request, which is also their id. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 65536);
	__type(key, u64);
	__type(value, struct operation);
} operations SEC(".maps");

struct bearers {
	u64 requests; /* all of them XORed, which names the last that is left */
	s64 count;
};

/* For completions that name no request: multishot ones, and those that overflow. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 65536);
	__type(key, struct tag);
	__type(value, struct bearers);
} tags SEC(".maps");

#define MAX_READ 4096

/* The record of a completion with the data that was read. Only on_complete uses it. */
struct filled {
	struct completion completion;
	u8 item[sizeof(struct item) + MAX_READ + 8];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(u32));
	__uint(value_size, sizeof(struct filled));
} filled_records SEC(".maps");

/* Linux 6.13 changed io_uring_complete's arguments. */
const volatile bool complete_has_cqe;

static __always_inline bool remember(u64 request, const struct operation *op)
{
	struct bearers first = { request, 1 }, *b;

	if (bpf_map_update_elem(&operations, &request, op, BPF_NOEXIST))
		return false;
	if (op->silent) /* it may linger long after its end */
		return true;
	b = bpf_map_lookup_elem(&tags, &op->tag);
	if (b) {
		__sync_fetch_and_xor(&b->requests, request);
		__sync_fetch_and_add(&b->count, 1);
	} else {
		bpf_map_update_elem(&tags, &op->tag, &first, BPF_NOEXIST);
	}
	return true;
}

static __always_inline void forget(u64 request, const struct operation *op)
{
	struct bearers *b = op->silent ? NULL : bpf_map_lookup_elem(&tags, &op->tag);

	if (b) {
		__sync_fetch_and_xor(&b->requests, request);
		if (__sync_fetch_and_add(&b->count, -1) == 1)
			bpf_map_delete_elem(&tags, &op->tag);
	}
	unstash(request, op->stashed);
	bpf_map_delete_elem(&operations, &request);
}

/*
 * send_filled sends c with the data that op has read, and reports whether there was any. The
 * program cannot see the completion yet, so it has not reused the buffer. That can be read
 * only in a thread that shares the program's memory, as io_uring's own threads do.
 */
static __always_inline bool send_filled(struct writer_context *wc, const struct operation *op, const struct completion *c)
{
	u32 zero = 0;
	struct filled *f;
	struct item *it;
	u64 n;

	if (c->ret <= 0 || !op->wanted || op->mm != (u64)bpf_get_current_task_btf()->mm)
		return false;
	f = bpf_map_lookup_elem(&filled_records, &zero);
	if (!f)
		return false;
	n = c->ret < op->wanted ? c->ret : op->wanted;
	n = at_most(n < MAX_READ ? n : MAX_READ, MAX_READ);
	it = (struct item *)f->item;
	*it = (struct item){ .key = op->buffer, .kind = ITEM_BYTES, .len = n, .flags = n < c->ret ? ITEM_CUT : 0, .slot = NO_SLOT };
	if (bpf_probe_read_user(it->data, n, (void *)op->buffer))
		return false;
	f->completion = *c;
	send_event(wc, f, at_most(sizeof(*c) + sizeof(*it) + ((n + 7) & ~7), sizeof(*f)), CLOSING);
	return true;
}

static __always_inline void finish(struct writer_context *wc, u64 request, const struct operation *op, s32 res, u8 flags)
{
	struct completion c = { .ret = res, .id = request };

	if (!holding || (!(flags & EXIT_NO_RETURN) && passes(res, wc->time - op->held) && send_stash(wc, request, op->stashed))) {
		/* A held operation is sent anew for each of its results. */
		put_header(&c.h, wc, RECORD_COMPLETE, holding ? 0 : flags, op->tid, op->seq);
		if (wc->writer != WRITER_COMPLETE || flags || !send_filled(wc, op, &c))
			send_event(wc, &c, sizeof(c), CLOSING);
	}
	if (!(flags & EXIT_MORE))
		forget(request, op);
}

/* open_operation sends or stashes the submission of c, and reports whether it could. */
static __always_inline bool open_operation(struct writer_context *wc, struct thread *t, const struct call *c, u64 request,
					   const struct operation *op, u32 pc)
{
	struct operation *kept;
	struct entry *e;
	struct run r;

	if (!own_run(&r, scratch_index(wc)))
		return false;
	e = begin_entry(&r, wc, 8);
	put_entry(e, wc, RECORD_SUBMIT, op->silent ? ENTRY_SILENT : 0, r.task, t->pid, c, 8);
	e->args[6] = request;
	e->args[7] = op->tag.user_data;
	add_facts(&r, op->held);
	r.s->netlink = false;
	r.s->expected_len = 0;
	run_plan(&r, OWN, holding ? HELD : SENT, pc, c->args, 0, NULL);
	kept = holding || r.s->expected_len ? bpf_map_lookup_elem(&operations, &request) : NULL;
	if (kept) {
		kept->wanted = r.s->expected_len;
		kept->buffer = r.s->expected;
		kept->mm = (u64)r.task->mm;
	}
	if (!holding)
		return send_scratch(wc, r.s, OPENING);
	if (kept)
		kept->stashed = stash(&r, request);
	return true;
}

/* submit follows an operation of the current task; q is NULL if that could not be read. */
static __always_inline void submit(enum writer writer, struct thread *t, u64 request, const struct sqe *q)
{
	const volatile struct plan *plan = &plans[PLANS_URING + (q ? q->opcode : (u8)kread(io_kiocb, request, opcode))];
	struct task_struct *task = bpf_get_current_task_btf();
	struct operation *old;
	struct writer_context wc;

	if (!begin_writing(&wc, writer))
		return;
	/* The request is reused, so its last operation has ended without a completion. */
	old = bpf_map_lookup_elem(&operations, &request);
	if (old)
		finish(&wc, request, old, 0, EXIT_NO_RETURN);
	if (!(plan->flags & PLAN_SELECTED) || !is_target(&wc, task, t))
		goto out;
	if (!q) {
		count_lost(&wc, &wc.state->lost);
		goto out;
	}

	struct operation op = {
		.tag = { kread(io_kiocb, request, ctx), q->user_data },
		.held = holding ? wc.time : 0,
		.tid = t->tid,
		.seq = wc.time >> 4,
		.silent = q->flags & IOSQE_CQE_SKIP_SUCCESS,
	};
	struct call c = {
		.args = { q->fd, q->addr, q->len, q->off, q->op_flags | (u64)q->file_index << 32,
			  q->flags | (u64)q->ioprio << 16 | (u64)q->buf_index << 32 },
		.nr = q->opcode,
		.tid = op.tid,
		.seq = op.seq,
		.abi = abi_of(task, 0),
	};

	if (!remember(request, &op))
		count_lost(&wc, &wc.state->lost);
	else if (!open_operation(&wc, t, &c, request, &op, writer == WRITER_SUBMIT ? plan->entry : 0))
		forget(request, &op);
out:
	end_writing(&wc, writer);
}

/* read_sqe_at reads the entry that lies back places before the ring's head. */
static __always_inline bool read_sqe_at(struct sqe *q, u64 request, u32 back)
{
	u64 ring = (u64)BPF_CORE_READ((struct io_kiocb *)request, ctx), flags = kread(io_ring_ctx, ring, flags);
	u32 i = (kread(io_ring_ctx, ring, cached_sq_head) - back) & (kread(io_ring_ctx, ring, sq_entries) - 1);
	u64 size = flags & IORING_SETUP_SQE128 ? 128 : 64;

	if (!(flags & IORING_SETUP_NO_SQARRAY))
		bpf_probe_read_kernel(&i, sizeof(i), BPF_CORE_READ((struct io_ring_ctx *)ring, sq_array) + i);
	return !bpf_probe_read_kernel(q, sizeof(*q), BPF_CORE_READ((struct io_ring_ctx *)ring, sq_sqes) + i * size);
}

/*
 * read_sqe reads the entry that the kernel has just taken from the ring, which the
 * program may not reuse yet, and checks that it is the request's.
 */
static __always_inline bool read_sqe(struct sqe *q, u64 request, u8 opcode, u64 user_data)
{
	/* In a ring of mixed sizes, a long entry takes two places. */
	for (u32 back = 1; back <= 2; back++) {
		if (read_sqe_at(q, request, back) && q->opcode == opcode && q->user_data == user_data)
			return true;
	}
	return false;
}

/* The loader picks the tracepoint's name, which was io_uring_submit_sqe before Linux 6.4. */
SEC("tp_btf/io_uring_submit_req")
int on_submit(u64 *ctx)
{
	struct thread *t = thread_of(bpf_get_current_task_btf());
	struct sqe q;
	u64 request;
	bool read;

	if (!t)
		return PASS_ON;
	request = classic_others ? (u64)classic_field(ctx, io_uring_submit_req, req) :
				   address_of((void *)argument(ctx, 0));
	read = read_sqe(&q, request, kread(io_kiocb, request, opcode), kread(io_kiocb, request, cqe.user_data));
	submit(WRITER_SUBMIT, t, request, read ? &q : NULL);
	return PASS_ON;
}

/* An entry that the kernel refuses is never submitted, but it is completed. */
SEC("tp_btf/io_uring_req_failed")
int on_refused(u64 *ctx)
{
	struct thread *t = thread_of(bpf_get_current_task_btf());
	struct sqe q;
	u64 request;
	bool read;

	if (!t)
		return PASS_ON;
	if (classic_others) {
		request = (u64)classic_field(ctx, io_uring_req_failed, req);
		read = read_sqe(&q, request, classic_field(ctx, io_uring_req_failed, opcode),
				classic_field(ctx, io_uring_req_failed, user_data));
	} else {
		request = address_of((void *)argument(ctx, 1));
		read = !bpf_probe_read_kernel(&q, sizeof(q), (void *)argument(ctx, 0));
	}
	submit(WRITER_REFUSED, t, request, read ? &q : NULL);
	return PASS_ON;
}

/* complete can run in any task. */
static __always_inline void complete(enum writer writer, u64 ring, u64 request, const struct cqe *c)
{
	struct tag tag = { ring, c->user_data };
	struct operation *op;
	bool ambiguous = false;
	u8 flags = 0;
	struct writer_context wc;

	if (!request) {
		struct bearers *b = bpf_map_lookup_elem(&tags, &tag);

		if (c->flags & IORING_CQE_F_MORE)
			flags = EXIT_MORE;
		else if (writer != WRITER_OVERFLOW)
			return; /* a message from another ring */
		if (!b)
			return;
		request = b->requests;
		ambiguous = b->count > 1;
	}
	op = bpf_map_lookup_elem(&operations, &request);
	if ((!ambiguous && (!op || op->tag.ring != tag.ring)) || !begin_writing(&wc, writer))
		return;
	/* An operation whose last result cannot be told is still shown, without it. */
	if (!ambiguous && op)
		finish(&wc, request, op, c->res, flags);
	else if (flags)
		count_lost(&wc, &wc.state->lost);
	end_writing(&wc, writer);
}

#define classic_cqe(ctx, event)                                                                    \
	((struct cqe){ classic_field(ctx, event, user_data), classic_field(ctx, event, res),       \
		       classic_field(ctx, event, cflags) })

SEC("tp_btf/io_uring_complete")
int on_complete(u64 *args)
{
	u64 ring, request;
	struct cqe c;

	if (classic_others) {
		ring = (u64)classic_field(args, io_uring_complete, ctx);
		request = (u64)classic_field(args, io_uring_complete, req);
		c = classic_cqe(args, io_uring_complete);
	} else {
		ring = argument(args, 0);
		request = address_of((void *)argument(args, 1));
		if (complete_has_cqe)
			bpf_probe_read_kernel(&c, sizeof(c), (void *)argument(args, 2));
		else
			c = (struct cqe){ argument(args, 2), argument(args, 3), argument(args, 4) };
	}
	complete(WRITER_COMPLETE, ring, request, &c);
	return PASS_ON;
}

SEC("tp_btf/io_uring_cqe_overflow")
int on_overflow(u64 *args)
{
	struct cqe c;
	u64 ring;

	if (classic_others) {
		ring = (u64)classic_field(args, io_uring_cqe_overflow, ctx);
		c = classic_cqe(args, io_uring_cqe_overflow);
	} else {
		ring = argument(args, 0);
		c = (struct cqe){ argument(args, 1), argument(args, 2), argument(args, 3) };
	}
	complete(WRITER_OVERFLOW, ring, 0, &c);
	return PASS_ON;
}
