// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Opening records. Everything here is reachable by anyone who can spoof the
 * peer's address, so a bad record changes nothing but counters.
 *
 * The front opens a packet in the softirq that brings it. When a step must sleep
 * (an asynchronous cipher, a key update, an ACK to send), kdtls_rx_open() stops,
 * and the front calls it again from a work item.
 * Datagrams are only read: their pages may be shared with anyone.
 */

#include "session.h"

/* Reordered records of the previous epoch are accepted for this long. */
#define OLDER_EPOCH_GRACE (30 * HZ)

/* An outage may hide this many wraps of a short sequence number. */
#define MAX_LOST_WRAPS 256

/* This holds the additional data, and a record that crosses one page. */
#define SHORT_TABLE 3

/* This leaves headroom, and aligns an IP packet that follows one byte of framing. */
#define PACKET_TEXT_OFFSET 63

#define ALERT_FATAL 2
#define CLOSE_NOTIFY 0

/*
 * Returns whether the record in hand is of this cipher's epoch, and may be
 * tried.
 */
static bool fits(const struct kdtls_rx *rx, const struct kdtls_cipher *cipher)
{
	if (!kdtls_is_13(&rx->format))
		return cipher->epoch == rx->header.epoch;
	return (cipher->epoch & 3) == rx->header.epoch &&
	       cipher->forgeries < cipher->suite->forgery_limit;
}

/* The older key stays until the peer shows that it has got our ACK. */
static bool older_expired(const struct kdtls_rx *rx)
{
	return rx->older && rx->cipher->replay.next &&
	       time_after(jiffies, rx->older_until);
}

static struct kdtls_cipher *find_cipher(const struct kdtls_rx *rx)
{
	if (fits(rx, rx->cipher))
		return rx->cipher;
	if (rx->older && fits(rx, rx->older) && !older_expired(rx))
		return rx->older;
	if (rx->handshake && kdtls_is_13(&rx->format) &&
	    fits(rx, rx->handshake))
		return rx->handshake;
	return NULL;
}

/*
 * Returns whether a record that cannot be opened looks like the peer's last
 * flight.
 */
static bool is_old_flight(const struct kdtls_rx *rx)
{
	const struct kdtls_header *header = &rx->header;

	if (kdtls_is_13(&rx->format))
		return !header->plaintext &&
		       header->epoch == KDTLS_HANDSHAKE_EPOCH &&
		       rx->cipher->epoch == KDTLS_FIRST_DATA_EPOCH;
	return header->plaintext && (header->type == KDTLS_HANDSHAKE ||
				     header->type == KDTLS_CHANGE_CIPHER_SPEC);
}

static void decrypt(struct kdtls_rx *rx)
{
	const struct kdtls_header *header = &rx->header;
	struct kdtls_cipher *cipher = rx->opener;

	kdtls_cipher_nonce(cipher, header->counter, cipher->nonce);
	aead_request_set_ad(cipher->req, header->aad_len);
	aead_request_set_crypt(cipher->req, rx->src, &rx->dst, header->body_len,
			       cipher->nonce);
	rx->status = crypto_aead_decrypt(cipher->req);
}

static struct kdtls_plain *plain_new(const struct kdtls_rx *rx,
				     unsigned int len, gfp_t gfp)
{
	unsigned int offset = offsetof(struct kdtls_plain, room) +
			      rx->header.aad_len;
	bool in_page = READ_ONCE(rx->wants_pages) &&
		       offset <= PACKET_TEXT_OFFSET &&
		       SKB_HEAD_ALIGN(PACKET_TEXT_OFFSET + len) <= PAGE_SIZE;
	struct kdtls_plain *plain;
	size_t size;

	if (in_page) {
		offset = PACKET_TEXT_OFFSET;
		size = SKB_HEAD_ALIGN(offset + len);
		plain = netdev_alloc_frag(size);
	} else {
		size = kmalloc_size_roundup(offset + len);
		plain = kmalloc(size, gfp | __GFP_NOWARN);
	}
	if (!plain)
		return NULL;
	plain->truesize = size;
	plain->text = (u8 *)plain + offset;
	plain->len = len;
	plain->type = 0;
	plain->in_page = in_page;
	return plain;
}

/* Lays out rx->src in at most @entries pieces. Clearing a table is a cost too. */
static __always_inline bool map_record(struct kdtls_rx *rx,
				       unsigned int entries)
{
	const struct kdtls_header *header = &rx->header;

	memset(rx->src, 0, entries * sizeof(*rx->src));
	sg_init_marker(rx->src, entries);
	sg_set_buf(rx->src, rx->head, header->aad_len);
	return skb_to_sgvec(rx->skb, rx->src + 1, rx->offset - header->body_len,
			    header->body_len) > 0;
}

