/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A listener: one UDP port for many peers.
 *
 * The module parses no handshake message, and only the daemon's library can make
 * a cookie. So ClientHellos wait in one queue, which SO_RCVBUF bounds. While any
 * wait, the daemon has one request to greet them, on a socket of no other use.
 * It keeps nothing about a sender, and admits one whose cookie has returned.
 *
 * An admitted peer gets a child: a connected socket on the listener's port, with
 * an upcall of its own. A child passes ClientHellos back to the listener, so a
 * peer that restarts is greeted like any other. Its old child and its new one are
 * then rivals, and both see its datagrams. The old one ends only when the new
 * handshake has succeeded.
 *
 * The kernel queues few requests for the daemon, and TCP shares that queue. A
 * listener has at most two there: the greeter's, and one child's.
 *
 * listener->lock comes before the locks of any child.
 */
#ifndef _KDTLS_LISTENER_H
#define _KDTLS_LISTENER_H

#include <linux/hashtable.h>
#include <linux/kref.h>
#include <linux/siphash.h>

#include "conn.h"

struct kdtls_endpoints {
	union kdtls_address peer, local;
} __aligned(SIPHASH_ALIGNMENT);

/*
 * This is for a listener on a kernel socket. Its children are kernel sockets
 * too.
 */
struct kdtls_acceptor {
	struct work_struct *work; /* This is queued when a child is ready. */
	atomic_t *sockets; /* See kdtls_conn_count_in(). */
};

struct kdtls_listener {
	/* The socket has one reference, and so has each child. */
	struct kref kref;
	struct sock *sk;
	/* Our operations have replaced these. */
	const struct proto_ops *udp_ops;
	struct kdtls_stats __percpu *stats;
	/* These are the credentials of whoever called KDTLS_LISTEN. */
	const struct cred *cred;
	struct kdtls_request request;
	/* This is all zero for a program's listener. */
	struct kdtls_acceptor acceptor;
	struct delayed_work work; /* This makes the greeter and the children. */
	struct rcu_head rcu;

	/* The lock of this queue also guards the two fields below it. */
	struct sk_buff_head hellos;
	unsigned int hello_bytes;
	bool closed;

	/* The daemon has yet to read this child's request. */
	struct kdtls_child *untaken;

	struct mutex lock; /* This guards the rest, and the children. */
	struct kdtls_child *greeter;
	/* This positive number says why the last handshake failed, or is 0. */
	int error;
	/* If this is not 0, no request is made before then. It is in jiffies. */
	unsigned long retry_at;
	/*
	 * These describe the hello that the greeter has read, and whether it is
	 * unanswered.
	 */
	struct kdtls_endpoints in_hand;
	bool may_answer;
	/* These are children that have no socket yet. */
	struct list_head admitted;
	struct list_head ready; /* These are children for KDTLS_ACCEPT. */
	/* This counts the children on both lists, and those in between. */
	unsigned int unaccepted;
	siphash_key_t hash_key;
	DECLARE_HASHTABLE(children, 10);
};

/* A file calls only those that are listed after it, and those of conn.h. */

/* listener.c */
int kdtls_listen(struct socket *sock, const struct kdtls_request *request,
		 const struct kdtls_acceptor *acceptor);
struct kdtls_listener *kdtls_listener_of(const struct socket *sock);

/* backlog.c */
void kdtls_backlog_init(struct kdtls_listener *listener);
void kdtls_backlog_close(struct kdtls_listener *listener);
struct file *kdtls_backlog_take(struct kdtls_listener *listener);
int kdtls_backlog_accept(struct kdtls_listener *listener,
			 int __user *descriptor);
int kdtls_greeter_next(struct kdtls_conn *conn,
		       struct kdtls_hello __user *hello);
int kdtls_greeter_reply(struct kdtls_conn *conn, u8 *data, unsigned int len);
int kdtls_greeter_admit(struct kdtls_conn *conn, u8 *data, unsigned int len);

/* hellos.c */
bool kdtls_is_hello(const struct sk_buff *skb);
void kdtls_hellos_add(struct kdtls_listener *listener, struct sk_buff *skb);
struct sk_buff *kdtls_hellos_take(struct kdtls_listener *listener);
void kdtls_hellos_purge(struct kdtls_listener *listener);
int kdtls_hello_copy(struct kdtls_hello __user *to, const struct sk_buff *skb,
		     const struct kdtls_endpoints *ends);

#endif /* _KDTLS_LISTENER_H */
