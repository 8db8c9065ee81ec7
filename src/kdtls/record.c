// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The records' wire format: RFC 6347 section 4.1 and RFC 9147 section 4.
 *
 * DTLS 1.2  type, version(2), epoch(2), seq(6), length(2), [nonce(8)]
 * DTLS 1.3  001CSLEE, [Connection ID], seq(1 or 2), [length(2)]
 */

#include <linux/unaligned.h>

#include "record.h"

/* This is the length of the DTLS 1.2 header, and of its additional data too. */
#define CLASSIC_LEN 13

static_assert(KDTLS_HEAD_LEN(0) >= CLASSIC_LEN + sizeof(u64));

#define UNIFIED_MASK 0xe0
#define UNIFIED 0x20
#define UNIFIED_CID 0x10
#define UNIFIED_SEQ16 0x08
#define UNIFIED_LENGTH 0x04
#define UNIFIED_EPOCH 0x03

static u8 unified_seq_len(u8 flags)
{
	return flags & UNIFIED_SEQ16 ? 2 : 1;
}

/* Returns how many bytes of the header follow the Connection ID. */
static u8 unified_tail_len(u8 flags)
{
	return unified_seq_len(flags) + (flags & UNIFIED_LENGTH ? 2 : 0);
}

void kdtls_format_init(struct kdtls_format *format, const struct kdtls_key *key)
{
	format->version = key->version;
	if (key->version == KDTLS_1_2) {
		format->explicit_len = KDTLS_IV_LEN - key->iv_len;
		format->head_len = CLASSIC_LEN + format->explicit_len;
		return;
	}
	format->flags = UNIFIED;
	if (key->cid_len)
		format->flags |= UNIFIED_CID;
	if (!(key->flags & KDTLS_KEY_SHORT_SEQ))
		format->flags |= UNIFIED_SEQ16;
	if (!(key->flags & KDTLS_KEY_NO_LENGTH))
		format->flags |= UNIFIED_LENGTH;
	format->pad_to = key->pad_to;
	format->cid_len = key->cid_len;
	memcpy(format->cid, key->cid, key->cid_len);
	format->head_len = 1 + key->cid_len + unified_tail_len(format->flags);
}

/*
 * Returns the size of a record with @len bytes of content, padded up to
 * @max_len.
 */
unsigned int kdtls_record_len(const struct kdtls_format *format,
			      unsigned int len, unsigned int max_len)
{
	if (format->pad_to && len < max_len)
		len = min(roundup(len + 1, format->pad_to) - 1, max_len);
	return len + kdtls_overhead(format);
}

static void put_classic_aad(u8 *aad, u64 number, u8 type, unsigned int len)
{
	put_unaligned_be64(number, aad);
	aad[8] = type;
	put_unaligned_be16(KDTLS_1_2, aad + 9);
	put_unaligned_be16(len, aad + 11);
}

static void put_classic_header(const struct kdtls_format *format, u64 number,
			       const struct kdtls_draft *draft)
{
	u8 *record = draft->record;

	record[0] = draft->type;
	put_unaligned_be16(KDTLS_1_2, record + 1);
	put_unaligned_be64(number, record + 3);
	put_unaligned_be16(draft->record_len - CLASSIC_LEN, record + 11);
	if (format->explicit_len)
		put_unaligned_be64(number, record + CLASSIC_LEN);
}

/* Also writes the type and the padding that follow the content. */
static void put_unified_header(const struct kdtls_format *format, u64 epoch,
			       const struct kdtls_draft *draft)
{
	unsigned int padding = draft->record_len - kdtls_overhead(format) -
			       draft->len;
	u8 seq_len = unified_seq_len(format->flags);
	u8 *record = draft->record;
	u8 *seq_field = record + 1 + format->cid_len;
	u8 *end = record + format->head_len + draft->len;

	record[0] = format->flags | (epoch & UNIFIED_EPOCH);
	if (format->cid_len)
		memcpy(record + 1, format->cid, format->cid_len);
	if (seq_len == 2)
		put_unaligned_be16(draft->seq, seq_field);
	else
		*seq_field = draft->seq;
	if (format->flags & UNIFIED_LENGTH)
		put_unaligned_be16(draft->record_len - format->head_len,
				   seq_field + seq_len);
	*end = draft->type;
	if (padding)
		memset(end + 1, 0, padding);
}

/*
 * Readies @req to encrypt @draft in place. Once that has succeeded, call
 * kdtls_record_finish(). @draft and @nonce must last until then.
 */
void kdtls_record_begin(const struct kdtls_format *format,
			const struct kdtls_cipher *cipher,
			struct kdtls_draft *draft, struct aead_request *req,
			u8 *nonce)
{
	unsigned int len = draft->record_len - format->head_len - KDTLS_TAG_LEN;
	u8 *text = draft->record + format->head_len;
	unsigned int aad_len = format->head_len;
	u64 counter = draft->seq;

	if (kdtls_is_13(format)) {
		put_unified_header(format, cipher->epoch, draft);
	} else {
		/* The header's place is borrowed for the additional data. */
		counter |= cipher->epoch << 48;
		aad_len = CLASSIC_LEN;
		put_classic_aad(text - aad_len, counter, draft->type, len);
	}
	sg_init_one(&draft->sg, text - aad_len, aad_len + len + KDTLS_TAG_LEN);
	kdtls_cipher_nonce(cipher, counter, nonce);
	aead_request_set_ad(req, aad_len);
	aead_request_set_crypt(req, &draft->sg, &draft->sg, len, nonce);
}

