/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The records that go through the rings. Package wire reads them. */
#pragma once

enum record_type {
	RECORD_ENTRY = 1,
	RECORD_EXIT,
	RECORD_SIGNAL,
	RECORD_GONE,
	RECORD_SUBMIT,
	RECORD_COMPLETE,
	RECORD_TASK,
	RECORD_HIT,
	RECORD_WAKE,
	RECORD_SPAN = 12,
	RECORD_SENT = 16,
};

/* In a ring, the length of each record stands in this many bytes before it. */
#define FRAME_HEADER 8

enum abi { ABI_AMD64, ABI_I386, ABI_ARM64, ABI_FOREIGN };

/* Flags of an entry or a submission; the low two bits hold the ABI. */
#define ENTRY_BEFORE 0x04      /* under way when the trace began */
#define ENTRY_UNSEEN 0x08      /* read at the exit */
#define ENTRY_EXIT_MISSED 0x10 /* the kernel skipped the exit of the call before */
#define ENTRY_SILENT 0x20      /* posts no completion if it succeeds */

/* Flags of an exit or a completion. */
#define EXIT_NO_RETURN 0x01
#define EXIT_SWITCHED 0x02 /* the thread left its CPU since the entry */
#define EXIT_MORE 0x04	   /* the operation goes on */
#define EXIT_DETACHED 0x08 /* the trace ended first */
#define EXIT_REPLACED 0x10 /* the first descriptor that the entry named is another file by now */

#define GONE_PROCESS 0x01
#define GONE_OOM_VICTIM 0x02

#define TASK_TARGET 0x01
#define TASK_GONE 0x02

struct header {
	u64 time;
	u32 tid;
	u16 seq; /* pairs an exit with its entry */
	u8 writer;
	u8 nargs;
	u32 lost; /* the CPU's count of lost events, which places a loss exactly */
	u8 type, flags;
	u16 cpu;
};

/* The low halves of the start times, which tell apart the tasks that have one id in turn. */
struct birth {
	u32 thread, process;
};

/*
 * An entry ends after its last argument; items follow. A submission has two
 * more arguments, which are its id and user_data.
 */
struct entry {
	struct header h;
	u64 comm[2];
	u32 pid;
	s32 nr;
	struct birth birth;
	u64 args[8];
};

/* Items follow. */
struct exit {
	struct header h;
	s64 ret;
};

struct completion {
	struct header h;
	s64 ret;
	u64 id;
};

/* The items of its values follow, and then those of its stacks. */
struct hit {
	struct header h;
	u64 comm[2];
	u32 pid, source;
	struct birth birth;
	u64 cgroup;
	u64 stacks;   /* where those start in the record */
	u64 duration; /* of the call that returns, or 0 */
};

/* A thread's end or its state, or the start of a signal. */
struct notice {
	struct header h;
	u64 comm[2];
	u32 pid;
	u32 value; /* the wait status or the signal */
	struct birth birth;
	u64 cgroup;
};

struct signal_notice {
	struct notice notice;
	u8 info[48];
};

enum item_kind {
	ITEM_BYTES,
	ITEM_STRING,
	ITEM_STRINGS, /* a u64 count, then the strings */
	ITEM_PATH,    /* the components from the last to the first, each with its NUL */
	ITEM_PATH_AGAIN,
	ITEM_PIPE,	/* a u64 inode */
	ITEM_SOCKET,	/* a struct socket_name */
	ITEM_ANONYMOUS, /* a name */
	ITEM_NAMESPACE, /* a u64 inode, then a name */

	/* These describe the call itself. */
	ITEM_SINCE,  /* the key is the time of an entry that was held back */
	ITEM_CGROUP, /* the key is its id */
	ITEM_KERNEL_FRAMES,
	ITEM_USER_FRAMES, /* a struct user_regs, then return addresses */
	ITEM_USER_STACK,  /* a struct user_regs, then the stack */
	ITEM_CHILD,	  /* the key is the id of the thread that a fork made */

	ITEM_RUNTIME = 16, /* the frames of a language runtime; see runtime.h */

	/* The evidence of why.h. */
	ITEM_FAILURE = 22, /* a struct failure */
	ITEM_SAID,	   /* the lines of a struct heard */
	ITEM_VERIFIER_LOG, /* its end; the key is its whole length */

	/* What a call has moved through a socket. */
	ITEM_POSITION = 25, /* the key is that of the next byte in a TCP stream */
	ITEM_PAYLOAD,	    /* the key counts the bytes, of which the data is the start */
	ITEM_MESSAGE,	    /* one begins; the data is its peer's address */
	ITEM_LAST_CLOSE,    /* nothing else refers to the socket that is being closed */

	/* Of a probe: the key itself, or the bytes at it. Recordings keep this number, and the first two. */
	ITEM_VALUE = 32,
};

#define ITEM_CUT 0x01
#define ITEM_FAULT 0x02
#define ITEM_UNCOUNTED 0x04
#define ITEM_DELETED 0x08
#define ITEM_RETRY 0x10 /* in an exit record, but of the entry plan */
#define ITEM_COMPAT 0x20 /* of 32-bit code */

#define NAME_SLOTS 256
#define NO_SLOT 0xffff

/* Its data is padded to a multiple of 8 bytes. */
struct item {
	u64 key; /* an address or a descriptor */
	u32 len;
	u8 kind, flags;
	u16 slot; /* where the reader keeps a path for ITEM_PATH_AGAIN */
	u8 data[];
};

struct socket_name {
	u64 inode, peer_inode;
	u16 family, type, protocol, local_port, peer_port, unused[3];
	u8 local[16], peer[16];
	u8 path[108]; /* only as much as the address has */
};

struct user_regs {
	u64 pc, sp, fp, lr;
};
