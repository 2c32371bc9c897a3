/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Copying the frames of CPython, with their names and line tables. Package python reads them.
 *
 * Nothing is remembered of a process, and nothing is asked of the reader. So the first call
 * of a new process has its frames, and a code object at a reused address has its own name.
 */
#pragma once

#define LANGUAGE_PYTHON 1
#define PYTHON_LAYOUTS 6
const volatile struct python_layout python_layouts[PYTHON_LAYOUTS];

/* An item starts with this. Its frames follow, innermost first and without padding. */
struct python_stack {
	u8 language, minor;
	bool cut;
	u8 unused[5];
};

/* Its name, its file and the start of its line table follow. */
struct python_frame {
	u64 anchor; /* an address in the C frame that runs it, if it is the last that runs there */
	s32 first_line, offset;
	u16 name_len, file_len, table_len;
	u8 name_state, file_state; /* those of the strings; a frame without the first is not shown */
};

#define SAME_FILE 0xffff
#define MAX_PYTHON_TEXT 1024
#define MAX_LINE_TABLE (4 * PAGE)
/* The last part of an item is for names alone, so a deep stack loses lines before frames. */
#define NAMES_RESERVE 8192
#define LINES_END (RUNTIME_BYTES - NAMES_RESERVE)

/* In glibc's struct pthread, from the head of the robust futexes, which the kernel knows. */
#if defined(__TARGET_ARCH_x86)
#define PTHREAD_START -0x2e0
#else
#define PTHREAD_START -0xe0
#endif
#define PTHREAD_FIRST_KEYS 0x30
#define PTHREAD_KEYS_USED 0x330

/* These are the same in every version. */
#define OB_TYPE 1 /* in words, as are the next two */
#define OB_SIZE 2
#define STRING_STATE 4
#define BYTES_DATA 32
#define TP_BASICSIZE 32
#define TP_FLAGS 168
#define TPFLAGS_UNICODE (1 << 28)
#define STRING_COMPACT 0x20
#define STRING_ASCII 0x40
#define OWNED_BY_GENERATOR 1
#define OWNED_BY_C 3 /* and above */
#define STACKREF_TAGS 3
/* These cover every field that is read. */
#define THREAD_STATE_BYTES 184
#define CODE_BYTES(layout) ((layout).bytecode ? 200 : 128)
#define FRAME_BYTES(layout) ((layout).bytecode ? 80 : 112)

#define python_field(p, type, field) (*(type *)((u8 *)(p)->object + (p)->layout.field))

/* python_word returns 0 for memory that cannot be read. */
static __always_inline u64 python_word(struct python_walk *p, struct task_struct *remote, u64 addr)
{
	read_user(remote, &p->word, sizeof(p->word), addr);
	return p->word;
}

/* python_fits reports whether a layout leads from a thread's state to an object of the size that it expects. */
static __always_inline bool python_fits(struct python_walk *p, struct task_struct *remote)
{
	u64 object;

	if (python_field(p, u64, thread_id) != p->pthread)
		return false;
	p->frame = p->call = python_field(p, u64, top);
	if (p->layout.minor == 10)
		p->call = python_field(p, u64, current_frame);
	else if (p->layout.outer_call && p->call)
		p->frame = python_word(p, remote, p->call + p->layout.current_frame);
	if (!(object = p->frame))
		return false;
	if (p->layout.bytecode) {
		/* A frame that only marks a call from C may have no code. */
		if ((u8)python_word(p, remote, object + p->layout.owner) >= OWNED_BY_C)
			object = python_word(p, remote, object + p->layout.previous);
		object = python_word(p, remote, object + p->layout.code) & ~STACKREF_TAGS;
	}
	object = python_word(p, remote, object + OB_TYPE * 8);
	p->code_type = p->layout.bytecode ? object : 0;
	return python_word(p, remote, object + TP_BASICSIZE) == p->layout.basic_size;
}

/*
 * python_search tries one layout on the value of one pthread key. CPython keeps each thread's
 * state under a key, and that state has the thread's own address in it.
 */
