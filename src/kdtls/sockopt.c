// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The socket options of uapi/kdtls.h. Netfilter's registry is the one place
 * where a module can add options to sockets that it does not own yet.
 */

#include <linux/netfilter.h>

#include "conn.h"
#include "kdtls.h"

#define MIN_RECORD_LIMIT 64 /* RFC 8449 section 4 */

static int copy_exact(void *to, size_t size, sockptr_t from, unsigned int len)
{
	if (len != size)
		return -EINVAL;
	return copy_from_sockptr(to, from, size) ? -EFAULT : 0;
}

static int set_key(struct kdtls_conn *conn, bool tx, sockptr_t value,
		   unsigned int len)
{
	struct kdtls_key key;
	int err = copy_exact(&key, sizeof(key), value, len);

	if (!err)
		err = kdtls_key_install(conn, &key, tx);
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
	return kdtls_flight_set(conn, flight, len);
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
	if (kdtls_state(conn) != KDTLS_STATE_KEYED)
		return -ENOTCONN;
	if (!kdtls_is_13(&conn->tx.format))
		return -EOPNOTSUPP;
	kdtls_schedule_update(conn, request_peer);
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
	WRITE_ONCE(conn->tx.max_len, limit);
	return 0;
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
	if (name == KDTLS_UPCALL || name == KDTLS_INFO)
		return -ENOPROTOOPT;
	conn = kdtls_conn_of(sk->sk_socket);
	if (!conn || kdtls_state(conn) == KDTLS_STATE_FAILED)
		return -ENOTCONN;

	switch (name) {
	case KDTLS_TX:
	case KDTLS_RX:
		return set_key(conn, name == KDTLS_TX, value, len);
	case KDTLS_FINAL_FLIGHT:
		return set_final_flight(conn, value, len);
	case KDTLS_HOLD:
		if (len)
			return -EINVAL;
		return READ_ONCE(conn->rx_keyed) ? -EISCONN :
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

	if (conn) {
		mutex_lock(&conn->lock);
		info.state = conn->state;
		if (info.state == KDTLS_STATE_KEYED) {
			info.version = conn->tx.format.version;
			info.cipher = conn->tx.cipher->suite->id;
			info.tx_epoch = conn->tx.cipher->epoch;
			info.tx_seq = conn->tx.cipher->seq;
			info.rx_epoch = atomic64_read(&conn->rx.epoch);
		}
		mutex_unlock(&conn->lock);
	}
	return copy_out(value, len, &info, sizeof(info));
}

static int get_max_payload(struct kdtls_conn *conn, void __user *value, int len)
{
	int size;

	if (!conn || kdtls_state(conn) != KDTLS_STATE_KEYED)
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

static int sockopt_get(struct sock *sk, int name, void __user *value, int *len)
{
	if (is_inner(sk))
		return -EOPNOTSUPP;
	switch (name) {
	case KDTLS_UPCALL:
		return get_upcall(sk->sk_socket, value, *len);
	case KDTLS_INFO:
		return get_info(kdtls_conn_of(sk->sk_socket), value, *len);
	case KDTLS_MAX_PAYLOAD:
		return get_max_payload(kdtls_conn_of(sk->sk_socket), value,
				       *len);
	default:
		return -ENOPROTOOPT;
	}
}

static struct nf_sockopt_ops sockopt_ops = {
	.pf = PF_INET,
	.set_optmin = KDTLS_ATTACH,
	.set_optmax = KDTLS_MAX_PAYLOAD + 1,
	.set = sockopt_set,
	.get_optmin = KDTLS_ATTACH,
	.get_optmax = KDTLS_MAX_PAYLOAD + 1,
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
