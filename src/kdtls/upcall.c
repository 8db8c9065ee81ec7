// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * For KDTLS_UPCALL and KDTLS_START, the module is the handshake API's consumer
 * on a program's behalf.
 */

#include <linux/file.h>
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
	struct sock *sk; /* This is set only once the request is abandoned. */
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
static bool resolve_key(s32 *id)
{
	key_ref_t ref;

	if (!*id)
		return true;
	ref = lookup_user_key(*id, 0, KEY_NEED_VIEW);
	if (IS_ERR(ref))
		return false;
	*id = key_serial(key_ref_to_ptr(ref));
	key_ref_put(ref);
	return true;
}

/* Checks @request, and fills in what depends on the caller or has a default. */
static int prepare_request(struct kdtls_upcall *request)
{
	if (!request_is_valid(request))
		return -EINVAL;
	if (!resolve_key(&request->keyring) || !resolve_key(&request->cert) ||
	    !resolve_key(&request->privkey) || !resolve_key(&request->psk))
		return -ENOKEY;
	request->timeout_ms = request->timeout_ms ?: KDTLS_DEFAULT_TIMEOUT_MS;
	return 0;
}

static void fill_args(struct tls_handshake_args *args,
		      const struct kdtls_upcall *request)
{
	args->ta_keyring = request->keyring;
	args->ta_my_cert = request->cert;
	args->ta_my_privkey = request->privkey;
	args->ta_my_peerids[0] = request->psk;
	args->ta_num_peerids = !!request->psk;
	args->ta_timeout_ms = request->timeout_ms;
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
	if (!conn || kdtls_conn_error(conn) ||
	    READ_ONCE(conn->session.tx.cipher) ||
	    READ_ONCE(conn->session.rx_keyed))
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

	if (!err && !(conn ? kdtls_is_keyed(&conn->session) :
			     sk_is_tcp(sock->sk) && has_ktls(sock->sk)))
		err = -EPROTO;
	if (err && conn) {
		WRITE_ONCE(conn->failed_upcall, true);
		kdtls_conn_fail(conn, -err);
	} else if (err) {
		kernel_sock_shutdown(sock, SHUT_RDWR);
	}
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
		/*
		 * It is too late to cancel, since the answer is being
		 * delivered.
		 */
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
	struct kdtls_upcall prepared = *request;
	struct kdtls_conn *conn;
	struct upcall *upcall;
	int err;

	err = prepare_request(&prepared);
	if (err)
		return err;
	fill_args(&args, &prepared);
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
	if (!err) {
		err = await(upcall, &args, &request->peer_id);
		conn = kdtls_conn_of(sock);
		if (conn)
			WRITE_ONCE(conn->peer_id, request->peer_id);
		return conclude(sock, err);
	}
	/*
	 * EBUSY means that the socket has an earlier request, which must not be
	 * spoilt.
	 */
	err = err == -EBUSY ? -EALREADY : conclude(sock, err);
err_free:
	kfree(upcall);
	return err;
}

#define IS_TERMINATED(text) (strnlen(text, sizeof(text)) < sizeof(text))

/* KDTLS_START and KDTLS_LISTEN call this, in the caller's own context. */
int kdtls_request_prepare(struct kdtls_request *request)
{
	bool asks_for_cert = request->upcall.role == KDTLS_ROLE_SERVER &&
			     request->upcall.mode == KDTLS_MODE_X509;

	if (request->flags & ~(asks_for_cert ? KDTLS_REQUIRE_CERT : 0) ||
	    request->backlog > KDTLS_MAX_BACKLOG ||
	    request->export_len > KDTLS_MAX_EXPORT ||
	    request->export_context_len > sizeof(request->export_context) ||
	    !request->export_len != !request->export_label[0] ||
	    memchr_inv(request->reserved, 0, sizeof(request->reserved)) ||
	    !IS_TERMINATED(request->alpn) ||
	    !IS_TERMINATED(request->export_label))
		return -EINVAL;
	return prepare_request(&request->upcall);
}

static void pending_done(void *data, int status, key_serial_t peer_id)
{
	struct kdtls_pending *pending = data;

	pending->status = status;
	pending->peer_id = peer_id;
	mod_delayed_work(kdtls_wq, &pending->work, 0);
	complete(&pending->answered);
}

