// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Opening records. Everything here is reachable by anyone who can spoof the
 * peer's address, so a bad record changes nothing but counters.
 *
 * A datagram is opened in the softirq that brings it. When a step must sleep
 * (an asynchronous cipher, a key update, an ACK to send), conn->rx passes as it
 * stands to a work item, which also clears the backlog that forms meanwhile.
 * Datagrams are only read: their pages may be shared with anyone.
 */

#include <linux/sched/mm.h>

#include "conn.h"

/* How long reordered records of the previous epoch are still accepted. */
#define OLDER_EPOCH_GRACE (30 * HZ)

/* How many wraps of a short sequence number an outage may hide. */
#define MAX_LOST_WRAPS 256

/* Whether the record in hand is of this cipher's epoch, and may be tried. */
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
	return NULL;
}

/* Whether a record that cannot be opened looks like the peer's last flight. */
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

	kdtls_cipher_prepare(rx->opener, header->counter, rx->src, &rx->dst,
			     header->aad_len, header->body_len);
	rx->status = crypto_aead_decrypt(rx->opener->req);
}

/* Starts on the record that ends at rx->offset. */
static void begin_open(struct kdtls_conn *conn, bool may_sleep)
{
	struct kdtls_rx *rx = &conn->rx;
	struct kdtls_header *header = &rx->header;
	unsigned int len = header->body_len - KDTLS_TAG_LEN;
	gfp_t gfp = may_sleep ? GFP_KERNEL : GFP_ATOMIC;

	kdtls_header_to_aad(header, &rx->format, rx->opener, rx->head);
	sg_init_table(rx->src, skb_shinfo(rx->skb)->nr_frags + 2);
	sg_set_buf(rx->src, rx->head, header->aad_len);
	if (skb_to_sgvec(rx->skb, rx->src + 1, rx->offset - header->body_len,
			 header->body_len) > 0)
		rx->plain = kdtls_plain_new(header->aad_len, len, gfp);
	if (!rx->plain) {
		kdtls_count_drop(conn);
		return;
	}
	sg_init_one(&rx->dst, rx->plain->room, header->aad_len + len);
	rx->guessed = false;
	decrypt(rx);
}

/* Reads the header at rx->offset and steps over its record. */
static bool take_header(struct kdtls_rx *rx)
{
	unsigned int left = rx->skb->len - rx->offset;
	unsigned int len = min(left, KDTLS_HEAD_LEN(rx->format.cid_len));

	if (!left || skb_copy_bits(rx->skb, rx->offset, rx->head, len) ||
	    !kdtls_header_parse(&rx->header, &rx->format, rx->head, left))
		return false;
	rx->offset += rx->header.head_len + rx->header.body_len;
	/* RFC 9147 section 4: the ID is in every datagram, not in every record. */
	rx->cid_seen |= rx->header.has_cid;
	return rx->header.plaintext || rx->cid_seen || !rx->format.cid_len;
}

