// SPDX-License-Identifier: GPL-2.0-or-later
/* KDTLS_UPCALL: being the handshake API's consumer on a program's behalf. */

#include <linux/key.h>
#include <net/sock.h>
#include <net/handshake.h>
#include <net/tls.h>

#include "conn.h"
#include "kdtls.h"

/* The daemon keeps the deadline. This is for one that has died. */
#define GRACE_MS 2000

struct upcall {
	struct completion done;
	int status;
	key_serial_t peer_id;
	struct sock *sk; /* only once abandoned */
	struct delayed_work reaper;
	char peer_name[sizeof_field(struct kdtls_upcall, peer_name)];
};

typedef int (*hello_fn)(const struct tls_handshake_args *args, gfp_t flags);

static hello_fn find_hello(const struct kdtls_upcall *request)
{
	bool client = request->role == KDTLS_ROLE_CLIENT;

	if (!client && request->role != KDTLS_ROLE_SERVER)
		return NULL;
	switch (request->mode) {
	case KDTLS_MODE_ANON:
		return client ? tls_client_hello_anon : NULL;
	case KDTLS_MODE_PSK:
		return client ? tls_client_hello_psk : tls_server_hello_psk;
	case KDTLS_MODE_X509:
		return client ? tls_client_hello_x509 : tls_server_hello_x509;
	default:
		return NULL;
	}
}

static bool request_is_valid(const struct kdtls_upcall *request)
{
	bool psk_client = request->mode == KDTLS_MODE_PSK &&
			  request->role == KDTLS_ROLE_CLIENT;

	return find_hello(request) &&
	       request->timeout_ms <= KDTLS_MAX_TIMEOUT_MS &&
	       !request->cert == !request->privkey &&
	       (!request->cert || request->mode == KDTLS_MODE_X509) &&
	       !!request->psk == psk_client &&
	       !memchr_inv(request->reserved, 0, sizeof(request->reserved)) &&
	       memchr(request->peer_name, 0, sizeof(request->peer_name));
}

/* Also turns KEY_SPEC_* into a serial: to the daemon it would mean its own. */
static bool resolve_key(key_serial_t id, key_serial_t *serial)
{
	key_ref_t ref;

	if (!id)
		return true;
	ref = lookup_user_key(id, 0, KEY_NEED_VIEW);
	if (IS_ERR(ref))
		return false;
	*serial = key_serial(key_ref_to_ptr(ref));
	key_ref_put(ref);
	return true;
}

static int fill_args(struct tls_handshake_args *args,
		     const struct kdtls_upcall *request)
{
	if (!request_is_valid(request))
		return -EINVAL;
	if (!resolve_key(request->keyring, &args->ta_keyring) ||
	    !resolve_key(request->cert, &args->ta_my_cert) ||
	    !resolve_key(request->privkey, &args->ta_my_privkey) ||
	    !resolve_key(request->psk, &args->ta_my_peerids[0]))
		return -ENOKEY;
	args->ta_num_peerids = !!request->psk;
	args->ta_timeout_ms = request->timeout_ms ?: KDTLS_DEFAULT_TIMEOUT_MS;
	return 0;
}

/* Checks that the socket is connected and has no keys. Attaches a UDP one. */
static int prepare_socket(struct socket *sock)
{
	struct sock *sk = sock->sk;
	struct kdtls_conn *conn;
	int err;

	if (sk_is_tcp(sk)) {
		if (READ_ONCE(sk->sk_state) != TCP_ESTABLISHED)
			return -ENOTCONN;
		return READ_ONCE(inet_csk(sk)->icsk_ulp_ops) ? -EALREADY : 0;
	}
	err = kdtls_attach(sock, NULL);
	if (err != -EEXIST)
		return err;
	conn = kdtls_conn_of(sock);
	if (!conn || kdtls_state(conn) != KDTLS_STATE_HANDSHAKE ||
	    READ_ONCE(conn->tx.cipher) || READ_ONCE(conn->rx_keyed))
		return -EALREADY;
	return 0;
}

