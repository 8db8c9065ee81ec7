// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * These are the socket options of uapi/kdtls.h. Netfilter's registry is the one
 * place where a module can add options to sockets that it does not own yet.
 */

#include <linux/file.h>
#include <linux/netfilter.h>

#include "kdtls.h"
#include "listener.h"

#define MIN_RECORD_LIMIT 64 /* RFC 8449 section 4 */

static int copy_exact(void *to, size_t size, sockptr_t from, unsigned int len)
{
	if (len != size)
		return -EINVAL;
	return copy_from_sockptr(to, from, size) ? -EFAULT : 0;
}

static int set_key(struct kdtls_conn *conn, int name, sockptr_t value,
		   unsigned int len)
{
	struct kdtls_key key;
	int err = copy_exact(&key, sizeof(key), value, len);

	if (!err && name == KDTLS_HANDSHAKE_KEY)
		err = kdtls_session_set_handshake_key(&conn->session, &key);
	else if (!err)
		err = kdtls_conn_set_key(conn, &key, name == KDTLS_TX);
	memzero_explicit(&key, sizeof(key));
	return err;
}

static int set_final_flight(struct kdtls_conn *conn, sockptr_t value,
			    unsigned int len)
{
	u8 *flight;

	if (!len || len > KDTLS_MAX_FINAL_FLIGHT)
		return -EINVAL;
	flight = memdup_sockptr(value, len);
	if (IS_ERR(flight))
		return PTR_ERR(flight);
	return kdtls_flight_set(&conn->session, flight, len);
}

static int set_key_update(struct kdtls_conn *conn, sockptr_t value,
			  unsigned int len)
{
	int request_peer, err;

	err = copy_exact(&request_peer, sizeof(int), value, len);
	if (err)
		return err;
	if (request_peer != 0 && request_peer != 1)
		return -EINVAL;
	if (kdtls_check_ready(conn))
		return -ENOTCONN;
	if (!kdtls_is_13(&conn->session.tx.format))
		return -EOPNOTSUPP;
	kdtls_schedule_update(&conn->session, request_peer);
	return 0;
}

static int set_max_payload(struct kdtls_conn *conn, sockptr_t value,
			   unsigned int len)
{
	int limit, err;

	err = copy_exact(&limit, sizeof(int), value, len);
	if (err)
		return err;
	/* In DTLS 1.3 the extension's value counts the content type too. */
	if (limit < MIN_RECORD_LIMIT - 1 || limit > KDTLS_MAX_RECORD)
		return -EINVAL;
	WRITE_ONCE(conn->session.tx.max_len, limit);
	return 0;
}

static int set_peer(struct kdtls_conn *conn, sockptr_t value, unsigned int len)
{
	struct kdtls_peer *peer = kmalloc(sizeof(*peer), GFP_KERNEL_ACCOUNT);
	int err = peer ? copy_exact(peer, sizeof(*peer), value, len) : -ENOMEM;

	if (!err && (peer->export_len > KDTLS_MAX_EXPORT ||
		     memchr_inv(peer->reserved, 0, sizeof(peer->reserved)) ||
		     peer->alpn[sizeof(peer->alpn) - 1] ||
		     peer->fingerprint[sizeof(peer->fingerprint) - 1] ||
		     peer->identity[sizeof(peer->identity) - 1]))
		err = -EINVAL;
	mutex_lock(&conn->session.lock);
	if (!err && conn->session.keyed)
		err = -EISCONN;
	if (!err)
		swap(conn->peer, peer);
	mutex_unlock(&conn->session.lock);
	kfree_sensitive(peer);
	return err;
}

/* Reads a number that is not negative, for a socket that is ready for data. */
static int copy_setting(struct kdtls_conn *conn, sockptr_t value,
			unsigned int len)
{
	int number, err = copy_exact(&number, sizeof(number), value, len);

	if (err)
		return err;
	if (kdtls_check_ready(conn))
		return -ENOTCONN;
	return number < 0 ? -EINVAL : number;
}

static int set_idle_timeout(struct kdtls_conn *conn, sockptr_t value,
			    unsigned int len)
{
	int ms = copy_setting(conn, value, len);

	if (ms < 0)
		return ms;
	kdtls_conn_set_idle_timeout(conn, ms);
	return 0;
}

