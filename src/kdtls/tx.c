// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This is the way out. Nothing reaches UDP unsealed but traffic marked as
 * handshake.
 */

#include <linux/sched/mm.h>
#include <linux/tls.h>
#include <linux/udp.h>
#include <linux/uio.h>

#include "conn.h"
#include "xmit.h"

/* Anything else would cork, divert or pin the data. */
#define ALLOWED_FLAGS                                                          \
	(MSG_DONTWAIT | MSG_NOSIGNAL | MSG_CONFIRM | MSG_EOR | MSG_BATCH |     \
	 MSG_WAITALL | MSG_CMSG_COMPAT | MSG_SPLICE_PAGES |                    \
	 MSG_SENDPAGE_NOPOLICY | KDTLS_MSG_HANDSHAKE)
#define PASSED_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL | MSG_CONFIRM)

/* These are UDP's own limits on a send with UDP_SEGMENT. */
#define MAX_SEGMENTED_LEN U16_MAX
#define MAX_SEGMENTED_RECORDS 128

#define MAX_UNSENT 8
#define UNSENT_RETRY (HZ / 50)

/* This says how a send is cut into records. */
struct cutting {
	u8 type;
	/* Each record has this much content. The last may have less. */
	unsigned int size;
	unsigned int max_len; /* Padding stops at this length. */
};

/*
 * A busy sender keeps the socket's buffer full, and would starve key updates.
 * So the session's own datagrams wait in conn->unsent, and go before more data.
 * Returns whether none is left. session.lock is held.
 */
static bool flush_unsent(struct kdtls_conn *conn)
{
	struct sk_buff *skb;

	while ((skb = skb_peek(&conn->unsent))) {
		if (!kdtls_conn_error(conn) &&
		    kdtls_send_raw(conn->sk, skb->data, skb->len,
				   MSG_DONTWAIT) == -EAGAIN) {
			queue_delayed_work(kdtls_wq, &conn->unsent_work,
					   UNSENT_RETRY);
			return false;
		}
		__skb_unlink(skb, &conn->unsent);
		consume_skb(skb);
	}
	return true;
}

static bool lock_and_flush_unsent(struct kdtls_conn *conn)
{
	bool flushed;

	mutex_lock(&conn->session.lock);
	flushed = flush_unsent(conn);
	mutex_unlock(&conn->session.lock);
	return flushed;
}

static void unsent_work(struct work_struct *work)
{
	unsigned int noio = memalloc_noio_save();

	lock_and_flush_unsent(
		container_of(work, struct kdtls_conn, unsent_work.work));
	memalloc_noio_restore(noio);
}

void kdtls_tx_init(struct kdtls_conn *conn)
{
	__skb_queue_head_init(&conn->unsent);
	INIT_DELAYED_WORK(&conn->unsent_work, unsent_work);
}

void kdtls_transmit(struct kdtls_session *session, u8 *datagram,
		    unsigned int len)
{
	struct kdtls_conn *conn = kdtls_conn_from(session);
	struct sk_buff *skb;

	if (skb_queue_len(&conn->unsent) >= MAX_UNSENT)
		return;
	skb = alloc_skb(len, GFP_KERNEL_ACCOUNT);
	if (!skb)
		return;
	skb_put_data(skb, datagram, len);
	__skb_queue_tail(&conn->unsent, skb);
	flush_unsent(conn);
}

/*
 * UDP would notice a full buffer too, but only after sealing. A caller that
 * retries would then run through sequence numbers that the peer never sees.
 */
static bool would_block(struct kdtls_conn *conn, int flags)
{
	bool flushed = skb_queue_empty_lockless(&conn->unsent) ||
		       lock_and_flush_unsent(conn);
	struct sock *sk = conn->sk;

	if (!(flags & MSG_DONTWAIT) ||
	    (flushed && sk_wmem_alloc_get(sk) < READ_ONCE(sk->sk_sndbuf)))
		return false;
	sk_set_bit(SOCKWQ_ASYNC_NOSPACE, sk);
	set_bit(SOCK_NOSPACE, &sk->sk_socket->flags);
	return true;
}

/*
 * Copies the next @len bytes of @msg to their places in @batch, and stops at a
 * fault. Returns how many it has copied.
 */
static unsigned int copy_content(struct kdtls_batch *batch,
				 const struct kdtls_format *format,
				 struct msghdr *msg, size_t len,
				 unsigned int size)
{
	u8 *content = batch->data + format->head_len;
	unsigned int count, copied = 0;

	for (count = 0; count < batch->count;
	     count++, content += batch->record_len) {
		unsigned int part = min_t(size_t, len - copied, size);

		if (!copy_from_iter_full(content, part, &msg->msg_iter))
			break;
		copied += part;
	}
	batch->count = count;
	return copied;
}

/*
 * Seals the @len bytes that were copied. If a record fails, the batch ends before
 * it. Returns 0 or, if no record is left, the error.
 */
static int seal_batch(struct kdtls_session *session, struct kdtls_batch *batch,
		      unsigned int len, const struct cutting *cutting)
{
	unsigned int count, offset = 0;
	int err = -EFAULT;

	mutex_lock(&session->lock);
	for (count = 0; count < batch->count; count++, len -= cutting->size) {
		unsigned int record_len = batch->record_len;

		if (count && len < cutting->size)
			record_len = kdtls_record_len(&session->tx.format, len,
						      cutting->max_len);
		err = kdtls_seal(session, cutting->type, batch->data + offset,
				 min(len, cutting->size), record_len);
		if (err)
			break;
		offset += record_len;
	}
	mutex_unlock(&session->lock);
	batch->count = count;
	batch->vec.bv_len = offset;
	return count ? 0 : err;
}