/* A daemon that is older than the module ignores what it was asked for. */
static int check_answer(const struct kdtls_pending *pending)
{
	const struct kdtls_request *request = &pending->request;
	const struct kdtls_peer *peer = pending->conn->peer;

	if (pending->status)
		return pending->status;
	if (request->flags & KDTLS_REQUIRE_CERT && !pending->peer_id)
		return -EACCES;
	if (request->export_len != (peer ? peer->export_len : 0))
		return -EPROTO;
	return 0;
}

/* Runs once: when the daemon has answered, or when it is too late for that. */
static void pending_work(struct work_struct *work)
{
	struct kdtls_pending *pending = container_of(work, struct kdtls_pending,
						     work.work);
	struct kdtls_conn *conn = pending->conn;
	struct socket *sock = conn->sk->sk_socket;
	int err;

	if (tls_handshake_cancel(conn->sk))
		pending->status = -ETIMEDOUT;
	else
		wait_for_completion(&pending->answered);
	/* With the lock, kdtls_upcall_submit() has armed the timer by now. */
	mutex_lock(&conn->session.lock);
	cancel_delayed_work(&pending->work);
	err = check_answer(pending);
	mutex_unlock(&conn->session.lock);

	/* A greeter's socket never gets keys, and its parent wants the status. */
	if (!(pending->request.flags & KDTLS_REQUEST_GREET))
		conclude(sock, err);
	WRITE_ONCE(conn->peer_id, pending->peer_id);
	smp_store_release(&conn->awaited, false);
	wake_up_interruptible_all(sk_sleep(conn->sk));
	kdtls_tap_notify(conn);
	if (conn->parent)
		conn->parent->concluded(conn);
	fput(sock->file);
}

static int submit_pending(struct kdtls_pending *pending, struct socket *sock)
{
	struct kdtls_upcall *upcall = &pending->request.upcall;
	struct tls_handshake_args args = {
		.ta_sock = sock,
		.ta_done = pending_done,
		.ta_data = pending,
		.ta_peername = upcall->peer_name[0] ? upcall->peer_name : NULL,
	};
	int err;

	fill_args(&args, upcall);
	/* The socket stays open until there is a result, whoever closes it. */
	get_file(sock->file);
	err = find_hello(upcall)(&args, GFP_KERNEL);
	if (err)
		fput(sock->file);
	else
		queue_delayed_work(
			kdtls_wq, &pending->work,
			msecs_to_jiffies(upcall->timeout_ms + GRACE_MS));
	return err;
}

/* Makes a prepared request, and does not wait. The caller holds the socket open. */
int kdtls_upcall_submit(struct kdtls_conn *conn,
			const struct kdtls_request *request)
{
	struct kdtls_pending *pending = kzalloc(sizeof(*pending),
						GFP_KERNEL_ACCOUNT);
	struct socket *sock = conn->sk->sk_socket;
	int err = -EBUSY;

	if (!pending)
		return -ENOMEM;
	pending->request = *request;
	pending->conn = conn;
	INIT_DELAYED_WORK(&pending->work, pending_work);
	init_completion(&pending->answered);

	mutex_lock(&conn->session.lock);
	if (!conn->pending) {
		smp_store_release(&conn->pending, pending);
		WRITE_ONCE(conn->awaited, true);
		err = submit_pending(pending, sock);
		if (err)
			WRITE_ONCE(conn->awaited, false);
		pending = NULL;
	}
	mutex_unlock(&conn->session.lock);
	kfree(pending);
	/*
	 * EBUSY means that the socket has an earlier request, which must not be
	 * spoilt.
	 */
	if (err == -EBUSY)
		return -EALREADY;
	return err ? conclude(sock, err) : 0;
}

int kdtls_upcall_start(struct socket *sock, const struct kdtls_request *request)
{
	struct kdtls_conn *conn;
	int err;

	if (!sk_is_udp(sock->sk))
		return -EOPNOTSUPP;
	if (request->backlog || !sock->file)
		return -EINVAL;
	err = prepare_socket(sock);
	if (err)
		return err;
	conn = kdtls_conn_of(sock);
	return conn ? kdtls_upcall_submit(conn, request) : -EALREADY;
}
