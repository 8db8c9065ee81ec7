/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A DTLS session: its keys, sequence numbers, replay windows and key updates.
 * It knows no socket. A front, such as the socket in conn.h, brings it
 * datagrams, takes the records that it has opened, and sends what it has sealed.
 *
 * session->lock guards keying, the sending cipher and struct kdtls_update. It is
 * never held while waiting for user memory or for buffer space. A front that
 * cannot sleep takes a reference to the sending cipher instead.
 *
 * struct kdtls_rx has no lock. The front lets one caller at a time own it.
 *
 * Work items run on kdtls_wq and start no I/O to get memory, since that I/O
 * could be a consumer's, waiting for session->lock.
 */
#ifndef _KDTLS_SESSION_H
#define _KDTLS_SESSION_H

#include <linux/scatterlist.h>
#include <linux/skbuff.h>
#include <linux/workqueue.h>

#include "record.h"
#include "stats.h"

struct kdtls_session;

/* A session needs these from its front. */
struct kdtls_front {
	/* Sends one of the session's own datagrams. session->lock is held. */
	void (*transmit)(struct kdtls_session *session, u8 *datagram,
			 unsigned int len);
	/*
	 * @skb has brought the newest record so far, under a Connection ID.
	 * Returns false to be called again where it may sleep.
	 */
	bool (*check_path)(struct kdtls_session *session,
			   const struct sk_buff *skb, bool may_sleep);
	/* Takes an RFC 9853 message, or returns false. session->lock is held. */
	bool (*path_message)(struct kdtls_session *session,
			     const struct sk_buff *skb, const u8 *body,
			     unsigned int len);
};

/* This is an opened record. */
struct kdtls_plain {
	struct list_head list;
	unsigned int truesize;
	unsigned int len;
	/* This points into @room, after space for the additional data. */
	u8 *text;
	u8 type; /* This is 0 until it is known. */
	bool in_page; /* It is a page fragment, and build_skb() can take it. */
	u8 room[];
};

static inline void kdtls_plain_free(struct kdtls_plain *plain)
{
	if (plain->in_page)
		skb_free_frag(plain);
	else
		kfree(plain);
}

struct kdtls_rx {
	struct kdtls_format format;
	struct kdtls_cipher *cipher; /* This is the newest epoch's. */
	struct kdtls_cipher *older; /* This is the previous epoch's, or NULL. */
	/* See KDTLS_HANDSHAKE_KEY. It may be NULL. */
	struct kdtls_cipher *handshake;
	/* This is in jiffies, and is valid once @cipher is in use. */
	unsigned long older_until;
	/* This counts the failed records since the last good one. */
	unsigned int misses;
	/* These data and alert records are for the front to take. */
	struct list_head opened;

	bool wants_pages; /* The front sets this if it makes packets of records. */

	/* Others may read these three. */
	atomic64_t epoch; /* This is the epoch of @cipher. */
	/* The last good record came at this time, in jiffies. */
	unsigned long heard_at;
	/* The peer has sent a close_notify or a fatal alert. */
	bool peer_closed;

	/*
	 * This is the number of the peer's close_notify. The epoch is 0 without
	 * one.
	 */
	u64 closed_epoch, closed_seq;

	/*
	 * This is the packet that is being opened. After GRO it holds several
	 * datagrams.
	 */
	struct sk_buff *skb;
	unsigned int offset; /* The next record starts here. */
	unsigned int end; /* The datagram that this record is in ends here. */
	/* One of that datagram's records had our Connection ID. */
	bool cid_seen;

	/* These describe the record that is being opened, if @plain is set. */
	struct kdtls_plain *plain;
	/* This is one of the three ciphers above. */
	struct kdtls_cipher *opener;
	struct kdtls_header header;
	/* This is the result of its decryption, which may be in progress. */
	int status;
	bool guessed; /* This is its second try; see guess_again(). */
	/* This has its header, and later its additional data. */
	u8 head[KDTLS_MAX_HEAD];
	struct scatterlist src[MAX_SKB_FRAGS + 2], dst;
};

