/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The interpreter of fetches. Package fetch defines them. */
#pragma once

enum fetch_code {
	FETCH_CONSTANT,
	FETCH_ADD,
	FETCH_LOAD,
	FETCH_ABOVE,
	FETCH_LENGTH,
	FETCH_INDEX,
	FETCH_MASK,
	FETCH_THREAD,
	FETCH_UNLESS,
	FETCH_SKIP,
	FETCH_STOP,
	FETCH_VALUE,
	FETCH_COMM,
	FETCH_BYTES,
	FETCH_STRING,
	FETCH_COUNT,
};

/* The bits of the size of a FETCH_INDEX, above the number of its register. */
enum { INDEX_NARROW = 1 << 8, INDEX_SIGNED = 1 << 9 };

struct fetch {
	u16 code;
	u16 from; /* one more than the index of a register to start from, or 0 */
	u32 size;
	u64 imm;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(u32));
	__uint(value_size, sizeof(struct fetch));
} fetches SEC(".maps");

/* What the scratch's registers hold. */
enum { THE_VALUE, THE_LENGTH };

#if defined(__TARGET_ARCH_x86)
#define REGISTERS 21
#else
#define REGISTERS 33
#endif

const volatile bool keeps_arguments;

/*
 * Past those, the scratch's pt_regs has at a return the first registers of the entry, which
 * include all that pass arguments. For Go it has the bounds of the stack then and now.
 */
#define KEPT_REGISTERS 16
enum { KEPT = 40, KEPT_STACK_LOW = KEPT + KEPT_REGISTERS, KEPT_STACK_HIGH, STACK_LOW, STACK_HIGH, KEPT_FOUND };

/* adjust_kept makes a register of the entry good for the return. Go may have moved the stack that it points into. */
static __always_inline void adjust_kept(struct scratch *s, u64 *v)
{
	u64 *r = s->pt_regs;

	if (!r[KEPT_FOUND]) {
		*v = 0;
		s->faulted = true;
	} else if (*v - r[KEPT_STACK_LOW] < r[KEPT_STACK_HIGH] - r[KEPT_STACK_LOW]) {
		*v += r[STACK_HIGH] - r[KEPT_STACK_HIGH];
	}
}

/* The verifier lets a program read its context only at constant offsets. */
static __always_inline void copy_registers(struct scratch *s, const struct pt_regs *ctx)
{
#pragma unroll
	for (int i = 0; i < REGISTERS; i++)
		s->pt_regs[i] = ((const volatile u64 *)ctx)[i];
}

/* prepare_to_sleep lets the watermark pass this hit, which must then read the clock again. */
static __always_inline void prepare_to_sleep(struct run *r)
{
	struct slot *slot = slot_at(r->index);

	if (slot)
		WRITE_ONCE(slot->writing, SLOT_ASLEEP);
}

/*
 * A kprobe's pointer is into either half of the address space. A uprobe may
 * fault a page in, and must: often the function has yet to touch what it was given.
 */
static __always_inline long read_any(struct run *r, bool kernel, void *to, u64 n, u64 from)
{
	if (kernel && (s64)from < 0)
		return bpf_probe_read_kernel(to, n, (void *)from);
	if (!bpf_probe_read_user(to, n, (void *)from))
		return 0;
	if (kernel || from < PAGE)
		return -1;
	prepare_to_sleep(r);
	return bpf_copy_from_user(to, n, (void *)from);
}

struct text {
	struct run *r;
	void *to;
	u64 size, from;
	long n;
};

/* read_more_text faults in one more page of a string, and tries it again. */
static long read_more_text(u32 page, struct text *t)
{
	u8 byte;

	if (read_any(t->r, false, &byte, 1, page ? (t->from & -(u64)PAGE) + (u64)page * PAGE : t->from))
		return 1;
	t->n = read_string(NULL, t->to, t->size, t->from);
	return t->n > 0;
}