void kdtls_record_finish(const struct kdtls_format *format,
			 const struct kdtls_cipher *cipher,
			 const struct kdtls_draft *draft)
{
	if (kdtls_is_13(format))
		kdtls_cipher_mask(cipher, draft->record + format->head_len,
				  draft->record + 1 + format->cid_len,
				  unified_seq_len(format->flags));
	else
		put_classic_header(format, cipher->epoch << 48 | draft->seq,
				   draft);
}

static bool parse_classic(struct kdtls_header *header,
			  const struct kdtls_format *format, const u8 *head,
			  unsigned int left)
{
	if (left < CLASSIC_LEN || head[0] < KDTLS_CHANGE_CIPHER_SPEC ||
	    head[0] > KDTLS_ACK || head[1] != KDTLS_1_2 >> 8)
		return false;
	header->type = head[0];
	header->counter = get_unaligned_be64(head + 3);
	header->epoch = header->counter >> 48;
	header->seq = header->counter & (KDTLS_SEQ_LIMIT - 1);
	header->head_len = CLASSIC_LEN;
	header->body_len = get_unaligned_be16(head + 11);
	header->plaintext = !header->epoch || kdtls_is_13(format);
	if (header->body_len > left - CLASSIC_LEN)
		return false;
	if (header->plaintext)
		return true;

	if (get_unaligned_be16(head + 1) != KDTLS_1_2 ||
	    header->body_len < format->explicit_len + KDTLS_TAG_LEN)
		return false;
	if (format->explicit_len)
		header->counter = get_unaligned_be64(head + CLASSIC_LEN);
	header->head_len += format->explicit_len;
	header->body_len -= format->explicit_len;
	return header->body_len <= KDTLS_MAX_RECORD + KDTLS_TAG_LEN;
}

static bool parse_unified(struct kdtls_header *header,
			  const struct kdtls_format *format, const u8 *head,
			  unsigned int left)
{
	header->has_cid = head[0] & UNIFIED_CID;
	header->epoch = head[0] & UNIFIED_EPOCH;
	header->seq_len = unified_seq_len(head[0]);
	header->seq_at = unified_tail_len(head[0]);
	header->head_len = 1 + header->seq_at;
	if (header->has_cid)
		header->head_len += format->cid_len;
	if (left < header->head_len)
		return false;
	if (header->has_cid && (!format->cid_len ||
				memcmp(head + 1, format->cid, format->cid_len)))
		return false;

	left -= header->head_len;
	header->body_len = left;
	if (head[0] & UNIFIED_LENGTH)
		header->body_len =
			get_unaligned_be16(head + header->head_len - 2);
	/* More than a tag is also enough for the mask's sample. */
	return header->body_len <= left && header->body_len > KDTLS_TAG_LEN &&
	       header->body_len <= KDTLS_MAX_RECORD + 1 + KDTLS_TAG_LEN;
}

/*
 * @left bytes remain of the datagram, at least one. @head has the first of
 * them, up to KDTLS_HEAD_LEN(). If this succeeds, the record lies within those
 * @left bytes.
 */
bool kdtls_header_parse(struct kdtls_header *header,
			const struct kdtls_format *format, const u8 *head,
			unsigned int left)
{
	*header = (struct kdtls_header){};
	if (kdtls_is_13(format) && (head[0] & UNIFIED_MASK) == UNIFIED)
		return parse_unified(header, format, head, left);
	return parse_classic(header, format, head, left);
}

/* Rewrites @head as the additional data, and settles the sequence number. */
void kdtls_header_to_aad(struct kdtls_header *header,
			 const struct kdtls_format *format,
			 const struct kdtls_cipher *cipher, u8 *head)
{
	u8 *field = head + header->head_len - header->seq_at;
	u16 low;

	if (!kdtls_is_13(format)) {
		header->aad_len = CLASSIC_LEN;
		put_classic_aad(head, (u64)header->epoch << 48 | header->seq,
				header->type, header->body_len - KDTLS_TAG_LEN);
		return;
	}
	kdtls_cipher_mask(cipher, head + header->head_len, field,
			  header->seq_len);
	low = header->seq_len == 2 ? get_unaligned_be16(field) : *field;
	header->aad_len = header->head_len;
	header->seq = kdtls_replay_expand(&cipher->replay, low,
					  8 * header->seq_len);
	header->counter = header->seq;
}

/* Takes padding and type off a DTLS 1.3 plaintext. Returns the type, or 0. */
u8 kdtls_record_unpad(const u8 *text, unsigned int *len)
{
	while (*len)
		if (text[--*len])
			return text[*len];
	return 0;
}
