/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What kdtls offers to other kernel code. See kdtls(7). */
#ifndef _KDTLS_H
#define _KDTLS_H

struct sock;
struct socket;

/**
 * kdtls_attach() - put a connected UDP socket under DTLS
 * @sock: the socket; tls_client_hello_*() or tls_server_hello_*() comes next
 * @context: the caller's own pointer, as kdtls occupies sk_user_data
 *
 * From here on, move data with sock_sendmsg() and sock_recvmsg() or their
 * kernel_*() forms. Releasing the socket undoes everything.
 *
 * Context: Process context, without the socket lock.
 * Return: 0, or the negated errors of KDTLS_ATTACH.
 */
int kdtls_attach(struct socket *sock, void *context);

/**
 * kdtls_context() - find the pointer that was given to kdtls_attach()
 * @sk: the socket, as passed to sk_data_ready() and its kin
 *
 * Context: Any.
 * Return: The pointer, or NULL once the socket is released.
 */
void *kdtls_context(const struct sock *sk);

#endif /* _KDTLS_H */
