// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This file has cipher suites, the DTLS 1.3 key schedule, nonces and sequence
 * masks.
 */

#include <crypto/hash.h>
#include <linux/slab.h>
#include <linux/unaligned.h>

#include "cipher.h"

/* RFC 8446 section 5.5 and RFC 9147 section 4.5.3. */
#define GCM_RECORD_LIMIT 23726566 /* 2^24.5 */
#define CCM_FORGERY_LIMIT 11863283 /* 2^23.5 */

static const struct kdtls_suite suites[] = {
	{
		.id = KDTLS_AES_128_GCM,
		.key_len = 16,
		.hash_len = SHA256_DIGEST_SIZE,
		.iv_len_12 = 4,
		.aead = "gcm(aes)",
		.hmac = "hmac(sha256)",
		.record_limit = GCM_RECORD_LIMIT,
		.forgery_limit = BIT_ULL(36),
	},
	{
		.id = KDTLS_AES_256_GCM,
		.key_len = 32,
		.hash_len = SHA384_DIGEST_SIZE,
		.iv_len_12 = 4,
		.aead = "gcm(aes)",
		.hmac = "hmac(sha384)",
		.record_limit = GCM_RECORD_LIMIT,
		.forgery_limit = BIT_ULL(36),
	},
	{
		.id = KDTLS_CHACHA20_POLY1305,
		.key_len = 32,
		.hash_len = SHA256_DIGEST_SIZE,
		.iv_len_12 = 12,
		.aead = "rfc7539(chacha20,poly1305)",
		.hmac = "hmac(sha256)",
		.record_limit = KDTLS_SEQ_LIMIT,
		.forgery_limit = BIT_ULL(36),
	},
	{
		.id = KDTLS_AES_128_CCM,
		.key_len = 16,
		.hash_len = SHA256_DIGEST_SIZE,
		.aead = "ccm(aes)",
		.hmac = "hmac(sha256)",
		.record_limit = BIT_ULL(23),
		.forgery_limit = CCM_FORGERY_LIMIT,
	},
};

const struct kdtls_suite *kdtls_suite_find(u16 id)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(suites); i++)
		if (suites[i].id == id)
			return &suites[i];
	return NULL;
}

/*
 * This is HKDF-Expand-Label with an empty context (RFC 9147 section 5.9). No
 * output is longer than the hash, so HKDF's first block is all that is needed.
 */
static int expand(const struct kdtls_cipher *cipher, const char *label, u8 *out,
		  u8 len)
{
	struct crypto_shash *hmac = crypto_alloc_shash(cipher->suite->hmac, 0,
						       0);
	u8 info[32] = { 0, len }, block[SHA384_DIGEST_SIZE];
	int err;

	if (IS_ERR(hmac))
		return PTR_ERR(hmac);
	/*
	 * The info is the output's length (2), the label's length, the label,
	 * the context's length and the block's number. The label's terminator
	 * doubles as the context's length.
	 */
	info[2] = scnprintf(info + 3, sizeof(info) - 4, "dtls13%s", label);
	info[info[2] + 4] = 1;

	err = crypto_shash_setkey(hmac, cipher->secret,
				  cipher->suite->hash_len);
	if (!err)
		err = crypto_shash_tfm_digest(hmac, info, info[2] + 5, block);
	if (!err)
		memcpy(out, block, len);
	memzero_explicit(block, sizeof(block));
	crypto_free_shash(hmac);
	return err;
}

static int set_aead_key(struct kdtls_cipher *cipher, const u8 *key)
{
	struct crypto_aead *aead = crypto_alloc_aead(cipher->suite->aead, 0, 0);

	if (IS_ERR(aead))
		return PTR_ERR(aead);
	cipher->aead = aead;
	cipher->req = aead_request_alloc(aead, GFP_KERNEL_ACCOUNT);
	if (!cipher->req)
		return -ENOMEM;
	crypto_init_wait(&cipher->wait);
	aead_request_set_callback(cipher->req, CRYPTO_TFM_REQ_MAY_BACKLOG,
				  crypto_req_done, &cipher->wait);
	return crypto_aead_setkey(aead, key, cipher->suite->key_len) ?:
		       crypto_aead_setauthsize(aead, KDTLS_TAG_LEN);
}

