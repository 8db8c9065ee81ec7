/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One attached socket: the front of a session (session.h) that programs and
 * kernel consumers use.
 *
 * Attaching replaces the socket's proto_ops, so that every call on it comes
 * here, and makes it a UDP encapsulation socket, so that every datagram does.
 * Records are opened as they arrive: what poll() reports is authentic, and
 * acknowledgements and key updates work while nobody reads.
 *
 * Calls on the socket keep the connection alive; so does RCU, for arriving
 * datagrams. The locks, outermost first:
 *
 *   session.lock   see session.h. It also guards @unsent, @pending and @peer.
 *   queue.reader   taken by whoever removes something that a reader may be
 *                  copying. Never held together with session.lock.
 *   queue.lock     the lists and flags of struct kdtls_queue
 *
 * session.rx and struct kdtls_path belong to whoever set queue.busy.
 */
#ifndef _KDTLS_CONN_H
#define _KDTLS_CONN_H

#include <net/inet_sock.h>

#include "address.h"
#include "session.h"

/* Any value but zero turns encap_rcv on; tunnels in the kernel all use this. */
#define KDTLS_ENCAP_TYPE 1

struct kdtls_conn;

struct kdtls_queue {
	spinlock_t lock;
	struct mutex reader;
	/* This has the handshake's datagrams, and later the backlog. */
	struct sk_buff_head raw;
	struct sk_buff_head held; /* See KDTLS_HOLD. */
	struct list_head plain; /* These struct kdtls_plain wait for readers. */
	unsigned int raw_bytes; /* This counts the held datagrams too. */
	unsigned int held_bytes;
	unsigned int plain_bytes;
	bool opening; /* Datagrams now go to the session. */
	bool busy; /* Someone owns the session's rx at the moment. */
	bool closed;
};

/* This is the check of an address that the peer seems to have moved to. */
struct kdtls_path {
	union kdtls_address candidate; /* Its family is 0 if there is none. */
	u64 cookie;
	unsigned long next_challenge; /* This is in jiffies. */
};

/*
 * This is the upcall of KDTLS_START or of a listener. It lasts as long as the
 * socket.
 */
struct kdtls_pending {
	struct kdtls_request request;
	struct kdtls_conn *conn;
	struct delayed_work work;
	struct completion answered;
	int status;
	s32 peer_id;
};

/* A socket tells the listener that made it of these events. */
struct kdtls_parent {
	/* This runs in softirq context. Returns true if it has taken @skb. */
	bool (*divert)(struct kdtls_conn *conn, struct sk_buff *skb);
	/* The daemon has read the request. This must not wait. */
	void (*taken)(struct kdtls_conn *conn);
	void (*concluded)(struct kdtls_conn *conn);
	void (*released)(struct kdtls_conn *conn);
};

/*
 * A tap is kernel code that takes a socket's records before any reader can. See
 * tap.c.
 */
struct kdtls_tap {
	/*
	 * Removes what it wants from the list of struct kdtls_plain. @dsfield is
	 * from the IP header that brought them. Bottom halves are off.
	 */
	void (*receive)(struct kdtls_tap *tap, struct list_head *opened,
			u8 dsfield);
	/*
	 * The upcall is over, or the socket has failed or closed. It can be
	 * called in any context.
	 */
	void (*changed)(struct kdtls_tap *tap);
};

struct kdtls_conn {
	refcount_t refs; /* The socket has one, and so has a tap's owner. */
	struct sock *sk;
	/* Our operations have replaced these. */
	const struct proto_ops *udp_ops;
	const struct kdtls_parent *parent; /* It may be NULL. */
	/* This is the parent's pointer, or the one for kdtls_context(). */
	void *context;
	/* This positive number says why the module ended it, or is 0. */
	int error;
	bool failed_upcall; /* It ended before the caller could use it. */
	bool awaited; /* @pending has no result yet. */
	bool refused; /* ICMP reported a closed port while @awaited was set. */
	bool send_shut;
	bool coalesce; /* This is the option UDP_GRO. */
	u16 segment; /* This is the option UDP_SEGMENT. */
	/* input.c has replaced this callback. */
	void (*data_ready)(struct sock *sk);

	struct kdtls_session session;
	struct kdtls_queue queue;
	struct work_struct rx_work;
	/* These are the session's own datagrams; see tx.c. */
	struct sk_buff_head unsent;
	struct delayed_work unsent_work;
	unsigned long idle_timeout, idle_since; /* This is in jiffies. */
	struct delayed_work idle_work;
	struct kdtls_pending *pending;
	struct kdtls_peer *peer;
	s32 peer_id;

	struct kdtls_tap __rcu *tap;
	/* tap.c has replaced this callback. */
	void (*error_report)(struct sock *sk);
	/* If there is a tap, this is from the packet that session.rx has. */
	u8 dsfield;
	atomic_t *counted_in; /* See kdtls_conn_count_in(). It may be NULL. */

	struct sock *via; /* See KDTLS_MIGRATE. It may be NULL. */
	struct hlist_node route;
	struct kdtls_path path;
	struct rcu_work free_work;
};

static inline struct kdtls_conn *kdtls_conn_from(struct kdtls_session *session)
{
	return container_of(session, struct kdtls_conn, session);
}

/*
 * Returns why the socket is FAILED, or 0. SOCK_DESTROY tells no module: it sets
 * sk_err, wakes the readers, and then takes the socket's port away for good.
 */
static inline int kdtls_conn_error(const struct kdtls_conn *conn)
{
	int error = smp_load_acquire(&conn->error);

	if (likely(!error) &&
	    unlikely(!READ_ONCE(inet_sk(conn->sk)->inet_num) ||
		     READ_ONCE(conn->sk->sk_err) == ECONNABORTED))
		return ECONNABORTED;
	return error;
}

