/* SPDX-License-Identifier: GPL-2.0-or-later */
/* These are a cipher suite, and one epoch's keys for it. */
#ifndef _KDTLS_CIPHER_H
#define _KDTLS_CIPHER_H

#include <crypto/aead.h>
#include <crypto/sha2.h>
#include <linux/workqueue.h>

#include "compat.h"
#include "replay.h"
#include "uapi/kdtls.h"

#define KDTLS_TAG_LEN 16
#define KDTLS_IV_LEN 12
#define KDTLS_NONCE_LEN                                                        \
	16 /* The kernel's CCM wants more room than the IV takes. */
#define KDTLS_SAMPLE_LEN 16
#define KDTLS_SEQ_LIMIT BIT_ULL(48)

struct kdtls_suite {
	u16 id;
	u8 key_len;
	u8 hash_len;
	/*
	 * This is the length of the DTLS 1.2 write IV, or 0 if the suite is
	 * only for DTLS 1.3.
	 */
	u8 iv_len_12;
	const char *aead;
	const char *hmac;
	u64 record_limit; /* One DTLS 1.3 key may protect this many records. */
	u64 forgery_limit; /* It may see this many failed attempts. */
};

/*
 * These are one direction's keys for one epoch. @req, @wait and @nonce serve
 * one operation at a time. A sender that brings its own request can run beside
 * that one.
 */
struct kdtls_cipher {
	const struct kdtls_suite *suite;
	struct crypto_aead *aead;
	struct aead_request *req;
	struct crypto_wait wait;
	u64 epoch;
	atomic64_t seq; /* For sending, this is the next record's number. */
	/*
	 * For sending, the session has one reference, and so has each such
	 * sender.
	 */
	refcount_t refs;
	struct rcu_work free_work;
	u64 forgeries; /* For receiving, this counts the failed attempts. */
	struct kdtls_replay replay; /* This is for receiving. */
	u8 iv[KDTLS_IV_LEN];
	u8 nonce[KDTLS_NONCE_LEN];
	u8 secret[SHA384_DIGEST_SIZE]; /* This is DTLS 1.3's traffic secret. */
	/* This is DTLS 1.3's key for sequence numbers. */
	struct kdtls_aes mask_aes;
	u32 mask_chacha[CHACHA_KEY_SIZE / sizeof(u32)];
};

const struct kdtls_suite *kdtls_suite_find(u16 id);

/* These three may sleep. Errors are ERR_PTRs. @key has been validated. */
struct kdtls_cipher *kdtls_cipher_new(const struct kdtls_key *key);
struct kdtls_cipher *kdtls_cipher_next(const struct kdtls_cipher *cipher);
void kdtls_cipher_free(struct kdtls_cipher *cipher);

/* Writes the KDTLS_NONCE_LEN bytes that the AEAD takes as its IV. */
void kdtls_cipher_nonce(const struct kdtls_cipher *cipher, u64 counter,
			u8 *nonce);

/* Encrypts or decrypts a DTLS 1.3 header's one or two sequence bytes. */
void kdtls_cipher_mask(const struct kdtls_cipher *cipher, const u8 *sample,
		       u8 *seq, unsigned int seq_len);

#endif /* _KDTLS_CIPHER_H */
