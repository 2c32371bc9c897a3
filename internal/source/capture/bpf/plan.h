/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The interpreter of capture plans. Package plan defines them. */
#pragma once

enum code {
	OP_END,
	OP_MOVE,
	OP_ADD,
	OP_SUB,
	OP_MUL,
	OP_AND,
	OP_SHR,
	OP_MIN,
	OP_LOAD,
	OP_COPY,
	OP_STRING,
	OP_STRINGS,
	OP_FD,
	OP_DIRFD,
	OP_JUMP_EQ,
	OP_JUMP_NE,
	OP_JUMP_LT,
	OP_JUMP_GE,
	OP_REJECT,
	OP_EXPECT,

	OP_JUMP_NO_SOCKET = 32,
	OP_PAYLOAD,
	OP_ENVELOPE,
};

#define REG_RET 6
#define MAX_STEPS 8192
#define MAX_OPS 16384
#define MAX_NETLINK 32768
#define NETLINK_ERROR_SIZE 20 /* a header and an errno */
#define MAX_CALLS 1024
#define MAX_URING_OPS 256

struct op {
	u8 code, a, b, size;
	u32 limit;
	u64 imm;
};

#define PLAN_SELECTED 0x1
#define PLAN_FORKS 0x2
#define PLAN_EXECS 0x4
#define PLAN_RESTARTS 0x8
#define PLAN_MULTIPLEXES 0x10
#define PLAN_INT_RESULT 0x20
#define PLAN_CLOSES 0x40
#define PLAN_STACK 0x80

struct plan {
	u16 entry, on_success, on_error;
	u8 args, flags;
};

/* The native table, the compat table, io_uring's, and the plan for all else. */
#define PLANS_COMPAT MAX_CALLS
#define PLANS_URING (2 * MAX_CALLS)
#define PLAN_UNKNOWN (PLANS_URING + MAX_URING_OPS)

const volatile struct plan plans[PLAN_UNKNOWN + 1];
const volatile struct op ops[MAX_OPS];

static __always_inline const volatile struct plan *plan_of(enum abi abi, s32 nr)
{
	u32 i = abi == ABI_I386 ? PLANS_COMPAT + nr : nr;

	if ((u32)nr >= MAX_CALLS || abi == ABI_FOREIGN)
		i = PLAN_UNKNOWN;
	return &plans[at_most(i, PLAN_UNKNOWN)];
}

static __always_inline const volatile struct op *op_at(u32 pc)
{
	return &ops[pc & (MAX_OPS - 1)];
}

static __always_inline const volatile struct op *next_op(struct scratch *s)
{
	return op_at(s->pc++);
}

/* copy_op runs an OP_COPY. One with a size copies a message, which is taken whole from a netlink socket. */
static __always_inline void copy_op(struct scratch *s, struct task_struct *remote, const volatile struct op *op)
{
	u64 addr = s->regs[op->a & 15], want = s->regs[op->b & 15] + op->imm, limit = op->limit;

	if (s->netlink && op->size) {
		if (limit < MAX_NETLINK)
			limit = MAX_NETLINK;
		if (!s->first_message)
			s->first_message = want < NETLINK_ERROR_SIZE ? NO_MESSAGE : addr;
	}
	copy_bytes(s, remote, addr, want, limit);
}

#include "payload.h"

/* payload_step runs an op that only the plans of payloads have, and reports whether it was one. */
static __always_inline bool payload_step(struct run *r, const volatile struct op *op, u8 code, u64 a, u64 operand)
{
	struct scratch *s = r->s;

	if (code == OP_JUMP_NO_SOCKET) {
		if (!open_socket(r->index, file_at(s, r->task, a), op->imm))
			s->pc = op->limit;
	} else if (code == OP_PAYLOAD) {
		copy_payload(r->index, op->a, op->b);
		/* It runs again for the next piece. */
		if (s->regs[op->b & 15])
			s->pc--;
	} else if (code == OP_ENVELOPE) {
		begin_message(r->index, a, operand);
	}
	return code >= OP_JUMP_NO_SOCKET;
}

