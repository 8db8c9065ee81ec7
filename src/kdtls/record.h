/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * These functions seal records and parse their headers. Nothing here knows of
 * sockets.
 */
#ifndef _KDTLS_RECORD_H
#define _KDTLS_RECORD_H

#include <linux/scatterlist.h>

#include "cipher.h"

enum kdtls_content_type {
	KDTLS_CHANGE_CIPHER_SPEC = 20,
	KDTLS_ALERT = 21,
	KDTLS_HANDSHAKE = 22,
	KDTLS_DATA = 23,
	KDTLS_ACK = 26,
	KDTLS_PATH_CHECK = 27, /* RFC 9853 */
};

/* These are DTLS 1.3's fixed epochs (RFC 9147 section 6.1). */
#define KDTLS_HANDSHAKE_EPOCH 2
#define KDTLS_FIRST_DATA_EPOCH 3

/*
 * This covers the longest DTLS 1.3 header, and the ciphertext that its mask is
 * made from. Even with no Connection ID, it also covers DTLS 1.2's header and
 * explicit nonce.
 */
#define KDTLS_HEAD_LEN(cid_len) (5 + (cid_len) + KDTLS_SAMPLE_LEN)
#define KDTLS_MAX_HEAD KDTLS_HEAD_LEN(U8_MAX)

/* This says how one direction's records are framed. It never changes. */
struct kdtls_format {
	u16 version;
	u16 pad_to;
	u16 head_len; /* For sending, this many bytes precede the ciphertext. */
	/* In DTLS 1.2, a nonce of this length follows the header. */
	u8 explicit_len;
	u8 flags; /* In DTLS 1.3, this is the first byte without the epoch. */
	u8 cid_len;
	u8 cid[U8_MAX];
};

/* This is a received record's header. Nothing in it is authentic yet. */
struct kdtls_header {
	bool plaintext;
	bool has_cid;
	u8 type; /* This is not known for a DTLS 1.3 ciphertext. */
	/* In DTLS 1.3, the number starts this far before the header's end. */
	u8 seq_at;
	u8 seq_len;
	u16 epoch; /* In DTLS 1.3, this has only the two low bits. */
	unsigned int head_len;
	unsigned int body_len; /* This counts the ciphertext and the tag. */
	unsigned int aad_len;
	u64 seq;
	u64 counter; /* The nonce is made from this. */
};

/*
 * This is a record that is being sealed in place. Its content is at @record +
 * head_len.
 */
struct kdtls_draft {
	u8 *record;
	u64 seq;
	unsigned int len; /* This is the length of the content. */
	unsigned int record_len;
	u8 type;
	struct scatterlist sg;
};

static inline bool kdtls_is_13(const struct kdtls_format *format)
{
	return format->version == KDTLS_1_3;
}

void kdtls_format_init(struct kdtls_format *format,
		       const struct kdtls_key *key);

/* Returns how many bytes a record adds to its content, without padding. */
static inline unsigned int kdtls_overhead(const struct kdtls_format *format)
{
	return format->head_len + kdtls_is_13(format) + KDTLS_TAG_LEN;
}

unsigned int kdtls_record_len(const struct kdtls_format *format,
			      unsigned int len, unsigned int max_len);
void kdtls_record_begin(const struct kdtls_format *format,
			const struct kdtls_cipher *cipher,
			struct kdtls_draft *draft, struct aead_request *req,
			u8 *nonce);
void kdtls_record_finish(const struct kdtls_format *format,
			 const struct kdtls_cipher *cipher,
			 const struct kdtls_draft *draft);

bool kdtls_header_parse(struct kdtls_header *header,
			const struct kdtls_format *format, const u8 *head,
			unsigned int left);
void kdtls_header_to_aad(struct kdtls_header *header,
			 const struct kdtls_format *format,
			 const struct kdtls_cipher *cipher, u8 *head);
u8 kdtls_record_unpad(const u8 *text, unsigned int *len);

#endif /* _KDTLS_RECORD_H */