static bool has_ktls(struct sock *sk)
{
	const struct tcp_ulp_ops *ulp;
	bool keyed;

	lock_sock(sk);
	ulp = inet_csk(sk)->icsk_ulp_ops;
	keyed = ulp && !strcmp(ulp->name, "tls") && tls_get_ctx(sk) &&
		tls_get_ctx(sk)->tx_conf != TLS_BASE &&
		tls_get_ctx(sk)->rx_conf != TLS_BASE;
	release_sock(sk);
	return keyed;
}

/* The caller goes on to send secrets: leave the socket encrypted or useless. */
static int conclude(struct socket *sock, int err)
{
	struct kdtls_conn *conn = kdtls_conn_of(sock);

	if (!err && !(conn ? kdtls_state(conn) == KDTLS_STATE_KEYED :
			     sk_is_tcp(sock->sk) && has_ktls(sock->sk)))
		err = -EPROTO;
	if (err && conn)
		kdtls_fail(conn);
	else if (err)
		kernel_sock_shutdown(sock, SHUT_RDWR);
	return err;
}

static void upcall_done(void *data, int status, key_serial_t peer_id)
{
	struct upcall *upcall = data;

	upcall->status = status;
	upcall->peer_id = peer_id;
	complete(&upcall->done);
}

/*
 * The handshake API borrows the peer's name, and cancelling does not wait for
 * an ACCEPT that is reading it. That ACCEPT holds the socket open, so the name
 * is kept until the socket is closed.
 */
static void reap(struct work_struct *work)
{
	struct upcall *upcall = container_of(work, struct upcall, reaper.work);

	if (!sock_flag(upcall->sk, SOCK_DEAD)) {
		queue_delayed_work(kdtls_wq, &upcall->reaper, HZ);
		return;
	}
	sock_put(upcall->sk);
	kfree(upcall);
	module_put(THIS_MODULE);
}

static void abandon(struct upcall *upcall, struct sock *sk)
{
	__module_get(THIS_MODULE);
	sock_hold(sk);
	upcall->sk = sk;
	INIT_DELAYED_WORK(&upcall->reaper, reap);
	queue_delayed_work(kdtls_wq, &upcall->reaper, HZ);
}

/* Waits for a submitted request's status, and disposes of @upcall. */
static int await(struct upcall *upcall, const struct tls_handshake_args *args,
		 key_serial_t *peer_id)
{
	long left = msecs_to_jiffies(args->ta_timeout_ms + GRACE_MS);
	int status;

	left = wait_for_completion_killable_timeout(&upcall->done, left);
	if (left <= 0) {
		if (tls_handshake_cancel(args->ta_sock->sk)) {
			abandon(upcall, args->ta_sock->sk);
			return left ? -EINTR : -ETIMEDOUT;
		}
		/* Too late: the answer is being delivered. */
		wait_for_completion(&upcall->done);
	}
	status = upcall->status;
	*peer_id = upcall->peer_id;
	kfree(upcall);
	return status;
}

int kdtls_upcall(struct socket *sock, struct kdtls_upcall *request)
{
	struct tls_handshake_args args = { .ta_sock = sock,
					   .ta_done = upcall_done };
	struct upcall *upcall;
	int err;

	err = fill_args(&args, request);
	if (err)
		return err;
	upcall = kzalloc(sizeof(*upcall), GFP_KERNEL);
	if (!upcall)
		return -ENOMEM;
	init_completion(&upcall->done);
	if (strscpy(upcall->peer_name, request->peer_name) > 0)
		args.ta_peername = upcall->peer_name;
	args.ta_data = upcall;

	err = prepare_socket(sock);
	if (err)
		goto err_free;
	err = find_hello(request)(&args, GFP_KERNEL);
	if (!err)
		return conclude(sock, await(upcall, &args, &request->peer_id));
	/* EBUSY: the socket has an earlier request, which must not be spoilt. */
	err = err == -EBUSY ? -EALREADY : conclude(sock, err);
err_free:
	kfree(upcall);
	return err;
}
