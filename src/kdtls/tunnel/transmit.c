// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds an outgoing packet's peer and channel, and fits the packet to the path.
 */

#include <linux/icmpv6.h>
#include <net/icmp.h>
#include <net/inet_ecn.h>
#include <net/ip_tunnels.h>

#include "tunnel.h"

#define SENT __KDTLS_DROP_COUNT

static bool is_ipv6(const struct sk_buff *skb)
{
	return skb->protocol == htons(ETH_P_IPV6);
}

static bool is_ip_packet(struct sk_buff *skb)
{
	if (skb_network_offset(skb) || !skb_frags_readable(skb))
		return false;
	if (is_ipv6(skb))
		return pskb_may_pull(skb, sizeof(struct ipv6hdr)) &&
		       ipv6_hdr(skb)->version == 6;
	return skb->protocol == htons(ETH_P_IP) &&
	       pskb_may_pull(skb, sizeof(struct iphdr)) &&
	       ip_hdr(skb)->version == 4;
}

static struct kdtls_tunnel_peer *find_peer(struct kdtls_tunnel *tunnel,
					   const struct sk_buff *skb)
{
	if (is_ipv6(skb))
		return kdtls_prefixes_lookup(&tunnel->prefixes, true,
					     &ipv6_hdr(skb)->daddr);
	return kdtls_prefixes_lookup(&tunnel->prefixes, false,
				     &ip_hdr(skb)->daddr);
}

static void report_unreachable(struct sk_buff *skb)
{
	if (is_ipv6(skb))
		icmpv6_ndo_send(skb, ICMPV6_DEST_UNREACH, ICMPV6_ADDR_UNREACH,
				0);
	else
		icmp_ndo_send(skb, ICMP_DEST_UNREACH, ICMP_HOST_UNREACH, 0);
}

/*
 * Handles a packet of @len bytes that is larger than @mtu. It tells its sender
 * and returns true, unless the outer packet should be fragmented instead. That
 * is so if the sender allows it, or if IPv6 could not go lower (RFC 2473
 * section 7.1).
 */
static bool report_too_big(struct sk_buff *skb, unsigned int len,
			   unsigned int mtu)
{
	if (is_ipv6(skb)) {
		if (len <= IPV6_MIN_MTU)
			return false;
		mtu = max(mtu, IPV6_MIN_MTU);
		skb_dst_update_pmtu_no_confirm(skb, mtu);
		icmpv6_ndo_send(skb, ICMPV6_PKT_TOOBIG, 0, mtu);
		return true;
	}
	if (!(ip_hdr(skb)->frag_off & htons(IP_DF)))
		return false;
	skb_dst_update_pmtu_no_confirm(skb, mtu);
	icmp_ndo_send(skb, ICMP_DEST_UNREACH, ICMP_FRAG_NEEDED, htonl(mtu));
	return true;
}

static void count_sent(struct kdtls_channel *channel,
		       const struct kdtls_payloads *packets)
{
	unsigned int bytes = (packets->count - 1) * packets->len +
			     packets->last_len;

	atomic64_add(packets->count, &channel->packets);
	atomic64_add(bytes, &channel->peer->tx_bytes);
	dev_sw_netstats_tx_add(channel->peer->tunnel->dev, packets->count,
			       bytes);
}

static enum kdtls_tunnel_drop send_on_route(struct kdtls_channel *channel,
					    struct kdtls_outgoing *out,
					    struct sk_buff *skb)
{
	struct kdtls_payloads packets;
	int err;

	if (!kdtls_segment(skb, &packets))
		return KDTLS_DROP_TX_MALFORMED;
	/* The type byte takes one byte of the record. */
	out->may_fragment = 1 + packets.len > out->max_len;
	if (out->may_fragment &&
	    (report_too_big(skb, packets.len, out->max_len - 1) ||
	     1 + packets.len > READ_ONCE(channel->conn->session.tx.max_len)))
		return KDTLS_DROP_TX_TOO_BIG;
	/* RFC 6040 section 4.1. The DSCP stays inside, since it tells about the traffic. */
	out->dsfield = INET_ECN_encapsulate(0, kdtls_dsfield(skb));

	skb_tx_timestamp(skb);
	err = kdtls_output(channel, out, &packets);
	if (err)
		return err == -ENOMEM ? KDTLS_DROP_TX_NO_MEMORY :
					KDTLS_DROP_TX_NO_SESSION;
	count_sent(channel, &packets);
	return SENT;
}

static enum kdtls_tunnel_drop send_packet(struct kdtls_tunnel *tunnel,
					  struct sk_buff *skb)
{
	struct kdtls_tunnel_peer *peer;
	struct kdtls_channel *channel;
	enum kdtls_tunnel_drop result;
	struct kdtls_outgoing out;
	int err;

	if (!is_ip_packet(skb))
		return KDTLS_DROP_TX_MALFORMED;
	peer = find_peer(tunnel, skb);
	if (!peer) {
		report_unreachable(skb);
		return KDTLS_DROP_TX_NO_PEER;
	}
	channel = rcu_dereference(peer->active);
	if (!channel || kdtls_channel_error(channel))
		return KDTLS_DROP_TX_NO_SESSION;
	err = kdtls_output_route(channel, &out);
	if (err)
		return err == -ELOOP ? KDTLS_DROP_TX_LOOP :
				       KDTLS_DROP_TX_NO_ROUTE;
	result = send_on_route(channel, &out, skb);
	dst_release(out.dst);
	return result;
}

/* @skb itself never leaves. What leaves is a copy that has been sealed. */
netdev_tx_t kdtls_tunnel_xmit(struct sk_buff *skb, struct net_device *dev)
{
	struct kdtls_tunnel *tunnel = netdev_priv(dev);
	enum kdtls_tunnel_drop result;

	rcu_read_lock();
	result = send_packet(tunnel, skb);
	rcu_read_unlock();
	if (result == SENT)
		consume_skb(skb);
	else
		kdtls_tunnel_drop(tunnel, skb, result);
	return NETDEV_TX_OK;
}
