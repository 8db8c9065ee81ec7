// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What waits on a socket: raw datagrams and opened records.
 *
 * Each kind may fill SO_RCVBUF, so that unread data cannot keep a key update or
 * an ACK out. Both are charged to the socket as UDP's own queue would be.
 */

#include "conn.h"

struct kdtls_plain *kdtls_plain_new(unsigned int aad_len, unsigned int len,
				    gfp_t gfp)
{
	struct kdtls_plain *plain;
	size_t size =
		kmalloc_size_roundup(struct_size(plain, room, aad_len + len));

	plain = kmalloc(size, gfp | __GFP_NOWARN);
	if (!plain)
		return NULL;
	plain->truesize = size;
	plain->text = plain->room + aad_len;
	plain->len = len;
	plain->type = 0;
	return plain;
}

void kdtls_plain_free(struct kdtls_plain *plain)
{
	kfree(plain);
}

/* For a datagram or record that found no room, or no memory. */
void kdtls_count_drop(struct kdtls_conn *conn)
{
	kdtls_count(conn, KDTLS_STAT_RX_NO_MEMORY);
	sk_drops_inc(conn->sk);
}

/*
 * Adds @size to the socket's memory and to *@used, if there is room. UDP guards
 * sk_forward_alloc with its receive queue's lock. Bottom halves must be off.
 */
static bool charge(struct sock *sk, unsigned int *used, int size)
{
	bool ok;

	if (*used >= READ_ONCE(sk->sk_rcvbuf))
		return false;
	spin_lock(&sk->sk_receive_queue.lock);
	ok = size <= sk->sk_forward_alloc ||
	     __sk_mem_schedule(sk, size - sk->sk_forward_alloc, SK_MEM_RECV);
	if (ok) {
		sk_forward_alloc_add(sk, -size);
		atomic_add(size, &sk->sk_rmem_alloc);
		WRITE_ONCE(*used, *used + size);
	}
	spin_unlock(&sk->sk_receive_queue.lock);
	return ok;
}

static void uncharge(struct sock *sk, unsigned int *used, int size)
{
	spin_lock(&sk->sk_receive_queue.lock);
	WRITE_ONCE(*used, *used - size);
	atomic_sub(size, &sk->sk_rmem_alloc);
	sk_forward_alloc_add(sk, size);
	/* Keep up to a page for the next record. */
	if (sk->sk_forward_alloc > (int)PAGE_SIZE)
		__sk_mem_reclaim(sk, (sk->sk_forward_alloc - 1) & PAGE_MASK);
	spin_unlock(&sk->sk_receive_queue.lock);
}

static void wake_readers(struct sock *sk)
{
	if (!sock_flag(sk, SOCK_DEAD))
		READ_ONCE(sk->sk_data_ready)(sk);
}

void kdtls_queue_init(struct kdtls_conn *conn)
{
	struct kdtls_queue *queue = &conn->queue;

	spin_lock_init(&queue->lock);
	mutex_init(&queue->reader);
	__skb_queue_head_init(&queue->raw);
	__skb_queue_head_init(&queue->held);
	INIT_LIST_HEAD(&queue->plain);
}

/* From here on nothing is accepted, and nothing more is opened. */
void kdtls_queue_close(struct kdtls_conn *conn)
{
	spin_lock_bh(&conn->queue.lock);
	WRITE_ONCE(conn->queue.closed, true);
	spin_unlock_bh(&conn->queue.lock);
}

void kdtls_queue_destroy(struct kdtls_conn *conn)
{
	struct kdtls_queue *queue = &conn->queue;
	struct kdtls_plain *plain, *next;

	__skb_queue_purge(&queue->raw);
	__skb_queue_purge(&queue->held);
	list_for_each_entry_safe(plain, next, &queue->plain, list)
		kdtls_plain_free(plain);
	local_bh_disable();
	uncharge(conn->sk, &queue->raw_bytes, queue->raw_bytes);
	uncharge(conn->sk, &queue->plain_bytes, queue->plain_bytes);
	local_bh_enable();
}

/*
 * Takes a datagram, in softirq context. Returns true if the caller keeps it
 * instead, and now owns conn->rx to open it.
 */
bool kdtls_queue_input(struct kdtls_conn *conn, struct sk_buff *skb)
{
	struct kdtls_queue *queue = &conn->queue;
	bool wake = false;

	spin_lock(&queue->lock);
	if (likely(queue->opening && !queue->busy && !queue->closed)) {
		queue->busy = true;
		spin_unlock(&queue->lock);
		return true;
	}
	if (!queue->closed &&
	    charge(conn->sk, &queue->raw_bytes, skb->truesize)) {
		__skb_queue_tail(&queue->raw, skb);
		wake = !queue->opening;
		skb = NULL;
	}
	spin_unlock(&queue->lock);

	if (skb) {
		kdtls_count_drop(conn);
		kfree_skb_reason(skb, SKB_DROP_REASON_SOCKET_RCVBUFF);
	}
	if (wake)
		wake_readers(conn->sk);
	return false;
}

/* Takes the datagrams that were queued before attaching. They come first. */
void kdtls_queue_adopt(struct kdtls_conn *conn, struct sk_buff_head *early)
{
	struct kdtls_queue *queue = &conn->queue;
	struct sk_buff *skb;

	mutex_lock(&queue->reader);
	spin_lock_bh(&queue->lock);
	while (!queue->opening && (skb = skb_peek_tail(early)) &&
	       charge(conn->sk, &queue->raw_bytes, skb->truesize)) {
		__skb_unlink(skb, early);
		__skb_queue_head(&queue->raw, skb);
	}
	spin_unlock_bh(&queue->lock);
	mutex_unlock(&queue->reader);
	__skb_queue_purge(early);
	if (kdtls_queue_readable(conn))
		wake_readers(conn->sk);
}

