// SPDX-License-Identifier: GPL-2.0-or-later
/* Sending. Nothing reaches UDP unsealed but traffic marked as handshake. */

#include <linux/tls.h>
#include <linux/uio.h>

#include "conn.h"

/* Anything else would cork, divert or pin the data. */
#define ALLOWED_FLAGS                                                          \
	(MSG_DONTWAIT | MSG_NOSIGNAL | MSG_CONFIRM | MSG_EOR | MSG_BATCH |     \
	 MSG_WAITALL | MSG_CMSG_COMPAT | MSG_SPLICE_PAGES |                    \
	 MSG_SENDPAGE_NOPOLICY | KDTLS_MSG_HANDSHAKE)
#define PASSED_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL | MSG_CONFIRM)

/* Sequence numbers that data leaves for a key update to finish with. */
#define CONTROL_RESERVE 4096

/* Below this size, UDP copies a record faster than it attaches its page. */
#define COPY_BREAK 256

/* A record under construction: a piece of @page, or else from kmalloc(). */
struct buffer {
	struct page *page;
	unsigned int offset;
	unsigned int len;
	u8 *data;
};

static int buffer_alloc(struct buffer *buf, struct sock *sk, unsigned int len)
{
	struct page_frag *frag = &current->task_frag;

	buf->len = len;
	/* Sockets that send during reclaim must not use the task's page. */
	if (len >= COPY_BREAK && len <= PAGE_SIZE && sk->sk_use_task_frag &&
	    skb_page_frag_refill(len, frag, sk->sk_allocation)) {
		get_page(frag->page);
		buf->page = frag->page;
		buf->offset = frag->offset;
		buf->data = page_address(frag->page) + frag->offset;
		frag->offset += len;
		return 0;
	}
	buf->page = NULL;
	buf->data = kmalloc(len, sk->sk_allocation);
	return buf->data ? 0 : -ENOMEM;
}

static void buffer_free(struct buffer *buf)
{
	if (buf->page)
		put_page(buf->page);
	else
		kfree(buf->data);
}

static int udp_send(struct kdtls_conn *conn, struct msghdr *msg)
{
	struct sock *sk = conn->sk;

	return READ_ONCE(sk->sk_prot)->sendmsg(sk, msg, msg_data_left(msg));
}

int kdtls_send_raw(struct kdtls_conn *conn, u8 *data, unsigned int len,
		   int flags)
{
	struct kvec vec = { .iov_base = data, .iov_len = len };
	struct msghdr msg = { .msg_flags = flags };

	iov_iter_kvec(&msg.msg_iter, ITER_SOURCE, &vec, 1, len);
	return udp_send(conn, &msg);
}

static int buffer_send(struct kdtls_conn *conn, struct buffer *buf, int flags)
{
	struct msghdr msg = { .msg_flags = flags | MSG_SPLICE_PAGES };
	struct bio_vec vec;

	if (!buf->page)
		return kdtls_send_raw(conn, buf->data, buf->len, flags);
	bvec_set_page(&vec, buf->page, buf->len, buf->offset);
	iov_iter_bvec(&msg.msg_iter, ITER_SOURCE, &vec, 1, buf->len);
	return udp_send(conn, &msg);
}

static int seal(struct kdtls_conn *conn, u8 type, u8 *record, unsigned int len,
		unsigned int record_len)
{
	struct kdtls_cipher *cipher = conn->tx.cipher;
	u64 limit = KDTLS_SEQ_LIMIT;

	lockdep_assert_held(&conn->lock);
	if (conn->state != KDTLS_STATE_KEYED)
		return -ENOTCONN;
	if (kdtls_is_13(&conn->tx.format)) {
		limit = cipher->suite->record_limit;
		if (unlikely(cipher->seq >= limit / 2) &&
		    !conn->control.updating)
			kdtls_update_keys(conn, false);
		if (type == KDTLS_DATA)
			limit -= CONTROL_RESERVE;
	}
	if (unlikely(cipher->seq >= limit))
		return -EKEYEXPIRED;
	return kdtls_record_seal(&conn->tx.format, cipher, type, record, len,
				 record_len);
}

/* Sends one of the module's own records, without waiting for buffer space. */
int kdtls_send_control(struct kdtls_conn *conn, u8 type, const u8 *content,
		       unsigned int len)
{
	const struct kdtls_format *format = &conn->tx.format;
	unsigned int record_len = len + kdtls_overhead(format);
	u8 *record = kmalloc(record_len, GFP_KERNEL);
	int err;

	if (!record)
		return -ENOMEM;
	memcpy(record + format->head_len, content, len);
	err = seal(conn, type, record, len, record_len);
	if (!err)
		err = kdtls_send_raw(conn, record, record_len, MSG_DONTWAIT);
	kfree(record);
	return err;
}