static int set_mask_key(struct kdtls_cipher *cipher, const u8 *key)
{
	if (cipher->suite->id != KDTLS_CHACHA20_POLY1305)
		return kdtls_aes_init(&cipher->mask_aes, key,
				      cipher->suite->key_len);
	memcpy(cipher->mask_chacha, key, sizeof(cipher->mask_chacha));
	le32_to_cpu_array(cipher->mask_chacha, ARRAY_SIZE(cipher->mask_chacha));
	return 0;
}

static int derive_keys(struct kdtls_cipher *cipher)
{
	u8 len = cipher->suite->key_len;
	u8 key[32], mask_key[32];
	int err;

	err = expand(cipher, "key", key, len);
	if (err)
		goto out;
	err = expand(cipher, "sn", mask_key, len);
	if (err)
		goto out;
	err = expand(cipher, "iv", cipher->iv, KDTLS_IV_LEN);
	if (err)
		goto out;
	err = set_aead_key(cipher, key) ?: set_mask_key(cipher, mask_key);
out:
	memzero_explicit(key, sizeof(key));
	memzero_explicit(mask_key, sizeof(mask_key));
	return err;
}

struct kdtls_cipher *kdtls_cipher_new(const struct kdtls_key *key)
{
	struct kdtls_cipher *cipher = kzalloc(sizeof(*cipher),
					      GFP_KERNEL_ACCOUNT);
	int err;

	if (!cipher)
		return ERR_PTR(-ENOMEM);
	cipher->suite = kdtls_suite_find(key->cipher);
	cipher->epoch = key->epoch;
	atomic64_set(&cipher->seq, key->seq);
	refcount_set(&cipher->refs, 1);
	cipher->replay.floor = key->seq;
	cipher->replay.next = key->seq;
	if (key->version == KDTLS_1_3) {
		memcpy(cipher->secret, key->secret, cipher->suite->hash_len);
		err = derive_keys(cipher);
	} else {
		memcpy(cipher->iv, key->iv, cipher->suite->iv_len_12);
		err = set_aead_key(cipher, key->secret);
	}
	if (err) {
		kdtls_cipher_free(cipher);
		return ERR_PTR(err);
	}
	return cipher;
}

struct kdtls_cipher *kdtls_cipher_next(const struct kdtls_cipher *cipher)
{
	struct kdtls_key key = {
		.version = KDTLS_1_3,
		.cipher = cipher->suite->id,
		.epoch = cipher->epoch + 1,
	};
	struct kdtls_cipher *next;
	int err;

	err = expand(cipher, "traffic upd", key.secret,
		     cipher->suite->hash_len);
	next = err ? ERR_PTR(err) : kdtls_cipher_new(&key);
	memzero_explicit(&key, sizeof(key));
	return next;
}

void kdtls_cipher_free(struct kdtls_cipher *cipher)
{
	if (!cipher)
		return;
	aead_request_free(cipher->req);
	if (cipher->aead)
		crypto_free_aead(cipher->aead);
	kdtls_aes_destroy(&cipher->mask_aes);
	kfree_sensitive(cipher);
}

/*
 * Every nonce is the IV with a 64-bit counter XORed into its end. For GCM in
 * DTLS 1.2 that end is zero and the counter is the explicit nonce.
 */
void kdtls_cipher_nonce(const struct kdtls_cipher *cipher, u64 counter,
			u8 *nonce)
{
	/* The kernel's CCM wants the size of its length field, less one, first. */
	if (cipher->suite->id == KDTLS_AES_128_CCM)
		*nonce++ = 2;
	memcpy(nonce, cipher->iv, 4);
	put_unaligned_be64(get_unaligned_be64(cipher->iv + 4) ^ counter,
			   nonce + 4);
}

/* RFC 9147 section 4.2.3. */
void kdtls_cipher_mask(const struct kdtls_cipher *cipher, const u8 *sample,
		       u8 *seq, unsigned int seq_len)
{
	u8 mask[CHACHA_BLOCK_SIZE];

	if (cipher->suite->id == KDTLS_CHACHA20_POLY1305) {
		struct chacha_state state;

		chacha_init(&state, cipher->mask_chacha, sample);
		chacha20_block(&state, mask);
		memzero_explicit(&state, sizeof(state));
	} else {
		kdtls_aes_encrypt(&cipher->mask_aes, mask, sample);
	}
	seq[0] ^= mask[0];
	if (seq_len == 2)
		seq[1] ^= mask[1];
}
