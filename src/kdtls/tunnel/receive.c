// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Handles a channel's opened records. They are authentic, but a peer is trusted
 * only with the addresses that it was given.
 */

#include <net/inet_ecn.h>
#include <net/ip.h>

#include "tunnel.h"

#define RECEIVED __KDTLS_DROP_COUNT

/* Takes @plain, and returns what follows its type byte; or NULL. */
static struct sk_buff *packet_of(struct net_device *dev,
				 struct kdtls_plain *plain)
{
	unsigned int len = plain->len - 1;
	u8 *packet = plain->text + 1;
	struct sk_buff *skb;

	if (plain->in_page) {
		skb = build_skb(plain, plain->truesize);
		if (skb) {
			skb_reserve(skb, packet - skb->data);
			__skb_put(skb, len);
			skb->dev = dev;
			return skb;
		}
	}
	skb = netdev_alloc_skb(dev, len);
	if (skb)
		skb_put_data(skb, packet, len);
	kdtls_plain_free(plain);
	return skb;
}

/* Sets the protocol, and trims the packet to what its header says. */
static bool parse_ip_header(struct sk_buff *skb)
{
	unsigned int len;

	skb_reset_mac_header(skb);
	skb_reset_network_header(skb);
	if (skb->len >= sizeof(struct iphdr) && ip_hdr(skb)->version == 4) {
		skb->protocol = htons(ETH_P_IP);
		len = ntohs(ip_hdr(skb)->tot_len);
		if (ip_hdrlen(skb) < sizeof(struct iphdr) ||
		    len < ip_hdrlen(skb))
			return false;
	} else if (skb->len >= sizeof(struct ipv6hdr) &&
		   ipv6_hdr(skb)->version == 6) {
		skb->protocol = htons(ETH_P_IPV6);
		len = sizeof(struct ipv6hdr) +
		      ntohs(ipv6_hdr(skb)->payload_len);
	} else {
		return false;
	}
	if (len > skb->len)
		return false;
	__skb_trim(skb, len);
	return true;
}

static enum kdtls_tunnel_drop check_packet(struct kdtls_tunnel_peer *peer,
					   struct sk_buff *skb, u8 dsfield)
{
	struct kdtls_prefixes *prefixes = &peer->tunnel->prefixes;
	struct kdtls_tunnel_peer *owner;

	if (!skb)
		return KDTLS_DROP_RX_NO_MEMORY;
	if (!parse_ip_header(skb))
		return KDTLS_DROP_RX_MALFORMED;
	if (skb->protocol == htons(ETH_P_IP))
		owner = kdtls_prefixes_lookup(prefixes, false,
					      &ip_hdr(skb)->saddr);
	else
		owner = kdtls_prefixes_lookup(prefixes, true,
					      &ipv6_hdr(skb)->saddr);
	if (owner != peer)
		return KDTLS_DROP_RX_WRONG_SOURCE;
	/* RFC 6040 section 4.2. A result of 1 is an odd marking that may pass. */
	if (dsfield & INET_ECN_MASK &&
	    INET_ECN_decapsulate(skb, dsfield, kdtls_dsfield(skb)) > 1)
		return KDTLS_DROP_RX_ECN;
	return RECEIVED;
}

/* The stack verifies the inner checksums, since the packet may have come from afar. */
static void receive_packet(struct kdtls_channel *channel,
			   struct kdtls_plain *plain, u8 dsfield)
{
	struct kdtls_tunnel_peer *peer = channel->peer;
	struct kdtls_tunnel *tunnel = peer->tunnel;
	struct sk_buff *skb = packet_of(tunnel->dev, plain);
	enum kdtls_tunnel_drop result = check_packet(peer, skb, dsfield);

	if (result != RECEIVED) {
		kdtls_tunnel_drop(tunnel, skb, result);
		return;
	}
	atomic64_inc(&channel->packets);
	atomic64_add(skb->len, &peer->rx_bytes);
	dev_sw_netstats_rx_add(tunnel->dev, skb->len);
	gro_cells_receive(&tunnel->gro, skb);
}

/* Acts on a record that is no packet. Returns false if a program may want to read it. */
static bool receive_message(struct kdtls_channel *channel,
			    const struct kdtls_plain *plain)
{
	if (plain->type == KDTLS_ALERT) {
		if (READ_ONCE(channel->conn->session.rx.peer_closed))
			kdtls_channel_fail(channel, ECONNRESET);
		return false;
	}
	switch (plain->len ? plain->text[0] : -1) {
	case KDTLS_RECORD_PROBE:
		kdtls_output_message(channel, KDTLS_RECORD_ECHO,
				     plain->text + 1, plain->len - 1);
		return true;
	case KDTLS_RECORD_ECHO:
	case KDTLS_RECORD_KEEPALIVE:
		return true;
	case KDTLS_RECORD_DISCONNECT:
		kdtls_channel_fail(channel,
				   plain->len == 2 && plain->text[1] ==
							      KDTLS_NOT_A_PEER ?
					   EPERM :
					   ECONNRESET);
		return false;
	default:
		if (channel->file)
			kdtls_tunnel_drop(channel->peer->tunnel, NULL,
					  KDTLS_DROP_RX_UNKNOWN_TYPE);
		return false;
	}
}

void kdtls_channel_receive(struct kdtls_tap *tap, struct list_head *opened,
			   u8 dsfield)
{
	struct kdtls_channel *channel = container_of(tap, struct kdtls_channel,
						     tap);
	struct kdtls_plain *plain, *next;
	unsigned int taken = 0;

	/* Until tlshd has reported success, records wait in the socket. */
	if (list_empty(opened) || !smp_load_acquire(&channel->open) ||
	    kdtls_conn_error(channel->conn))
		return;
	rcu_read_lock();
	list_for_each_entry_safe(plain, next, opened, list) {
		if (plain->type == KDTLS_DATA && plain->len &&
		    plain->text[0] == KDTLS_RECORD_PACKET) {
			list_del(&plain->list);
			receive_packet(channel, plain, dsfield);
			taken++;
		} else if (receive_message(channel, plain) || channel->file) {
			list_del(&plain->list);
			kdtls_plain_free(plain);
			taken++;
		}
	}
	rcu_read_unlock();
	kdtls_count_add(&channel->conn->session, KDTLS_STAT_RX_RECORDS, taken);
	if (unlikely(!READ_ONCE(channel->heard))) {
		/* Whoever sees this also sees the error that a refusal has set. */
		smp_store_release(&channel->heard, true);
		kdtls_peer_kick(channel->peer);
	}
}
