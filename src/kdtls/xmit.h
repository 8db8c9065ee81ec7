/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Buffers for outgoing records, and UDP's send path beneath the module's. */
#ifndef _KDTLS_XMIT_H
#define _KDTLS_XMIT_H

#include <linux/bvec.h>
#include <net/sock.h>

/* An sk_buff holds 17 fragments, and each record after the first adds one. */
#define KDTLS_BATCH_MAX 16

/* One record: a piece of vec.bv_page or, if that is NULL, from kmalloc(). */
struct kdtls_buffer {
	struct bio_vec vec;
	u8 *data;
};

/* Records that leave as a datagram each. Only the last may be smaller. */
struct kdtls_batch {
	unsigned int count;
	struct kdtls_buffer buffers[KDTLS_BATCH_MAX];
};

int kdtls_buffer_alloc(struct kdtls_buffer *buf, struct sock *sk,
		       unsigned int len);
void kdtls_buffer_free(struct kdtls_buffer *buf);
bool kdtls_batch_has_room(const struct kdtls_batch *batch);
int kdtls_batch_send(struct sock *sk, struct kdtls_batch *batch, int flags);
int kdtls_send_raw(struct sock *sk, u8 *data, unsigned int len, int flags);
int kdtls_udp_send(struct sock *sk, struct msghdr *msg);

#endif /* _KDTLS_XMIT_H */