/*
 * UDP would notice a full buffer too, but only after sealing. A caller that
 * retries would then run through sequence numbers that the peer never sees.
 */
static bool would_block(struct sock *sk, int flags)
{
	if (!(flags & MSG_DONTWAIT) ||
	    sk_wmem_alloc_get(sk) < READ_ONCE(sk->sk_sndbuf))
		return false;
	sk_set_bit(SOCKWQ_ASYNC_NOSPACE, sk);
	set_bit(SOCK_NOSPACE, &sk->sk_socket->flags);
	return true;
}

/* Sends the next @len bytes of @msg as a record, and advances it if that works. */
static int send_record(struct kdtls_conn *conn, struct msghdr *msg, u8 type,
		       unsigned int len, unsigned int max_len)
{
	const struct kdtls_format *format = &conn->tx.format;
	struct buffer buf;
	int err;

	if (would_block(conn->sk, msg->msg_flags))
		return -EAGAIN;
	err = buffer_alloc(&buf, conn->sk,
			   kdtls_record_len(format, len, max_len));
	if (err)
		return err;
	err = -EFAULT;
	if (!copy_from_iter_full(buf.data + format->head_len, len,
				 &msg->msg_iter))
		goto out;

	mutex_lock(&conn->lock);
	err = seal(conn, type, buf.data, len, buf.len);
	mutex_unlock(&conn->lock);
	if (!err)
		err = buffer_send(conn, &buf, msg->msg_flags & PASSED_FLAGS);
	if (err < 0)
		iov_iter_revert(&msg->msg_iter, len);
	else
		kdtls_count(conn, KDTLS_STAT_TX_RECORDS);
out:
	buffer_free(&buf);
	return min(err, 0);
}

/* sendfile() and splice() hand over a stream, which is cut into records. */
static int send_stream(struct kdtls_conn *conn, struct msghdr *msg, size_t len,
		       unsigned int max_len)
{
	size_t sent = 0;

	while (sent < len) {
		unsigned int part = min_t(size_t, len - sent, max_len);
		int err = send_record(conn, msg, KDTLS_DATA, part, max_len);

		if (err)
			return sent ?: err;
		sent += part;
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

	if (READ_ONCE(conn->tx.cipher))
		return -EISCONN;
	if (msg->msg_controllen)
		return -EINVAL;
	ret = udp_send(conn, &raw);
	msg->msg_iter = raw.msg_iter;
	return ret;
}

/* Returns the content type that the control messages ask for, or an error. */
static int record_type(struct msghdr *msg)
{
	struct cmsghdr *cmsg;
	u8 type = KDTLS_DATA;

	for_each_cmsghdr(cmsg, msg) {
		if (!CMSG_OK(msg, cmsg) || cmsg->cmsg_level != SOL_TLS ||
		    cmsg->cmsg_type != TLS_SET_RECORD_TYPE ||
		    cmsg->cmsg_len < CMSG_LEN(sizeof(type)))
			return -EINVAL;
		type = *(u8 *)CMSG_DATA(cmsg);
	}
	return type == KDTLS_DATA || type == KDTLS_ALERT ? type : -EINVAL;
}

int kdtls_sendmsg(struct kdtls_conn *conn, struct msghdr *msg, size_t len)
{
	bool stream = msg->msg_flags & MSG_SPLICE_PAGES;
	bool marked = msg->msg_flags & KDTLS_MSG_HANDSHAKE;
	u32 state = kdtls_state(conn);
	int type, max_len;

	if (state == KDTLS_STATE_FAILED ||
	    (state != KDTLS_STATE_KEYED && !marked))
		return -ENOTCONN;
	if (msg->msg_flags & ~(ALLOWED_FLAGS | (stream ? MSG_MORE : 0)))
		return -EOPNOTSUPP;
	if (msg->msg_name && msg->msg_namelen)
		return -EISCONN;
	if (marked)
		return send_handshake(conn, msg);

	type = record_type(msg);
	if (type < 0)
		return type;
	max_len = kdtls_max_payload(conn);
	if (max_len < 0)
		return max_len;
	if (stream && type == KDTLS_DATA)
		return send_stream(conn, msg, len, max_len);
	if (len > max_len)
		return -EMSGSIZE;
	return send_record(conn, msg, type, len, max_len) ?: len;
}
