// SPDX-License-Identifier: GPL-2.0-or-later
/* Sealing records within the limits of the sending key. */

#include "session.h"

/* Sequence numbers that data leaves for a key update to finish with. */
#define CONTROL_RESERVE 4096

/* Has control.c update the sending key, once it is free to. Any context. */
void kdtls_schedule_update(struct kdtls_session *session, bool request_peer)
{
	struct kdtls_update *update = &session->update;

	if (request_peer)
		set_bit(KDTLS_WANT_PEER_UPDATE, &update->wanted);
	if (!test_and_set_bit(KDTLS_WANT_UPDATE, &update->wanted))
		mod_delayed_work(kdtls_wq, &update->work, 0);
}

/* Seals in place. The key is replaced when it is halfway to its limit. */
int kdtls_seal(struct kdtls_session *session, u8 type, u8 *record,
	       unsigned int len, unsigned int record_len)
{
	struct kdtls_cipher *cipher = session->tx.cipher;
	u64 limit = KDTLS_SEQ_LIMIT;

	lockdep_assert_held(&session->lock);
	if (kdtls_is_13(&session->tx.format)) {
		limit = cipher->suite->record_limit;
		if (unlikely(cipher->seq >= limit / 2) &&
		    !session->update.pending)
			kdtls_schedule_update(session, false);
		if (type == KDTLS_DATA)
			limit -= CONTROL_RESERVE;
	}
	if (unlikely(cipher->seq >= limit))
		return -EKEYEXPIRED;
	return kdtls_record_seal(&session->tx.format, cipher, type, record, len,
				 record_len);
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