/*
 * Sends the start of @len bytes, as many records as UDP takes in one go. Returns
 * the bytes sent, by which @msg has advanced, or an error.
 */
static int send_batch(struct kdtls_conn *conn, struct msghdr *msg, size_t len,
		      const struct cutting *cutting)
{
	unsigned int size = min_t(size_t, len, cutting->size), copied, sent;
	struct kdtls_batch batch;
	int ret;

	if (would_block(conn, msg->msg_flags))
		return -EAGAIN;
	batch.record_len = kdtls_record_len(&conn->session.tx.format, size,
					    cutting->max_len);
	batch.count = len > size ? DIV_ROUND_UP(len, size) : 1;
	ret = kdtls_batch_alloc(&batch, conn->sk);
	if (ret)
		return ret;
	copied = copy_content(&batch, &conn->session.tx.format, msg, len, size);
	ret = seal_batch(&conn->session, &batch, copied, cutting) ?:
		      kdtls_batch_send(conn->sk, &batch,
				       msg->msg_flags & PASSED_FLAGS);
	kdtls_batch_free(&batch);

	sent = ret < 0 ? 0 : min(copied, ret * size);
	if (unlikely(sent < copied))
		iov_iter_revert(&msg->msg_iter, copied - sent);
	if (ret < 0)
		return ret;
	kdtls_count_add(&conn->session, KDTLS_STAT_TX_RECORDS, ret);
	return sent;
}

static int send_all(struct kdtls_conn *conn, struct msghdr *msg, size_t len,
		    const struct cutting *cutting)
{
	size_t sent = 0;

	while (sent < len) {
		int ret = kdtls_check_ready(conn) ?:
				  send_batch(conn, msg, len - sent, cutting);

		if (ret < 0)
			return sent ?: ret;
		sent += ret;
	}
	return sent;
}

static int send_handshake(struct kdtls_conn *conn, struct msghdr *msg)
{
	struct msghdr raw = {
		.msg_iter = msg->msg_iter,
		.msg_flags = msg->msg_flags & PASSED_FLAGS,
	};
	int ret;

	if (READ_ONCE(conn->session.tx.cipher))
		return -EISCONN;
	if (msg->msg_controllen)
		return -EINVAL;
	ret = kdtls_udp_send(conn->sk, &raw);
	msg->msg_iter = raw.msg_iter;
	return ret;
}

/* Sets the type, and the size if the control messages name one. */
static int read_control(struct msghdr *msg, struct cutting *cutting)
{
	struct cmsghdr *cmsg;

	for_each_cmsghdr(cmsg, msg) {
		if (!CMSG_OK(msg, cmsg))
			return -EINVAL;
		if (cmsg->cmsg_level == SOL_TLS &&
		    cmsg->cmsg_type == TLS_SET_RECORD_TYPE &&
		    cmsg->cmsg_len >= CMSG_LEN(sizeof(u8)))
			cutting->type = *(u8 *)CMSG_DATA(cmsg);
		else if (cmsg->cmsg_level == SOL_UDP &&
			 cmsg->cmsg_type == UDP_SEGMENT &&
			 cmsg->cmsg_len == CMSG_LEN(sizeof(u16)))
			cutting->size = *(u16 *)CMSG_DATA(cmsg);
		else
			return -EINVAL;
	}
	return cutting->type == KDTLS_DATA || cutting->type == KDTLS_ALERT ?
		       0 :
		       -EINVAL;
}

static int send_records(struct kdtls_conn *conn, struct msghdr *msg, size_t len)
{
	struct cutting cutting = { KDTLS_DATA, READ_ONCE(conn->segment) };
	int ret;

	if (unlikely(READ_ONCE(conn->send_shut)))
		return -EPIPE;
	ret = read_control(msg, &cutting) ?: kdtls_max_payload(conn);
	if (ret < 0)
		return ret;
	cutting.max_len = ret;

	/* sendfile() and splice() hand over a stream. */
	if (cutting.type == KDTLS_DATA && msg->msg_flags & MSG_SPLICE_PAGES) {
		cutting.size = min_not_zero(cutting.size, cutting.max_len);
		return send_all(conn, msg, len, &cutting);
	}
	if (cutting.type == KDTLS_DATA && cutting.size && len > cutting.size) {
		if (cutting.size > cutting.max_len || len > MAX_SEGMENTED_LEN)
			return -EMSGSIZE;
		if (len > cutting.size * MAX_SEGMENTED_RECORDS)
			return -EINVAL;
		return send_all(conn, msg, len, &cutting);
	}
	if (len > cutting.max_len &&
	    (len > READ_ONCE(conn->session.tx.max_len) ||
	     !kdtls_may_fragment(conn->sk)))
		return -EMSGSIZE;
	cutting.size = len;
	return send_batch(conn, msg, len, &cutting);
}

int kdtls_sendmsg(struct kdtls_conn *conn, struct msghdr *msg, size_t len)
{
	bool stream = msg->msg_flags & MSG_SPLICE_PAGES;
	bool marked = msg->msg_flags & KDTLS_MSG_HANDSHAKE;
	int err;

	if (marked)
		err = kdtls_conn_error(conn) ? -ENOTCONN : 0;
	else
		err = kdtls_check_ready(conn);
	if (err)
		return err;
	if (msg->msg_flags & ~(ALLOWED_FLAGS | (stream ? MSG_MORE : 0)))
		return -EOPNOTSUPP;
	if (msg->msg_name && msg->msg_namelen)
		return -EISCONN;
	return marked ? send_handshake(conn, msg) :
			send_records(conn, msg, len);
}
