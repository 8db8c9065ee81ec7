// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Makes the tunnel's own sockets, and its requests to tlshd. They are kernel
 * sockets, so they do not keep their namespace alive. Errors are ERR_PTRs.
 */

#include <linux/file.h>
#include <net/ipv6.h>

#include "tunnel.h"

/* This is room for the hellos of many peers that call at once. */
#define LISTENER_BUFFER SZ_1M

static struct kdtls_request *request_new(u32 role)
{
	struct kdtls_request *request = kzalloc(sizeof(*request), GFP_KERNEL);

	if (!request)
		return NULL;
	request->upcall.role = role;
	request->upcall.mode = KDTLS_MODE_X509;
	request->upcall.timeout_ms = KDTLS_DEFAULT_TIMEOUT_MS;
	request->flags = role == KDTLS_ROLE_SERVER ? KDTLS_REQUIRE_CERT : 0;
	strscpy(request->alpn, KDTLS_TUNNEL_ALPN);
	return request;
}

static struct socket *socket_new(struct kdtls_tunnel *tunnel, int family)
{
	struct socket *sock;
	int err;

	if (!tunnel->net)
		return ERR_PTR(-ENONET);
	err = sock_create_kern(tunnel->net, family, SOCK_DGRAM, IPPROTO_UDP,
			       &sock);
	if (err)
		return ERR_PTR(err);
	sock->sk->sk_mark = tunnel->settings.mark;
	return sock;
}

/* One socket serves IPv4 and IPv6, unless the host was booted without IPv6. */
struct socket *kdtls_tunnel_listen(struct kdtls_tunnel *tunnel, u16 port)
{
	const struct kdtls_acceptor acceptor = { &tunnel->accept_work,
						 tunnel->sockets };
	struct kdtls_request *request __free(kfree) =
		request_new(KDTLS_ROLE_SERVER);
	union kdtls_address any = { .v6 = { AF_INET6, htons(port) } };
	struct socket *sock;
	int err;

	if (!request)
		return ERR_PTR(-ENOMEM);
	if (!ipv6_mod_enabled())
		any.any.sa_family = AF_INET;
	sock = socket_new(tunnel, any.any.sa_family);
	if (IS_ERR(sock))
		return sock;
	sock->sk->sk_ipv6only = false;
	sock->sk->sk_rcvbuf = LISTENER_BUFFER;
	err = kernel_bind(sock, (struct sockaddr_unsized *)&any, kdtls_address_len(&any)) ?:
		      kdtls_listen(sock, request, &acceptor);
	if (err) {
		sock_release(sock);
		return ERR_PTR(err);
	}
	return sock;
}

/* The socket is attached and has a file, which is how the daemon gets it. */
struct socket *kdtls_tunnel_connect(struct kdtls_tunnel *tunnel,
				    union kdtls_address *endpoint)
{
	struct socket *sock = socket_new(tunnel, endpoint->any.sa_family);
	struct file *file;
	int err;

	if (IS_ERR(sock))
		return sock;
	/* A socket pins the module, which must not be on its way out by then. */
	if (!try_module_get(THIS_MODULE)) {
		sock_release(sock);
		return ERR_PTR(-ENODEV);
	}
	err = kernel_connect(sock, (struct sockaddr_unsized *)endpoint, kdtls_address_len(endpoint), 0) ?:
		      kdtls_attach_child(sock, NULL, NULL);
	module_put(THIS_MODULE);
	if (err) {
		sock_release(sock);
		return ERR_PTR(err);
	}
	kdtls_conn_count_in(kdtls_conn_of(sock), tunnel->sockets);
	/* If this fails, it releases the socket. */
	file = sock_alloc_file(sock, 0, NULL);
	return IS_ERR(file) ? ERR_CAST(file) : sock;
}

/* Asks tlshd for a client's handshake, and does not wait. */
int kdtls_tunnel_shake_hands(struct kdtls_conn *conn, const char *server_name)
{
	struct kdtls_request *request __free(kfree) =
		request_new(KDTLS_ROLE_CLIENT);

	if (!request)
		return -ENOMEM;
	strscpy(request->upcall.peer_name, server_name);
	return kdtls_upcall_submit(conn, request);
}

/* Tells a caller that it is not one of our peers, and closes its socket. */
void kdtls_tunnel_refuse(struct socket *sock)
{
	u8 record[] = { KDTLS_RECORD_DISCONNECT, KDTLS_NOT_A_PEER };
	struct kvec vec = { .iov_base = record, .iov_len = sizeof(record) };
	struct msghdr msg = { .msg_flags = MSG_DONTWAIT };

	kernel_sendmsg(sock, &msg, &vec, 1, sizeof(record));
	kdtls_conn_end(kdtls_conn_of(sock), ECONNABORTED);
	fput(sock->file);
}
