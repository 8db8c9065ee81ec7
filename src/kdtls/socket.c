// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Attaching to a socket and letting go of it.
 *
 * The operations below are a closed list: whatever UDP can do that is not named
 * here, such as sockmap's reads or SO_PEEK_OFF, an attached socket cannot.
 */

#include <asm/ioctls.h>
#include <linux/filter.h>
#include <net/inet_common.h>
#include <net/udp_tunnel.h>

#include "conn.h"
#include "kdtls.h"

/* Any value but zero turns encap_rcv on; tunnels in the kernel all use this. */
#define ENCAP_TYPE 1

/* For callers that hold the socket open or are closing it, and need no RCU. */
static struct kdtls_conn *conn_of_sk(const struct sock *sk)
{
	return READ_ONCE(sk->sk_user_data);
}

static struct kdtls_conn *conn_of(const struct socket *sock)
{
	return conn_of_sk(sock->sk);
}

void *kdtls_context(const struct sock *sk)
{
	struct kdtls_conn *conn;
	void *context;

	rcu_read_lock();
	conn = rcu_dereference_sk_user_data(sk);
	context = conn ? conn->context : NULL;
	rcu_read_unlock();
	return context;
}
EXPORT_SYMBOL_GPL(kdtls_context);

/* Cuts a datagram loose from its path here, so that it can wait in a queue. */
static bool settle(struct sk_buff *skb)
{
	skb_orphan(skb);
	skb_dst_drop(skb);
	skb->dev = NULL;
	/* rx.src has room for page fragments only. */
	return !skb_has_frag_list(skb) || !skb_linearize(skb);
}

static int encap_rcv(struct sock *sk, struct sk_buff *skb)
{
	struct kdtls_conn *conn = rcu_dereference_sk_user_data(sk);

	/* SOCK_DESTROY disconnects the socket, which may keep its port. */
	if (READ_ONCE(sk->sk_state) != TCP_ESTABLISHED)
		conn = NULL;
	/* UDP calls us before the socket's filter and the security modules. */
	if (conn && !sk_filter(sk, skb) &&
	    pskb_pull(skb, sizeof(struct udphdr)) && settle(skb))
		kdtls_rx_datagram(conn, skb);
	else
		kfree_skb(skb);
	return 0;
}

/*
 * A refused port ends a handshake early. Once there are keys, ICMP can lower
 * the path MTU but, being unauthenticated, fails no call.
 */
static void encap_err_rcv(struct sock *sk, struct sk_buff *skb, int err,
			  __be16 port, u32 info, u8 *payload)
{
	struct kdtls_conn *conn = rcu_dereference_sk_user_data(sk);

	if (conn && err == ECONNREFUSED &&
	    kdtls_state(conn) == KDTLS_STATE_HANDSHAKE) {
		WRITE_ONCE(sk->sk_err, err);
		sk_error_report(sk);
	}
}

/* Refuses all I/O from now on. */
void kdtls_fail(struct kdtls_conn *conn)
{
	mutex_lock(&conn->lock);
	WRITE_ONCE(conn->state, KDTLS_STATE_FAILED);
	mutex_unlock(&conn->lock);
	kdtls_queue_close(conn);
	wake_up_interruptible_all(sk_sleep(conn->sk));
}

static void conn_free(struct work_struct *work)
{
	struct kdtls_conn *conn = container_of(to_rcu_work(work),
					       struct kdtls_conn, free_work);

	kdtls_rx_destroy(conn);
	kdtls_queue_destroy(conn);
	kdtls_cipher_free(conn->tx.cipher);
	kfree(conn->control.flight);
	sock_put(conn->sk);
	kfree(conn);
}

static void detach(struct sock *sk)
{
	struct kdtls_conn *conn = conn_of_sk(sk);

	if (!conn)
		return;
	rcu_assign_sk_user_data(sk, NULL);
	kdtls_queue_close(conn);
	disable_work_sync(&conn->rx.work);
	kdtls_control_stop(conn);
	kdtls_uncount(conn, KDTLS_STAT_CURR_SOCKETS);
	queue_rcu_work(kdtls_wq, &conn->free_work);
}

