// SPDX-License-Identifier: GPL-2.0-or-later
/* KDTLS_TX and KDTLS_RX: checking a key, and putting it to use. */

#include "conn.h"

static bool key_is_valid(const struct kdtls_key *key, bool tx)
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
	       key->epoch >= KDTLS_FIRST_DATA_EPOCH &&
	       key->epoch < KDTLS_SEQ_LIMIT &&
	       !(key->flags & ~(KDTLS_KEY_SHORT_SEQ | KDTLS_KEY_NO_LENGTH)) &&
	       (tx || !has_tx_13_fields);
}

/* The direction must be unset, and agree with the other one if that is set. */
static int check_slot(const struct kdtls_conn *conn,
		      const struct kdtls_key *key, bool tx)
{
	const struct kdtls_format *format = tx ? &conn->rx.format :
						 &conn->tx.format;
	const struct kdtls_cipher *other;

	if (conn->state == KDTLS_STATE_FAILED)
		return -ENOTCONN;
	if (tx ? !!conn->tx.cipher : conn->rx_keyed)
		return -EBUSY;
	other = tx ? conn->rx.cipher : conn->tx.cipher;
	if (other && (other->suite->id != key->cipher ||
		      format->version != key->version))
		return -EINVAL;
	return 0;
}

/* Returns whether that was the second direction. */
static bool fill_slot(struct kdtls_conn *conn, const struct kdtls_key *key,
		      struct kdtls_cipher *cipher, bool tx)
{
	if (tx) {
		kdtls_format_init(&conn->tx.format, key);
		conn->update.message_seq = key->message_seq;
		WRITE_ONCE(conn->tx.cipher, cipher);
	} else {
		kdtls_format_init(&conn->rx.format, key);
		conn->rx.cipher = cipher;
		atomic64_set(&conn->rx.epoch, key->epoch);
		WRITE_ONCE(conn->rx_keyed, true);
	}
	if (!conn->tx.cipher || !conn->rx_keyed)
		return false;

	kdtls_flight_start(conn);
	kdtls_count(conn, KDTLS_STAT_KEYED);
	/* Forget an ICMP error that the handshake outlived. */
	WRITE_ONCE(conn->sk->sk_err, 0);
	smp_store_release(&conn->state, KDTLS_STATE_KEYED);
	return true;
}

int kdtls_key_install(struct kdtls_conn *conn, const struct kdtls_key *key,
		      bool tx)
{
	struct kdtls_cipher *cipher;
	bool keyed;
	int err;

	if (!key_is_valid(key, tx))
		return -EINVAL;
	cipher = kdtls_cipher_new(key);
	if (IS_ERR(cipher))
		return PTR_ERR(cipher);
	mutex_lock(&conn->lock);
	err = check_slot(conn, key, tx);
	keyed = !err && fill_slot(conn, key, cipher, tx);
	mutex_unlock(&conn->lock);
	if (err) {
		kdtls_cipher_free(cipher);
		return err;
	}
	if (keyed)
		kdtls_rx_start(conn);
	/* Whoever waits for handshake traffic may be waiting in vain now. */
	wake_up_interruptible_all(sk_sleep(conn->sk));
	return 0;
}