/* Starts on the record that ends at rx->offset. */
static void begin_open(struct kdtls_session *session, bool may_sleep)
{
	struct kdtls_rx *rx = &session->rx;
	struct kdtls_header *header = &rx->header;
	unsigned int len = header->body_len - KDTLS_TAG_LEN;
	gfp_t gfp = may_sleep ? GFP_KERNEL : GFP_ATOMIC;

	kdtls_header_to_aad(header, &rx->format, rx->opener, rx->head);
	if (map_record(rx, SHORT_TABLE) || map_record(rx, ARRAY_SIZE(rx->src)))
		rx->plain = plain_new(rx, len, gfp);
	if (!rx->plain) {
		kdtls_count(session, KDTLS_STAT_RX_NO_MEMORY);
		return;
	}
	sg_set_buf(&rx->dst, rx->plain->text - header->aad_len,
		   header->aad_len + len);
	rx->guessed = false;
	decrypt(rx);
}

/* Reads the header at rx->offset and steps over its record. */
static bool take_header(struct kdtls_rx *rx)
{
	unsigned int left = rx->end - rx->offset;
	unsigned int len = min(left, KDTLS_HEAD_LEN(rx->format.cid_len));

	if (!left || skb_copy_bits(rx->skb, rx->offset, rx->head, len) ||
	    !kdtls_header_parse(&rx->header, &rx->format, rx->head, left))
		return false;
	rx->offset += rx->header.head_len + rx->header.body_len;
	/* RFC 9147 section 4: the ID is in every datagram, not in every record. */
	rx->cid_seen |= rx->header.has_cid;
	return rx->header.plaintext || rx->cid_seen || !rx->format.cid_len;
}

static void begin_record(struct kdtls_session *session, bool may_sleep)
{
	struct kdtls_rx *rx = &session->rx;

	if (!take_header(rx)) {
		/* There is no telling where the next record starts. */
		kdtls_count(session, KDTLS_STAT_RX_MALFORMED);
		rx->offset = rx->end;
		return;
	}
	rx->opener = rx->header.plaintext ? NULL : find_cipher(rx);
	if (rx->opener) {
		begin_open(session, may_sleep);
		return;
	}
	kdtls_count(session, rx->header.plaintext ? KDTLS_STAT_RX_PLAINTEXT :
						    KDTLS_STAT_RX_NO_KEY);
	if (is_old_flight(rx))
		kdtls_flight_repeated(session);
}

static void discard(struct kdtls_rx *rx)
{
	kdtls_plain_free(rx->plain);
	rx->plain = NULL;
}

/*
 * A DTLS 1.3 header has only the low bits of the sequence number. If an outage
 * swallows half their range, the nearest match is wrong for ever after. So a
 * failed record gets one more try, each further ahead than the last.
 */
static bool guess_again(struct kdtls_rx *rx)
{
	u64 wraps;

	if (rx->guessed)
		return false;
	rx->guessed = true;
	wraps = 1 + rx->misses++ % MAX_LOST_WRAPS;
	rx->header.seq += wraps << (8 * rx->header.seq_len);
	rx->header.counter = rx->header.seq;
	decrypt(rx);
	return true;
}

static void open_failed(struct kdtls_session *session)
{
	struct kdtls_rx *rx = &session->rx;
	struct kdtls_cipher *cipher = rx->opener;

	if (kdtls_is_13(&rx->format)) {
		/* RFC 9147 section 4.5.3: have the key replaced in good time. */
		if (++cipher->forgeries == cipher->suite->forgery_limit / 2 &&
		    cipher == rx->cipher)
			kdtls_schedule_update(session, true);
		if (guess_again(rx))
			return;
	}
	kdtls_count(session, KDTLS_STAT_DECRYPT_ERROR);
	discard(rx);
	/* One forged datagram must not cost as much as many. */
	rx->offset = rx->end;
}

static void mark_seen(struct kdtls_rx *rx)
{
	if (rx->opener == rx->cipher && !rx->cipher->replay.next)
		rx->older_until = jiffies + OLDER_EPOCH_GRACE;
	kdtls_replay_mark(&rx->opener->replay, rx->header.seq);
	rx->misses = 0;
	WRITE_ONCE(rx->heard_at, jiffies);
}

static void note_alert(struct kdtls_rx *rx, const struct kdtls_plain *alert)
{
	if (alert->len != 2)
		return;
	if (alert->text[1] == CLOSE_NOTIFY && !rx->closed_epoch) {
		rx->closed_epoch = rx->opener->epoch;
		rx->closed_seq = rx->header.seq;
	}
	if (alert->text[1] == CLOSE_NOTIFY || alert->text[0] == ALERT_FATAL)
		WRITE_ONCE(rx->peer_closed, true);
}

/* RFC 9147 section 5.10. Data that was only delayed still counts. */
static bool follows_close(const struct kdtls_rx *rx)
{
	if (likely(!rx->closed_epoch))
		return false;
	if (rx->opener->epoch == rx->closed_epoch)
		return rx->header.seq > rx->closed_seq;
	return rx->opener->epoch > rx->closed_epoch;
}

