// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * recvmsg() works as on UDP. Each call returns one datagram, record or batch,
 * cut to fit.
 */

#include <linux/tls.h>
#include <linux/udp.h>

#include "conn.h"

/* This is the most that a read with UDP_GRO returns, as with UDP. */
#define MAX_RUN_RECORDS 64
#define MAX_RUN_LEN U16_MAX

/* Returns whether this kind of read is allowed in the connection's state. */
static int check_state(const struct kdtls_conn *conn, int flags)
{
	if (!(flags & KDTLS_MSG_HANDSHAKE))
		return kdtls_check_ready(conn);
	if (kdtls_conn_error(conn))
		return -ENOTCONN;
	return READ_ONCE(conn->session.rx_keyed) ? -EISCONN : 0;
}

/*
 * Returns the result of reading @len bytes into @room, and flags a read that
 * was cut.
 */
static int read_result(struct msghdr *msg, size_t room, unsigned int len,
		       int flags)
{
	if (len <= room)
		return len;
	msg->msg_flags |= MSG_TRUNC;
	return flags & MSG_TRUNC ? len : room;
}

static int read_raw(struct kdtls_conn *conn, struct msghdr *msg, size_t room,
		    int flags)
{
	struct sk_buff *skb = kdtls_queue_peek_raw(conn);
	int ret;

	if (READ_ONCE(conn->refused)) {
		WRITE_ONCE(conn->refused, false);
		return -ECONNREFUSED;
	}
	if (!skb)
		return -EAGAIN;
	ret = skb_copy_datagram_msg(skb, 0, msg, min_t(size_t, room, skb->len)) ?:
		      read_result(msg, room, skb->len, flags);
	if (!(flags & MSG_PEEK))
		kdtls_queue_drop_raw(conn, skb);
	return ret;
}

/* As in kTLS, only data may be read without learning its type. */
static int put_type(struct msghdr *msg, u8 type)
{
	int err;

	if (type == KDTLS_DATA && !msg->msg_controllen)
		return 0;
	err = put_cmsg(msg, SOL_TLS, TLS_GET_RECORD_TYPE, sizeof(type), &type);
	if (type != KDTLS_DATA && (err || msg->msg_flags & MSG_CTRUNC))
		return -EIO;
	return 0;
}

/*
 * Returns the last record that can be read together with @first: all but it are
 * equal in size.
 */
static struct kdtls_plain *end_of_run(struct kdtls_conn *conn,
				      struct kdtls_plain *first, size_t room)
{
	struct kdtls_plain *last = first, *next;
	unsigned int count, total = first->len;

	for (count = 1; count < MAX_RUN_RECORDS && last->len == first->len;
	     count++) {
		next = kdtls_queue_peek_plain(conn, last);
		if (!next || next->type != KDTLS_DATA || !next->len ||
		    next->len > first->len)
			break;
		total += next->len;
		if (total > min_t(size_t, room, MAX_RUN_LEN))
			break;
		last = next;
	}
	return last;
}

static int read_run(struct kdtls_conn *conn, struct msghdr *msg,
		    struct kdtls_plain *first, struct kdtls_plain *last,
		    int flags)
{
	struct kdtls_plain *plain = first;
	int size = first->len, ret;

	ret = put_cmsg(msg, SOL_UDP, UDP_GRO, sizeof(size), &size);
	while (ret >= 0) {
		if (copy_to_iter(plain->text, plain->len, &msg->msg_iter) !=
		    plain->len)
			ret = -EFAULT;
		else
			ret += plain->len;
		if (plain == last)
			break;
		plain = list_next_entry(plain, list);
	}
	if (!(flags & MSG_PEEK))
		kdtls_queue_drop_plain(conn, last);
	return ret;
}

