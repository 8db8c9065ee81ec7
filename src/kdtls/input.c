// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The way from UDP to the session.
 *
 * A datagram is opened in the softirq that brings it. When a step must sleep,
 * the session's rx passes as it stands to a work item, which also clears the
 * backlog that forms meanwhile.
 */

#include <linux/filter.h>
#include <linux/sched/mm.h>
#include <net/udp.h>

#include "conn.h"

static void take_packet(struct kdtls_conn *conn, struct sk_buff *skb)
{
	if (rcu_access_pointer(conn->tap))
		conn->dsfield = kdtls_dsfield(skb);
	kdtls_rx_take(&conn->session, skb);
}

/* Bottom halves must be off. */
static void deliver(struct kdtls_conn *conn)
{
	struct kdtls_tap *tap = rcu_dereference_bh(conn->tap);

	if (tap)
		tap->receive(tap, &conn->session.rx.opened, conn->dsfield);
	kdtls_queue_deliver(conn, &conn->session.rx.opened);
}

/* If this returns false, the caller no longer owns the session's rx. */
static bool take_backlog(struct kdtls_conn *conn)
{
	struct sk_buff *skb = kdtls_queue_next(conn);

	if (skb)
		take_packet(conn, skb);
	return skb;
}

static void rx_work(struct work_struct *work)
{
	struct kdtls_conn *conn = container_of(work, struct kdtls_conn,
					       rx_work);
	struct kdtls_session *session = &conn->session;
	unsigned int noio = memalloc_noio_save();
	bool more;

	do {
		if (session->rx.skb)
			kdtls_rx_open(session, true);
		kdtls_rx_free_expired_keys(session);
		cond_resched();
		local_bh_disable();
		deliver(conn);
		more = take_backlog(conn);
		local_bh_enable();
	} while (more);
	memalloc_noio_restore(noio);
}

void kdtls_input_init(struct kdtls_conn *conn)
{
	INIT_WORK(&conn->rx_work, rx_work);
}

/* Once the socket is keyed: opens what has been waiting, and all that follows. */
void kdtls_input_start(struct kdtls_conn *conn)
{
	kdtls_queue_open(conn);
	queue_work(kdtls_wq, &conn->rx_work);
}

/* Takes a packet that has passed kdtls_settle(). Bottom halves must be off. */
void kdtls_input_settled(struct kdtls_conn *conn, struct sk_buff *skb)
{
	struct kdtls_session *session = &conn->session;
	bool finished;

	if (!kdtls_queue_input(conn, skb))
		return;
	take_packet(conn, skb);
	finished = kdtls_rx_open(session, false);
	deliver(conn);
	if (!finished || kdtls_rx_has_expired_keys(session) ||
	    take_backlog(conn))
		queue_work(kdtls_wq, &conn->rx_work);
}

/*
 * A local sender can rewrite pages that it spliced, after a cipher has
 * authenticated them and before it decrypts them. And a datagram that IP has put
 * together can have more pieces than the session has room for.
 */
static bool needs_copy(const struct sk_buff *skb)
{
	const struct sk_buff *part;

	skb_walk_frags(skb, part) {
		if (!skb_is_gso(skb) || skb_has_shared_frag(part) ||
		    skb_has_frag_list(part))
			return true;
	}
	return skb_has_shared_frag(skb);
}

/* Cuts a packet loose from its path here, so that it can wait in a queue. */
bool kdtls_settle(struct sk_buff *skb)
{
	skb_orphan(skb);
	skb_dst_drop(skb);
	skb->dev = NULL;
	return skb_frags_readable(skb) &&
	       (!needs_copy(skb) || !skb_linearize(skb));
}

static void dispatch(struct kdtls_conn *conn, struct sk_buff *skb)
{
	if (!conn->parent || !conn->parent->divert(conn, skb))
		kdtls_input_settled(conn, skb);
}

/* Takes a datagram from encap_rcv, with its UDP header. */
void kdtls_input_udp(struct kdtls_conn *conn, struct sk_buff *skb)
{
	/* UDP calls us before the socket's filter and the security modules. */
	if (!sk_filter(conn->sk, skb) &&
	    pskb_pull(skb, sizeof(struct udphdr)) && kdtls_settle(skb))
		dispatch(conn, skb);
	else
		kfree_skb(skb);
}

/* Returns the next packet in UDP's own queue, settled; or NULL. */
struct sk_buff *kdtls_udp_dequeue(struct sock *sk)
{
	while (!skb_queue_empty_lockless(&sk->sk_receive_queue) ||
	       !skb_queue_empty_lockless(&udp_sk(sk)->reader_queue)) {
		int err;
		struct sk_buff *skb = skb_recv_udp(sk, MSG_DONTWAIT, &err);

		/* UDP returns a pending error in place of the first datagram. */
		if (!skb)
			continue;
		/* A reader may still be peeking at it. */
		skb = skb_share_check(skb, GFP_ATOMIC);
		if (skb && kdtls_settle(skb) && !udp_lib_checksum_complete(skb))
			return skb;
		kfree_skb(skb);
	}
	return NULL;
}

static void on_udp_queued(struct sock *sk)
{
	struct kdtls_conn *conn;
	struct sk_buff *skb;

	rcu_read_lock();
	local_bh_disable();
	conn = rcu_dereference_sk_user_data(sk);
	while (conn && (skb = kdtls_udp_dequeue(sk)))
		dispatch(conn, skb);
	local_bh_enable();
	rcu_read_unlock();
}

/*
 * UDP cuts a batch into datagrams before it calls any encap_rcv, and that costs
 * more than opening a small record. So a socket with UDP_GRO has none. It lets
 * UDP queue each packet, and takes it out again in the same softirq.
 */
void kdtls_input_take_batches(struct kdtls_conn *conn)
{
	struct sock *sk = conn->sk;

	write_lock_bh(&sk->sk_callback_lock);
	if (!conn->data_ready) {
		WRITE_ONCE(conn->data_ready, sk->sk_data_ready);
		smp_store_release(&sk->sk_data_ready, on_udp_queued);
		smp_store_release(&udp_sk(sk)->encap_rcv, NULL);
	}
	write_unlock_bh(&sk->sk_callback_lock);
}

void kdtls_input_stop(struct kdtls_conn *conn)
{
	struct sock *sk = conn->sk;

	write_lock_bh(&sk->sk_callback_lock);
	if (sk->sk_data_ready == on_udp_queued)
		WRITE_ONCE(sk->sk_data_ready, conn->data_ready);
	write_unlock_bh(&sk->sk_callback_lock);
	disable_work_sync(&conn->rx_work);
}
