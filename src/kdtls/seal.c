// SPDX-License-Identifier: GPL-2.0-or-later
/* Seals records within the limits of the sending key. */

#include "session.h"

/* Data leaves this many sequence numbers for a key update to finish with. */
#define CONTROL_RESERVE 4096

/*
 * Has control.c update the sending key, once it is free to. It can be called in
 * any context.
 */
void kdtls_schedule_update(struct kdtls_session *session, bool request_peer)
{
	struct kdtls_update *update = &session->update;

	if (request_peer)
		set_bit(KDTLS_WANT_PEER_UPDATE, &update->wanted);
	if (!test_and_set_bit(KDTLS_WANT_UPDATE, &update->wanted))
		mod_delayed_work(kdtls_wq, &update->work, 0);
}

/*
 * Takes @count sequence numbers, and returns the first or -EKEYEXPIRED. A key
 * is replaced when it is halfway to its limit. It can be called in any context.
 */
s64 kdtls_take_numbers(struct kdtls_session *session,
		       struct kdtls_cipher *cipher, u8 type, unsigned int count)
{
	s64 seq = atomic64_read(&cipher->seq), limit = KDTLS_SEQ_LIMIT;

	if (kdtls_is_13(&session->tx.format)) {
		limit = cipher->suite->record_limit;
		if (unlikely(seq >= limit / 2) &&
		    !READ_ONCE(session->update.pending) &&
		    cipher == READ_ONCE(session->tx.cipher))
			kdtls_schedule_update(session, false);
		if (type == KDTLS_DATA)
			limit -= CONTROL_RESERVE;
	}
	do {
		if (unlikely(seq + count > limit))
			return -EKEYEXPIRED;
	} while (!atomic64_try_cmpxchg(&cipher->seq, &seq, seq + count));
	return seq;
}

/*
 * Returns the sending key, for a caller that cannot take session->lock. The
 * caller holds the RCU read lock.
 */
struct kdtls_cipher *kdtls_sending_key_get(struct kdtls_session *session)
{
	struct kdtls_cipher *cipher;

	/* A key that has lost its last reference has been replaced. */
	do
		cipher = smp_load_acquire(&session->tx.cipher);
	while (!refcount_inc_not_zero(&cipher->refs));
	return cipher;
}

static void sending_key_free(struct work_struct *work)
{
	kdtls_cipher_free(container_of(to_rcu_work(work), struct kdtls_cipher,
				       free_work));
}

void kdtls_sending_key_put(struct kdtls_cipher *cipher)
{
	if (!refcount_dec_and_test(&cipher->refs))
		return;
	INIT_RCU_WORK(&cipher->free_work, sending_key_free);
	queue_rcu_work(kdtls_wq, &cipher->free_work);
}

/*
 * Turns the @len bytes of content at @record + head_len into a record of
 * @record_len bytes. It may sleep.
 */
int kdtls_seal(struct kdtls_session *session, u8 type, u8 *record,
	       unsigned int len, unsigned int record_len)
{
	struct kdtls_cipher *cipher = session->tx.cipher;
	s64 seq = kdtls_take_numbers(session, cipher, type, 1);
	struct kdtls_draft *draft = &session->tx.draft;
	int err;

	lockdep_assert_held(&session->lock);
	if (unlikely(seq < 0))
		return seq;
	draft->record = record;
	draft->seq = seq;
	draft->len = len;
	draft->record_len = record_len;
	draft->type = type;
	kdtls_record_begin(&session->tx.format, cipher, draft, cipher->req,
			   cipher->nonce);
	err = crypto_wait_req(crypto_aead_encrypt(cipher->req), &cipher->wait);
	kdtls_record_finish(&session->tx.format, cipher, draft);
	return err;
}

/* Returns an unpadded record from kmalloc(), or NULL. */
u8 *kdtls_seal_control(struct kdtls_session *session, u8 type,
		       const void *content, unsigned int len)
{
	const struct kdtls_format *format = &session->tx.format;
	unsigned int record_len = len + kdtls_overhead(format);
	u8 *record = kmalloc(record_len, GFP_KERNEL);

	if (!record)
		return NULL;
	memcpy(record + format->head_len, content, len);
	if (!kdtls_seal(session, type, record, len, record_len))
		return record;
	kfree(record);
	return NULL;
}

/* A failure is one more way to lose the record, so none is reported. */
void kdtls_send_control(struct kdtls_session *session, u8 type,
			const void *content, unsigned int len)
{
	u8 *record = kdtls_seal_control(session, type, content, len);

	if (record)
		session->front->transmit(
			session, record,
			len + kdtls_overhead(&session->tx.format));
	kfree(record);
}
