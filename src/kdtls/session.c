// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes a session, checks and installs its keys, and ends it. */

#include "session.h"

void kdtls_session_init(struct kdtls_session *session,
			const struct kdtls_front *front,
			struct kdtls_stats __percpu *stats)
{
	session->front = front;
	session->stats = stats;
	session->tx.max_len = KDTLS_MAX_RECORD;
	mutex_init(&session->lock);
	INIT_LIST_HEAD(&session->rx.opened);
	sg_init_table(&session->rx.dst, 1);
	kdtls_control_init(session);
	kdtls_flight_init(session);
}

static bool key_is_valid(const struct kdtls_key *key, bool tx,
			 u64 first_epoch_13)
{
	const struct kdtls_suite *suite = kdtls_suite_find(key->cipher);
	bool has_tx_13_fields = key->flags || key->message_seq || key->pad_to;

	if (!suite || key->seq >= KDTLS_SEQ_LIMIT ||
	    memchr_inv(key->reserved, 0, sizeof(key->reserved)))
		return false;
	if (key->version == KDTLS_1_2)
		return suite->iv_len_12 && key->iv_len == suite->iv_len_12 &&
		       key->secret_len == suite->key_len && key->epoch >= 1 &&
		       key->epoch <= U16_MAX && !key->cid_len &&
		       !has_tx_13_fields;
	return key->version == KDTLS_1_3 &&
	       key->secret_len == suite->hash_len && !key->iv_len &&
	       key->epoch >= first_epoch_13 && key->epoch < KDTLS_SEQ_LIMIT &&
	       !(key->flags & ~(KDTLS_KEY_SHORT_SEQ | KDTLS_KEY_NO_LENGTH)) &&
	       (tx || !has_tx_13_fields);
}

/* The direction must be unset, and agree with the other one if that is set. */
static int check_slot(const struct kdtls_session *session,
		      const struct kdtls_key *key, bool tx)
{
	const struct kdtls_format *format = tx ? &session->rx.format :
						 &session->tx.format;
	const struct kdtls_cipher *other;

	if (tx ? !!session->tx.cipher : session->rx_keyed)
		return -EBUSY;
	other = tx ? session->rx.cipher : session->tx.cipher;
	if (other && (other->suite->id != key->cipher ||
		      format->version != key->version))
		return -EINVAL;
	return 0;
}

/* Returns whether that was the second direction. */
static bool fill_slot(struct kdtls_session *session,
		      const struct kdtls_key *key, struct kdtls_cipher *cipher,
		      bool tx)
{
	if (tx) {
		kdtls_format_init(&session->tx.format, key);
		session->update.message_seq = key->message_seq;
		WRITE_ONCE(session->tx.cipher, cipher);
	} else {
		kdtls_format_init(&session->rx.format, key);
		session->rx.cipher = cipher;
		atomic64_set(&session->rx.epoch, key->epoch);
		WRITE_ONCE(session->rx_keyed, true);
	}
	if (!session->tx.cipher || !session->rx_keyed)
		return false;

	kdtls_flight_start(session);
	kdtls_count(session, KDTLS_STAT_KEYED);
	smp_store_release(&session->keyed, true);
	return true;
}

/* Returns 1 if that was the second direction, 0 if the first, or an error. */
int kdtls_session_set_key(struct kdtls_session *session,
			  const struct kdtls_key *key, bool tx)
{
	struct kdtls_cipher *cipher;
	int ret;

	if (!key_is_valid(key, tx, KDTLS_FIRST_DATA_EPOCH))
		return -EINVAL;
	cipher = kdtls_cipher_new(key);
	if (IS_ERR(cipher))
		return PTR_ERR(cipher);
	mutex_lock(&session->lock);
	ret = check_slot(session, key, tx) ?:
					     fill_slot(session, key, cipher, tx);
	mutex_unlock(&session->lock);
	if (ret < 0)
		kdtls_cipher_free(cipher);
	return ret;
}

int kdtls_session_set_handshake_key(struct kdtls_session *session,
				    const struct kdtls_key *key)
{
	struct kdtls_cipher *cipher;
	int err = -EISCONN;

	if (key->version != KDTLS_1_3 || key->epoch != KDTLS_HANDSHAKE_EPOCH ||
	    !key_is_valid(key, false, KDTLS_HANDSHAKE_EPOCH))
		return -EINVAL;
	cipher = kdtls_cipher_new(key);
	if (IS_ERR(cipher))
		return PTR_ERR(cipher);
	mutex_lock(&session->lock);
	if (!session->keyed) {
		swap(session->rx.handshake, cipher);
		err = 0;
	}
	mutex_unlock(&session->lock);
	kdtls_cipher_free(cipher);
	return err;
}

/* After this, the session's work items no longer call its front. */
void kdtls_session_stop(struct kdtls_session *session)
{
	disable_delayed_work_sync(&session->update.work);
	disable_work_sync(&session->flight.work);
}

/* Call this for a stopped session, once nobody can own its rx. */
void kdtls_session_destroy(struct kdtls_session *session)
{
	kdtls_rx_destroy(session);
	kdtls_cipher_free(session->tx.cipher);
	kfree(session->flight.data);
}
