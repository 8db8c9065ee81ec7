// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Handing datagrams to UDP. Records are built in pages that UDP can attach
 * without copying, and a run of them passes through the stack as one packet.
 */

#include <net/ipv6.h>
#include <net/udp.h>

#include "xmit.h"

/* Below this size, UDP copies a record faster than it attaches its page. */
#define COPY_BREAK 256

/* What one IP packet holds, with room for options. */
#define BATCH_BYTES 60000

/* A sealed record never changes, so a local receiver need not copy it. */
#define SPLICE_FLAGS (MSG_SPLICE_PAGES | MSG_NO_SHARED_FRAGS)

int kdtls_buffer_alloc(struct kdtls_buffer *buf, struct sock *sk,
		       unsigned int len)
{
	struct page_frag *frag = &current->task_frag;

	/* Sockets that send during reclaim must not use the task's page. */
	if (len >= COPY_BREAK && len <= PAGE_SIZE && sk->sk_use_task_frag &&
	    skb_page_frag_refill(len, frag, sk->sk_allocation)) {
		get_page(frag->page);
		bvec_set_page(&buf->vec, frag->page, len, frag->offset);
		buf->data = page_address(frag->page) + frag->offset;
		frag->offset += len;
		return 0;
	}
	bvec_set_page(&buf->vec, NULL, len, 0);
	buf->data = kmalloc(len, sk->sk_allocation);
	return buf->data ? 0 : -ENOMEM;
}

void kdtls_buffer_free(struct kdtls_buffer *buf)
{
	if (buf->vec.bv_page)
		put_page(buf->vec.bv_page);
	else
		kfree(buf->data);
}

/* UDP's own sendmsg(), which the socket's operations no longer lead to. */
int kdtls_udp_send(struct sock *sk, struct msghdr *msg)
{
#if IS_ENABLED(CONFIG_IPV6)
	/* For a mapped IPv4 peer, udpv6_sendmsg() would cache no route. */
	if (sk->sk_family == AF_INET6 && !ipv6_addr_v4mapped(&sk->sk_v6_daddr))
		return READ_ONCE(sk->sk_prot)
			->sendmsg(sk, msg, msg_data_left(msg));
#endif
	return udp_sendmsg(sk, msg, msg_data_left(msg));
}

int kdtls_send_raw(struct sock *sk, u8 *data, unsigned int len, int flags)
{
	struct kvec vec = { .iov_base = data, .iov_len = len };
	struct msghdr msg = { .msg_flags = flags };

	iov_iter_kvec(&msg.msg_iter, ITER_SOURCE, &vec, 1, len);
	return kdtls_udp_send(sk, &msg);
}

static int send_one(struct sock *sk, struct kdtls_buffer *buf, int flags)
{
	struct msghdr msg = { .msg_flags = flags | SPLICE_FLAGS };

	if (!buf->vec.bv_page)
		return kdtls_send_raw(sk, buf->data, buf->vec.bv_len, flags);
	iov_iter_bvec(&msg.msg_iter, ITER_SOURCE, &buf->vec, 1,
		      buf->vec.bv_len);
	return kdtls_udp_send(sk, &msg);
}

static bool is_paged(const struct kdtls_batch *batch, unsigned int i)
{
	return batch->buffers[i].vec.bv_page;
}

/* For a batch that is not empty. A buffer from kmalloc() ends it. */
bool kdtls_batch_has_room(const struct kdtls_batch *batch)
{
	return batch->count < KDTLS_BATCH_MAX &&
	       is_paged(batch, batch->count - 1) &&
	       (batch->count + 1) * batch->buffers[0].vec.bv_len <= BATCH_BYTES;
}

/* The first @count buffers, with UDP's segmentation offload. */
static noinline_for_stack int send_segmented(struct sock *sk,
					     const struct kdtls_batch *batch,
					     unsigned int count, int flags)
{
	struct {
		struct cmsghdr header;
		u16 size;
	} control = {
		.header = { CMSG_LEN(sizeof(u16)), SOL_UDP, UDP_SEGMENT },
		.size = batch->buffers[0].vec.bv_len,
	};
	struct msghdr msg = {
		.msg_control = &control,
		.msg_controllen = sizeof(control),
		.msg_flags = flags | SPLICE_FLAGS,
	};
	struct bio_vec vecs[KDTLS_BATCH_MAX];
	unsigned int i, len = 0;

	for (i = 0; i < count; i++) {
		vecs[i] = batch->buffers[i].vec;
		len += vecs[i].bv_len;
	}
	iov_iter_bvec(&msg.msg_iter, ITER_SOURCE, vecs, count, len);
	return kdtls_udp_send(sk, &msg);
}

/* How UDP declines to segment: no checksums, IPsec, or too many fragments. */
static bool cannot_segment(int err)
{
	return err == -EINVAL || err == -EIO || err == -EMSGSIZE;
}

/* Frees the buffers. Returns how many were sent or, if none, the error. */
int kdtls_batch_send(struct sock *sk, struct kdtls_batch *batch, int flags)
{
	unsigned int paged = batch->count - !is_paged(batch, batch->count - 1);
	unsigned int i, sent = 0;
	int err = 0;

	if (paged > 1) {
		err = send_segmented(sk, batch, paged, flags);
		if (err >= 0)
			sent = paged;
		else if (cannot_segment(err))
			err = 0;
	}
	while (err >= 0 && sent < batch->count) {
		err = send_one(sk, &batch->buffers[sent], flags);
		sent += err >= 0;
	}
	for (i = 0; i < batch->count; i++)
		kdtls_buffer_free(&batch->buffers[i]);
	return sent ?: err;
}