static int set_migrate(struct kdtls_conn *conn, sockptr_t value,
		       unsigned int len)
{
	int err, fd = copy_setting(conn, value, len);
	struct socket *via;

	if (fd < 0)
		return fd;
	via = sockfd_lookup(fd, &err);
	if (!via)
		return err;
	err = kdtls_router_join(conn, via->sk);
	sockfd_put(via);
	return err;
}

static int set_request(struct socket *sock, int name, sockptr_t value,
		       unsigned int len)
{
	struct kdtls_request request;
	int err;

	/* The daemon acts with the host's keys, whoever owns the namespace. */
	if (!capable(CAP_NET_ADMIN))
		return -EPERM;
	err = copy_exact(&request, sizeof(request), value, len) ?:
		      kdtls_request_prepare(&request);
	if (err)
		return err;
	return name == KDTLS_LISTEN ? kdtls_listen(sock, &request, NULL) :
				      kdtls_upcall_start(sock, &request);
}

static int answer_hello(struct kdtls_conn *conn, int name, sockptr_t value,
			unsigned int len)
{
	u8 *data;
	int err;

	if (!len ||
	    len > (name == KDTLS_REPLY ? KDTLS_MAX_REPLY : KDTLS_MAX_HELLO))
		return -EINVAL;
	data = memdup_sockptr(value, len);
	if (IS_ERR(data))
		return PTR_ERR(data);
	err = name == KDTLS_REPLY ? kdtls_greeter_reply(conn, data, len) :
				    kdtls_greeter_admit(conn, data, len);
	kfree(data);
	return err;
}

/* MPTCP and SMC pass options on to a TCP socket that is not the caller's. */
static bool is_inner(const struct sock *sk)
{
	return !sk->sk_socket || sk->sk_socket->sk != sk;
}

static int sockopt_set(struct sock *sk, int name, sockptr_t value,
		       unsigned int len)
{
	struct kdtls_conn *conn;

	if (is_inner(sk))
		return -EOPNOTSUPP;
	if (name == KDTLS_ATTACH)
		return len ? -EINVAL : kdtls_attach(sk->sk_socket, NULL);
	if (name == KDTLS_START || name == KDTLS_LISTEN)
		return set_request(sk->sk_socket, name, value, len);
	if (name == KDTLS_UPCALL || name == KDTLS_INFO)
		return -ENOPROTOOPT;
	conn = kdtls_conn_of(sk->sk_socket);
	if (conn && (name == KDTLS_REPLY || name == KDTLS_ADMIT))
		return answer_hello(conn, name, value, len);
	if (!conn || kdtls_conn_error(conn))
		return -ENOTCONN;

	switch (name) {
	case KDTLS_TX:
	case KDTLS_RX:
	case KDTLS_HANDSHAKE_KEY:
		return set_key(conn, name, value, len);
	case KDTLS_PEER:
		return set_peer(conn, value, len);
	case KDTLS_IDLE_TIMEOUT:
		return set_idle_timeout(conn, value, len);
	case KDTLS_MIGRATE:
		return set_migrate(conn, value, len);
	case KDTLS_FINAL_FLIGHT:
		return set_final_flight(conn, value, len);
	case KDTLS_HOLD:
		if (len)
			return -EINVAL;
		return READ_ONCE(conn->session.rx_keyed) ?
			       -EISCONN :
			       kdtls_queue_hold(conn);
	case KDTLS_KEY_UPDATE:
		return set_key_update(conn, value, len);
	case KDTLS_MAX_PAYLOAD:
		return set_max_payload(conn, value, len);
	default:
		return -ENOPROTOOPT;
	}
}

static int copy_out(void __user *to, int len, const void *from, size_t size)
{
	if (len != size)
		return -EINVAL;
	return copy_to_user(to, from, size) ? -EFAULT : 0;
}

static int get_info(struct kdtls_conn *conn, void __user *value, int len)
{
	struct kdtls_info info = { .state = KDTLS_STATE_DETACHED };

	if (conn && kdtls_conn_error(conn)) {
		info.state = KDTLS_STATE_FAILED;
	} else if (conn && kdtls_check_ready(conn)) {
		info.state = KDTLS_STATE_HANDSHAKE;
	} else if (conn) {
		struct kdtls_session *session = &conn->session;

		info.state = KDTLS_STATE_KEYED;
		mutex_lock(&session->lock);
		info.version = session->tx.format.version;
		info.cipher = session->tx.cipher->suite->id;
		info.tx_epoch = session->tx.cipher->epoch;
		info.tx_seq = atomic64_read(&session->tx.cipher->seq);
		info.rx_epoch = atomic64_read(&session->rx.epoch);
		mutex_unlock(&session->lock);
	}
	return copy_out(value, len, &info, sizeof(info));
}

