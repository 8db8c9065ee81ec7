// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads addresses from a datagram's IP and UDP headers. */

#include <linux/ip.h>
#include <linux/udp.h>
#include <net/ipv6.h>

#include "address.h"

static bool is_ipv6(const struct sk_buff *skb)
{
	return skb->protocol == htons(ETH_P_IPV6);
}

static void fill(union kdtls_address *address, int family,
		 const struct sk_buff *skb, bool source)
{
	__be16 port = source ? udp_hdr(skb)->source : udp_hdr(skb)->dest;
	struct sockaddr_in6 *v6 = &address->v6;
	__be32 ip;

	memset(address, 0, sizeof(*address));
	address->any.sa_family = family;
	if (is_ipv6(skb)) {
		v6->sin6_port = port;
		v6->sin6_addr = source ? ipv6_hdr(skb)->saddr :
					 ipv6_hdr(skb)->daddr;
		v6->sin6_scope_id = ipv6_iface_scope_id(&v6->sin6_addr,
							skb->skb_iif);
		return;
	}
	ip = source ? ip_hdr(skb)->saddr : ip_hdr(skb)->daddr;
	if (family == AF_INET) {
		address->v4.sin_port = port;
		address->v4.sin_addr.s_addr = ip;
	} else {
		v6->sin6_port = port;
		ipv6_addr_set_v4mapped(ip, &v6->sin6_addr);
	}
}

void kdtls_address_source(union kdtls_address *address, int family,
			  const struct sk_buff *skb)
{
	fill(address, family, skb, true);
}

void kdtls_address_destination(union kdtls_address *address, int family,
			       const struct sk_buff *skb)
{
	fill(address, family, skb, false);
}

u16 kdtls_address_export(const union kdtls_address *address, u8 *ip)
{
	struct in6_addr mapped;

	if (address->any.sa_family == AF_INET6) {
		memcpy(ip, &address->v6.sin6_addr, sizeof(mapped));
		return ntohs(address->v6.sin6_port);
	}
	ipv6_addr_set_v4mapped(address->v4.sin_addr.s_addr, &mapped);
	memcpy(ip, &mapped, sizeof(mapped));
	return ntohs(address->v4.sin_port);
}

bool kdtls_is_from_peer(const struct sock *sk, const struct sk_buff *skb)
{
	if (udp_hdr(skb)->source != sk->sk_dport)
		return false;
#if IS_ENABLED(CONFIG_IPV6)
	if (is_ipv6(skb))
		return ipv6_addr_equal(&ipv6_hdr(skb)->saddr, &sk->sk_v6_daddr);
#endif
	return ip_hdr(skb)->saddr == sk->sk_daddr;
}
