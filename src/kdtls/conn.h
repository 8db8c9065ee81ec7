/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One attached socket, and what the module's files offer each other.
 *
 * Attaching replaces the socket's proto_ops, so that every call on it comes
 * here, and makes it a UDP encapsulation socket, so that every datagram does.
 * Records are opened as they arrive: what poll() reports is authentic, and
 * acknowledgements and key updates work while nobody reads.
 *
 * Calls on the socket keep the connection alive; so does RCU, for arriving
 * datagrams. The locks, outermost first:
 *
 *   conn->lock     keying, the sending cipher and struct kdtls_update. Never
 *                  held while waiting for user memory or for buffer space.
 *   queue.reader   taken by whoever removes something that a reader may be
 *                  copying. Never held together with conn->lock.
 *   queue.lock     the lists and flags of struct kdtls_queue
 *
 * struct kdtls_rx has no lock. It belongs to whoever set queue.busy.
 *
 * Work items run on kdtls_wq and start no I/O to get memory, since that I/O
 * could be a consumer's, waiting for conn->lock.
 */
#ifndef _KDTLS_CONN_H
#define _KDTLS_CONN_H

#include <linux/scatterlist.h>
#include <linux/skbuff.h>
#include <linux/workqueue.h>
#include <net/sock.h>

#include "record.h"
#include "stats.h"

/* An opened record. */
struct kdtls_plain {
	struct list_head list;
	unsigned int truesize;
	unsigned int len;
	u8 *text; /* within @room, after space for the additional data */
	u8 type; /* 0 until it is known */
	u8 room[];
};

struct kdtls_queue {
	spinlock_t lock;
	struct mutex reader;
	struct sk_buff_head raw; /* handshake traffic; later, the backlog */
	struct sk_buff_head held; /* see KDTLS_HOLD */
	struct list_head plain; /* of struct kdtls_plain, for readers */
	unsigned int raw_bytes; /* held ones too */
	unsigned int held_bytes;
	unsigned int plain_bytes;
	bool opening; /* datagrams go to the record layer */
	bool busy; /* and someone is there */
	bool closed;
};

struct kdtls_rx {
	struct kdtls_format format;
	struct kdtls_cipher *cipher; /* the newest epoch */
	struct kdtls_cipher *older; /* the one before, or NULL */
	unsigned long older_until; /* jiffies; valid once @cipher is in use */
	atomic64_t epoch; /* of @cipher, for others to read */
	unsigned int misses; /* failed records since the last good one */
	struct work_struct work;

	/* The datagram in hand. */
	struct sk_buff *skb;
	unsigned int offset; /* of its next record */
	bool cid_seen; /* one of its records had our Connection ID */

	/* The record in hand, if @plain is set. */
	struct kdtls_plain *plain;
	struct kdtls_cipher *opener; /* @cipher or @older */
	struct kdtls_header header;
	int status; /* of its decryption, which may be in progress */
	bool guessed; /* this is its second try; see guess_again() */
	u8 head[KDTLS_MAX_HEAD]; /* its header, then its additional data */
	struct scatterlist src[MAX_SKB_FRAGS + 2], dst;
};

struct kdtls_tx {
	struct kdtls_format format;
	struct kdtls_cipher *cipher;
	unsigned int max_len; /* the peer's limit on content */
};

enum {
	KDTLS_WANT_UPDATE,
	KDTLS_WANT_PEER_UPDATE,
};

/* Updating the sending key. One KeyUpdate is under way at a time. */
struct kdtls_update {
	struct delayed_work work;
	unsigned long wanted; /* atomic KDTLS_WANT_* bits: the next update */
	bool pending; /* a KeyUpdate awaits its ACK */
	bool request_peer; /* and asks the peer for one in return */
	u32 message_seq;
	u64 first_seq; /* of the first record that carried the KeyUpdate */
	unsigned long timeout; /* jiffies; doubles with each try */
	unsigned long resend_at;
};

struct kdtls_flight {
	struct work_struct work;
	u8 *data; /* or NULL; fixed once keyed */
	unsigned int len;
	unsigned long next; /* the earliest answer; conn->rx's owner has it */
	unsigned long until; /* the latest */
};

