// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Hands datagrams to UDP. Records are built in pages that UDP can attach
 * without copying, and a run of them passes through the stack as one packet.
 */

#include <net/ipv6.h>
#include <net/udp.h>

#include "xmit.h"

/* Below this size, UDP copies a record faster than it attaches its page. */
#define COPY_BREAK 256

/* Any kernel and any receiver takes this many in one packet. */
#define MAX_SEGMENTS 64U

/* A sealed record never changes, so a local receiver need not copy it. */
#define SPLICE_FLAGS (MSG_SPLICE_PAGES | MSG_NO_SHARED_FRAGS)

/*
 * Before 6.12.113, UDP got the checksum wrong if it attached a datagram in two
 * pieces and the first had an odd length. An even start rules that out.
 */
#define START_ALIGN 2

/* Finds room for batch->count records, or for fewer, and then lowers that. */
int kdtls_batch_alloc(struct kdtls_batch *batch, struct sock *sk)
{
	struct page_frag *frag = &current->task_frag;
	unsigned int len = batch->record_len, start;

	/* Sockets that send during reclaim must not use the task's page. */
	if ((len < COPY_BREAK && batch->count == 1) ||
	    len + START_ALIGN > PAGE_SIZE || !sk->sk_use_task_frag ||
	    !skb_page_frag_refill(len + START_ALIGN, frag, sk->sk_allocation)) {
		batch->count = 1;
		batch->vec.bv_page = NULL;
		batch->data = kmalloc(len, sk->sk_allocation);
		return batch->data ? 0 : -ENOMEM;
	}
	start = ALIGN(frag->offset, START_ALIGN);
	if (batch->count > 1)
		batch->count = min3(batch->count, (frag->size - start) / len,
				    MAX_SEGMENTS);
	get_page(frag->page);
	bvec_set_page(&batch->vec, frag->page, 0, start);
	batch->data = page_address(frag->page) + start;
	frag->offset = start + batch->count * len;
	return 0;
}

void kdtls_batch_free(struct kdtls_batch *batch)
{
	if (batch->vec.bv_page)
		put_page(batch->vec.bv_page);
	else
		kfree(batch->data);
}

/*
 * Calls UDP's own sendmsg(), which the socket's operations no longer lead to.
 */
int kdtls_udp_send(struct sock *sk, struct msghdr *msg)
{
	/* For a mapped IPv4 peer, udpv6_sendmsg() would cache no route. */
	if (kdtls_is_ipv6(sk))
		return READ_ONCE(sk->sk_prot)
			->sendmsg(sk, msg, msg_data_left(msg));
	return udp_sendmsg(sk, msg, msg_data_left(msg));
}

int kdtls_send_raw(struct sock *sk, u8 *data, unsigned int len, int flags)
{
	struct kvec vec = { .iov_base = data, .iov_len = len };
	struct msghdr msg = { .msg_flags = flags };

	iov_iter_kvec(&msg.msg_iter, ITER_SOURCE, &vec, 1, len);
	return kdtls_udp_send(sk, &msg);
}

/* Sends one datagram to any address, without waiting. @from may be NULL. */
int kdtls_send_to(struct sock *sk, union kdtls_address *to,
		  const union kdtls_address *from, u8 *data, unsigned int len)
{
	struct {
		struct cmsghdr header;
		union {
			struct in_pktinfo v4;
			struct in6_pktinfo v6;
		};
	} control = {};
	struct kvec vec = { .iov_base = data, .iov_len = len };
	struct msghdr msg = {
		.msg_name = to,
		.msg_namelen = kdtls_address_len(to),
		.msg_control = &control,
		.msg_flags = MSG_DONTWAIT,
	};

	if (from && from->any.sa_family == AF_INET) {
		control.header = (struct cmsghdr){ CMSG_LEN(sizeof(control.v4)),
						   SOL_IP, IP_PKTINFO };
		control.v4.ipi_spec_dst = from->v4.sin_addr;
	} else if (from) {
		control.header = (struct cmsghdr){ CMSG_LEN(sizeof(control.v6)),
						   SOL_IPV6, IPV6_PKTINFO };
		control.v6.ipi6_addr = from->v6.sin6_addr;
		control.v6.ipi6_ifindex = from->v6.sin6_scope_id;
	}
	msg.msg_controllen = control.header.cmsg_len;
	iov_iter_kvec(&msg.msg_iter, ITER_SOURCE, &vec, 1, len);
	return READ_ONCE(sk->sk_prot)->sendmsg(sk, &msg, len);
}

/* Attaches the batch's page. Several records use UDP's segmentation offload. */
static int send_page(struct sock *sk, struct kdtls_batch *batch, int flags)
{
	struct {
		struct cmsghdr header;
		u16 size;
	} control;
	struct msghdr msg = { .msg_flags = flags | SPLICE_FLAGS };

	if (batch->count > 1) {
		control.header = (struct cmsghdr){ CMSG_LEN(sizeof(u16)),
						   SOL_UDP, UDP_SEGMENT };
		control.size = batch->record_len;
		msg.msg_control = &control;
		msg.msg_controllen = sizeof(control);
	}
	iov_iter_bvec(&msg.msg_iter, ITER_SOURCE, &batch->vec, 1,
		      batch->vec.bv_len);
	return kdtls_udp_send(sk, &msg);
}

/*
 * UDP gives these errors when it cannot segment: without checksums, under
 * IPsec, or with too many fragments.
 */
static bool cannot_segment(int err)
{
	return err == -EINVAL || err == -EIO || err == -EMSGSIZE;
}

/* Sends vec.bv_len bytes. Returns how many records went or, if none, the error. */
int kdtls_batch_send(struct sock *sk, struct kdtls_batch *batch, int flags)
{
	unsigned int sent, offset = 0;
	int ret = 0;

	if (batch->vec.bv_page) {
		ret = send_page(sk, batch, flags);
		if (ret >= 0)
			return batch->count;
		if (batch->count == 1 || !cannot_segment(ret))
			return ret;
	}
	for (sent = 0; sent < batch->count;
	     sent++, offset += batch->record_len) {
		ret = kdtls_send_raw(
			sk, batch->data + offset,
			min(batch->record_len, batch->vec.bv_len - offset),
			flags);
		if (ret < 0)
			break;
	}
	return sent ?: ret;
}
