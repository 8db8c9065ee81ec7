/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One attached socket.
 *
 * Attaching replaces the socket's proto_ops, so that every call on it comes
 * here, and makes it a UDP encapsulation socket, so that every datagram does.
 * Records are opened as they arrive: what poll() reports is authentic, and
 * acknowledgements and key updates work while nobody reads.
 *
 * Calls on the socket keep the connection alive; so does RCU, for arriving
 * datagrams. The locks, outermost first:
 *
 *   conn->lock     keying, the sending cipher and struct kdtls_control. Never
 *                  held while waiting for user memory or for buffer space.
 *   queue.reader   taken by whoever removes something that a reader may be
 *                  copying. Never held together with conn->lock.
 *   queue.lock     the lists and flags of struct kdtls_queue
 *
 * struct kdtls_rx has no lock. It belongs to whoever set queue.busy.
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
	u8 type;
	u8 room[];
};

struct kdtls_queue {
	spinlock_t lock;
	struct mutex reader;
	struct sk_buff_head raw; /* handshake traffic; later, the backlog */
	struct sk_buff_head held;
	struct list_head plain;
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
	bool cid_seen;

	/* The record in hand, if @plain is set. */
	struct kdtls_plain *plain;
	struct kdtls_cipher *opener;
	struct kdtls_header header;
	int status;
	bool guessed;
	u8 head[KDTLS_MAX_HEAD];
	struct scatterlist src[MAX_SKB_FRAGS + 2], dst;
};

struct kdtls_tx {
	struct kdtls_format format;
	struct kdtls_cipher *cipher;
	unsigned int max_len; /* the peer's limit on content */
};

struct kdtls_control {
	struct delayed_work update_work;
	unsigned long wanted; /* atomic bits: an update that has yet to start */
	bool updating; /* a KeyUpdate awaits its ACK */
	bool request_peer;
	u32 message_seq;
	u64 first_seq; /* of the first record that carried the KeyUpdate */
	unsigned long timeout;
	unsigned long resend_at;

	struct work_struct flight_work;
	u8 *flight; /* fixed once keyed */
	unsigned int flight_len;
	unsigned long flight_until;
	unsigned long flight_next; /* belongs to the receiver */
};

struct kdtls_conn {
	struct sock *sk;
	const struct proto_ops *udp_ops;
	struct kdtls_stats __percpu *stats;
	void *context;
	struct mutex lock;
	u32 state; /* KDTLS_STATE_* */
	bool rx_keyed;
	struct kdtls_tx tx;
	struct kdtls_rx rx;
	struct kdtls_queue queue;
	struct kdtls_control control;
	struct rcu_work free_work;
};

extern struct workqueue_struct *kdtls_wq;

/* Seeing KEYED makes the formats and ciphers visible too. */
static inline u32 kdtls_state(const struct kdtls_conn *conn)
{
	return smp_load_acquire(&conn->state);
}

/* ops.c */
void kdtls_ops_install(struct kdtls_conn *conn, struct socket *sock);
struct kdtls_conn *kdtls_conn_of(const struct socket *sock);

/* socket.c */
void kdtls_detach(struct sock *sk);
void kdtls_fail(struct kdtls_conn *conn);

/* sockopt.c */
int kdtls_sockopt_init(void);
void kdtls_sockopt_exit(void);

/* upcall.c */
int kdtls_upcall(struct socket *sock, struct kdtls_upcall *request);

/* mtu.c */
int kdtls_max_payload(struct kdtls_conn *conn);

/* tx.c */
int kdtls_sendmsg(struct kdtls_conn *conn, struct msghdr *msg, size_t len);
int kdtls_send_control(struct kdtls_conn *conn, u8 type, const u8 *content,
		       unsigned int len);

/* rx.c */
void kdtls_rx_init(struct kdtls_conn *conn);
void kdtls_rx_start(struct kdtls_conn *conn);
void kdtls_rx_datagram(struct kdtls_conn *conn, struct sk_buff *skb);
void kdtls_rx_destroy(struct kdtls_conn *conn);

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
void kdtls_overflow(struct kdtls_conn *conn);

/* read.c */
int kdtls_recvmsg(struct kdtls_conn *conn, struct msghdr *msg, size_t len,
		  int flags);
int kdtls_next_len(struct kdtls_conn *conn);

/* control.c */
void kdtls_control_init(struct kdtls_conn *conn);
void kdtls_control_start(struct kdtls_conn *conn);
void kdtls_control_stop(struct kdtls_conn *conn);
void kdtls_control_input(struct kdtls_conn *conn,
			 const struct kdtls_plain *plain);
void kdtls_update_keys(struct kdtls_conn *conn, bool request_peer);
void kdtls_flight_repeated(struct kdtls_conn *conn);

#endif /* _KDTLS_CONN_H */
