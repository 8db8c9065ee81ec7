// SPDX-License-Identifier: GPL-2.0-or-later
/* Lends a socket's records and events to other code in the module. */

#include "conn.h"

void kdtls_tap_notify(struct kdtls_conn *conn)
{
	struct kdtls_tap *tap;

	rcu_read_lock();
	tap = rcu_dereference(conn->tap);
	if (tap)
		tap->changed(tap);
	rcu_read_unlock();
}

/* This is the only call that SOCK_DESTROY makes, and so how revocation shows. */
static void on_error(struct sock *sk)
{
	struct kdtls_conn *conn;

	rcu_read_lock();
	conn = rcu_dereference_sk_user_data(sk);
	if (conn) {
		READ_ONCE(conn->error_report)(sk);
		kdtls_tap_notify(conn);
	}
	rcu_read_unlock();
}

/* The caller holds the socket open. It gets a reference for kdtls_conn_put(). */
int kdtls_tap_set(struct kdtls_conn *conn, struct kdtls_tap *tap)
{
	struct sock *sk = conn->sk;
	int err = -EBUSY;

	write_lock_bh(&sk->sk_callback_lock);
	if (!rcu_access_pointer(conn->tap)) {
		if (!conn->error_report) {
			WRITE_ONCE(conn->error_report, sk->sk_error_report);
			smp_store_release(&sk->sk_error_report, on_error);
		}
		refcount_inc(&conn->refs);
		rcu_assign_pointer(conn->tap, tap);
		WRITE_ONCE(conn->session.rx.wants_pages, true);
		err = 0;
	}
	write_unlock_bh(&sk->sk_callback_lock);
	return err;
}

/* Calls to the tap can go on until an RCU grace period has passed. */
void kdtls_tap_clear(struct kdtls_conn *conn)
{
	WRITE_ONCE(conn->session.rx.wants_pages, false);
	RCU_INIT_POINTER(conn->tap, NULL);
}

/* Offers the tap the records that already wait for a reader. */
void kdtls_tap_catch_up(struct kdtls_conn *conn)
{
	struct kdtls_tap *tap;
	LIST_HEAD(waiting);

	kdtls_queue_take_plain(conn, &waiting);
	/* They are counted again on their way. */
	kdtls_count_add(&conn->session, KDTLS_STAT_RX_RECORDS,
			-list_count_nodes(&waiting));
	local_bh_disable();
	tap = rcu_dereference_bh(conn->tap);
	if (tap)
		tap->receive(tap, &waiting, 0);
	kdtls_queue_deliver(conn, &waiting);
	local_bh_enable();
}