/* For the holder of queue.reader, whose result stays valid while it is held. */
struct sk_buff *kdtls_queue_peek_raw(struct kdtls_conn *conn)
{
	struct kdtls_queue *queue = &conn->queue;
	struct sk_buff *skb;

	spin_lock_bh(&queue->lock);
	skb = queue->opening ? NULL : skb_peek(&queue->raw);
	spin_unlock_bh(&queue->lock);
	return skb;
}

/* Likewise. Others only append, so the first record needs no lock. */
struct kdtls_plain *kdtls_queue_peek_plain(struct kdtls_conn *conn)
{
	struct list_head *head = &conn->queue.plain;
	/* Pairs with list_add_tail_rcu() in kdtls_queue_deliver(). */
	struct list_head *first = smp_load_acquire(&head->next);

	return first == head ? NULL :
			       list_entry(first, struct kdtls_plain, list);
}

void kdtls_queue_drop_raw(struct kdtls_conn *conn, struct sk_buff *skb)
{
	struct kdtls_queue *queue = &conn->queue;

	spin_lock_bh(&queue->lock);
	__skb_unlink(skb, &queue->raw);
	uncharge(conn->sk, &queue->raw_bytes, skb->truesize);
	spin_unlock_bh(&queue->lock);
	consume_skb(skb);
}

void kdtls_queue_drop_plain(struct kdtls_conn *conn, struct kdtls_plain *plain)
{
	struct kdtls_queue *queue = &conn->queue;

	spin_lock_bh(&queue->lock);
	list_del(&plain->list);
	uncharge(conn->sk, &queue->plain_bytes, plain->truesize);
	spin_unlock_bh(&queue->lock);
	kdtls_plain_free(plain);
}

/* KDTLS_HOLD. */
int kdtls_queue_hold(struct kdtls_conn *conn)
{
	struct kdtls_queue *queue = &conn->queue;
	struct sk_buff *skb;
	int err = 0;

	if (mutex_lock_interruptible(&queue->reader))
		return -EINTR;
	skb = kdtls_queue_peek_raw(conn);
	if (!skb) {
		err = -EAGAIN;
	} else if (queue->held_bytes + skb->truesize >
		   READ_ONCE(conn->sk->sk_rcvbuf) / 2) {
		/* The rest of the buffer stays free for the handshake. */
		kdtls_queue_drop_raw(conn, skb);
		kdtls_count_drop(conn);
		err = -ENOBUFS;
	} else {
		spin_lock_bh(&queue->lock);
		__skb_unlink(skb, &queue->raw);
		__skb_queue_tail(&queue->held, skb);
		queue->held_bytes += skb->truesize;
		spin_unlock_bh(&queue->lock);
	}
	mutex_unlock(&queue->reader);
	return err;
}

/* Turns the raw datagrams into a backlog. The caller now owns conn->rx. */
void kdtls_queue_open(struct kdtls_conn *conn)
{
	struct kdtls_queue *queue = &conn->queue;

	mutex_lock(&queue->reader);
	spin_lock_bh(&queue->lock);
	skb_queue_splice_init(&queue->held, &queue->raw);
	WRITE_ONCE(queue->opening, true);
	queue->busy = true;
	spin_unlock_bh(&queue->lock);
	mutex_unlock(&queue->reader);
}

/* Gives the owner of conn->rx its next datagram, or ends its ownership. */
struct sk_buff *kdtls_queue_next(struct kdtls_conn *conn)
{
	struct kdtls_queue *queue = &conn->queue;
	struct sk_buff *skb;

	spin_lock_bh(&queue->lock);
	skb = queue->closed ? NULL : __skb_dequeue(&queue->raw);
	if (skb)
		uncharge(conn->sk, &queue->raw_bytes, skb->truesize);
	else
		queue->busy = false;
	spin_unlock_bh(&queue->lock);
	return skb;
}

/* Passes a record on to the readers, or returns false if there is no room. */
bool kdtls_queue_deliver(struct kdtls_conn *conn, struct kdtls_plain *plain)
{
	struct kdtls_queue *queue = &conn->queue;
	bool ok;

	/* As from UDP, sk_data_ready() is called with bottom halves off. */
	local_bh_disable();
	spin_lock(&queue->lock);
	ok = charge(conn->sk, &queue->plain_bytes, plain->truesize);
	if (ok)
		list_add_tail_rcu(&plain->list, &queue->plain);
	spin_unlock(&queue->lock);
	if (ok) {
		kdtls_count(conn, KDTLS_STAT_RX_RECORDS);
		wake_readers(conn->sk);
	}
	local_bh_enable();
	return ok;
}

/* Whether a read of the kind that the state allows finds something. No locks. */
bool kdtls_queue_readable(const struct kdtls_conn *conn)
{
	const struct kdtls_queue *queue = &conn->queue;

	if (READ_ONCE(queue->closed))
		return false;
	if (READ_ONCE(queue->opening))
		return READ_ONCE(queue->plain_bytes);
	return !READ_ONCE(conn->rx_keyed) &&
	       !skb_queue_empty_lockless(&queue->raw);
}