static __always_inline void fetch_string(struct run *r, bool kernel, u64 addr, u64 limit)
{
	struct scratch *s = r->s;
	struct item *it = item_open(s, ITEM_STRING, addr);
	struct text t;

	if (!it)
		return;
	limit = room(s, limit);
	/* One byte more, and the NUL, tell a string that just fits from a longer one. */
	t = (struct text){ r, it->data, limit + 2, addr };
	if (kernel && (s64)addr < 0)
		t.n = bpf_probe_read_kernel_str(t.to, t.size, (void *)addr);
	else
		t.n = read_string(NULL, t.to, t.size, addr);
	if (!kernel && t.n < 0)
		bpf_loop(MAX_COPY / PAGE + 2, read_more_text, &t, 0);
	if (t.n <= 0) {
		it->flags |= ITEM_FAULT;
	} else if (t.n - 1 > limit) {
		it->flags |= ITEM_CUT;
		s->len += limit;
	} else {
		s->len += t.n - 1;
	}
	item_close(s, it);
}

static __always_inline void fetch_bytes(struct run *r, bool kernel, enum item_kind kind, u64 addr, u64 want)
{
	struct scratch *s = r->s;
	struct item *it = item_open(s, kind, addr);
	u64 n;

	if (!it)
		return;
	n = room(s, want);
	if (s->faulted || (n && read_any(r, kernel, it->data, n, addr)))
		it->flags |= ITEM_FAULT;
	else
		s->len += n;
	item_close(s, it);
}

/* fetch_step runs one fetch. s->faulted marks the value as unreadable, until a fetch records it. */
static __always_inline long fetch_step(struct run *r, bool kernel)
{
	struct scratch *s = r->s;
	u32 pc = s->pc++;
	struct fetch *f = bpf_map_lookup_elem(&fetches, &pc);
	u64 *v = &s->regs[THE_VALUE], *length = &s->regs[THE_LENGTH], word;
	struct item *it;

	if (!f)
		return 1;
	if (f->from)
		*v = s->pt_regs[(f->from - 1) & 63];
	if (keeps_arguments && f->from > KEPT)
		adjust_kept(s, v);
	switch (f->code) {
	case FETCH_COUNT:
		word = *v << (f->size & 63);
		*v = f->imm && (s64)word < 0 ? 0 : word >> (f->size & 63);
		return 0;
	case FETCH_CONSTANT:
		*v = f->imm;
		return 0;
	case FETCH_ADD:
		*v += f->imm;
		return 0;
	case FETCH_LOAD:
		if (s->faulted)
			return 0;
		*v += f->imm;
		if (read_any(r, kernel, &word, sizeof(word), *v))
			s->faulted = true;
		else
			*v = word;
		return 0;
	case FETCH_ABOVE:
		if (*v <= f->imm)
			s->faulted = true;
		return 0;
	case FETCH_LENGTH:
		*length = (*v < f->imm ? *v : f->imm) * f->size;
		return 0;
	case FETCH_INDEX:
		word = s->pt_regs[f->size & 63];
		if (f->size & INDEX_NARROW)
			word = f->size & INDEX_SIGNED ? (u64)(s32)word : (u32)word;
		*v += word * f->imm;
		return 0;
	case FETCH_MASK:
		*v &= f->imm;
		return 0;
	case FETCH_THREAD:
		*v += thread_pointer(r->task);
		return 0;
	case FETCH_UNLESS:
		if (s->faulted || *v != f->imm)
			s->pc += f->size;
		return 0;
	case FETCH_SKIP:
		s->pc += f->size;
		break;
	case FETCH_STOP:
		return 1;
	case FETCH_VALUE:
		fetch_bytes(r, kernel, ITEM_VALUE, s->faulted ? *v : *v + f->imm, f->size);
		break;
	case FETCH_COMM:
		if ((it = item_open(s, ITEM_VALUE, 0))) {
			put_comm((u64 *)it->data, r->task);
			s->len += 16;
			item_close(s, it);
		}
		break;
	case FETCH_BYTES:
		if (!s->faulted && *v)
			fetch_bytes(r, kernel, ITEM_BYTES, *v, f->size ?: *length);
		break;
	case FETCH_STRING:
		if (!s->faulted && *v)
			fetch_string(r, kernel, *v, f->size);
		break;
	}
	s->faulted = false;
	return 0;
}

static long user_fetch_step(u32 i, struct run *r)
{
	return fetch_step(r, false);
}

static long kernel_fetch_step(u32 i, struct run *r)
{
	return fetch_step(r, true);
}