static int read_plain(struct kdtls_conn *conn, struct msghdr *msg, size_t room,
		      int flags)
{
	struct kdtls_plain *plain = kdtls_queue_peek_plain(conn, NULL), *last;
	size_t len;
	int ret;

	if (!plain)
		return -EAGAIN;
	if (!READ_ONCE(conn->coalesce) || plain->type != KDTLS_DATA) {
		ret = put_type(msg, plain->type);
		if (ret)
			return ret;
	} else if (msg->msg_controllen >= CMSG_LEN(sizeof(int))) {
		last = end_of_run(conn, plain, room);
		if (last != plain)
			return read_run(conn, msg, plain, last, flags);
	}
	len = min_t(size_t, room, plain->len);
	if (copy_to_iter(plain->text, len, &msg->msg_iter) == len)
		ret = read_result(msg, room, plain->len, flags);
	else
		ret = -EFAULT;
	if (!(flags & MSG_PEEK))
		kdtls_queue_drop_plain(conn, plain);
	return ret;
}

static int try_read(struct kdtls_conn *conn, struct msghdr *msg, size_t room,
		    int flags)
{
	int ret = check_state(conn, flags) ?: sock_error(conn->sk);

	if (ret)
		return ret;
	if (mutex_lock_interruptible(&conn->queue.reader))
		return -ERESTARTSYS;
	if (flags & KDTLS_MSG_HANDSHAKE)
		ret = read_raw(conn, msg, room, flags);
	else
		ret = read_plain(conn, msg, room, flags);
	mutex_unlock(&conn->queue.reader);
	return ret;
}

static bool is_shut_down(const struct sock *sk)
{
	return READ_ONCE(sk->sk_shutdown) & RCV_SHUTDOWN;
}

/* Sleeps until another try is worthwhile. Returns the time that is left. */
static long wait_readable(struct kdtls_conn *conn, int flags, long timeout)
{
	struct sock *sk = conn->sk;
	DEFINE_WAIT(wait);

	prepare_to_wait(sk_sleep(sk), &wait, TASK_INTERRUPTIBLE);
	if (!kdtls_queue_readable(conn) && !check_state(conn, flags) &&
	    !READ_ONCE(sk->sk_err) && !is_shut_down(sk))
		timeout = schedule_timeout(timeout);
	finish_wait(sk_sleep(sk), &wait);
	return timeout;
}

int kdtls_recvmsg(struct kdtls_conn *conn, struct msghdr *msg, size_t len,
		  int flags)
{
	struct sock *sk = conn->sk;
	long timeout = sock_rcvtimeo(sk, flags & MSG_DONTWAIT);
	int ret;

	/*
	 * That queue has transmit timestamps and local errors, and never
	 * anything from the peer.
	 */
	if (unlikely(flags & MSG_ERRQUEUE))
		return conn->udp_ops->recvmsg(sk->sk_socket, msg, len, flags);

	while ((ret = try_read(conn, msg, len, flags)) == -EAGAIN && timeout) {
		if (is_shut_down(sk))
			return 0;
		if (signal_pending(current))
			return sock_intr_errno(timeout);
		timeout = wait_readable(conn, flags, timeout);
		cond_resched();
	}
	if (ret >= 0 && msg->msg_name)
		msg->msg_namelen = max(
			kernel_getpeername(sk->sk_socket, msg->msg_name), 0);
	return ret;
}

/* Returns the size of what the next read returns, or 0. This is for SIOCINQ. */
int kdtls_next_len(struct kdtls_conn *conn)
{
	struct kdtls_plain *plain;
	struct sk_buff *skb;
	int len;

	if (kdtls_conn_error(conn))
		return 0;
	if (mutex_lock_interruptible(&conn->queue.reader))
		return -ERESTARTSYS;
	plain = kdtls_queue_peek_plain(conn, NULL);
	skb = kdtls_queue_peek_raw(conn);
	if (plain)
		len = plain->len;
	else
		len = skb ? skb->len : 0;
	mutex_unlock(&conn->queue.reader);
	return len;
}
