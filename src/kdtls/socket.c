// SPDX-License-Identifier: GPL-2.0-or-later
/* Attaching to a UDP socket, and taking its datagrams from UDP. */

#include <linux/filter.h>
#include <net/udp_tunnel.h>

#include "conn.h"
#include "kdtls.h"

/* Any value but zero turns encap_rcv on; tunnels in the kernel all use this. */
#define ENCAP_TYPE 1

void *kdtls_context(const struct sock *sk)
{
	struct kdtls_conn *conn;
	void *context;

	rcu_read_lock();
	conn = rcu_dereference_sk_user_data(sk);
	context = conn ? conn->context : NULL;
	rcu_read_unlock();
	return context;
}
EXPORT_SYMBOL_GPL(kdtls_context);

/* Cuts a datagram loose from its path here, so that it can wait in a queue. */
static bool settle(struct sk_buff *skb)
{
	skb_orphan(skb);
	skb_dst_drop(skb);
	skb->dev = NULL;
	if (!skb_frags_readable(skb))
		return false;
	/*
	 * rx.src has room for page fragments only. And a local sender can
	 * rewrite pages that it spliced, after a cipher has authenticated them
	 * and before it decrypts them.
	 */
	if (skb_has_frag_list(skb) || skb_has_shared_frag(skb))
		return !skb_linearize(skb);
	return true;
}

static int encap_rcv(struct sock *sk, struct sk_buff *skb)
{
	struct kdtls_conn *conn = rcu_dereference_sk_user_data(sk);

	/* SOCK_DESTROY disconnects the socket, which may keep its port. */
	if (READ_ONCE(sk->sk_state) != TCP_ESTABLISHED)
		conn = NULL;
	/* UDP calls us before the socket's filter and the security modules. */
	if (conn && !sk_filter(sk, skb) &&
	    pskb_pull(skb, sizeof(struct udphdr)) && settle(skb))
		kdtls_rx_datagram(conn, skb);
	else
		kfree_skb(skb);
	return 0;
}

/*
 * A refused port ends a handshake early. Once there are keys, ICMP can lower
 * the path MTU but, being unauthenticated, fails no call.
 */
static void encap_err_rcv(struct sock *sk, struct sk_buff *skb, int err,
			  __be16 port, u32 info, u8 *payload)
{
	struct kdtls_conn *conn = rcu_dereference_sk_user_data(sk);

	if (conn && err == ECONNREFUSED &&
	    kdtls_state(conn) == KDTLS_STATE_HANDSHAKE) {
		WRITE_ONCE(sk->sk_err, err);
		sk_error_report(sk);
	}
}

static int check_socket(struct socket *sock)
{
	struct sock *sk = sock->sk;
	struct udp_sock *up = udp_sk(sk);

	if (kdtls_conn_of(sock))
		return -EEXIST;
	if (sk->sk_state != TCP_ESTABLISHED)
		return -ENOTCONN;
	if (sk->sk_user_data || READ_ONCE(up->encap_type) || up->pending ||
	    READ_ONCE(up->gso_size) || udp_test_bit(CORK, sk) ||
	    udp_test_bit(GRO_ENABLED, sk) || READ_ONCE(sk->sk_peek_off) >= 0)
		return -EBUSY;
	return 0;
}

static void install(struct kdtls_conn *conn, struct socket *sock)
{
	struct sock *sk = sock->sk;
	struct udp_sock *up = udp_sk(sk);

	sock_hold(sk); /* until the connection is freed */
	kdtls_count(conn, KDTLS_STAT_CURR_SOCKETS);
	rcu_assign_sk_user_data(sk, conn);

	WRITE_ONCE(up->encap_rcv, encap_rcv);
	WRITE_ONCE(up->encap_err_rcv, encap_err_rcv);
	/* In case an IPV6_ADDRFORM under way replaces our operations. */
	WRITE_ONCE(up->encap_destroy, kdtls_detach);
	WRITE_ONCE(up->encap_type, ENCAP_TYPE);
	kdtls_ops_install(conn, sock);
}

static bool is_from_peer(const struct sock *sk, const struct sk_buff *skb)
{
	if (udp_hdr(skb)->source != sk->sk_dport)
		return false;
#if IS_ENABLED(CONFIG_IPV6)
	if (skb->protocol == htons(ETH_P_IPV6))
		return ipv6_addr_equal(&ipv6_hdr(skb)->saddr, &sk->sk_v6_daddr);
#endif
	return ip_hdr(skb)->saddr == sk->sk_daddr;
}

/*
 * A server learns its peer from a datagram that is then still in UDP's queue,
 * perhaps among those of others who wrote before it connected.
 */
static void adopt_queued(struct kdtls_conn *conn)
{
	struct sk_buff_head early;
	struct sk_buff *skb;
	int err;

	__skb_queue_head_init(&early);
	/* UDP would return a pending ICMP error in place of the first datagram. */
	sock_error(conn->sk);
	while ((skb = skb_recv_udp(conn->sk, MSG_DONTWAIT, &err))) {
		/* A reader may still be peeking at it. */
		skb = skb_share_check(skb, GFP_KERNEL);
		if (!skb)
			continue;
		if (is_from_peer(conn->sk, skb) && settle(skb) &&
		    !udp_lib_checksum_complete(skb))
			__skb_queue_tail(&early, skb);
		else
			kfree_skb(skb);
	}
	kdtls_queue_adopt(conn, &early);
}

int kdtls_attach(struct socket *sock, void *context)
{
	struct sock *sk = sock->sk;
	struct kdtls_conn *conn;
	int err;

	if (!sk_is_udp(sk))
		return -EOPNOTSUPP;
	conn = kdtls_conn_new(sk, context);
	if (!conn)
		return -ENOMEM;

	/* Sockmap claims sk_user_data under the callback lock. */
	lock_sock(sk);
	write_lock_bh(&sk->sk_callback_lock);
	err = check_socket(sock);
	if (!err)
		install(conn, sock);
	write_unlock_bh(&sk->sk_callback_lock);
	release_sock(sk);
	if (err) {
		kfree(conn);
		return err;
	}
	udp_tunnel_encap_enable(sk);
	adopt_queued(conn);
	return 0;
}
EXPORT_SYMBOL_GPL(kdtls_attach);