static __always_inline long python_search(struct run *r, struct task_struct *remote)
{
	struct python_walk *p = &r->s->python;
	u64 state = p->keys[p->key % PTHREAD_KEYS].value, index;
	const volatile u64 *from;

	if (!p->attempt && (state < PAGE || state & 7 || read_user(remote, p->object, THREAD_STATE_BYTES, state)))
		return ++p->key >= PTHREAD_KEYS ? 1 : 0;
	index = at_most((p->likely + p->attempt) % PYTHON_LAYOUTS, PYTHON_LAYOUTS - 1);
	from = (const volatile u64 *)&python_layouts[index];
	for (int i = 0; i < sizeof(p->layout) / 8; i++)
		((u64 *)&p->layout)[i] = from[i];
	if (python_fits(p, remote)) {
		p->likely = index;
		return 1;
	}
	if (++p->attempt < PYTHON_LAYOUTS)
		return 0;
	p->attempt = 0;
	return ++p->key >= PTHREAD_KEYS ? 1 : 0;
}
BOTH_WAYS(python_search)

/* python_append adds n bytes to the record, which are at most a page, or none. */
static __always_inline bool python_append(struct scratch *s, struct task_struct *remote, u64 addr, u64 n)
{
	void *to = record_at(s, s->len);

	if (!to || room(s, n) < n || read_user(remote, to, at_most(n, PAGE), addr))
		return false;
	s->len += n;
	return true;
}

/* python_string adds the characters of a str. It returns their size in bytes, or -1. */
static __always_inline long python_string(struct scratch *s, struct task_struct *remote, u64 addr)
{
	struct python_walk *p = &s->python;
	u64 state, n;

	if (read_user(remote, p->text, sizeof(p->text), addr))
		return -1;
	if (p->text[OB_TYPE] != p->string_type) {
		if (!(python_word(p, remote, p->text[OB_TYPE] + TP_FLAGS) & TPFLAGS_UNICODE))
			return -1;
		p->string_type = p->text[OB_TYPE];
	}
	state = p->text[STRING_STATE];
	n = p->text[OB_SIZE] * (state >> 2 & 7);
	if (!(state & STRING_COMPACT) || p->text[OB_SIZE] > MAX_PYTHON_TEXT || n > MAX_PYTHON_TEXT)
		return -1;
	addr += state & STRING_ASCII ? p->layout.ascii_size : p->layout.compact_size;
	return python_append(s, remote, addr, n) ? n : -1;
}

/* python_table_piece adds up to a page of a line table. */
static __always_inline long python_table_piece(struct run *r, struct task_struct *remote)
{
	struct python_walk *p = &r->s->python;
	u64 n = at_most(p->table_left, PAGE);

	if (!python_append(r->s, remote, p->table, n))
		return 1;
	p->table += n;
	p->table_left -= n;
	return p->table_left ? 0 : 1;
}

/* python_describe adds the name, the file and the lines of the code in p->object. Only the name is a must. */
static __always_inline bool python_describe(struct run *r, struct task_struct *remote, struct python_frame *f)
{
	struct scratch *s = r->s;
	struct python_walk *p = &s->python;
	long n = python_string(s, remote, python_field(p, u64, name));
	u64 enough;

	if (n < 0)
		return false;
	f->name_len = n;
	f->name_state = p->text[STRING_STATE];
	f->first_line = python_field(p, s32, first_line);

	if (python_field(p, u64, file) == p->file) {
		f->file_len = SAME_FILE;
	} else {
		p->file = python_field(p, u64, file);
		n = python_string(s, remote, p->file);
		f->file_len = n < 0 ? 0 : n;
		f->file_state = p->text[STRING_STATE];
	}

	if (s->len - p->start >= LINES_END)
		return true;
	/* The table is read from its start, and hardly takes three bytes for one of code. */
	enough = at_most(3 * (u64)(u32)f->offset + 32, MAX_LINE_TABLE);
	enough = at_most(enough, LINES_END - (s->len - p->start)) & ~1;
	p->table = python_field(p, u64, line_table);
	if (read_user(remote, &p->word, sizeof(p->word), p->table + OB_SIZE * 8))
		return true;
	/* The NUL after it tells a whole table from a part. */
	p->table_left = at_most(p->word + 1, enough);
	p->table += BYTES_DATA;
	p->table_start = s->len;
#pragma unroll
	for (int i = 0; i < MAX_LINE_TABLE / PAGE; i++)
		if (python_table_piece(r, remote))
			break;
	f->table_len = s->len - p->table_start;
	return true;
}

