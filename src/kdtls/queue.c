// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What waits on a socket: raw datagrams and opened records.
 *
 * Each kind may fill SO_RCVBUF, so that unread data cannot keep a key update or
 * an ACK out. Both are charged to the socket as UDP's own queue would be.
 */

#include "conn.h"

/* Counts a datagram or record that found no room. */
static void count_drop(struct kdtls_conn *conn)
{
	kdtls_count(&conn->session, KDTLS_STAT_RX_NO_MEMORY);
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

void kdtls_wake_readers(struct kdtls_conn *conn)
{
	struct sock *sk = conn->sk;
	void (*data_ready)(struct sock *) =
		smp_load_acquire(&sk->sk_data_ready);

	/* Pairs with the release in kdtls_input_take_batches(). */
	data_ready = READ_ONCE(conn->data_ready) ?: data_ready;
	if (!sock_flag(sk, SOCK_DEAD))
		data_ready(sk);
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
 * instead, and now owns the session's rx to open it.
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
		count_drop(conn);
		kfree_skb_reason(skb, SKB_DROP_REASON_SOCKET_RCVBUFF);
	}
	if (wake)
		kdtls_wake_readers(conn);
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
		kdtls_wake_readers(conn);
}

/*
 * The caller holds queue.reader, and the result stays valid for as long as it
 * does.
 */
struct sk_buff *kdtls_queue_peek_raw(struct kdtls_conn *conn)
{
	struct kdtls_queue *queue = &conn->queue;
	struct sk_buff *skb;

	spin_lock_bh(&queue->lock);
	skb = queue->opening ? NULL : skb_peek(&queue->raw);
	spin_unlock_bh(&queue->lock);
	return skb;
}

/*
 * The same holds here. Returns the record behind @after, or the first if that
 * is NULL. Others only append, so this needs no lock.
 */
struct kdtls_plain *kdtls_queue_peek_plain(struct kdtls_conn *conn,
					   struct kdtls_plain *after)
{
	struct list_head *head = &conn->queue.plain;
	struct list_head *before = after ? &after->list : head;
	/* Pairs with list_add_tail_rcu() in kdtls_queue_deliver(). */
	struct list_head *next = smp_load_acquire(&before->next);

	return next == head ? NULL : list_entry(next, struct kdtls_plain, list);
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

/* Frees the records from the first to @last. */
void kdtls_queue_drop_plain(struct kdtls_conn *conn, struct kdtls_plain *last)
{
	struct kdtls_queue *queue = &conn->queue;
	struct kdtls_plain *plain;
	unsigned int size = 0;

	spin_lock_bh(&queue->lock);
	do {
		plain = list_first_entry(&queue->plain, struct kdtls_plain,
					 list);
		__list_del_entry(&plain->list);
		size += plain->truesize;
		kdtls_plain_free(plain);
	} while (plain != last);
	uncharge(conn->sk, &queue->plain_bytes, size);
	spin_unlock_bh(&queue->lock);
}

/* Moves all the records that wait for readers to @list. */
void kdtls_queue_take_plain(struct kdtls_conn *conn, struct list_head *list)
{
	struct kdtls_queue *queue = &conn->queue;

	mutex_lock(&queue->reader);
	spin_lock_bh(&queue->lock);
	list_splice_init(&queue->plain, list);
	uncharge(conn->sk, &queue->plain_bytes, queue->plain_bytes);
	spin_unlock_bh(&queue->lock);
	mutex_unlock(&queue->reader);
}

/* This is KDTLS_HOLD. */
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
		count_drop(conn);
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

/* Turns the raw datagrams into a backlog. The caller now owns the session's rx. */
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

/* Gives the owner of the session's rx its next datagram, or ends its ownership. Bottom halves must be off. */
struct sk_buff *kdtls_queue_next(struct kdtls_conn *conn)
{
	struct kdtls_queue *queue = &conn->queue;
	struct sk_buff *skb;

	spin_lock(&queue->lock);
	skb = queue->closed ? NULL : __skb_dequeue(&queue->raw);
	if (skb)
		uncharge(conn->sk, &queue->raw_bytes, skb->truesize);
	else
		queue->busy = false;
	spin_unlock(&queue->lock);
	return skb;
}

/*
 * With UDP_GRO, datagrams pass through UDP's own queue, which refuses them if
 * the socket's memory is full. So unread records must leave some of that free.
 */
static unsigned int plain_limit(const struct kdtls_conn *conn)
{
	unsigned int limit = READ_ONCE(conn->sk->sk_rcvbuf);

	return READ_ONCE(conn->data_ready) ? limit / 4 * 3 : limit;
}

static void drop_opened(struct kdtls_conn *conn, struct list_head *first,
			struct list_head *opened)
{
	while (first != opened) {
		struct kdtls_plain *plain =
			list_entry(first, struct kdtls_plain, list);

		first = first->next;
		list_del(&plain->list);
		kdtls_plain_free(plain);
		count_drop(conn);
	}
}

/* Passes @opened on to the readers, and drops what finds no room. Bottom halves must be off. */
void kdtls_queue_deliver(struct kdtls_conn *conn, struct list_head *opened)
{
	struct kdtls_queue *queue = &conn->queue;
	unsigned int limit = plain_limit(conn), size = 0, count = 0;
	struct kdtls_plain *plain, *next;

	if (list_empty(opened))
		return;
	spin_lock(&queue->lock);
	list_for_each_entry(plain, opened, list) {
		if (unlikely(queue->plain_bytes + size >= limit)) {
			drop_opened(conn, &plain->list, opened);
			break;
		}
		size += plain->truesize;
		count++;
	}
	if (likely(charge(conn->sk, &queue->plain_bytes, size))) {
		list_for_each_entry_safe(plain, next, opened, list)
			list_add_tail_rcu(&plain->list, &queue->plain);
		INIT_LIST_HEAD(opened);
		kdtls_count_add(&conn->session, KDTLS_STAT_RX_RECORDS, count);
	} else {
		drop_opened(conn, opened->next, opened);
	}
	spin_unlock(&queue->lock);
	kdtls_wake_readers(conn);
	/* The line above wakes nobody who waits for POLLRDHUP alone. */
	if (unlikely(READ_ONCE(conn->session.rx.peer_closed)))
		READ_ONCE(conn->sk->sk_state_change)(conn->sk);
}

/*
 * Returns whether a read of the kind that the state allows finds something. It
 * takes no lock.
 */
bool kdtls_queue_readable(const struct kdtls_conn *conn)
{
	const struct kdtls_queue *queue = &conn->queue;

	if (READ_ONCE(queue->closed))
		return false;
	if (READ_ONCE(queue->opening))
		return READ_ONCE(queue->plain_bytes) &&
		       !READ_ONCE(conn->awaited);
	return !READ_ONCE(conn->session.rx_keyed) &&
	       (!skb_queue_empty_lockless(&queue->raw) ||
		READ_ONCE(conn->refused));
}
