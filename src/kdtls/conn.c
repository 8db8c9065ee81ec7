// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes a connection, keys it, ends it, and lets go of its socket. */

#include <linux/udp.h>
#include <linux/wait_bit.h>

#include "conn.h"

static const struct kdtls_front socket_front = {
	.transmit = kdtls_transmit,
	.check_path = kdtls_path_check,
	.path_message = kdtls_path_message,
};

/* This may sleep. */
void kdtls_conn_put(struct kdtls_conn *conn)
{
	atomic_t *counted_in = conn->counted_in;

	if (!refcount_dec_and_test(&conn->refs))
		return;
	/* A datagram in a netfilter queue can keep the socket past unloading. */
	WRITE_ONCE(udp_sk(conn->sk)->encap_rcv, NULL);
	if (conn->error_report)
		WRITE_ONCE(conn->sk->sk_error_report, conn->error_report);
	kdtls_session_destroy(&conn->session);
	kdtls_queue_destroy(conn);
	__skb_queue_purge(&conn->unsent);
	kfree(conn->pending);
	kfree_sensitive(conn->peer);
	sock_put(conn->sk);
	kfree(conn);
	if (counted_in && atomic_dec_and_test(counted_in))
		wake_up_var(counted_in);
}

static void free_work(struct work_struct *work)
{
	kdtls_conn_put(
		container_of(to_rcu_work(work), struct kdtls_conn, free_work));
}

/*
 * A kernel socket does not keep its namespace alive, but the daemon can keep the
 * socket open. So the namespace counts such sockets, and waits for them to go.
 */
void kdtls_conn_count_in(struct kdtls_conn *conn, atomic_t *sockets)
{
	atomic_inc(sockets);
	conn->counted_in = sockets;
}

static void idle_work(struct work_struct *work)
{
	struct kdtls_conn *conn = container_of(work, struct kdtls_conn,
					       idle_work.work);
	unsigned long heard_at = READ_ONCE(conn->session.rx.heard_at);
	unsigned long since = READ_ONCE(conn->idle_since);
	unsigned long timeout = READ_ONCE(conn->idle_timeout);
	unsigned long idle = min(jiffies - heard_at, jiffies - since);

	if (!timeout)
		return;
	if (idle < timeout)
		queue_delayed_work(kdtls_wq, &conn->idle_work, timeout - idle);
	else
		kdtls_conn_end(conn, ETIMEDOUT);
}

/* Until it is attached, kfree() undoes this. */
struct kdtls_conn *kdtls_conn_new(struct sock *sk,
				  const struct kdtls_parent *parent,
				  void *context)
{
	struct kdtls_conn *conn = kzalloc(sizeof(*conn), GFP_KERNEL_ACCOUNT);

	if (!conn)
		return NULL;
	conn->sk = sk;
	conn->parent = parent;
	conn->context = context;
	refcount_set(&conn->refs, 1);
	INIT_RCU_WORK(&conn->free_work, free_work);
	INIT_DELAYED_WORK(&conn->idle_work, idle_work);
	kdtls_session_init(&conn->session, &socket_front,
			   kdtls_stats_of(sock_net(sk)));
	conn->session.rx.heard_at = jiffies;
	kdtls_queue_init(conn);
	kdtls_input_init(conn);
	kdtls_tx_init(conn);
	return conn;
}

int kdtls_conn_set_key(struct kdtls_conn *conn, const struct kdtls_key *key,
		       bool tx)
{
	int ret = kdtls_session_set_key(&conn->session, key, tx);

	if (ret < 0)
		return ret;
	if (ret) {
		/* Forget an ICMP error that the handshake outlived. */
		cmpxchg(&conn->sk->sk_err, ECONNREFUSED, 0);
		kdtls_input_start(conn);
	}
	/* Whoever waits for handshake traffic may be waiting in vain now. */
	wake_up_interruptible_all(sk_sleep(conn->sk));
	return 0;
}

void kdtls_conn_set_idle_timeout(struct kdtls_conn *conn, unsigned int ms)
{
	WRITE_ONCE(conn->idle_since, jiffies);
	WRITE_ONCE(conn->idle_timeout, msecs_to_jiffies(ms));
	mod_delayed_work(kdtls_wq, &conn->idle_work, msecs_to_jiffies(ms));
}

/* Refuses all I/O from now on, and tells poll(). The first reason stays. */
void kdtls_conn_fail(struct kdtls_conn *conn, int error)
{
	struct sock *sk = conn->sk;

	if (cmpxchg(&conn->error, 0, kdtls_conn_error(conn) ?: error))
		return;
	kdtls_queue_close(conn);
	WRITE_ONCE(sk->sk_err, conn->error);
	sk_error_report(sk);
	wake_up_interruptible_all(sk_sleep(sk));
}

/*
 * This does the same, and the peer's datagrams go to whoever else listens on
 * the port.
 */
void kdtls_conn_end(struct kdtls_conn *conn, int error)
{
	struct sock *sk = conn->sk;

	kdtls_conn_fail(conn, error);
	lock_sock(sk);
	sk->sk_prot->unhash(sk);
	release_sock(sk);
}

/* This runs when the socket is released. A second call does nothing. */
void kdtls_detach(struct sock *sk)
{
	struct kdtls_conn *conn = sk->sk_user_data;

	if (!conn)
		return;
	rcu_assign_sk_user_data(sk, NULL);
	cmpxchg(&conn->error, 0, ESHUTDOWN);
	kdtls_tap_notify(conn);
	if (conn->parent)
		conn->parent->released(conn);
	kdtls_router_leave(conn);
	kdtls_queue_close(conn);
	kdtls_input_stop(conn);
	kdtls_session_stop(&conn->session);
	disable_delayed_work_sync(&conn->unsent_work);
	disable_delayed_work_sync(&conn->idle_work);
	kdtls_count_add(&conn->session, KDTLS_STAT_CURR_SOCKETS, -1);
	queue_rcu_work(kdtls_wq, &conn->free_work);
}
