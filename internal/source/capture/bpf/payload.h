/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The steps of a plan that record the bytes which a call has moved through a socket. */
#pragma once

const volatile bool payloads;

#define SOCK_STREAM 1
#define SOCK_DGRAM 2
#define IPPROTO_TCP 6
#define IPPROTO_UDP 17

#define MAX_DATAGRAM 4096 /* of which no protocol needs more */
#define MAX_ADDRESS 28	  /* a struct sockaddr_in6 */

/* The constant of an OP_JUMP_NO_SOCKET. */
enum transfer { TRANSFER_NONE, TRANSFER_RECEIVED, TRANSFER_SENT, TRANSFER_CLOSING };

struct tcp_sock {
	u32 copied_seq, write_seq;
} __attribute__((preserve_access_index));

/* Linux 6.13 replaced the count of a file's references with one that starts from 0. */
struct references {
	long counter;
};
struct file___counted {
	struct references f_count;
} __attribute__((preserve_access_index));
struct file___biased {
	struct references f_ref;
} __attribute__((preserve_access_index));

static __always_inline bool has_one_reference(struct scratch *s, u64 file)
{
	if (bpf_core_field_exists(struct file___biased, f_ref))
		return !bpf_probe_read_kernel(&s->array, sizeof(u64), (void *)field_at(file___biased, file, f_ref)) && !s->array;
	if (bpf_core_field_exists(struct file___counted, f_count))
		return !bpf_probe_read_kernel(&s->array, sizeof(u64), (void *)field_at(file___counted, file, f_count)) && s->array == 1;
	return false;
}

/* socket_of returns the struct sock of a file, or 0 if that is no socket. */
static __always_inline u64 socket_of(struct scratch *s, u64 file)
{
	u64 dentry = as_number(s, kread(file, file, f_path.dentry));

	if (!file || kread(super_block, as_number(s, kread(dentry, dentry, d_sb)), s_magic) != SOCKFS_MAGIC)
		return 0;
	return as_number(s, kread(socket, as_number(s, kread(file, file, private_data)), sk));
}

/* unwanted returns how many bytes from a position on the reader has said it will skip. */
static __always_inline u32 unwanted(u32 inode, bool sent, u32 position)
{
	struct shared_state *c = shared_state();
	struct skip *skip;
	u64 owner, range;

	if (!c)
		return 0;
	owner = (u64)inode * 2 + sent;
	skip = &c->skips[owner & (SKIPS - 1)];
	if (READ_ONCE(skip->owner) != owner)
		return 0;
	range = READ_ONCE(skip->range);
	if (READ_ONCE(skip->owner) != owner || position - (u32)range >= (u32)(range >> 32) - (u32)range)
		return 0;
	return (u32)(range >> 32) - position;
}

/*
 * open_socket reports whether a file is a socket that can carry requests, and prepares the
 * scratch for copy_payload. After a transfer over TCP it records the position in the stream,
 * from which the reader can tell exactly how many bytes it has missed.
 */
__noinline int open_socket(u32 index, u64 file, u32 transfer)
{
	struct scratch *s = scratch_at(index);
	u32 family, type, protocol, position;
	u64 sk;

	if (!s || !(sk = socket_of(s, file)))
		return false;
	family = kread(sock, sk, __sk_common.skc_family);
	type = kread(sock, sk, sk_type);
	protocol = kread(sock, sk, sk_protocol);
	if (transfer == TRANSFER_CLOSING && has_one_reference(s, file))
		add_fact(s, ITEM_LAST_CLOSE, 0);
	s->budget = 0;
	s->count = type == SOCK_STREAM ? ~0ULL : MAX_DATAGRAM;
	if (family != AF_INET && family != AF_INET6)
		return family == AF_UNIX && type == SOCK_STREAM;
	if (type != SOCK_STREAM)
		return type == SOCK_DGRAM && protocol == IPPROTO_UDP;
	if (protocol != IPPROTO_TCP || transfer == TRANSFER_NONE || transfer == TRANSFER_CLOSING)
		return true;

	position = transfer == TRANSFER_SENT ? kread(tcp_sock, sk, write_seq) : kread(tcp_sock, sk, copied_seq);
	add_fact(s, ITEM_POSITION, position);
	s->budget = unwanted(inode_of(as_number(s, kread(file, file, f_path.dentry))), transfer == TRANSFER_SENT,
			     position - s->regs[REG_RET]);
	return true;
}

/*
 * copy_payload records one piece of the bytes that two registers describe, and leaves those
 * to describe the rest. s->budget counts the bytes that are not wanted, and s->count bounds a piece.
 */
__noinline int copy_payload(u32 index, u32 address_register, u32 length_register)
{
	struct scratch *s = scratch_at(index);
	u64 addr, length, n;
	struct item *it;

	if (!s)
		return 0;
	addr = s->regs[address_register & 15];
	length = s->regs[length_register & 15];
	s->regs[length_register & 15] = 0;
	if (!length || !(it = item_open(s, ITEM_PAYLOAD, length)))
		return 0;
	if (s->budget) {
		n = length < s->budget ? length : s->budget;
		s->budget -= n;
	} else {
		n = read_some(NULL, it->data, room(s, length < s->count ? length : s->count), addr);
		s->len += n;
		item_close(s, it);
		/* The rest of a piece that was cut short stays a gap. */
		if (n < MAX_COPY)
			return 0;
	}
	it->key = n;
	s->regs[address_register & 15] = addr + n;
	s->regs[length_register & 15] = length - n;
	return 0;
}

/* begin_message records the start of a message, with the address of its peer if it has one. */
__noinline int begin_message(u32 index, u64 addr, u64 length)
{
	struct scratch *s = scratch_at(index);
	struct item *it;

	if (!s || !(it = item_open(s, ITEM_MESSAGE, 0)))
		return 0;
	s->len += read_some(NULL, it->data, at_most(addr ? length : 0, MAX_ADDRESS), addr);
	item_close(s, it);
	return 0;
}
