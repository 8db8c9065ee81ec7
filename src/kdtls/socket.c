// SPDX-License-Identifier: GPL-2.0-or-later
/* Attaches kdtls to a UDP socket. */

#include <net/udp_tunnel.h>

#include "conn.h"
#include "kdtls.h"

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

static int encap_rcv(struct sock *sk, struct sk_buff *skb)
{
	struct kdtls_conn *conn = rcu_dereference_sk_user_data(sk);

	if (conn)
		kdtls_input_udp(conn, skb);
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

	if (!conn || err != ECONNREFUSED || kdtls_is_keyed(&conn->session) ||
	    kdtls_conn_error(conn))
		return;
	/* This is for the daemon, and POLLERR would tell the program that all is over. */
	if (READ_ONCE(conn->awaited)) {
		WRITE_ONCE(conn->refused, true);
		kdtls_wake_readers(conn);
		return;
	}
	WRITE_ONCE(sk->sk_err, err);
	sk_error_report(sk);
}

/*
 * Returns whether nothing else has a claim on the socket's datagrams. Lock it
 * first.
 */
bool kdtls_udp_is_free(struct sock *sk)
{
	struct udp_sock *up = udp_sk(sk);

	return !sk->sk_user_data && !READ_ONCE(up->encap_type) &&
	       !up->pending && !READ_ONCE(up->gso_size) &&
	       !udp_test_bit(CORK, sk) && !udp_test_bit(GRO_ENABLED, sk) &&
	       READ_ONCE(sk->sk_peek_off) < 0;
}

static int check_socket(struct socket *sock, bool is_child)
{
	if (kdtls_conn_of(sock))
		return -EEXIST;
	if (!is_child && sock->sk->sk_state != TCP_ESTABLISHED)
		return -ENOTCONN;
	return kdtls_udp_is_free(sock->sk) ? 0 : -EBUSY;
}

static void install(struct kdtls_conn *conn, struct socket *sock)
{
	struct sock *sk = sock->sk;
	struct udp_sock *up = udp_sk(sk);

	sock_hold(sk); /* This is held until the connection is freed. */
	kdtls_count(&conn->session, KDTLS_STAT_CURR_SOCKETS);
	/* With this flag, a killed socket would keep its port and swallow datagrams. */
	sk->sk_userlocks &= ~SOCK_BINDPORT_LOCK;
	rcu_assign_sk_user_data(sk, conn);

	WRITE_ONCE(up->encap_rcv, encap_rcv);
	WRITE_ONCE(up->encap_err_rcv, encap_err_rcv);
	/*
	 * This is in case an IPV6_ADDRFORM that is under way replaces our
	 * operations.
	 */
	WRITE_ONCE(up->encap_destroy, kdtls_detach);
	WRITE_ONCE(up->encap_type, KDTLS_ENCAP_TYPE);
	kdtls_ops_install(conn, sock);
}

/*
 * A server learns its peer from a datagram that is then still in UDP's queue,
 * perhaps among those of others who wrote before it connected.
 */
static void adopt_queued(struct kdtls_conn *conn)
{
	struct sk_buff_head early;
	struct sk_buff *skb;

	__skb_queue_head_init(&early);
	/* An ICMP error from before is not about the handshake. */
	sock_error(conn->sk);
	while ((skb = kdtls_udp_dequeue(conn->sk))) {
		if (kdtls_is_from_peer(conn->sk, skb))
			__skb_queue_tail(&early, skb);
		else
			kfree_skb(skb);
	}
	kdtls_queue_adopt(conn, &early);
}

/* With a @parent, the socket need not be bound or connected yet. */
int kdtls_attach_child(struct socket *sock, const struct kdtls_parent *parent,
		       void *context)
{
	struct sock *sk = sock->sk;
	struct kdtls_conn *conn;
	int err;

	if (!sk_is_udp(sk))
		return -EOPNOTSUPP;
	conn = kdtls_conn_new(sk, parent, context);
	if (!conn)
		return -ENOMEM;

	/* Sockmap claims sk_user_data under the callback lock. */
	lock_sock(sk);
	write_lock_bh(&sk->sk_callback_lock);
	err = check_socket(sock, parent);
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

int kdtls_attach(struct socket *sock, void *context)
{
	return kdtls_attach_child(sock, NULL, context);
}
EXPORT_SYMBOL_GPL(kdtls_attach);