/* Returns whether unmarked I/O is allowed: 0, or the error for it. */
static inline int kdtls_check_ready(const struct kdtls_conn *conn)
{
	int error;

	if (unlikely(smp_load_acquire(&conn->awaited) ||
		     !kdtls_is_keyed(&conn->session)))
		return -ENOTCONN;
	error = kdtls_conn_error(conn);
	if (unlikely(error) && READ_ONCE(conn->failed_upcall))
		return -ENOTCONN;
	return -error;
}

/*
 * A file calls only those that are listed after it, and the session's. Above
 * them all are sockopt.c and the listener.
 */

/* sockopt.c */
int kdtls_sockopt_init(void);
void kdtls_sockopt_exit(void);

/* upcall.c */
int kdtls_upcall(struct socket *sock, struct kdtls_upcall *request);
int kdtls_request_prepare(struct kdtls_request *request);
int kdtls_upcall_start(struct socket *sock,
		       const struct kdtls_request *request);
int kdtls_upcall_submit(struct kdtls_conn *conn,
			const struct kdtls_request *request);

/* socket.c, which also has the functions of kdtls.h */
bool kdtls_udp_is_free(struct sock *sk);
int kdtls_attach_child(struct socket *sock, const struct kdtls_parent *parent,
		       void *context);

/* ops.c */
void kdtls_ops_install(struct kdtls_conn *conn, struct socket *sock);
struct kdtls_conn *kdtls_conn_of(const struct socket *sock);

/* conn.c */
struct kdtls_conn *kdtls_conn_new(struct sock *sk,
				  const struct kdtls_parent *parent,
				  void *context);
int kdtls_conn_set_key(struct kdtls_conn *conn, const struct kdtls_key *key,
		       bool tx);
void kdtls_conn_set_idle_timeout(struct kdtls_conn *conn, unsigned int ms);
void kdtls_conn_fail(struct kdtls_conn *conn, int error);
void kdtls_conn_end(struct kdtls_conn *conn, int error);
void kdtls_conn_count_in(struct kdtls_conn *conn, atomic_t *sockets);
void kdtls_conn_put(struct kdtls_conn *conn);
void kdtls_detach(struct sock *sk);

/* router.c */
int kdtls_router_join(struct kdtls_conn *conn, struct sock *via);
void kdtls_router_leave(struct kdtls_conn *conn);

/* input.c */
void kdtls_input_init(struct kdtls_conn *conn);
void kdtls_input_start(struct kdtls_conn *conn);
void kdtls_input_take_batches(struct kdtls_conn *conn);
void kdtls_input_stop(struct kdtls_conn *conn);
bool kdtls_settle(struct sk_buff *skb);
struct sk_buff *kdtls_udp_dequeue(struct sock *sk);
void kdtls_input_udp(struct kdtls_conn *conn, struct sk_buff *skb);
void kdtls_input_settled(struct kdtls_conn *conn, struct sk_buff *skb);

/* tap.c */
int kdtls_tap_set(struct kdtls_conn *conn, struct kdtls_tap *tap);
void kdtls_tap_clear(struct kdtls_conn *conn);
void kdtls_tap_catch_up(struct kdtls_conn *conn);
void kdtls_tap_notify(struct kdtls_conn *conn);

/* path.c */
bool kdtls_path_check(struct kdtls_session *session, const struct sk_buff *skb,
		      bool may_sleep);
bool kdtls_path_message(struct kdtls_session *session,
			const struct sk_buff *skb, const u8 *body,
			unsigned int len);

/* read.c */
int kdtls_recvmsg(struct kdtls_conn *conn, struct msghdr *msg, size_t len,
		  int flags);
int kdtls_next_len(struct kdtls_conn *conn);

/* tx.c */
void kdtls_tx_init(struct kdtls_conn *conn);
void kdtls_transmit(struct kdtls_session *session, u8 *datagram,
		    unsigned int len);
int kdtls_sendmsg(struct kdtls_conn *conn, struct msghdr *msg, size_t len);

/* mtu.c */
int kdtls_max_payload(struct kdtls_conn *conn);
bool kdtls_may_fragment(struct sock *sk);

/* queue.c */
void kdtls_queue_init(struct kdtls_conn *conn);
void kdtls_queue_close(struct kdtls_conn *conn);
void kdtls_queue_destroy(struct kdtls_conn *conn);
bool kdtls_queue_input(struct kdtls_conn *conn, struct sk_buff *skb);
void kdtls_queue_adopt(struct kdtls_conn *conn, struct sk_buff_head *early);
int kdtls_queue_hold(struct kdtls_conn *conn);
void kdtls_queue_open(struct kdtls_conn *conn);
struct sk_buff *kdtls_queue_next(struct kdtls_conn *conn);
void kdtls_queue_deliver(struct kdtls_conn *conn, struct list_head *opened);
struct sk_buff *kdtls_queue_peek_raw(struct kdtls_conn *conn);
struct kdtls_plain *kdtls_queue_peek_plain(struct kdtls_conn *conn,
					   struct kdtls_plain *after);
void kdtls_queue_drop_raw(struct kdtls_conn *conn, struct sk_buff *skb);
void kdtls_queue_drop_plain(struct kdtls_conn *conn, struct kdtls_plain *last);
void kdtls_queue_take_plain(struct kdtls_conn *conn, struct list_head *list);
bool kdtls_queue_readable(const struct kdtls_conn *conn);
void kdtls_wake_readers(struct kdtls_conn *conn);

#endif /* _KDTLS_CONN_H */