/* step runs one op and returns 1 if it was the last. */
static __always_inline long step(struct run *r, struct task_struct *remote)
{
	struct scratch *s = r->s;
	const volatile struct op *op = next_op(s);
	u64 *a = &s->regs[op->a & 15], operand = s->regs[op->b & 15] + op->imm;
	u8 code = op->code;

	switch (code) {
	case OP_MOVE:
		*a = operand;
		break;
	case OP_ADD:
		*a += operand;
		break;
	case OP_SUB:
		*a -= operand;
		break;
	case OP_MUL:
		*a *= operand;
		break;
	case OP_AND:
		*a &= operand;
		break;
	case OP_SHR:
		*a >>= operand & 63;
		break;
	case OP_MIN:
		if (operand < *a)
			*a = operand;
		break;
	case OP_LOAD:
		*a = load(s, remote, operand, op->size);
		break;
	case OP_COPY:
		copy_op(s, remote, op);
		break;
	case OP_STRING:
		copy_string(s, remote, *a, *a, op->limit);
		break;
	case OP_STRINGS:
		copy_strings(r, remote, *a, op->size, op->limit);
		break;
	case OP_FD:
	case OP_DIRFD:
		/* By the time of a retry, the number may mean another file. */
		if (!(s->item_flags & ITEM_RETRY) && (operand = path_at(s, r->task, *a, code == OP_DIRFD)))
			name_file(r->index, *a, operand);
		break;
	case OP_JUMP_EQ:
		if (*a == operand)
			s->pc = op->limit;
		break;
	case OP_JUMP_NE:
		if (*a != operand)
			s->pc = op->limit;
		break;
	case OP_JUMP_LT:
		if (*a < operand)
			s->pc = op->limit;
		break;
	case OP_JUMP_GE:
		if (*a >= operand)
			s->pc = op->limit;
		break;
	case OP_EXPECT:
		s->expected = *a;
		s->expected_len = operand < op->limit ? operand : op->limit;
		break;
	case OP_REJECT:
		s->rejected = true;
		return 1;
	default:
		if (!payloads || !payload_step(r, op, code, *a, operand))
			return 1;
	}
	/* Looking ahead saves a call. */
	return op_at(s->pc)->code == OP_END;
}
BOTH_WAYS(step)

/* step_after_exec takes the strings of execve's plan from the new stack: see reread_exec. */
static long step_after_exec(u32 i, struct run *r)
{
	struct scratch *s = r->s;
	const volatile struct op *op = next_op(s);
	u64 addr = s->regs[op->a & 15];
	u8 code = op->code;

	if (code == OP_STRING)
		copy_string(s, NULL, addr, s->exec_path, op->limit);
	else if (code == OP_STRINGS)
		copy_exec_array(s, addr, op->limit);
	return code == OP_END;
}

/* run_own runs the plan at s->pc for the current task. The verifier checks it once. */
__noinline int run_own(u32 index)
{
	struct run r;

	if (own_run(&r, index))
		loop(MAX_STEPS, step, &r, false);
	return 0;
}

/*
 * Most plans name a descriptor, copy a buffer or a path, or do the one and then the
 * other. run_common_ops does those steps in straight code, since on many CPUs the
 * return from a function costs as much as a step. It reports whether the plan is done.
 * If t is set, it notes there the file that it named.
 */
static __always_inline bool run_common_ops(struct run *r, struct thread *t)
{
	struct scratch *s = r->s;
	const volatile struct op *op = op_at(s->pc);
	u8 code = op->code;

	if (code == OP_FD || code == OP_DIRFD) {
		s32 fd = s->regs[op->a & 15];
		u64 path = path_at(s, r->task, fd, code == OP_DIRFD);

		if (t && path && fd >= 0 && r->task->files->count.counter > 1) {
			t->fd = fd;
			t->file = path - field_at(file, 0, f_path);
		}
		if (path && !name_again(s, fd, path))
			name_file(r->index, fd, path);
		s->pc++;
	}
	barrier();
	op = op_at(s->pc);
	code = op->code;
	if (code == OP_COPY)
		copy_op(s, NULL, op);
	else if (code == OP_STRING)
		copy_string(s, NULL, s->regs[op->a & 15], s->regs[op->a & 15], op->limit);
	else
		return code == OP_END;
	barrier();
	return op_at(++s->pc)->code == OP_END;
}

/* Whose memory a plan reads. OWN_HOT is OWN with run_common_ops, which the verifier checks at each use. */
enum source { OWN_HOT, OWN, REMOTE, AFTER_EXEC };

/* A plan may refer to the paths that the reader has only if its record is sent at once. */
enum delivery { SENT, HELD };

/* run_plan adds the items of the plan at pc to the record. t is for run_common_ops. */
static __always_inline void run_plan(struct run *r, enum source source, enum delivery delivery, u32 pc,
				     const u64 *args, u8 item_flags, struct thread *t)
{
	struct scratch *s = r->s;

	s->faulted = s->rejected = false;
	if (!pc)
		return;
	__builtin_memcpy(s->regs, args, 6 * sizeof(u64));
	s->pc = pc;
	s->item_flags = item_flags;
	s->cached = (source == OWN_HOT || source == OWN) && delivery == SENT;
	if (source == REMOTE || source == AFTER_EXEC)
		bpf_loop(MAX_STEPS, source == REMOTE ? remote_step : step_after_exec, r, 0);
	else if (source == OWN || !run_common_ops(r, t))
		run_own(r->index);
}

/* begin_entry starts a record with room for an entry of nargs arguments. */
static __always_inline struct entry *begin_entry(struct run *r, const struct writer_context *wc, u8 nargs)
{
	return begin_record(r->s, r->index, wc, offsetof(struct entry, args) + nargs * sizeof(u64));
}

static __always_inline void put_entry(struct entry *e, const struct writer_context *wc, enum record_type type, u8 flags,
				      struct task_struct *task, u32 pid, const struct call *c, u8 nargs)
{
	put_header(&e->h, wc, type, flags | c->abi, c->tid, c->seq);
	e->h.nargs = nargs;
	put_comm(e->comm, task);
	put_birth(&e->birth, task);
	e->pid = pid;
	e->nr = c->nr;
	__builtin_memcpy(e->args, c->args, sizeof(c->args));
}