struct kdtls_conn {
	struct sock *sk;
	const struct proto_ops *udp_ops; /* those that ours replaced */
	struct kdtls_stats __percpu *stats;
	void *context; /* a kernel consumer's; see kdtls_context() */
	struct mutex lock;
	u32 state; /* KDTLS_STATE_* */
	bool rx_keyed; /* rx.cipher is set; for those who do not own @rx */
	struct kdtls_tx tx;
	struct kdtls_rx rx;
	struct kdtls_queue queue;
	struct kdtls_update update;
	struct kdtls_flight flight;
	struct rcu_work free_work;
};

extern struct workqueue_struct *kdtls_wq;

/* Seeing KEYED makes the formats and ciphers visible too. */
static inline u32 kdtls_state(const struct kdtls_conn *conn)
{
	return smp_load_acquire(&conn->state);
}

/*
 * A file calls only those that are listed after it. socket.c, whose functions
 * are in kdtls.h, comes between upcall.c and keys.c.
 */

/* sockopt.c */
int kdtls_sockopt_init(void);
void kdtls_sockopt_exit(void);

/* upcall.c */
int kdtls_upcall(struct socket *sock, struct kdtls_upcall *request);

/* keys.c */
int kdtls_key_install(struct kdtls_conn *conn, const struct kdtls_key *key,
		      bool tx);

/* ops.c */
void kdtls_ops_install(struct kdtls_conn *conn, struct socket *sock);
struct kdtls_conn *kdtls_conn_of(const struct socket *sock);

/* conn.c */
struct kdtls_conn *kdtls_conn_new(struct sock *sk, void *context);
void kdtls_fail(struct kdtls_conn *conn);
void kdtls_detach(struct sock *sk);

/* read.c */
int kdtls_recvmsg(struct kdtls_conn *conn, struct msghdr *msg, size_t len,
		  int flags);
int kdtls_next_len(struct kdtls_conn *conn);

/* rx.c */
void kdtls_rx_init(struct kdtls_conn *conn);
void kdtls_rx_start(struct kdtls_conn *conn);
void kdtls_rx_datagram(struct kdtls_conn *conn, struct sk_buff *skb);
void kdtls_rx_destroy(struct kdtls_conn *conn);

/* control.c */
void kdtls_control_init(struct kdtls_conn *conn);
void kdtls_control_input(struct kdtls_conn *conn,
			 const struct kdtls_plain *plain);

/* flight.c */
void kdtls_flight_init(struct kdtls_conn *conn);
int kdtls_flight_set(struct kdtls_conn *conn, u8 *data, unsigned int len);
void kdtls_flight_start(struct kdtls_conn *conn);
void kdtls_flight_repeated(struct kdtls_conn *conn);

/* tx.c */
int kdtls_sendmsg(struct kdtls_conn *conn, struct msghdr *msg, size_t len);
int kdtls_send_control(struct kdtls_conn *conn, u8 type, const u8 *content,
		       unsigned int len);
void kdtls_schedule_update(struct kdtls_conn *conn, bool request_peer);

/* mtu.c */
int kdtls_max_payload(struct kdtls_conn *conn);

/* queue.c */
void kdtls_queue_init(struct kdtls_conn *conn);
void kdtls_queue_close(struct kdtls_conn *conn);
void kdtls_queue_destroy(struct kdtls_conn *conn);
bool kdtls_queue_input(struct kdtls_conn *conn, struct sk_buff *skb);
void kdtls_queue_adopt(struct kdtls_conn *conn, struct sk_buff_head *early);
int kdtls_queue_hold(struct kdtls_conn *conn);
void kdtls_queue_open(struct kdtls_conn *conn);
struct sk_buff *kdtls_queue_next(struct kdtls_conn *conn);
bool kdtls_queue_deliver(struct kdtls_conn *conn, struct kdtls_plain *plain);
struct sk_buff *kdtls_queue_peek_raw(struct kdtls_conn *conn);
struct kdtls_plain *kdtls_queue_peek_plain(struct kdtls_conn *conn);
void kdtls_queue_drop_raw(struct kdtls_conn *conn, struct sk_buff *skb);
void kdtls_queue_drop_plain(struct kdtls_conn *conn, struct kdtls_plain *plain);
bool kdtls_queue_readable(const struct kdtls_conn *conn);
struct kdtls_plain *kdtls_plain_new(unsigned int aad_len, unsigned int len,
				    gfp_t gfp);
void kdtls_plain_free(struct kdtls_plain *plain);
void kdtls_count_drop(struct kdtls_conn *conn);

#endif /* _KDTLS_CONN_H */