struct kdtls_tx {
	struct kdtls_format format;
	struct kdtls_cipher *cipher;
	struct kdtls_draft draft; /* kdtls_seal() uses this. */
	/* This is the peer's limit on a record's content. */
	unsigned int max_len;
};

enum {
	KDTLS_WANT_UPDATE,
	KDTLS_WANT_PEER_UPDATE,
};

/*
 * This tracks updates of the sending key. One KeyUpdate is under way at a time.
 */
struct kdtls_update {
	struct delayed_work work;
	/* These atomic KDTLS_WANT_* bits describe the next update. */
	unsigned long wanted;
	bool pending; /* A KeyUpdate awaits its ACK. */
	bool request_peer; /* That KeyUpdate asks the peer for one in return. */
	u32 message_seq;
	/* This is the number of the first record that carried it. */
	u64 first_seq;
	/* This is in jiffies, and doubles with each try. */
	unsigned long timeout;
	unsigned long resend_at;
};

struct kdtls_flight {
	struct work_struct work;
	u8 *data; /* It may be NULL, and is fixed once the session is keyed. */
	unsigned int len;
	/* No answer is sent before this time. The owner of rx has it. */
	unsigned long next;
	unsigned long until; /* No answer is sent after this time. */
	bool cancelled;
};

struct kdtls_session {
	const struct kdtls_front *front;
	struct kdtls_stats __percpu *stats;
	struct mutex lock;
	bool keyed; /* Both directions have keys. */
	/* rx.cipher is set. This is for those who do not own @rx. */
	bool rx_keyed;
	struct kdtls_tx tx;
	struct kdtls_rx rx;
	struct kdtls_update update;
	struct kdtls_flight flight;
};

extern struct workqueue_struct *kdtls_wq;

/* Seeing this true makes the formats and ciphers visible too. */
static inline bool kdtls_is_keyed(const struct kdtls_session *session)
{
	return smp_load_acquire(&session->keyed);
}

/* A file calls only those that are listed after it. */

/* session.c */
void kdtls_session_init(struct kdtls_session *session,
			const struct kdtls_front *front,
			struct kdtls_stats __percpu *stats);
int kdtls_session_set_key(struct kdtls_session *session,
			  const struct kdtls_key *key, bool tx);
int kdtls_session_set_handshake_key(struct kdtls_session *session,
				    const struct kdtls_key *key);
void kdtls_session_stop(struct kdtls_session *session);
void kdtls_session_destroy(struct kdtls_session *session);

/* rx.c */
void kdtls_rx_take(struct kdtls_session *session, struct sk_buff *skb);
bool kdtls_rx_open(struct kdtls_session *session, bool may_sleep);
bool kdtls_rx_has_expired_keys(const struct kdtls_session *session);
void kdtls_rx_free_expired_keys(struct kdtls_session *session);
void kdtls_rx_destroy(struct kdtls_session *session);

/* control.c */
void kdtls_control_init(struct kdtls_session *session);
void kdtls_control_input(struct kdtls_session *session,
			 const struct kdtls_plain *plain);

/* flight.c */
void kdtls_flight_init(struct kdtls_session *session);
int kdtls_flight_set(struct kdtls_session *session, u8 *data, unsigned int len);
void kdtls_flight_start(struct kdtls_session *session);
void kdtls_flight_cancel(struct kdtls_session *session);
void kdtls_flight_repeated(struct kdtls_session *session);

/* seal.c */
void kdtls_schedule_update(struct kdtls_session *session, bool request_peer);
s64 kdtls_take_numbers(struct kdtls_session *session,
		       struct kdtls_cipher *cipher, u8 type,
		       unsigned int count);
struct kdtls_cipher *kdtls_sending_key_get(struct kdtls_session *session);
void kdtls_sending_key_put(struct kdtls_cipher *cipher);
int kdtls_seal(struct kdtls_session *session, u8 type, u8 *record,
	       unsigned int len, unsigned int record_len);
u8 *kdtls_seal_control(struct kdtls_session *session, u8 type,
		       const void *content, unsigned int len);
void kdtls_send_control(struct kdtls_session *session, u8 type,
			const void *content, unsigned int len);

#endif /* _KDTLS_SESSION_H */