/* python_step copies one frame. If it cannot, p->frame stays and so the stack is cut. */
static __always_inline long python_step(struct run *r, struct task_struct *remote)
{
	struct scratch *s = r->s;
	struct python_walk *p = &s->python;
	struct python_frame *f = record_at(s, s->len);
	u64 code;

	if (!f || s->len - p->start > RUNTIME_BYTES - sizeof(*f) - 2 * MAX_PYTHON_TEXT)
		return 1;
	if (read_user(remote, p->object, FRAME_BYTES(p->layout), p->frame))
		return 1;
	*f = (struct python_frame){};
	p->previous = python_field(p, u64, previous);
	p->instruction = python_field(p, u64, instruction);
	p->owner = p->layout.owner ? python_field(p, u8, owner) : OWNED_BY_GENERATOR;
	code = python_field(p, u64, code) & ~STACKREF_TAGS;
	if (p->owner >= OWNED_BY_C) {
		f->anchor = p->frame;
		s->len += sizeof(*f);
		goto next;
	}
	if (p->layout.minor == 10 || (p->layout.is_entry && python_field(p, u8, is_entry))) {
		f->anchor = p->call;
		p->call = python_word(p, remote, p->call + p->layout.outer_call);
	}

	/* Freed code has no references, or else the link of a free list in their place. */
	if (read_user(remote, p->object, CODE_BYTES(p->layout), code) || !(u32)p->object[0])
		return 1;
	if (!p->code_type)
		p->code_type = p->object[OB_TYPE];
	if (p->object[OB_TYPE] != p->code_type)
		return 1;
	if (p->layout.bytecode) {
		p->instruction -= code + p->layout.bytecode;
		if (p->instruction + 2 > 2 * p->object[OB_SIZE] + 2)
			return 1;
	}
	f->offset = p->instruction << (p->layout.minor == 10);
	s->len += sizeof(*f);
	/* As in a traceback, a frame that is still being set up is not shown. */
	if (p->owner != OWNED_BY_GENERATOR && f->offset < 2 * python_field(p, s32, first_traceable))
		goto next;
	if (!python_describe(r, remote, f)) {
		s->len -= sizeof(*f);
		return 1;
	}
next:
	p->frame = p->previous;
	return p->frame ? 0 : 1;
}
BOTH_WAYS(python_step)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct task_struct___flat {
	void *robust_list;
};
struct futex_sched_data {
	void *robust_list;
};
struct task_struct___grouped {
	struct futex_sched_data futex;
};
#pragma clang attribute pop

/* robust_list_of returns 0 if the task's C library has told the kernel of none. */
static __always_inline u64 robust_list_of(struct task_struct *task)
{
	struct task_struct___grouped *grouped = (void *)task;
	struct task_struct___flat *flat = (void *)task;

	if (bpf_core_field_exists(flat->robust_list))
		return (u64)flat->robust_list;
	return bpf_core_field_exists(grouped->futex.robust_list) ? (u64)grouped->futex.robust_list : 0;
}

/* copy_python_frames adds an item if the thread is running Python code. */
static __always_inline void copy_python_frames(struct run *r, bool remote)
{
	struct task_struct *from = remote ? r->task : NULL;
	struct scratch *s = r->s;
	struct python_walk *p = &s->python;
	struct python_stack *stack;
	struct item *it;

	p->pthread = robust_list_of(r->task);
	/* After vfork the child has none, and runs as the thread that made it. */
	if (!p->pthread && r->task->real_parent->mm == r->task->mm)
		p->pthread = robust_list_of(r->task->real_parent);
	if (!p->pthread || !(u8)python_word(p, from, p->pthread + PTHREAD_KEYS_USED))
		return;
	if (read_user(from, p->keys, sizeof(p->keys), p->pthread + PTHREAD_FIRST_KEYS))
		return;
	p->pthread += PTHREAD_START;
	p->key = p->attempt = 0;
	loop(PTHREAD_KEYS * PYTHON_LAYOUTS, python_search, r, remote);
	if (p->key >= PTHREAD_KEYS || !(it = item_open(s, ITEM_RUNTIME, 0)))
		return;
	stack = (struct python_stack *)it->data;
	*stack = (struct python_stack){ LANGUAGE_PYTHON, p->layout.minor };
	p->start = s->len;
	s->len += sizeof(*stack);
	p->string_type = p->file = -1;
	/* A frame that is shown can have one that marks a call from C. */
	loop(2 * runtime_frames + 2, python_step, r, remote);
	stack->cut = p->frame;
	item_close(s, it);
}