static int get_error(struct kdtls_conn *conn, void __user *value, int len)
{
	/*
	 * They are read in this order, since a failure is set before the wait
	 * ends.
	 */
	bool awaited = smp_load_acquire(&conn->awaited);
	int error = kdtls_conn_error(conn) ?: awaited ? EINPROGRESS : 0;

	return copy_out(value, len, &error, sizeof(error));
}

/* Once the socket is keyed, conn->peer no longer changes. */
static int get_peer(struct kdtls_conn *conn, struct kdtls_peer __user *value,
		    int len)
{
	if (kdtls_check_ready(conn))
		return -ENOTCONN;
	if (len != sizeof(*value))
		return -EINVAL;
	if (conn->peer ? copy_to_user(value, conn->peer, len) :
			 clear_user(value, len))
		return -EFAULT;
	return put_user(READ_ONCE(conn->peer_id), &value->peer_id);
}

static int get_request(struct kdtls_conn *conn, void __user *value, int len)
{
	static const struct kdtls_request none;
	/* Pairs with the release in kdtls_upcall_submit(). */
	const struct kdtls_pending *pending = smp_load_acquire(&conn->pending);

	if (conn->parent)
		conn->parent->taken(conn);
	return copy_out(value, len, pending ? &pending->request : &none,
			sizeof(none));
}

static int get_max_payload(struct kdtls_conn *conn, void __user *value, int len)
{
	int size;

	if (kdtls_check_ready(conn))
		return -ENOTCONN;
	size = kdtls_max_payload(conn);
	return size < 0 ? size : copy_out(value, len, &size, sizeof(size));
}

static int get_upcall(struct socket *sock, void __user *value, int len)
{
	struct kdtls_upcall request;

	/* The daemon acts with the host's keys, whoever owns the namespace. */
	if (!capable(CAP_NET_ADMIN))
		return -EPERM;
	return copy_exact(&request, sizeof(request), USER_SOCKPTR(value), len) ?:
		       kdtls_upcall(sock, &request) ?:
		       copy_out(value, len, &request, sizeof(request));
}

static int get_accept(struct socket *sock, void __user *value, int len)
{
	struct kdtls_listener *listener = kdtls_listener_of(sock);

	return listener && len == sizeof(int) ?
		       kdtls_backlog_accept(listener, value) :
		       -EINVAL;
}

static int sockopt_get(struct sock *sk, int name, void __user *value, int *len)
{
	struct kdtls_conn *conn;

	if (is_inner(sk))
		return -EOPNOTSUPP;
	conn = kdtls_conn_of(sk->sk_socket);
	switch (name) {
	case KDTLS_UPCALL:
		return get_upcall(sk->sk_socket, value, *len);
	case KDTLS_ACCEPT:
		return get_accept(sk->sk_socket, value, *len);
	case KDTLS_INFO:
		return get_info(conn, value, *len);
	case KDTLS_MAX_PAYLOAD:
		return conn ? get_max_payload(conn, value, *len) : -ENOTCONN;
	case KDTLS_ERROR:
		return conn ? get_error(conn, value, *len) : -ENOTCONN;
	case KDTLS_PEER:
		return conn ? get_peer(conn, value, *len) : -ENOTCONN;
	case KDTLS_REQUEST:
		return conn ? get_request(conn, value, *len) : -ENOTCONN;
	case KDTLS_NEXT_HELLO:
		if (*len != sizeof(struct kdtls_hello))
			return -EINVAL;
		return conn ? kdtls_greeter_next(conn, value) : -ENOTCONN;
	default:
		return -ENOPROTOOPT;
	}
}

static struct nf_sockopt_ops sockopt_ops = {
	.pf = PF_INET,
	.set_optmin = KDTLS_ATTACH,
	.set_optmax = KDTLS_ADMIT + 1,
	.set = sockopt_set,
	.get_optmin = KDTLS_ATTACH,
	.get_optmax = KDTLS_ADMIT + 1,
	.get = sockopt_get,
	.owner = THIS_MODULE,
};

int kdtls_sockopt_init(void)
{
	return nf_register_sockopt(&sockopt_ops);
}

void kdtls_sockopt_exit(void)
{
	nf_unregister_sockopt(&sockopt_ops);
}
