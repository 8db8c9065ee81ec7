// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * KDTLS_LISTEN takes over a bound UDP socket. This file has that, and what the
 * socket can still do.
 */

#include <linux/cred.h>
#include <linux/filter.h>
#include <net/udp_tunnel.h>

#include "listener.h"

static struct kdtls_listener *listener_of(const struct socket *sock)
{
	return READ_ONCE(sock->sk->sk_user_data);
}

static int encap_rcv(struct sock *sk, struct sk_buff *skb)
{
	struct kdtls_listener *listener = rcu_dereference_sk_user_data(sk);

	if (listener && !sk_filter(sk, skb) &&
	    pskb_pull(skb, sizeof(struct udphdr)) && kdtls_settle(skb))
		kdtls_hellos_add(listener, skb);
	else
		kfree_skb(skb);
	return 0;
}

/* The caller drops our module's reference, in place of the one it took. */
static int op_release(struct socket *sock)
{
	const struct proto_ops *udp_ops;
	struct kdtls_listener *listener;
	int err;

	/* A failed accept() releases a socket that has only our operations. */
	if (!sock->sk)
		return 0;
	listener = listener_of(sock);
	udp_ops = listener->udp_ops;
	WRITE_ONCE(udp_sk(sock->sk)->encap_rcv, NULL);
	rcu_assign_sk_user_data(sock->sk, NULL);
	/* After this, no softirq runs the module's code for this socket. */
	synchronize_net();
	kdtls_backlog_close(listener);
	err = udp_ops->release(sock);
	module_put(udp_ops->owner);
	return err;
}

static int op_getname(struct socket *sock, struct sockaddr *addr, int peer)
{
	return listener_of(sock)->udp_ops->getname(sock, addr, peer);
}

static __poll_t op_poll(struct file *file, struct socket *sock,
			poll_table *wait)
{
	sock_poll_wait(file, sock, wait);
	return list_empty(&listener_of(sock)->ready) ? 0 :
						       EPOLLIN | EPOLLRDNORM;
}

static int op_setsockopt(struct socket *sock, int level, int name,
			 sockptr_t value, unsigned int len)
{
	if (level == SOL_UDP || level == SOL_UDPLITE ||
	    (level == SOL_IPV6 && name == IPV6_ADDRFORM))
		return -EOPNOTSUPP;
	return sock_common_setsockopt(sock, level, name, value, len);
}

/* clang-format off */
#define LISTENER_OPS(pf) {				\
	.family		= pf,				\
	.owner		= THIS_MODULE,			\
	.release	= op_release,			\
	.bind		= sock_no_bind,			\
	.connect	= sock_no_connect,		\
	.socketpair	= sock_no_socketpair,		\
	.accept		= sock_no_accept,		\
	.getname	= op_getname,			\
	.poll		= op_poll,			\
	.ioctl		= sock_no_ioctl,		\
	.listen		= sock_no_listen,		\
	.shutdown	= sock_no_shutdown,		\
	.setsockopt	= op_setsockopt,		\
	.getsockopt	= sock_common_getsockopt,	\
	.sendmsg	= sock_no_sendmsg,		\
	.recvmsg	= sock_no_recvmsg,		\
	.mmap		= sock_no_mmap,			\
}
/* clang-format on */

static const struct proto_ops inet_ops = LISTENER_OPS(PF_INET);
static const struct proto_ops inet6_ops = LISTENER_OPS(PF_INET6);

/* Returns the listener of any socket that the caller holds open, or NULL. */
struct kdtls_listener *kdtls_listener_of(const struct socket *sock)
{
	/* Pairs with the release in install(). */
	const struct proto_ops *ops = smp_load_acquire(&sock->ops);

	return ops == &inet_ops || ops == &inet6_ops ? listener_of(sock) : NULL;
}

static int install(struct kdtls_listener *listener, struct socket *sock)
{
	struct sock *sk = sock->sk;

	if (!kdtls_udp_is_free(sk))
		return -EBUSY;
	if (!sk->sk_num || sk->sk_state == TCP_ESTABLISHED)
		return -EINVAL;
	sock_hold(sk);
	listener->cred = get_current_cred();
	listener->udp_ops = sock->ops;
	sk->sk_reuseport = true;
	rcu_assign_sk_user_data(sk, listener);
	WRITE_ONCE(udp_sk(sk)->encap_rcv, encap_rcv);
	WRITE_ONCE(udp_sk(sk)->encap_type, KDTLS_ENCAP_TYPE);
	__module_get(THIS_MODULE);
	smp_store_release(&sock->ops,
			  sk->sk_family == AF_INET ? &inet_ops : &inet6_ops);
	return 0;
}

/* @request has been prepared. @acceptor is NULL for a program's socket. */
int kdtls_listen(struct socket *sock, const struct kdtls_request *request,
		 const struct kdtls_acceptor *acceptor)
{
	struct kdtls_listener *listener;
	struct sock *sk = sock->sk;
	struct sk_buff *skb;
	int err;

	if (!sk_is_udp(sk))
		return -EOPNOTSUPP;
	if (request->upcall.role != KDTLS_ROLE_SERVER ||
	    (!acceptor && !sock->file))
		return -EINVAL;
	listener = kzalloc(sizeof(*listener), GFP_KERNEL_ACCOUNT);
	if (!listener)
		return -ENOMEM;
	listener->sk = sk;
	listener->stats = kdtls_stats_of(sock_net(sk));
	listener->request = *request;
	if (acceptor)
		listener->acceptor = *acceptor;
	kdtls_backlog_init(listener);

	/* Sockmap claims sk_user_data under the callback lock. */
	lock_sock(sk);
	write_lock_bh(&sk->sk_callback_lock);
	err = install(listener, sock);
	write_unlock_bh(&sk->sk_callback_lock);
	release_sock(sk);
	if (err) {
		kfree(listener);
		return err;
	}
	udp_tunnel_encap_enable(sk);
	/* These came between the bind and now. */
	while ((skb = kdtls_udp_dequeue(sk)))
		kdtls_hellos_add(listener, skb);
	return 0;
}
