// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Handles what is left of the handshake protocol once a socket is keyed: key
 * updates (RFC 9147 section 8), ACKs (section 7) and tickets.
 */

#include <linux/sched/mm.h>
#include <linux/unaligned.h>

#include "session.h"

enum message_type {
	NEW_SESSION_TICKET = 4,
	REQUEST_CONNECTION_ID = 9,
	FINISHED = 20,
	KEY_UPDATE = 24,
};

struct message_header {
	u8 type;
	u8 len[3];
	__be16 seq;
	u8 fragment_offset[3];
	u8 fragment_len[3];
} __packed;

struct record_number {
	__be64 epoch;
	__be64 seq;
} __packed;

/* RFC 9147 section 5.8.2. */
#define FIRST_TIMEOUT HZ
#define MAX_TIMEOUT (60 * HZ)

static void send_key_update(struct kdtls_session *session)
{
	struct kdtls_update *update = &session->update;
	struct {
		struct message_header header;
		u8 request_update;
	} __packed message = {
		.header.type = KEY_UPDATE,
		.header.len = { 0, 0, 1 },
		.header.seq = cpu_to_be16(update->message_seq),
		.header.fragment_len = { 0, 0, 1 },
		.request_update = update->request_peer,
	};

	kdtls_send_control(session, KDTLS_HANDSHAKE, &message, sizeof(message));
	update->resend_at = jiffies + update->timeout;
	update->timeout = min(2 * update->timeout, MAX_TIMEOUT);
}

/* Neither the message number nor the epoch may wrap. */
static bool can_update(const struct kdtls_session *session)
{
	return session->update.message_seq <= U16_MAX &&
	       session->tx.cipher->epoch < KDTLS_SEQ_LIMIT - 1;
}

static void update_work(struct work_struct *work)
{
	struct kdtls_session *session = container_of(work, struct kdtls_session,
						     update.work.work);
	struct kdtls_update *update = &session->update;
	unsigned int noio = memalloc_noio_save();

	mutex_lock(&session->lock);
	if (update->pending) {
		if (time_after_eq(jiffies, update->resend_at)) {
			kdtls_count(session, KDTLS_STAT_TX_REKEY_RESENT);
			send_key_update(session);
		}
	} else if (can_update(session) &&
		   test_and_clear_bit(KDTLS_WANT_UPDATE, &update->wanted)) {
		WRITE_ONCE(update->pending, true);
		update->request_peer = test_and_clear_bit(
			KDTLS_WANT_PEER_UPDATE, &update->wanted);
		update->first_seq = atomic64_read(&session->tx.cipher->seq);
		update->timeout = FIRST_TIMEOUT;
		send_key_update(session);
	}
	if (update->pending)
		queue_delayed_work(kdtls_wq, &update->work,
				   max_t(long, update->resend_at - jiffies, 0));
	mutex_unlock(&session->lock);
	memalloc_noio_restore(noio);
}

static void finish_update(struct kdtls_session *session)
{
	struct kdtls_cipher *old = session->tx.cipher;
	struct kdtls_cipher *next = kdtls_cipher_next(old);

	/* The KeyUpdate will be sent again, and bring another ACK. */
	if (IS_ERR(next))
		return;
	/* Pairs with the acquire in kdtls_sending_key_get(). */
	smp_store_release(&session->tx.cipher, next);
	kdtls_sending_key_put(old);
	WRITE_ONCE(session->update.pending, false);
	session->update.message_seq++;
	kdtls_count(session, KDTLS_STAT_TX_REKEY_OK);
	/* Another may be waiting its turn. */
	mod_delayed_work(kdtls_wq, &session->update.work, 0);
}

/* Since first_seq, the only handshake records sent have been the KeyUpdate. */
static bool acks_update(const struct kdtls_session *session,
			const struct record_number *number)
{
	u64 seq = be64_to_cpu(number->seq);

	return session->update.pending &&
	       be64_to_cpu(number->epoch) == session->tx.cipher->epoch &&
	       seq >= session->update.first_seq &&
	       seq < atomic64_read(&session->tx.cipher->seq);
}

static bool receive_ack(struct kdtls_session *session, const u8 *body,
			unsigned int len)
{
	const struct record_number *number = (const void *)(body + 2);

	if (len < 2 || get_unaligned_be16(body) != len - 2 ||
	    (len - 2) % sizeof(*number))
		return false;
	for (; (const u8 *)number < body + len; number++) {
		if (acks_update(session, number)) {
			finish_update(session);
			break;
		}
	}
	return true;
}