/* The caller drops our module's reference, in place of the one it took. */
static int op_release(struct socket *sock)
{
	const struct proto_ops *udp_ops = conn_of(sock)->udp_ops;
	int err;

	detach(sock->sk);
	err = udp_ops->release(sock);
	module_put(udp_ops->owner);
	return err;
}

static int op_connect(struct socket *sock, struct sockaddr_unsized *addr,
		      int len, int flags)
{
	return -EISCONN;
}

static int op_getname(struct socket *sock, struct sockaddr *addr, int peer)
{
	return conn_of(sock)->udp_ops->getname(sock, addr, peer);
}

static __poll_t op_poll(struct file *file, struct socket *sock,
			poll_table *wait)
{
	__poll_t mask = datagram_poll(file, sock, wait);

	if (!(mask & EPOLLRDHUP))
		mask &= ~(EPOLLIN | EPOLLRDNORM);
	if (kdtls_queue_readable(conn_of(sock)))
		mask |= EPOLLIN | EPOLLRDNORM;
	return mask;
}

static int op_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg)
{
	int len;

	if (cmd != SIOCINQ)
		return conn_of(sock)->udp_ops->ioctl(sock, cmd, arg);
	len = kdtls_next_len(conn_of(sock));
	return len < 0 ? len : put_user(len, (int __user *)arg);
}

static int op_setsockopt(struct socket *sock, int level, int name,
			 sockptr_t value, unsigned int len)
{
	/* These would merge or split records, or take the socket from us. */
	if (level == SOL_UDP || level == SOL_UDPLITE ||
	    (level == SOL_IPV6 && name == IPV6_ADDRFORM))
		return -EOPNOTSUPP;
	return sock_common_setsockopt(sock, level, name, value, len);
}

static int op_sendmsg(struct socket *sock, struct msghdr *msg, size_t len)
{
	return kdtls_sendmsg(conn_of(sock), msg, len);
}

static int op_recvmsg(struct socket *sock, struct msghdr *msg, size_t len,
		      int flags)
{
	return kdtls_recvmsg(conn_of(sock), msg, len, flags);
}

/* clang-format off */
#define KDTLS_OPS(pf) {					\
	.family		= pf,				\
	.owner		= THIS_MODULE,			\
	.release	= op_release,			\
	.bind		= sock_no_bind,			\
	.connect	= op_connect,			\
	.socketpair	= sock_no_socketpair,		\
	.accept		= sock_no_accept,		\
	.getname	= op_getname,			\
	.poll		= op_poll,			\
	.ioctl		= op_ioctl,			\
	.listen		= sock_no_listen,		\
	.shutdown	= inet_shutdown,		\
	.setsockopt	= op_setsockopt,		\
	.getsockopt	= sock_common_getsockopt,	\
	.sendmsg	= op_sendmsg,			\
	.recvmsg	= op_recvmsg,			\
	.mmap		= sock_no_mmap,			\
}
/* clang-format on */

static const struct proto_ops inet_ops = KDTLS_OPS(PF_INET);
static const struct proto_ops inet6_ops = KDTLS_OPS(PF_INET6);

/* The connection of any socket that the caller holds open, or NULL. */
struct kdtls_conn *kdtls_conn_of(const struct socket *sock)
{
	/* Pairs with the release in install(). */
	const struct proto_ops *ops = smp_load_acquire(&sock->ops);

	return ops == &inet_ops || ops == &inet6_ops ? conn_of(sock) : NULL;
}

static int check_socket(struct socket *sock)
{
	struct sock *sk = sock->sk;
	struct udp_sock *up = udp_sk(sk);

	if (kdtls_conn_of(sock))
		return -EEXIST;
	if (sk->sk_state != TCP_ESTABLISHED)
		return -ENOTCONN;
	if (sk->sk_user_data || READ_ONCE(up->encap_type) || up->pending ||
	    READ_ONCE(up->gso_size) || udp_test_bit(CORK, sk) ||
	    udp_test_bit(GRO_ENABLED, sk) || READ_ONCE(sk->sk_peek_off) >= 0)
		return -EBUSY;
	return 0;
}

