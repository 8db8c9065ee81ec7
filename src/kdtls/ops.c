// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An attached socket's operations are a closed list: whatever UDP can do that
 * is not named here, such as SO_PEEK_OFF, an attached socket cannot.
 */

#include <asm/ioctls.h>
#include <net/inet_common.h>
#include <net/udp.h>

#include "conn.h"

/* Calls through these operations hold the socket open, and need no RCU. */
static struct kdtls_conn *conn_of(const struct socket *sock)
{
	return READ_ONCE(sock->sk->sk_user_data);
}

/* The caller drops our module's reference, in place of the one it took. */
static int op_release(struct socket *sock)
{
	const struct proto_ops *udp_ops;
	int err;

	/* A failed accept() releases a socket that has only our operations. */
	if (!sock->sk)
		return 0;
	udp_ops = conn_of(sock)->udp_ops;
	kdtls_detach(sock->sk);
	err = udp_ops->release(sock);
	module_put(udp_ops->owner);
	return err;
}

static int op_getname(struct socket *sock, struct sockaddr *addr, int peer)
{
	return conn_of(sock)->udp_ops->getname(sock, addr, peer);
}

static int op_connect(struct socket *sock, struct sockaddr_unsized *addr,
		      int len, int flags)
{
	return -EISCONN;
}

static __poll_t op_poll(struct file *file, struct socket *sock,
			poll_table *wait)
{
	__poll_t mask = datagram_poll(file, sock, wait);
	struct kdtls_conn *conn = conn_of(sock);

	if (kdtls_conn_error(conn))
		return EPOLLERR | EPOLLHUP | EPOLLIN | EPOLLRDNORM;
	/* UDP's own queue says nothing about ours. A shutdown stays readable. */
	if (!(mask & EPOLLRDHUP))
		mask &= ~(EPOLLIN | EPOLLRDNORM);
	else if (READ_ONCE(conn->send_shut))
		mask |= EPOLLHUP;
	if (kdtls_queue_readable(conn))
		mask |= EPOLLIN | EPOLLRDNORM;
	if (READ_ONCE(conn->awaited))
		mask &= ~(EPOLLOUT | EPOLLWRNORM | EPOLLWRBAND);
	else if (READ_ONCE(conn->session.rx.peer_closed))
		mask |= EPOLLRDHUP;
	return mask;
}

/* UDP must go on sending, since the peer's key updates still need their ACKs. */
static int op_shutdown(struct socket *sock, int how)
{
	struct kdtls_conn *conn = conn_of(sock);

	if (kdtls_check_ready(conn) || (how != SHUT_WR && how != SHUT_RDWR))
		return inet_shutdown(sock, how);
	WRITE_ONCE(conn->send_shut, true);
	if (how == SHUT_RDWR)
		return inet_shutdown(sock, SHUT_RD);
	wake_up_interruptible_all(sk_sleep(sock->sk));
	return 0;
}

static int op_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg)
{
	struct kdtls_conn *conn = conn_of(sock);
	int len;

	if (cmd != SIOCINQ)
		return conn->udp_ops->ioctl(sock, cmd, arg);
	len = kdtls_next_len(conn);
	return len < 0 ? len : put_user(len, (int __user *)arg);
}

/*
 * Sets UDP_SEGMENT or UDP_GRO. Both count in records' content, not in
 * datagrams.
 */
static int set_batching(struct socket *sock, int name, sockptr_t value,
			unsigned int len)
{
	struct kdtls_conn *conn = conn_of(sock);
	int number, err = kdtls_check_ready(conn);

	if (err)
		return err;
	if (len < sizeof(number))
		return -EINVAL;
	if (copy_from_sockptr(&number, value, sizeof(number)))
		return -EFAULT;
	if (name == UDP_SEGMENT) {
		if (number < 0 || number > U16_MAX)
			return -EINVAL;
		WRITE_ONCE(conn->segment, number);
		return 0;
	}
	if (number)
		kdtls_input_take_batches(conn);
	WRITE_ONCE(conn->coalesce, !!number);
	return sock_common_setsockopt(sock, SOL_UDP, UDP_GRO,
				      KERNEL_SOCKPTR(&number), sizeof(number));
}

static int op_setsockopt(struct socket *sock, int level, int name,
			 sockptr_t value, unsigned int len)
{
	if (level == SOL_UDP && (name == UDP_SEGMENT || name == UDP_GRO))
		return set_batching(sock, name, value, len);
	/* These would merge records, or take the socket from us. */
	if (level == SOL_UDP || level == SOL_UDPLITE ||
	    (level == SOL_IPV6 && name == IPV6_ADDRFORM))
		return -EOPNOTSUPP;
	return sock_common_setsockopt(sock, level, name, value, len);
}

static int op_getsockopt(struct socket *sock, int level, int name,
			 char __user *value, int __user *len)
{
	int segment = READ_ONCE(conn_of(sock)->segment), room;

	if (level != SOL_UDP || name != UDP_SEGMENT)
		return sock_common_getsockopt(sock, level, name, value, len);
	if (get_user(room, len))
		return -EFAULT;
	if (room < (int)sizeof(segment))
		return -EINVAL;
	return put_user(sizeof(segment), len) ?:
		       put_user(segment, (int __user *)value);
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
	.shutdown	= op_shutdown,		\
	.setsockopt	= op_setsockopt,		\
	.getsockopt	= op_getsockopt,		\
	.sendmsg	= op_sendmsg,			\
	.recvmsg	= op_recvmsg,			\
	.mmap		= sock_no_mmap,			\
}
/* clang-format on */

static const struct proto_ops inet_ops = KDTLS_OPS(PF_INET);
static const struct proto_ops inet6_ops = KDTLS_OPS(PF_INET6);

/* sk_user_data must point to @conn already. */
void kdtls_ops_install(struct kdtls_conn *conn, struct socket *sock)
{
	bool ipv4 = sock->sk->sk_family == AF_INET;

	conn->udp_ops = sock->ops;
	__module_get(THIS_MODULE);
	clear_bit(SOCK_SUPPORT_ZC, &sock->flags);
	smp_store_release(&sock->ops, ipv4 ? &inet_ops : &inet6_ops);
}

/* Returns the connection of any socket that the caller holds open, or NULL. */
struct kdtls_conn *kdtls_conn_of(const struct socket *sock)
{
	/* Pairs with the release in kdtls_ops_install(). */
	const struct proto_ops *ops = smp_load_acquire(&sock->ops);

	return ops == &inet_ops || ops == &inet6_ops ? conn_of(sock) : NULL;
}
