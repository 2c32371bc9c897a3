/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The kernel's types that only why.h reads. The loader ignores what follows three underscores in a name. */
#pragma once

#define EAGAIN 11
#define EINVAL 22
#define EMFILE 24
#define EADDRINUSE 98
#define RLIMIT_NPROC 6
#define RLIMIT_NOFILE 7
#define SECCOMP_MODE_FILTER 2
#define BPF_PROG_LOAD 5
#define BPF_BTF_LOAD 18

#if defined(__TARGET_ARCH_x86)
#define O_DIRECT 040000
#else
#define O_DIRECT 0200000
#endif

enum ucount_type { UCOUNT_INOTIFY_INSTANCES, UCOUNT_INOTIFY_WATCHES };
enum cgroup_subsys_id { pids_cgrp_id };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	s64 counter;
} atomic64_t;

struct ns_common___why {
	unsigned int inum;
};
struct mnt_namespace {
	struct ns_common___why ns;
};
struct net {
	struct ns_common___why ns;
};
struct nsproxy {
	struct mnt_namespace *mnt_ns;
	struct net *net_ns;
};

struct uid_gid_extent {
	u32 first;
};
struct uid_gid_map {
	u32 nr_extents;
	struct uid_gid_extent extent[1];
};
struct user_namespace {
	struct uid_gid_map uid_map, gid_map;
	int level;
	struct ucounts *ucounts;
	long ucount_max[1];
};
struct ucounts {
	struct user_namespace *ns;
	atomic64_t ucount[1], rlimit[1];
};
struct group_info {
	int ngroups;
	kuid_t gid[];
};
struct cred___why {
	kuid_t uid, gid, fsuid, fsgid;
	atomic64_t cap_effective; /* only its place is used */
	struct user_namespace *user_ns;
	struct ucounts *ucounts;
	struct group_info *group_info;
};

struct rlimit {
	unsigned long rlim_cur;
};
struct signal_struct___why {
	struct rlimit rlim[16];
};
struct seccomp {
	int mode;
};
struct fs_struct___why {
	struct path root;
};
struct mount___why {
	int mnt_id;
};
struct fdtable___why {
	unsigned long *open_fds;
};
struct css_set___why {
	struct cgroup_subsys_state *subsys[1];
};
struct cgroup_subsys_state___why {
	struct cgroup *cgroup;
	struct cgroup_subsys_state___why *parent;
};
struct pids_cgroup {
	struct cgroup_subsys_state___why css;
	atomic64_t counter, limit;
};
struct task_struct___why {
	const struct cred___why *real_cred;
	struct nsproxy *nsproxy;
	struct seccomp seccomp;
	struct signal_struct___why *signal;
	struct fs_struct___why *fs;
};

struct queue_limits {
	unsigned int logical_block_size, dma_alignment;
};
struct request_queue {
	struct queue_limits limits;
};
struct block_device {
	struct request_queue *bd_queue;
};
struct super_block___why {
	struct block_device *s_bdev;
};
struct inode___why {
	struct super_block___why *i_sb;
};
struct file___why {
	unsigned int f_flags;
	s64 f_pos;
	struct inode___why *f_inode;
};

#pragma clang attribute pop
