/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Copying the stack of the goroutine for which a thread runs on its system stack, as it does
 * in C code and in parts of the runtime. Package symbol unwinds it.
 *
 * Nothing is remembered of a process. A thread's m is known by its signal stack, whose
 * address the kernel has too.
 */
#pragma once

#define LANGUAGE_GO 4
#define GO_SIGNAL_STACK 32768 /* the size that the runtime gives it */
#define GO_STACK_BYTES 16384
/* A register and so many thread-local words are tried as the address of a g. */
#define GO_TLS_WORDS 32

/* The offsets in runtime.g and runtime.m. Those that are shifted came a word later while a gobuf had its field ret. */
#define G_STACK_LOW 0
#define G_STACK_HIGH 8
#define G_M 48
#define G_SP 56
#define G_PC 64
#define G_SHIFTED_LR 88
#define M_SHIFTED_GSIGNAL 72
#define M_SHIFTED_CURG 184

#if defined(__TARGET_ARCH_x86)
#define g_register(regs) ((regs)->r14)
#define tls_offset(word) (-8 * (u64)(word))
#else
#define g_register(regs) ((regs)->regs[28])
#define tls_offset(word) (8 + 8 * (u64)(word))
#endif

/* An item starts with this. The stack from sp on follows. */
struct go_stack {
	u64 language, g, pc, sp, lr;
};

/* go_word returns 0 for memory that cannot be read. */
static __always_inline u64 go_word(struct go_search *w, struct task_struct *remote, u64 addr)
{
	if (addr < PAGE)
		return 0;
	read_user(remote, &w->word, sizeof(w->word), addr);
	return w->word;
}

/* go_try takes w->g for a g of the thread, and if it is none, the next thread-local word. */
static __always_inline long go_try(struct run *r, struct task_struct *remote)
{
	struct go_search *w = &r->s->go;

	w->m = go_word(w, remote, w->g + G_M);
	w->shift = 0;
	if (go_word(w, remote, go_word(w, remote, w->m + M_SHIFTED_GSIGNAL)) == w->signal_stack)
		return 1;
	w->shift = 8;
	if (go_word(w, remote, go_word(w, remote, w->m + M_SHIFTED_GSIGNAL + 8)) == w->signal_stack)
		return 1;
	w->m = 0;
	w->g = go_word(w, remote, w->tls + tls_offset(++w->tried));
	return 0;
}
BOTH_WAYS(go_try)

/* go_page copies the stack from w->next to the end of that page. */
static __always_inline long go_page(struct run *r, struct task_struct *remote)
{
	struct scratch *s = r->s;
	struct go_search *w = &s->go;
	u64 n = PAGE - (w->next & (PAGE - 1)), left = w->end - w->next;
	void *to = record_at(s, s->len);

	n = room(s, n < left ? n : left);
	if (!to || !n || read_user(remote, to, n, w->next))
		return 1;
	s->len += n;
	w->next += n;
	return 0;
}
BOTH_WAYS(go_page)

/* copy_goroutine adds an item if the thread is Go's and has left its goroutine's stack, and reports whether it did. */
static __always_inline bool copy_goroutine(struct run *r, bool remote)
{
	struct task_struct *from = remote ? r->task : NULL;
	struct scratch *s = r->s;
	struct go_search *w = &s->go;
	struct go_stack *stack;
	struct pt_regs *regs;
	struct item *it;

	if (r->task->sas_ss_size != GO_SIGNAL_STACK)
		return false;
	regs = (struct pt_regs *)bpf_task_pt_regs(r->task);
	w->sp = regs->sp;
	w->g = g_register(regs);
	w->signal_stack = r->task->sas_ss_sp;
	w->tls = thread_pointer(r->task);
	w->tried = 0;
	/* A signal can have come at any instruction, so what the goroutine has saved may be old. */
	if (!w->signal_stack || w->sp - w->signal_stack < GO_SIGNAL_STACK)
		return false;
	loop(GO_TLS_WORDS + 1, go_try, r, remote);
	w->g = go_word(w, from, w->m + M_SHIFTED_CURG + w->shift);
	if (!w->g || go_word(w, from, w->g + G_M) != w->m)
		return false;
	w->end = go_word(w, from, w->g + G_STACK_HIGH);
	w->low = go_word(w, from, w->g + G_STACK_LOW);
	if (w->sp - w->low < w->end - w->low)
		return false;
	w->next = go_word(w, from, w->g + G_SP);
	if (w->next - w->low >= w->end - w->low || !(it = item_open(s, ITEM_RUNTIME, 0)))
		return false;
	stack = (struct go_stack *)it->data;
	stack->language = LANGUAGE_GO;
	stack->g = w->g;
	stack->sp = w->next;
	stack->pc = go_word(w, from, w->g + G_PC);
	stack->lr = go_word(w, from, w->g + G_SHIFTED_LR + w->shift);
	s->len += sizeof(*stack);
	if (w->end - w->next > GO_STACK_BYTES)
		w->end = w->next + GO_STACK_BYTES;
	loop(GO_STACK_BYTES / PAGE + 1, go_page, r, remote);
	item_close(s, it);
	return true;
}