/* Acknowledges the record in hand. */
static void send_ack(struct kdtls_session *session, u64 epoch)
{
	struct {
		__be16 len;
		struct record_number number;
	} __packed ack = {
		.len = cpu_to_be16(sizeof(ack.number)),
		.number.epoch = cpu_to_be64(epoch),
		.number.seq = cpu_to_be64(session->rx.header.seq),
	};

	kdtls_send_control(session, KDTLS_ACK, &ack, sizeof(ack));
}

/*
 * A KeyUpdate ends the epoch that it is sent in, and is always resent in that
 * epoch. So the epoch tells a new one from a repeat, without message numbers.
 */
static bool receive_key_update(struct kdtls_session *session, u64 epoch,
			       const struct message_header *header)
{
	const u8 *request_update = (const u8 *)(header + 1);
	struct kdtls_rx *rx = &session->rx;
	struct kdtls_cipher *next;

	if (get_unaligned_be24(header->len) != 1 ||
	    get_unaligned_be24(header->fragment_offset) ||
	    get_unaligned_be24(header->fragment_len) != 1 ||
	    *request_update > 1)
		return false;
	if (epoch != rx->cipher->epoch)
		return true;

	next = kdtls_cipher_next(rx->cipher);
	if (IS_ERR(next))
		return false;
	kdtls_cipher_free(rx->older);
	rx->older = rx->cipher;
	rx->cipher = next;
	atomic64_set(&rx->epoch, next->epoch);
	kdtls_count(session, KDTLS_STAT_RX_REKEY_OK);
	if (*request_update)
		kdtls_schedule_update(session, false);
	return true;
}

/* Returns whether the fragment has been dealt with, and so may be acknowledged. */
static bool receive_message(struct kdtls_session *session, u64 epoch,
			    const struct message_header *header)
{
	switch (header->type) {
	case KEY_UPDATE:
		return receive_key_update(session, epoch, header);
	case NEW_SESSION_TICKET:
		kdtls_count(session, KDTLS_STAT_RX_TICKETS);
		return true;
	case REQUEST_CONNECTION_ID:
		/* We have no spare IDs to give. */
		return true;
	default:
		return false;
	}
}

static bool receive_handshake(struct kdtls_session *session, const u8 *body,
			      unsigned int len)
{
	u64 epoch = session->rx.opener->epoch;

	do {
		const struct message_header *header = (const void *)body;
		unsigned int size;

		if (len < sizeof(*header))
			return false;
		size = sizeof(*header) +
		       get_unaligned_be24(header->fragment_len);
		if (size > len || !receive_message(session, epoch, header))
			return false;
		body += size;
		len -= size;
	} while (len);
	send_ack(session, epoch);
	return true;
}

/* The client is repeating its last flight, so it has not had our ACK. */
static bool receive_repeat(struct kdtls_session *session,
			   const struct kdtls_plain *plain)
{
	if (plain->type != KDTLS_HANDSHAKE)
		return false;
	send_ack(session, KDTLS_HANDSHAKE_EPOCH);
	kdtls_flight_repeated(session);
	return true;
}

/* The lock also puts an ACK ahead of the KeyUpdate that the peer asked for. */
static bool receive_13(struct kdtls_session *session,
		       const struct kdtls_plain *plain)
{
	bool taken = false;

	mutex_lock(&session->lock);
	if (session->rx.opener == session->rx.handshake)
		taken = receive_repeat(session, plain);
	else if (plain->type == KDTLS_PATH_CHECK)
		taken = session->front->path_message(session, session->rx.skb,
						     plain->text, plain->len);
	else if (plain->type == KDTLS_ACK)
		taken = receive_ack(session, plain->text, plain->len);
	else if (plain->type == KDTLS_HANDSHAKE)
		taken = receive_handshake(session, plain->text, plain->len);
	mutex_unlock(&session->lock);
	return taken;
}

static bool receive_12(struct kdtls_session *session,
		       const struct kdtls_plain *plain)
{
	/* Anything but a repeated Finished would be renegotiation. */
	if (plain->type != KDTLS_HANDSHAKE || !plain->len ||
	    plain->text[0] != FINISHED)
		return false;
	kdtls_flight_repeated(session);
	return true;
}

/*
 * Takes an authentic record that is not for readers. The caller owns
 * session->rx.
 */
void kdtls_control_input(struct kdtls_session *session,
			 const struct kdtls_plain *plain)
{
	if (kdtls_is_13(&session->rx.format) ? !receive_13(session, plain) :
					       !receive_12(session, plain))
		kdtls_count(session, KDTLS_STAT_RX_UNEXPECTED);
}

void kdtls_control_init(struct kdtls_session *session)
{
	INIT_DELAYED_WORK(&session->update.work, update_work);
}