static void pass_to_front(struct kdtls_session *session)
{
	struct kdtls_rx *rx = &session->rx;

	if (rx->plain->type == KDTLS_ALERT) {
		note_alert(rx, rx->plain);
	} else if (follows_close(rx)) {
		kdtls_count(session, KDTLS_STAT_RX_UNEXPECTED);
		discard(rx);
		return;
	}
	list_add_tail(&rx->plain->list, &rx->opened);
	rx->plain = NULL;
}

/* RFC 9146 section 6: only such a record can show that the peer has moved. */
static bool is_newest_with_cid(const struct kdtls_rx *rx)
{
	return rx->cid_seen && rx->opener == rx->cipher &&
	       rx->header.seq >= rx->cipher->replay.next;
}

/* Disposes of an authentic, fresh record. Returns false if that must sleep. */
static bool accept(struct kdtls_session *session, bool may_sleep)
{
	struct kdtls_rx *rx = &session->rx;
	struct kdtls_plain *plain = rx->plain;

	/* A record that passes to the work item comes here twice. */
	if (!kdtls_is_13(&rx->format))
		plain->type = rx->header.type;
	else if (!plain->type)
		plain->type = kdtls_record_unpad(plain->text, &plain->len);

	if (is_newest_with_cid(rx) &&
	    !session->front->check_path(session, rx->skb, may_sleep))
		return false;
	if (likely((plain->type == KDTLS_DATA || plain->type == KDTLS_ALERT) &&
		   rx->opener != rx->handshake)) {
		mark_seen(rx);
		pass_to_front(session);
		return true;
	}
	if (!may_sleep)
		return false;
	mark_seen(rx);
	kdtls_control_input(session, plain);
	discard(rx);
	return true;
}

static bool in_progress(const struct kdtls_rx *rx)
{
	return rx->status == -EINPROGRESS || rx->status == -EBUSY;
}

/* Takes the record in hand a step further. Returns false if that must sleep. */
static bool continue_record(struct kdtls_session *session, bool may_sleep)
{
	struct kdtls_rx *rx = &session->rx;

	if (in_progress(rx) && !may_sleep)
		return false;
	rx->status = crypto_wait_req(rx->status, &rx->opener->wait);
	if (unlikely(rx->status)) {
		rx->status = -EBADMSG;
		open_failed(session);
		return true;
	}
	/*
	 * This is checked only now, so that timing does not give the number
	 * away.
	 */
	if (unlikely(kdtls_replay_seen(&rx->opener->replay, rx->header.seq))) {
		kdtls_count(session, KDTLS_STAT_RX_REPLAY);
		discard(rx);
		return true;
	}
	return accept(session, may_sleep);
}

/* Moves on to the packet's next datagram, if it has one. */
static bool next_datagram(struct kdtls_rx *rx)
{
	unsigned int size = skb_shinfo(rx->skb)->gso_size ?: rx->skb->len;

	if (rx->end == rx->skb->len)
		return false;
	rx->end = min(rx->end + size, rx->skb->len);
	rx->cid_seen = false;
	return true;
}

/* Takes a packet whose data starts at its first record. */
void kdtls_rx_take(struct kdtls_session *session, struct sk_buff *skb)
{
	struct kdtls_rx *rx = &session->rx;

	rx->skb = skb;
	rx->offset = 0;
	rx->end = 0;
	next_datagram(rx);
}

/* Finishes the packet in hand. Returns false if the rest must sleep. */
bool kdtls_rx_open(struct kdtls_session *session, bool may_sleep)
{
	struct kdtls_rx *rx = &session->rx;

	do {
		if (!rx->plain)
			begin_record(session, may_sleep);
		else if (!continue_record(session, may_sleep))
			return false;
	} while (rx->plain || rx->offset < rx->end || next_datagram(rx));

	consume_skb(rx->skb);
	rx->skb = NULL;
	return true;
}

static bool handshake_expired(const struct kdtls_session *session)
{
	return session->rx.handshake &&
	       time_after(jiffies, session->flight.until);
}

bool kdtls_rx_has_expired_keys(const struct kdtls_session *session)
{
	return older_expired(&session->rx) || handshake_expired(session);
}

/* This may sleep, and needs there to be no record in hand. */
void kdtls_rx_free_expired_keys(struct kdtls_session *session)
{
	struct kdtls_rx *rx = &session->rx;

	if (older_expired(rx)) {
		kdtls_cipher_free(rx->older);
		rx->older = NULL;
	}
	if (handshake_expired(session)) {
		kdtls_cipher_free(rx->handshake);
		rx->handshake = NULL;
	}
}

void kdtls_rx_destroy(struct kdtls_session *session)
{
	struct kdtls_rx *rx = &session->rx;

	if (rx->plain) {
		crypto_wait_req(rx->status, &rx->opener->wait);
		discard(rx);
	}
	kfree_skb(rx->skb);
	kdtls_cipher_free(rx->handshake);
	kdtls_cipher_free(rx->older);
	kdtls_cipher_free(rx->cipher);
}