static void install(struct kdtls_conn *conn, struct socket *sock)
{
	struct sock *sk = sock->sk;
	struct udp_sock *up = udp_sk(sk);

	conn->udp_ops = sock->ops;
	__module_get(THIS_MODULE);
	sock_hold(sk);
	kdtls_count(conn, KDTLS_STAT_CURR_SOCKETS);
	rcu_assign_sk_user_data(sk, conn);

	WRITE_ONCE(up->encap_rcv, encap_rcv);
	WRITE_ONCE(up->encap_err_rcv, encap_err_rcv);
	/* In case an IPV6_ADDRFORM under way replaces our operations. */
	WRITE_ONCE(up->encap_destroy, detach);
	WRITE_ONCE(up->encap_type, ENCAP_TYPE);

	clear_bit(SOCK_SUPPORT_ZC, &sock->flags);
	smp_store_release(&sock->ops,
			  sk->sk_family == AF_INET ? &inet_ops : &inet6_ops);
}

static bool is_from_peer(const struct sock *sk, const struct sk_buff *skb)
{
	if (udp_hdr(skb)->source != sk->sk_dport)
		return false;
#if IS_ENABLED(CONFIG_IPV6)
	if (skb->protocol == htons(ETH_P_IPV6))
		return ipv6_addr_equal(&ipv6_hdr(skb)->saddr, &sk->sk_v6_daddr);
#endif
	return ip_hdr(skb)->saddr == sk->sk_daddr;
}

/*
 * A server learns its peer from a datagram that is then still in UDP's queue,
 * perhaps among those of others who wrote before it connected.
 */
static void adopt_queued(struct kdtls_conn *conn)
{
	struct sk_buff_head early;
	struct sk_buff *skb;
	int err;

	__skb_queue_head_init(&early);
	while ((skb = skb_recv_udp(conn->sk, MSG_DONTWAIT, &err))) {
		/* A reader may still be peeking at it. */
		skb = skb_share_check(skb, GFP_KERNEL);
		if (!skb)
			continue;
		if (is_from_peer(conn->sk, skb) && settle(skb) &&
		    !udp_lib_checksum_complete(skb))
			__skb_queue_tail(&early, skb);
		else
			kfree_skb(skb);
	}
	kdtls_queue_adopt(conn, &early);
}

static struct kdtls_conn *conn_new(struct sock *sk, void *context)
{
	struct kdtls_conn *conn = kzalloc(sizeof(*conn), GFP_KERNEL_ACCOUNT);

	if (!conn)
		return NULL;
	conn->sk = sk;
	conn->context = context;
	conn->stats = kdtls_stats_of(sock_net(sk));
	conn->state = KDTLS_STATE_HANDSHAKE;
	conn->tx.max_len = KDTLS_MAX_RECORD;
	mutex_init(&conn->lock);
	INIT_RCU_WORK(&conn->free_work, conn_free);
	kdtls_queue_init(conn);
	kdtls_rx_init(conn);
	kdtls_control_init(conn);
	return conn;
}

int kdtls_attach(struct socket *sock, void *context)
{
	struct sock *sk = sock->sk;
	struct kdtls_conn *conn;
	int err;

	if (!sk_is_udp(sk))
		return -EOPNOTSUPP;
	conn = conn_new(sk, context);
	if (!conn)
		return -ENOMEM;

	/* Sockmap claims sk_user_data under the callback lock. */
	lock_sock(sk);
	write_lock_bh(&sk->sk_callback_lock);
	err = check_socket(sock);
	if (!err)
		install(conn, sock);
	write_unlock_bh(&sk->sk_callback_lock);
	release_sock(sk);
	if (err) {
		kfree(conn);
		return err;
	}
	udp_tunnel_encap_enable(sk);
	adopt_queued(conn);
	return 0;
}
EXPORT_SYMBOL_GPL(kdtls_attach);
