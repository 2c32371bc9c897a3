/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Where each architecture keeps a syscall's number and arguments. */
#pragma once

/* What is known of a call when it starts. */
struct call {
	u64 args[6];
	s32 nr;
	u32 tid;
	u16 seq;
	u8 abi;
	u32 born; /* the birth that goes with tid; an execve gives the task its leader's */
};

#if defined(__TARGET_ARCH_x86)

#define ABI_NATIVE ABI_AMD64
#define TS_COMPAT 0x2 /* set for the length of one i386 call */
#define USER32_CS 0x23
#define X32_SYSCALL_BIT 0x40000000

static __always_inline enum abi abi_of(struct task_struct *task, s32 nr)
{
	if (task->thread_info.status & TS_COMPAT)
		return ABI_I386;
	return nr >= X32_SYSCALL_BIT ? ABI_FOREIGN : ABI_AMD64;
}

static __always_inline s32 nr_of(struct pt_regs *regs)
{
	return regs->orig_ax;
}

static __always_inline u64 stack_of(struct pt_regs *regs, enum abi abi)
{
	return abi == ABI_I386 ? (u32)regs->sp : regs->sp;
}

static __always_inline s64 result_of(struct pt_regs *regs, enum abi abi)
{
	return abi == ABI_I386 ? (s32)regs->ax : regs->ax;
}

static __always_inline void read_args(u64 *args, struct pt_regs *regs, enum abi abi)
{
	if (abi == ABI_I386) {
		args[0] = (u32)regs->bx;
		args[1] = (u32)regs->cx;
		args[2] = (u32)regs->dx;
		args[3] = (u32)regs->si;
		args[4] = (u32)regs->di;
		args[5] = (u32)regs->bp;
		/* Merged with the loads below, these would have no constant offset. */
		barrier();
		return;
	}
	args[0] = regs->di;
	args[1] = regs->si;
	args[2] = regs->dx;
	args[3] = regs->r10;
	args[4] = regs->r8;
	args[5] = regs->r9;
}

/* read_user_regs reports whether they are those of 32-bit code. */
static __always_inline bool read_user_regs(struct user_regs *u, struct task_struct *task, struct pt_regs *regs)
{
	u16 cs = 0;

	*u = (struct user_regs){ regs->ip, regs->sp, regs->bp, regs->di };
	/* The type of cs differs between kernels; its place after ip does not. */
	bpf_probe_read_kernel(&cs, sizeof(cs), (void *)field_at(pt_regs, regs, ip) + 8);
	return cs == USER32_CS;
}

static __always_inline u64 thread_pointer(struct task_struct *task)
{
	return task->thread.fsbase;
}

/* in_syscall tells a sleep in a call from one in a fault or on the way out. */
static __always_inline bool in_syscall(struct pt_regs *regs)
{
	return nr_of(regs) != -1 && regs->ax == -ENOSYS;
}

#else

#define ABI_NATIVE ABI_ARM64
#define TIF_32BIT (1 << 22)

static __always_inline enum abi abi_of(struct task_struct *task, s32 nr)
{
	return task->thread_info.flags & TIF_32BIT ? ABI_FOREIGN : ABI_ARM64;
}

static __always_inline s32 nr_of(struct pt_regs *regs)
{
	return regs->syscallno;
}

static __always_inline u64 stack_of(struct pt_regs *regs, enum abi abi)
{
	return regs->sp;
}

static __always_inline s64 result_of(struct pt_regs *regs, enum abi abi)
{
	return abi == ABI_FOREIGN ? (s32)regs->regs[0] : regs->regs[0];
}

static __always_inline void read_args(u64 *args, struct pt_regs *regs, enum abi abi)
{
	args[0] = regs->orig_x0;
	args[1] = regs->regs[1];
	args[2] = regs->regs[2];
	args[3] = regs->regs[3];
	args[4] = regs->regs[4];
	args[5] = regs->regs[5];
}

static __always_inline bool read_user_regs(struct user_regs *u, struct task_struct *task, struct pt_regs *regs)
{
	*u = (struct user_regs){ regs->pc, regs->sp, regs->regs[29], regs->regs[30] };
	return abi_of(task, 0) == ABI_FOREIGN;
}

/* A thread that has set this itself has the old value here until it has left its CPU. */
static __always_inline u64 thread_pointer(struct task_struct *task)
{
	return task->thread.uw.tp_value;
}

static __always_inline bool in_syscall(struct pt_regs *regs)
{
	return nr_of(regs) != -1 && regs->regs[0] == regs->orig_x0;
}

#endif
