// SPDX-License-Identifier: GPL-2.0-or-later
/* Sending. Nothing reaches UDP unsealed but traffic marked as handshake. */

#include <linux/tls.h>
#include <linux/uio.h>

#include "conn.h"
#include "xmit.h"

/* Anything else would cork, divert or pin the data. */
#define ALLOWED_FLAGS                                                          \
	(MSG_DONTWAIT | MSG_NOSIGNAL | MSG_CONFIRM | MSG_EOR | MSG_BATCH |     \
	 MSG_WAITALL | MSG_CMSG_COMPAT | MSG_SPLICE_PAGES |                    \
	 MSG_SENDPAGE_NOPOLICY | KDTLS_MSG_HANDSHAKE)
#define PASSED_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL | MSG_CONFIRM)

/* Sequence numbers that data leaves for a key update to finish with. */
#define CONTROL_RESERVE 4096

/* Has control.c update the sending key, once it is free to. Any context. */
void kdtls_schedule_update(struct kdtls_conn *conn, bool request_peer)
{
	struct kdtls_update *update = &conn->update;

	if (request_peer)
		set_bit(KDTLS_WANT_PEER_UPDATE, &update->wanted);
	if (!test_and_set_bit(KDTLS_WANT_UPDATE, &update->wanted))
		mod_delayed_work(kdtls_wq, &update->work, 0);
}

/* Seals in place, within the key's limits. Halfway to them it is replaced. */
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
		if (unlikely(cipher->seq >= limit / 2) && !conn->update.pending)
			kdtls_schedule_update(conn, false);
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
		err = kdtls_send_raw(conn->sk, record, record_len,
				     MSG_DONTWAIT);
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

/* Seals the next @len bytes of @msg, and advances it if that works. */
static int make_record(struct kdtls_conn *conn, struct kdtls_buffer *buf,
		       struct msghdr *msg, u8 type, unsigned int len,
		       unsigned int max_len)
{
	const struct kdtls_format *format = &conn->tx.format;
	int err;

	err = kdtls_buffer_alloc(buf, conn->sk,
				 kdtls_record_len(format, len, max_len));
	if (err)
		return err;
	err = -EFAULT;
	if (!copy_from_iter_full(buf->data + format->head_len, len,
				 &msg->msg_iter))
		goto err_free;

	mutex_lock(&conn->lock);
	err = seal(conn, type, buf->data, len, buf->vec.bv_len);
	mutex_unlock(&conn->lock);
	if (!err)
		return 0;
	iov_iter_revert(&msg->msg_iter, len);
err_free:
	kdtls_buffer_free(buf);
	return err;
}

/*
 * Sends the start of @len bytes as records of @max_len, as many as UDP takes in
 * one go. Returns the bytes sent, by which @msg has advanced, or an error.
 */
static int send_records(struct kdtls_conn *conn, struct msghdr *msg, u8 type,
			size_t len, unsigned int max_len)
{
	struct kdtls_batch batch;
	unsigned int sealed = 0, sent;
	int ret;

	if (would_block(conn->sk, msg->msg_flags))
		return -EAGAIN;
	batch.count = 0;
	do {
		unsigned int part = min_t(size_t, len - sealed, max_len);

		ret = make_record(conn, &batch.buffers[batch.count], msg, type,
				  part, max_len);
		if (ret)
			break;
		batch.count++;
		sealed += part;
	} while (sealed < len && kdtls_batch_has_room(&batch));
	if (!batch.count)
		return ret;

	ret = kdtls_batch_send(conn->sk, &batch, msg->msg_flags & PASSED_FLAGS);
	sent = ret < 0 ? 0 : min(sealed, ret * max_len);
	if (unlikely(sent < sealed))
		iov_iter_revert(&msg->msg_iter, sealed - sent);
	if (ret < 0)
		return ret;
	kdtls_count_add(conn, KDTLS_STAT_TX_RECORDS, ret);
	return sent;
}

/* sendfile() and splice() hand over a stream, which is cut into records. */
static int send_stream(struct kdtls_conn *conn, struct msghdr *msg, size_t len,
		       unsigned int max_len)
{
	size_t sent = 0;

	while (sent < len) {
		int ret = send_records(conn, msg, KDTLS_DATA, len - sent,
				       max_len);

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

	if (READ_ONCE(conn->tx.cipher))
		return -EISCONN;
	if (msg->msg_controllen)
		return -EINVAL;
	ret = kdtls_udp_send(conn->sk, &raw);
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
	return send_records(conn, msg, type, len, max_len);
}
