/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The kernel's types, as far as we read them. The loader finds each field by
 * name in the running kernel's BTF, so neither order nor gaps matter here.
 */
#pragma once

typedef unsigned char __u8, u8;
typedef unsigned short __u16, __be16, u16;
typedef unsigned int __u32, __be32, __wsum, u32;
typedef unsigned long long __u64, u64;
typedef short __s16;
typedef int __s32, s32;
typedef long long __s64, s64;
typedef _Bool bool;
#define true 1
#define false 0

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#define BPF_MAP_TYPE_HASH 1
#define BPF_MAP_TYPE_ARRAY 2
#define BPF_MAP_TYPE_PERCPU_ARRAY 6
#define BPF_MAP_TYPE_LRU_HASH 9
#define BPF_MAP_TYPE_RINGBUF 27
#define BPF_ANY 0
#define BPF_NOEXIST 1
#define BPF_F_NO_PREALLOC 1
#define BPF_F_MMAPABLE (1 << 10)
#define BPF_RB_AVAIL_DATA 0
#define BPF_RB_NO_WAKEUP 1
#define BPF_RB_FORCE_WAKEUP 2

#define EINTR 4
#define EBADF 9
#define EEXIST 17
#define ENOSPC 28
#define ENOSYS 38
#define ERESTARTSYS 512
#define ERESTART_RESTARTBLOCK 516
#define SIGKILL 9
#define SIGSYS 31
#define S_IFMT 0170000
#define S_IFIFO 0010000
#define AT_FDCWD -100
#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_SIGNALED 0x00000400
#define PF_KTHREAD 0x200000
#define TASK_NORMAL 0x3 /* asleep, interruptibly or not */
#define SIGNAL_GROUP_EXIT 0x4

struct bpf_pidns_info {
	u32 pid, tgid;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#if defined(__TARGET_ARCH_x86)
struct pt_regs {
	unsigned long r14, bp, bx, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, sp;
};
struct thread_info {
	u32 status;
};
#else
struct pt_regs {
	u64 regs[31], sp, pc;
	u64 orig_x0;
	s32 syscallno;
};
struct thread_info {
	unsigned long flags;
};
#endif

struct list_head {
	struct list_head *next;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};
struct pid {
	unsigned int level;
	struct upid numbers[1];
};

typedef struct {
	unsigned long sig[1];
} sigset_t;
struct kernel_siginfo {
	int si_signo;
};
struct sigqueue {
	struct list_head list;
	struct kernel_siginfo info;
};
struct sigpending {
	struct list_head list;
	sigset_t signal;
};
typedef struct {
	int counter;
} atomic_t;
struct signal_struct {
	atomic_t live;
	struct sigpending shared_pending;
	int group_exit_code;
	struct mm_struct *oom_mm;
	unsigned int flags;
};

struct mm_struct {
	unsigned long arg_start, arg_end, env_start, env_end;
};
struct linux_binprm {
	int argc, envc;
	const char *filename, *interp, *fdpath;
};

struct super_block {
	unsigned long s_magic;
};
struct inode {
	unsigned short i_mode;
	unsigned long i_ino;
	u32 i_generation;
	void *i_private;
};
struct qstr {
	u64 hash_len;
	const unsigned char *name;
};
struct hlist_bl_node {
	struct hlist_bl_node **pprev;
};
typedef struct seqcount {
	unsigned int sequence;
} seqcount_t;
typedef struct seqcount_spinlock {
	seqcount_t seqcount;
} seqcount_spinlock_t;
struct dentry {
	seqcount_spinlock_t d_seq;
	struct hlist_bl_node d_hash;
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
	struct super_block *d_sb;
};
struct vfsmount {
	struct dentry *mnt_root;
};
struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};
struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};
struct file {
	struct path f_path;
	void *private_data;
};
struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};
struct files_struct {
	atomic_t count;
	struct fdtable *fdt;
};
struct fs_struct {
	struct path pwd;
};
struct proc_ns_operations {
	const char *name;
};
struct ns_common {
	const struct proc_ns_operations *ops;
};

struct in6_addr {
	u8 bytes[16];
};
struct sock_common {
	__be32 skc_daddr, skc_rcv_saddr;
	__be16 skc_dport;
	u16 skc_num;
	unsigned short skc_family;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};
