/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Buffers for outgoing records, and UDP's send path beneath the module's. */
#ifndef _KDTLS_XMIT_H
#define _KDTLS_XMIT_H

#include <linux/bvec.h>
#include <net/ipv6.h>

#include "address.h"

/*
 * These records lie one behind the other, and leave as a datagram each. Only
 * the last may be smaller. They are in vec.bv_page or, if that is NULL, from
 * kmalloc().
 */
struct kdtls_batch {
	struct bio_vec vec;
	u8 *data;
	unsigned int record_len;
	unsigned int count;
};

/*
 * Returns whether the peer is reached by IPv6. An IPv6 socket can have an IPv4
 * peer.
 */
static inline bool kdtls_is_ipv6(const struct sock *sk)
{
#if IS_ENABLED(CONFIG_IPV6)
	return sk->sk_family == AF_INET6 &&
	       !ipv6_addr_v4mapped(&sk->sk_v6_daddr);
#else
	return false;
#endif
}

int kdtls_batch_alloc(struct kdtls_batch *batch, struct sock *sk);
int kdtls_batch_send(struct sock *sk, struct kdtls_batch *batch, int flags);
void kdtls_batch_free(struct kdtls_batch *batch);
int kdtls_send_raw(struct sock *sk, u8 *data, unsigned int len, int flags);
int kdtls_send_to(struct sock *sk, union kdtls_address *to,
		  const union kdtls_address *from, u8 *data, unsigned int len);
int kdtls_udp_send(struct sock *sk, struct msghdr *msg);

#endif /* _KDTLS_XMIT_H */
