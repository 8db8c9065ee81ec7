// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This is KDTLS_MIGRATE. UDP gives a datagram from a new address to the
 * program's unconnected socket. We look at what arrives there, take out what
 * has a known Connection ID, and leave the rest to the program.
 */

#include <linux/hashtable.h>
#include <net/udp_tunnel.h>

#include "conn.h"

#define UNIFIED_WITH_CID_MASK 0xf0
#define UNIFIED_WITH_CID 0x30

/* This is an unconnected socket, and how many connections have named it. */
struct router {
	struct list_head list;
	struct sock *sk;
	unsigned int users;
};

static DEFINE_MUTEX(routers_lock);
static LIST_HEAD(routers);
static DEFINE_HASHTABLE(routes, 10);

/* The header does not say how long an ID is, so only its first byte is used. */
static unsigned long route_key(const struct sock *via, const u8 *cid)
{
	return (unsigned long)via + cid[0];
}

/* Returns 1 to leave the datagram to UDP. */
static int route(struct sock *sk, struct sk_buff *skb)
{
	u8 room[1 + U8_MAX];
	unsigned int len = min_t(unsigned int, skb->len - sizeof(struct udphdr),
				 sizeof(room));
	const u8 *head = skb_header_pointer(skb, sizeof(struct udphdr), len,
					    room);
	struct kdtls_conn *conn;

	if (!head || len < 2 ||
	    (head[0] & UNIFIED_WITH_CID_MASK) != UNIFIED_WITH_CID)
		return 1;
	hash_for_each_possible_rcu(routes, conn, route,
				   route_key(sk, head + 1)) {
		const struct kdtls_format *format = &conn->session.rx.format;

		if (conn->via == sk && format->cid_len < len &&
		    !memcmp(head + 1, format->cid, format->cid_len) &&
		    !kdtls_conn_error(conn)) {
			kdtls_input_udp(conn, skb);
			return 0;
		}
	}
	return 1;
}

static struct router *find_router(const struct sock *sk)
{
	struct router *router;

	list_for_each_entry(router, &routers, list)
		if (router->sk == sk)
			return router;
	return NULL;
}

static struct router *router_new(struct sock *sk)
{
	struct router *router = kzalloc(sizeof(*router), GFP_KERNEL_ACCOUNT);
	bool is_free;

	if (!router)
		return ERR_PTR(-ENOMEM);
	lock_sock(sk);
	is_free = !sk->sk_user_data && !READ_ONCE(udp_sk(sk)->encap_type);
	if (is_free) {
		WRITE_ONCE(udp_sk(sk)->encap_rcv, route);
		WRITE_ONCE(udp_sk(sk)->encap_type, KDTLS_ENCAP_TYPE);
	}
	release_sock(sk);
	if (!is_free) {
		kfree(router);
		return ERR_PTR(-EBUSY);
	}
	udp_tunnel_encap_enable(sk);
	sock_hold(sk);
	router->sk = sk;
	list_add(&router->list, &routers);
	return router;
}

static void router_free(struct router *router)
{
	struct sock *sk = router->sk;

	/* The program may have set another encapsulation since. */
	lock_sock(sk);
	if (udp_sk(sk)->encap_rcv == route) {
		WRITE_ONCE(udp_sk(sk)->encap_type, 0);
		WRITE_ONCE(udp_sk(sk)->encap_rcv, NULL);
	}
	release_sock(sk);
	sock_put(sk);
	list_del(&router->list);
	kfree(router);
}

int kdtls_router_join(struct kdtls_conn *conn, struct sock *via)
{
	const struct kdtls_format *format = &conn->session.rx.format;
	struct router *router = ERR_PTR(-EBUSY);
	struct sock *sk = conn->sk;

	if (!format->cid_len || !sk_is_udp(via) ||
	    via->sk_family != sk->sk_family || via->sk_num != sk->sk_num ||
	    !net_eq(sock_net(via), sock_net(sk)))
		return -EINVAL;
	mutex_lock(&routers_lock);
	if (!conn->via)
		router = find_router(via) ?: router_new(via);
	if (!IS_ERR(router)) {
		router->users++;
		WRITE_ONCE(conn->via, via);
		hash_add_rcu(routes, &conn->route, route_key(via, format->cid));
	}
	mutex_unlock(&routers_lock);
	return PTR_ERR_OR_ZERO(router);
}

void kdtls_router_leave(struct kdtls_conn *conn)
{
	struct router *router;

	if (!conn->via)
		return;
	mutex_lock(&routers_lock);
	hash_del_rcu(&conn->route);
	router = find_router(conn->via);
	if (!--router->users)
		router_free(router);
	mutex_unlock(&routers_lock);
}
