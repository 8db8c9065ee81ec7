/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * These give a datagram's source and destination, in the form that its socket
 * uses.
 */
#ifndef _KDTLS_ADDRESS_H
#define _KDTLS_ADDRESS_H

#include <linux/in.h>
#include <linux/in6.h>
#include <net/dsfield.h>
#include <net/sock.h>

/* Unused bytes are zero, so memcmp() compares two. */
union kdtls_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static inline int kdtls_address_len(const union kdtls_address *address)
{
	return address->any.sa_family == AF_INET ? sizeof(address->v4) :
						   sizeof(address->v6);
}

/* Returns the TOS or the traffic class, or 0 for a packet that is not IP. */
static inline u8 kdtls_dsfield(const struct sk_buff *skb)
{
	if (skb->protocol == htons(ETH_P_IP))
		return ipv4_get_dsfield(ip_hdr(skb));
	if (skb->protocol == htons(ETH_P_IPV6))
		return ipv6_get_dsfield(ipv6_hdr(skb));
	return 0;
}

void kdtls_address_source(union kdtls_address *address, int family,
			  const struct sk_buff *skb);
void kdtls_address_destination(union kdtls_address *address, int family,
			       const struct sk_buff *skb);
/* Writes the 16 bytes of its IPv6 or IPv6-mapped form, and returns the port. */
u16 kdtls_address_export(const union kdtls_address *address, u8 *ip);
bool kdtls_is_from_peer(const struct sock *sk, const struct sk_buff *skb);

#endif /* _KDTLS_ADDRESS_H */
