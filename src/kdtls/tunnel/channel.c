// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Makes, opens and closes a channel, and notices when it has been silent or in
 * use for too long. tunnel->lock is held.
 */

#include <linux/file.h>
#include <linux/udp.h>
#include <net/ipv6.h>

#include "../xmit.h"
#include "tunnel.h"

/*
 * This is room for the datagrams that arrive while a key update or a slow
 * cipher holds them up.
 */
#define RECEIVE_BUFFER SZ_2M

#define PROBE_GAP (HZ / 2)

static void on_changed(struct kdtls_tap *tap)
{
	kdtls_peer_kick(container_of(tap, struct kdtls_channel, tap)->peer);
}

static void channel_free(struct work_struct *work)
{
	struct kdtls_channel *channel = container_of(
		to_rcu_work(work), struct kdtls_channel, free_work);

	dst_cache_destroy(&channel->route);
	kdtls_conn_put(channel->conn);
	kdtls_peer_put(channel->peer);
	kfree(channel);
}

/* If this succeeds and the socket is @owned, the channel takes its file's reference. */
struct kdtls_channel *kdtls_channel_new(struct kdtls_tunnel_peer *peer,
					struct socket *sock, bool owned)
{
	struct kdtls_channel *channel = kzalloc(sizeof(*channel), GFP_KERNEL);
	int err;

	if (!channel)
		return ERR_PTR(-ENOMEM);
	channel->tap = (struct kdtls_tap){ kdtls_channel_receive, on_changed };
	channel->conn = kdtls_conn_of(sock);
	channel->peer = peer;
	channel->file = owned ? sock->file : NULL;
	refcount_set(&channel->refs, 1);
	INIT_LIST_HEAD(&channel->sealing);
	spin_lock_init(&channel->sealing_lock);
	INIT_RCU_WORK(&channel->free_work, channel_free);
	err = dst_cache_init(&channel->route, GFP_KERNEL) ?:
		      kdtls_tap_set(channel->conn, &channel->tap);
	if (err) {
		dst_cache_destroy(&channel->route);
		kfree(channel);
		return ERR_PTR(err);
	}
	refcount_inc(&peer->refs);
	return channel;
}

static void copy_addresses(struct kdtls_channel *channel, const struct sock *sk)
{
	const struct inet_sock *inet = inet_sk(sk);

	if (kdtls_is_ipv6(sk)) {
		channel->local.v6 = (struct sockaddr_in6){
			AF_INET6, inet->inet_sport,
			.sin6_addr = inet6_sk(sk)->saddr
		};
		channel->remote.v6 = (struct sockaddr_in6){
			AF_INET6, inet->inet_dport, .sin6_addr = sk->sk_v6_daddr
		};
	} else {
		channel->local.v4 = (struct sockaddr_in){
			AF_INET, inet->inet_sport, { inet->inet_saddr }
		};
		channel->remote.v4 = (struct sockaddr_in){
			AF_INET, inet->inet_dport, { inet->inet_daddr }
		};
	}
	channel->bound_device = sk->sk_bound_dev_if;
	channel->mark = READ_ONCE(sk->sk_mark);
}

static bool peer_is_verified(const struct kdtls_conn *conn)
{
	return READ_ONCE(conn->peer_id) && conn->peer &&
	       conn->peer->fingerprint[0];
}

/* Lets packets flow, once the socket is keyed. Returns 0 or a positive error. */
int kdtls_channel_open(struct kdtls_channel *channel)
{
	struct kdtls_conn *conn = channel->conn;
	struct sock *sk = conn->sk;

	if (channel->file && !peer_is_verified(conn))
		return EACCES;
	mutex_lock(&conn->session.lock);
	channel->cipher = conn->session.tx.cipher->suite->id;
	channel->record_limit = conn->session.tx.cipher->suite->record_limit;
	mutex_unlock(&conn->session.lock);
	lock_sock(sk);
	copy_addresses(channel, sk);
	if (channel->file)
		WRITE_ONCE(sk->sk_rcvbuf, RECEIVE_BUFFER);
	release_sock(sk);

	/* This is what the socket option UDP_GRO does. */
	kdtls_input_take_batches(conn);
	udp_set_bit(GRO_ENABLED, sk);
	udp_set_bit(ACCEPT_L4, sk);

	channel->opened_at = jiffies;
	channel->probed_at = jiffies - PROBE_GAP;
	smp_store_release(&channel->open, true);
	kdtls_tap_catch_up(conn);
	return 0;
}

/*
 * Probes a channel that is new or silent. Returns ETIME if that has gone on for
 * too long, and otherwise lowers *@wait to when it should be called again.
 */
int kdtls_channel_probe(struct kdtls_channel *channel, unsigned long *wait)
{
	unsigned long patience = channel->peer->tunnel->settings.probe_s * HZ;
	unsigned long heard_at = READ_ONCE(channel->conn->session.rx.heard_at);
	unsigned long silence = min(jiffies - heard_at,
				    jiffies - channel->opened_at);

	if (silence >= 2 * patience)
		return ETIME;
	if (silence < patience && READ_ONCE(channel->heard)) {
		*wait = min(*wait, patience - silence);
		return 0;
	}
	if (jiffies - channel->probed_at >= PROBE_GAP) {
		channel->probed_at = jiffies;
		kdtls_output_message(channel, KDTLS_RECORD_PROBE, NULL, 0);
	}
	*wait = min(*wait, PROBE_GAP);
	return 0;
}

/*
 * Returns whether the channel has had @times the age or the packets at which it
 * should be replaced. If not, it lowers *@wait likewise. DTLS 1.3 updates its
 * own keys, but DTLS 1.2 needs a new handshake for that.
 */
static bool has_reached(const struct kdtls_channel *channel, unsigned int times,
			unsigned long *wait)
{
	const struct kdtls_settings *settings =
		&channel->peer->tunnel->settings;
	unsigned long max_age = times * settings->renew_s * HZ;
	unsigned long age = jiffies - channel->opened_at;
	u64 max_packets = (u64)times * settings->renew_packets;

	if (!kdtls_is_13(&channel->conn->session.tx.format))
		max_packets = min_not_zero(max_packets,
					   times * channel->record_limit / 2);
	if (age >= max_age ||
	    (max_packets && atomic64_read(&channel->packets) >= max_packets))
		return true;
	*wait = min(*wait, max_age - age);
	if (max_packets)
		*wait = min(*wait, HZ);
	return false;
}

/* Returns whether a caller should start the next channel. */
bool kdtls_channel_is_worn(const struct kdtls_channel *channel,
			   unsigned long *wait)
{
	return READ_ONCE(channel->unroutable) || has_reached(channel, 1, wait);
}

/*
 * Returns whether it must end, since no renewal has come. A program renews its
 * own socket.
 */
bool kdtls_channel_is_past_limit(const struct kdtls_channel *channel,
				 unsigned long *wait)
{
	return channel->file && has_reached(channel, 2, wait);
}

/* @channel may be NULL. A program's socket goes back to the program as it is. */
void kdtls_channel_close(struct kdtls_channel *channel, bool tell_peer)
{
	if (!channel)
		return;
	kdtls_tap_clear(channel->conn);
	if (channel->file) {
		if (tell_peer && channel->open)
			kdtls_output_message(channel, KDTLS_RECORD_DISCONNECT,
					     NULL, 0);
		kdtls_conn_end(channel->conn, ECONNABORTED);
		fput(channel->file);
	}
	kdtls_channel_put(channel);
}
