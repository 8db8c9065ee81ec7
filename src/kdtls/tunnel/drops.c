// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Counts a dropped packet by its cause and in the device's statistics, and
 * gives tracing its reason.
 */

#include "tunnel.h"

#define DROP(why, reason, total, detail)                                       \
	[KDTLS_DROP_##why] = { SKB_DROP_REASON_##reason,                       \
			       offsetof(struct net_device_stats, __##total),   \
			       offsetof(struct net_device_stats, __##detail) }

static const struct {
	enum skb_drop_reason reason;
	size_t total, detail; /* These are the same if only one counter fits. */
} drops[__KDTLS_DROP_COUNT] = {
	DROP(TX_MALFORMED, UNHANDLED_PROTO, tx_errors, tx_errors),
	DROP(TX_NO_PEER, IP_OUTNOROUTES, tx_errors, tx_errors),
	DROP(TX_NO_SESSION, DEV_READY, tx_dropped, tx_dropped),
	DROP(TX_NO_ROUTE, IP_OUTNOROUTES, tx_errors, tx_carrier_errors),
	DROP(TX_LOOP, IP_OUTNOROUTES, tx_errors, collisions),
	DROP(TX_TOO_BIG, PKT_TOO_BIG, tx_errors, tx_errors),
	DROP(TX_NO_MEMORY, NOMEM, tx_dropped, tx_dropped),
	DROP(RX_MALFORMED, IP_INHDR, rx_errors, rx_length_errors),
	DROP(RX_WRONG_SOURCE, IP_RPFILTER, rx_errors, rx_frame_errors),
	DROP(RX_ECN, IP_TUNNEL_ECN, rx_errors, rx_frame_errors),
	DROP(RX_UNKNOWN_TYPE, UNHANDLED_PROTO, rx_dropped, rx_dropped),
	DROP(RX_NO_MEMORY, NOMEM, rx_dropped, rx_dropped),
};

/* @skb may be NULL. */
void kdtls_tunnel_drop(struct kdtls_tunnel *tunnel, struct sk_buff *skb,
		       enum kdtls_tunnel_drop why)
{
	void *stats = &tunnel->dev->stats;

	atomic_long_inc(&tunnel->drops[why]);
	atomic_long_inc(stats + drops[why].total);
	if (drops[why].detail != drops[why].total)
		atomic_long_inc(stats + drops[why].detail);
	kfree_skb_reason(skb, drops[why].reason);
}