static void begin_record(struct kdtls_conn *conn, bool may_sleep)
{
	struct kdtls_rx *rx = &conn->rx;

	if (!take_header(rx)) {
		/* There is no telling where the next record starts. */
		kdtls_count(conn, KDTLS_STAT_RX_MALFORMED);
		rx->offset = rx->skb->len;
		return;
	}
	rx->opener = rx->header.plaintext ? NULL : find_cipher(rx);
	if (rx->opener) {
		begin_open(conn, may_sleep);
		return;
	}
	kdtls_count(conn, rx->header.plaintext ? KDTLS_STAT_RX_PLAINTEXT :
						 KDTLS_STAT_RX_NO_KEY);
	if (is_old_flight(rx))
		kdtls_flight_repeated(conn);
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

static void open_failed(struct kdtls_conn *conn)
{
	struct kdtls_rx *rx = &conn->rx;
	struct kdtls_cipher *cipher = rx->opener;

	if (kdtls_is_13(&rx->format)) {
		/* RFC 9147 section 4.5.3: have the key replaced in good time. */
		if (++cipher->forgeries == cipher->suite->forgery_limit / 2 &&
		    cipher == rx->cipher)
			kdtls_schedule_update(conn, true);
		if (guess_again(rx))
			return;
	}
	kdtls_count(conn, KDTLS_STAT_DECRYPT_ERROR);
	discard(rx);
}

static void mark_seen(struct kdtls_rx *rx)
{
	if (rx->opener == rx->cipher && !rx->cipher->replay.next)
		rx->older_until = jiffies + OLDER_EPOCH_GRACE;
	kdtls_replay_mark(&rx->opener->replay, rx->header.seq);
	rx->misses = 0;
}

/* Disposes of an authentic, fresh record. Returns false if that must sleep. */
static bool accept(struct kdtls_conn *conn, bool may_sleep)
{
	struct kdtls_rx *rx = &conn->rx;
	struct kdtls_plain *plain = rx->plain;

	/* A record that passes to the work item comes here twice. */
	if (!kdtls_is_13(&rx->format))
		plain->type = rx->header.type;
	else if (!plain->type)
		plain->type = kdtls_record_unpad(plain->text, &plain->len);

	if (likely(plain->type == KDTLS_DATA || plain->type == KDTLS_ALERT)) {
		mark_seen(rx);
		rx->plain = NULL;
		if (!kdtls_queue_deliver(conn, plain)) {
			kdtls_count_drop(conn);
			kdtls_plain_free(plain);
		}
		return true;
	}
	if (!may_sleep)
		return false;
	mark_seen(rx);
	kdtls_control_input(conn, plain);
	discard(rx);
	return true;
}

static bool in_progress(const struct kdtls_rx *rx)
{
	return rx->status == -EINPROGRESS || rx->status == -EBUSY;
}

/* Takes the record in hand a step further. Returns false if that must sleep. */
static bool continue_record(struct kdtls_conn *conn, bool may_sleep)
{
	struct kdtls_rx *rx = &conn->rx;

	if (in_progress(rx) && !may_sleep)
		return false;
	rx->status = crypto_wait_req(rx->status, &rx->opener->wait);
	if (unlikely(rx->status)) {
		rx->status = -EBADMSG;
		open_failed(conn);
		return true;
	}
	/* Checked only now, so that timing does not give the number away. */
	if (unlikely(kdtls_replay_seen(&rx->opener->replay, rx->header.seq))) {
		kdtls_count(conn, KDTLS_STAT_RX_REPLAY);
		discard(rx);
		return true;
	}
	return accept(conn, may_sleep);
}

/* Finishes the datagram in hand. Returns false if the rest must sleep. */
static bool open_datagram(struct kdtls_conn *conn, bool may_sleep)
{
	struct kdtls_rx *rx = &conn->rx;

	do {
		if (!rx->plain)
			begin_record(conn, may_sleep);
		else if (!continue_record(conn, may_sleep))
			return false;
	} while (rx->plain || rx->offset < rx->skb->len);

	consume_skb(rx->skb);
	rx->skb = NULL;
	return true;
}

static void take_datagram(struct kdtls_rx *rx, struct sk_buff *skb)
{
	rx->skb = skb;
	rx->offset = 0;
	rx->cid_seen = false;
}

/* If this returns false, the caller no longer owns conn->rx. */
static bool take_backlog(struct kdtls_conn *conn)
{
	struct sk_buff *skb = kdtls_queue_next(conn);

	if (skb)
		take_datagram(&conn->rx, skb);
	return skb;
}

static void rx_work(struct work_struct *work)
{
	struct kdtls_conn *conn = container_of(work, struct kdtls_conn,
					       rx.work);
	unsigned int noio = memalloc_noio_save();
	struct kdtls_rx *rx = &conn->rx;

	do {
		if (rx->skb)
			open_datagram(conn, true);
		if (older_expired(rx)) {
			kdtls_cipher_free(rx->older);
			rx->older = NULL;
		}
		cond_resched();
	} while (take_backlog(conn));
	memalloc_noio_restore(noio);
}

/* Takes a datagram's payload, in softirq context. */
void kdtls_rx_datagram(struct kdtls_conn *conn, struct sk_buff *skb)
{
	struct kdtls_rx *rx = &conn->rx;

	if (!kdtls_queue_input(conn, skb))
		return;
	take_datagram(rx, skb);
	if (!open_datagram(conn, false) || older_expired(rx) ||
	    take_backlog(conn))
		queue_work(kdtls_wq, &rx->work);
}

void kdtls_rx_init(struct kdtls_conn *conn)
{
	INIT_WORK(&conn->rx.work, rx_work);
}

/* Once the socket is keyed: opens what has been waiting, and all that follows. */
void kdtls_rx_start(struct kdtls_conn *conn)
{
	kdtls_queue_open(conn);
	queue_work(kdtls_wq, &conn->rx.work);
}

/* Once neither the work item nor a softirq can be running. */
void kdtls_rx_destroy(struct kdtls_conn *conn)
{
	struct kdtls_rx *rx = &conn->rx;

	if (rx->plain) {
		crypto_wait_req(rx->status, &rx->opener->wait);
		discard(rx);
	}
	kfree_skb(rx->skb);
	kdtls_cipher_free(rx->older);
	kdtls_cipher_free(rx->cipher);
}
