// SPDX-License-Identifier: GPL-2.0-or-later
/* A connection's life: making it, failing it, and letting go of its socket. */

#include <linux/udp.h>

#include "conn.h"

static void conn_free(struct work_struct *work)
{
	struct kdtls_conn *conn = container_of(to_rcu_work(work),
					       struct kdtls_conn, free_work);

	/* A datagram in a netfilter queue can keep the socket past unloading. */
	WRITE_ONCE(udp_sk(conn->sk)->encap_rcv, NULL);
	kdtls_rx_destroy(conn);
	kdtls_queue_destroy(conn);
	kdtls_cipher_free(conn->tx.cipher);
	kfree(conn->flight.data);
	sock_put(conn->sk);
	kfree(conn);
}

/* Until it is attached, kfree() undoes this. */
struct kdtls_conn *kdtls_conn_new(struct sock *sk, void *context)
{
	struct kdtls_conn *conn = kzalloc(sizeof(*conn), GFP_KERNEL_ACCOUNT);

	if (!conn)
		return NULL;
	conn->sk = sk;
	conn->context = context;
	conn->stats = kdtls_stats_of(sock_net(sk));
	conn->state = KDTLS_STATE_HANDSHAKE;
	conn->tx.max_len = KDTLS_MAX_RECORD;
	mutex_init(&conn->lock);
	INIT_RCU_WORK(&conn->free_work, conn_free);
	kdtls_queue_init(conn);
	kdtls_rx_init(conn);
	kdtls_control_init(conn);
	kdtls_flight_init(conn);
	return conn;
}

/* Refuses all I/O from now on. */
void kdtls_fail(struct kdtls_conn *conn)
{
	mutex_lock(&conn->lock);
	WRITE_ONCE(conn->state, KDTLS_STATE_FAILED);
	mutex_unlock(&conn->lock);
	kdtls_queue_close(conn);
	wake_up_interruptible_all(sk_sleep(conn->sk));
}

/* When the socket is released. A second call does nothing. */
void kdtls_detach(struct sock *sk)
{
	struct kdtls_conn *conn = sk->sk_user_data;

	if (!conn)
		return;
	rcu_assign_sk_user_data(sk, NULL);
	kdtls_queue_close(conn);
	disable_work_sync(&conn->rx.work);
	disable_delayed_work_sync(&conn->update.work);
	disable_work_sync(&conn->flight.work);
	kdtls_count_add(conn, KDTLS_STAT_CURR_SOCKETS, -1);
	queue_rcu_work(kdtls_wq, &conn->free_work);
}
