// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Cuts a TCP or UDP GSO packet into the packets that it stands for. Each is
 * written straight into its record, and its checksum is made in the same pass.
 */

#include <linux/tcp.h>
#include <linux/udp.h>
#include <net/ip.h>
#include <net/ip6_checksum.h>

#include "tunnel.h"

#define MAX_IP_HEADER 60
#define MAX_TCP_HEADER_LEN 60

/* Has the stack cut what we cannot: a packet with IPv6 extension headers. */
netdev_features_t kdtls_segment_features(struct sk_buff *skb,
					 struct net_device *dev,
					 netdev_features_t features)
{
	if (skb_is_gso(skb) && skb->protocol == htons(ETH_P_IPV6) &&
	    (!skb_transport_header_was_set(skb) ||
	     skb_network_header_len(skb) != sizeof(struct ipv6hdr)))
		return features & ~NETIF_F_GSO_MASK;
	return features;
}

static unsigned int ip_header_len(const struct sk_buff *skb)
{
	return skb->protocol == htons(ETH_P_IP) ? ip_hdrlen(skb) :
						  sizeof(struct ipv6hdr);
}

/* Returns the checksum field, which it has cleared. */
static __sum16 *adjust_tcp(struct tcphdr *tcp, unsigned int offset,
			   bool is_last)
{
	be32_add_cpu(&tcp->seq, offset);
	if (offset)
		tcp->cwr = 0;
	if (!is_last) {
		tcp->fin = 0;
		tcp->psh = 0;
	}
	tcp->check = 0;
	return &tcp->check;
}

static __sum16 *adjust_udp(struct udphdr *udp, unsigned int len)
{
	udp->len = htons(len);
	udp->check = 0;
	return &udp->check;
}

static unsigned int headers_len(const struct sk_buff *skb)
{
	unsigned int ip_len = ip_header_len(skb);

	if (skb_is_gso_tcp(skb))
		return ip_len + __tcp_hdrlen((const void *)skb->data + ip_len);
	return ip_len + sizeof(struct udphdr);
}

static void write_segment(const void *source, unsigned int index, u8 *to,
			  unsigned int len)
{
	const struct sk_buff *skb = source;
	unsigned int ip_len = ip_header_len(skb), head_len = headers_len(skb);
	unsigned int start = head_len + index * skb_shinfo(skb)->gso_size;
	u8 protocol = skb_is_gso_tcp(skb) ? IPPROTO_TCP : IPPROTO_UDP;
	/* A record has no alignment, so the headers are made here. */
	u32 head[(MAX_IP_HEADER + MAX_TCP_HEADER_LEN) / sizeof(u32)];
	void *transport = (u8 *)head + ip_len;
	__sum16 *check;
	__wsum sum;

	memcpy(head, skb->data, head_len);
	if (protocol == IPPROTO_TCP)
		check = adjust_tcp(transport, start - head_len,
				   start + len - head_len == skb->len);
	else
		check = adjust_udp(transport, len - ip_len);
	sum = skb_copy_and_csum_bits(skb, start, to + head_len, len - head_len);
	sum = csum_partial(transport, head_len - ip_len, sum);

	if (skb->protocol == htons(ETH_P_IP)) {
		struct iphdr *ip = (void *)head;

		ip->tot_len = htons(len);
		be16_add_cpu(&ip->id, index);
		ip_send_check(ip);
		*check = csum_tcpudp_magic(ip->saddr, ip->daddr, len - ip_len,
					   protocol, sum);
	} else {
		struct ipv6hdr *ip = (void *)head;

		ip->payload_len = htons(len - ip_len);
		*check = csum_ipv6_magic(&ip->saddr, &ip->daddr, len - ip_len,
					 protocol, sum);
	}
	if (protocol == IPPROTO_UDP && !*check)
		*check = CSUM_MANGLED_0;
	memcpy(to, head, head_len);
}

static void write_whole(const void *source, unsigned int index, u8 *to,
			unsigned int len)
{
	skb_copy_bits(source, 0, to, len);
}

/*
 * Describes the packets in @skb, whose IP header is linear. Returns false if it
 * is malformed.
 */
bool kdtls_segment(struct sk_buff *skb, struct kdtls_payloads *payloads)
{
	unsigned int ip_len = ip_header_len(skb),
		     size = skb_shinfo(skb)->gso_size;
	unsigned int least, head_len, count;

	if (!size) {
		*payloads = (struct kdtls_payloads){
			KDTLS_RECORD_PACKET, 1,	 skb->len, skb->len,
			write_whole,	     skb
		};
		return skb->ip_summed != CHECKSUM_PARTIAL ||
		       !skb_checksum_help(skb);
	}
	least = ip_len + (skb_is_gso_tcp(skb) ? sizeof(struct tcphdr) :
						sizeof(struct udphdr));
	if (ip_len < sizeof(struct iphdr) || !pskb_may_pull(skb, least))
		return false;
	head_len = headers_len(skb);
	if (head_len < least || head_len >= skb->len ||
	    !pskb_may_pull(skb, head_len))
		return false;

	count = DIV_ROUND_UP(skb->len - head_len, size);
	*payloads = (struct kdtls_payloads){
		.type = KDTLS_RECORD_PACKET,
		.count = count,
		.len = min(head_len + size, skb->len),
		.last_len = skb->len - (count - 1) * size,
		.fill = write_segment,
		.source = skb,
	};
	return true;
}