struct sock {
	struct sock_common __sk_common;
	u16 sk_type, sk_protocol;
	struct socket *sk_socket;
};
struct socket {
	struct file *file;
	struct sock *sk;
};
struct sockaddr_un {
	char sun_path[108];
};
struct unix_address {
	int len;
	struct sockaddr_un name[1];
};
struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

typedef struct {
	u32 val;
} kuid_t;
struct cred {
	kuid_t uid;
};
struct kernfs_node {
	const char *name;
	u64 id;
};
struct cgroup_subsys_state {
	struct cgroup_subsys_state *parent;
};
struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};
struct css_set {
	struct cgroup *dfl_cgrp;
};

struct uprobe_task {
	unsigned int depth;
};

struct thread_struct {
#if defined(__TARGET_ARCH_x86)
	unsigned long fsbase;
#else
	struct {
		unsigned long tp_value;
	} uw;
#endif
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state, flags;
	struct mm_struct *mm;
	int exit_code, pid, tgid;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	unsigned long nvcsw, nivcsw;
	u64 start_time;
	char comm[16];
	const struct cred *real_cred;
	struct css_set *cgroups;
	struct fs_struct *fs;
	struct files_struct *files;
	struct signal_struct *signal;
	struct sigpending pending;
	struct uprobe_task *utask;
	unsigned long sas_ss_sp, sas_ss_size;
	struct thread_struct thread;
	void *stack;
};

struct bpf_iter__task {
	struct task_struct *task;
};

struct io_ring_ctx {
	unsigned int flags;
	u32 *sq_array;
	void *sq_sqes;
	unsigned int cached_sq_head, sq_entries;
};
struct io_cqe {
	u64 user_data;
};
struct io_kiocb {
	u8 opcode;
	struct io_cqe cqe;
	struct io_ring_ctx *ctx;
};

/* The records that classic tracepoints give their programs. */
struct trace_event_raw_task_newtask {
	int pid;
};
struct trace_event_raw_task_rename {
	int pid;
	char newcomm[16];
};
struct trace_event_raw_io_uring_submit_req {
	void *req;
};
struct trace_event_raw_io_uring_req_failed {
	void *req;
	u64 user_data;
	u8 opcode;
};
struct trace_event_raw_io_uring_complete {
	void *ctx, *req;
	u64 user_data;
	int res;
	unsigned int cflags;
};
struct trace_event_raw_io_uring_cqe_overflow {
	void *ctx;
	u64 user_data;
	int res;
	unsigned int cflags;
};

#pragma clang attribute pop

/* Linux 6.2 and later. The loader removes the calls where it is absent. */
extern void *bpf_rdonly_cast(const void *obj, u32 btf_id) __ksym __weak;
const volatile bool has_cast;

/*
 * kread reads a field of the kernel object at addr: with one load where the
 * verifier can be told the type, and else with a helper call. Both give 0 for
 * a bad address.
 */
#define kread(type, addr, field)                                                                   \
	({                                                                                         \
		struct type *object_ = (void *)(addr);                                             \
		u64 value_;                                                                        \
		if (has_cast) {                                                                    \
			object_ = bpf_rdonly_cast(object_, bpf_core_type_id_kernel(struct type));  \
			value_ = (u64)object_->field;                                              \
		} else {                                                                           \
			value_ = (u64)BPF_CORE_READ(object_, field);                               \
		}                                                                                  \
		value_;                                                                            \
	})

#define field_at(type, addr, field) ((u64)(addr) + bpf_core_field_offset(struct type, field))

/* at_most is min in a form that the compiler cannot hide from the verifier. */
static __always_inline u64 at_most(u64 v, u64 max)
{
	asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+&r"(v) : "r"(max));
	return v;
}

/* address_of turns a pointer that the verifier knows into a plain number. */
static __always_inline u64 address_of(const void *object)
{
	u64 addr = 0;

	bpf_probe_read_kernel(&addr, sizeof(addr), &object);
	return addr;
}

#define READ_ONCE(x) (*(volatile typeof(x) *)&(x))
#define WRITE_ONCE(x, v) (*(volatile typeof(x) *)&(x) = (v))

/* store_release makes all that came before visible first. x86 keeps that order by itself. */
static __always_inline void store_release(u64 *to, u64 value)
{
#if defined(__TARGET_ARCH_x86)
	barrier();
	WRITE_ONCE(*to, value);
#else
	__sync_lock_test_and_set(to, value);
#endif
}
