// SPDX-License-Identifier: GPL-2.0-or-later
/* This says how much content fits a record on the path to the peer. */

#include <linux/ip.h>
#include <linux/udp.h>
#include <net/dst.h>
#include <net/inet_sock.h>
#include <net/ipv6.h>

#include "conn.h"
#include "xmit.h"

/* This is what IPv4 must be able to reassemble, less its longest headers. */
#define SAFE_ROOM (576 - 60 - 8)

/*
 * The caller holds the RCU read lock. sk_dst_check() would take a reference,
 * for every send.
 */
static struct dst_entry *cached_route(struct sock *sk)
{
	struct dst_entry *dst = rcu_dereference(sk->sk_dst_cache);
	u32 cookie = 0;

#if IS_ENABLED(CONFIG_IPV6)
	if (sk->sk_family == AF_INET6)
		cookie = inet6_sk(sk)->dst_cookie;
#endif
	return dst ? dst_check(dst, cookie) : NULL;
}

static int ip_header_len(struct sock *sk, const struct dst_entry *dst)
{
	const struct ip_options_rcu *opt4 =
		rcu_dereference(inet_sk(sk)->inet_opt);

#if IS_ENABLED(CONFIG_IPV6)
	if (dst->ops->family == AF_INET6) {
		const struct ipv6_txoptions *opt =
			rcu_dereference(inet6_sk(sk)->opt);

		return sizeof(struct ipv6hdr) +
		       (opt ? opt->opt_flen + opt->opt_nflen : 0);
	}
#endif
	return sizeof(struct iphdr) + (opt4 ? opt4->opt.optlen : 0);
}

/* IPv4 and IPv6 give the values of this setting the same numbers. */
static int mtu_discovery(struct sock *sk)
{
#if IS_ENABLED(CONFIG_IPV6)
	if (kdtls_is_ipv6(sk))
		return READ_ONCE(inet6_sk(sk)->pmtudisc);
#endif
	return READ_ONCE(inet_sk(sk)->pmtudisc);
}

/*
 * Returns whether the program has asked IP to split what is too large for the
 * path.
 */
bool kdtls_may_fragment(struct sock *sk)
{
	return mtu_discovery(sk) == IP_PMTUDISC_DONT ||
	       mtu_discovery(sk) == IP_PMTUDISC_OMIT;
}

/* From IP_PMTUDISC_PROBE on, UDP ignores what ICMP has said about the path. */
static unsigned int route_mtu(struct sock *sk, const struct dst_entry *dst)
{
	if (unlikely(mtu_discovery(sk) >= IP_PMTUDISC_PROBE))
		return min_t(unsigned int, READ_ONCE(READ_ONCE(dst->dev)->mtu),
			     U16_MAX);
	return dst_mtu(dst);
}

/*
 * Returns the largest UDP payload on the socket's cached route, or 0 if that is
 * stale.
 */
static int cached_room(struct sock *sk)
{
	struct dst_entry *dst;
	int room = 0;

	rcu_read_lock();
	dst = cached_route(sk);
	if (dst) {
		room = route_mtu(sk, dst) - sizeof(struct udphdr);
		room = max(room - ip_header_len(sk, dst), 1);
	}
	rcu_read_unlock();
	return room;
}

/*
 * Returns the size, or an error if there is no route or no room. It may sleep.
 */
int kdtls_max_payload(struct kdtls_conn *conn)
{
	int room = cached_room(conn->sk);

	if (unlikely(!room)) {
		/* A probe looks the route up and caches it, but sends nothing. */
		int err = kdtls_send_raw(conn->sk, NULL, 0,
					 MSG_PROBE | MSG_DONTWAIT);

		if (err < 0)
			return err;
		room = cached_room(conn->sk) ?: SAFE_ROOM;
	}
	room -= kdtls_overhead(&conn->session.tx.format);
	if (room <= 0)
		return -EMSGSIZE;
	return min_t(int, room, READ_ONCE(conn->session.tx.max_len));
}
