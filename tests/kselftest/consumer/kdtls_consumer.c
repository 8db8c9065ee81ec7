// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A kernel consumer of kdtls, for tests. Each open /dev/kdtls_consumer is one
 * connection. The first write makes it, and returns the handshake's status:
 *
 *	HELLO LOCAL_PORT PEER_ADDRESS PEER_PORT PEER_NAME SERIAL
 *
 * HELLO is a name from the table below. SERIAL is a client's PSK, a server's
 * keyring, or 0. Later writes and reads are records; closing sends an alert.
 */

#include <linux/file.h>
#include <linux/inet.h>
#include <linux/miscdevice.h>
#include <net/sock.h>
#include <net/handshake.h>

#include "compat.h"
#include "kdtls.h"

#define TIMEOUT_MS 60000
#define MAX_RECORD 16384

struct consumer {
	struct socket *sock;
	struct completion done;
	int status;
	void (*old_data_ready)(struct sock *sk);
	char peer_name[64];
};

static const struct {
	const char *name;
	int (*start)(const struct tls_handshake_args *args, gfp_t flags);
	bool bare; /* makes the mistake of not attaching */
} hellos[] = {
	{ "client-anon", tls_client_hello_anon },
	{ "client-x509", tls_client_hello_x509 },
	{ "client-psk", tls_client_hello_psk },
	{ "client-bare", tls_client_hello_anon, true },
	{ "server-x509", tls_server_hello_x509 },
	{ "server-psk", tls_server_hello_psk },
};

/* Nobody is woken unless the context comes back. */
static void data_ready(struct sock *sk)
{
	struct consumer *consumer = kdtls_context(sk);

	if (consumer)
		consumer->old_data_ready(sk);
}

static int open_socket(struct consumer *consumer, const char *local_port,
		       const char *address, const char *port, bool bare)
{
	struct net *net = current->nsproxy->net_ns;
	struct sockaddr_storage local = {}, peer = {};
	struct socket *sock;
	struct file *file;
	int err;

	if (inet_pton_with_scope(net, AF_UNSPEC, address, port, &peer) ||
	    inet_pton_with_scope(net, peer.ss_family,
				 peer.ss_family == AF_INET ? "0.0.0.0" : "::",
				 local_port, &local))
		return -EINVAL;
	err = sock_create_kern(net, peer.ss_family, SOCK_DGRAM, 0, &sock);
	if (err)
		return err;
	/* The daemon is handed the socket's file. */
	file = sock_alloc_file(sock, 0, NULL);
	if (IS_ERR(file))
		return PTR_ERR(file);
	consumer->sock = sock;
	return kernel_bind(sock, (struct sockaddr_unsized *)&local, sizeof(local)) ?:
		       kernel_connect(sock, (struct sockaddr_unsized *)&peer, sizeof(peer), 0) ?:
		       (bare ? 0 : kdtls_attach(sock, consumer));
}

static void handshake_done(void *data, int status, key_serial_t peer_id)
{
	struct consumer *consumer = data;

	consumer->status = status;
	complete(&consumer->done);
}

static int shake_hands(struct consumer *consumer, int hello,
		       key_serial_t serial)
{
	bool client = hellos[hello].start == tls_client_hello_psk;
	struct tls_handshake_args args = {
		.ta_sock = consumer->sock,
		.ta_done = handshake_done,
		.ta_data = consumer,
		.ta_peername = consumer->peer_name,
		.ta_timeout_ms = TIMEOUT_MS,
		.ta_keyring = client ? 0 : serial,
		.ta_num_peerids = client,
		.ta_my_peerids = { client ? serial : 0 },
	};
	struct sock *sk = consumer->sock->sk;
	int err;

	consumer->old_data_ready = sk->sk_data_ready;
	smp_store_release(&sk->sk_data_ready, data_ready);
	init_completion(&consumer->done);
	err = hellos[hello].start(&args, GFP_KERNEL);
	if (err)
		return err;
	if (wait_for_completion_killable_timeout(
		    &consumer->done, msecs_to_jiffies(2 * TIMEOUT_MS)) <= 0) {
		if (tls_handshake_cancel(sk))
			return -ETIMEDOUT;
		wait_for_completion(&consumer->done);
	}
	return consumer->status;
}

static int run_command(struct consumer *consumer, const char *command)
{
	char hello[16], local_port[8], address[48], port[8];
	key_serial_t serial;
	int i;

	if (sscanf(command, "%15s %7s %47s %7s %63s %d", hello, local_port,
		   address, port, consumer->peer_name, &serial) != 6)
		return -EINVAL;
	for (i = 0; i < ARRAY_SIZE(hellos); i++)
		if (!strcmp(hello, hellos[i].name))
			return open_socket(consumer, local_port, address, port, hellos[i].bare) ?:
				       shake_hands(consumer, i, serial);
	return -EINVAL;
}

static ssize_t consumer_write(struct file *file, const char __user *from,
			      size_t len, loff_t *pos)
{
	struct consumer *consumer = file->private_data;
	struct kvec vec = { memdup_user_nul(from, len), len };
	struct msghdr msg = {};
	ssize_t ret;

	if (IS_ERR(vec.iov_base))
		return PTR_ERR(vec.iov_base);
	if (consumer->sock)
		ret = kernel_sendmsg(consumer->sock, &msg, &vec, 1, len);
	else
		ret = run_command(consumer, vec.iov_base) ?: len;
	kfree(vec.iov_base);
	return ret;
}

static ssize_t consumer_read(struct file *file, char __user *to, size_t len,
			     loff_t *pos)
{
	struct consumer *consumer = file->private_data;
	struct kvec vec = { .iov_len = min_t(size_t, len, MAX_RECORD) };
	struct msghdr msg = {};
	ssize_t ret;

	if (!consumer->sock)
		return -ENOTCONN;
	vec.iov_base = kmalloc(MAX_RECORD, GFP_KERNEL);
	if (!vec.iov_base)
		return -ENOMEM;
	ret = kernel_recvmsg(consumer->sock, &msg, &vec, 1, vec.iov_len, 0);
	if (ret > 0 && copy_to_user(to, vec.iov_base, ret))
		ret = -EFAULT;
	kfree(vec.iov_base);
	return ret;
}

static int consumer_open(struct inode *inode, struct file *file)
{
	file->private_data = kzalloc(sizeof(struct consumer), GFP_KERNEL);
	return file->private_data ? 0 : -ENOMEM;
}

static int consumer_release(struct inode *inode, struct file *file)
{
	struct consumer *consumer = file->private_data;

	if (consumer->old_data_ready) {
		/* The daemon may hold the socket for longer than we do. */
		WRITE_ONCE(consumer->sock->sk->sk_data_ready,
			   consumer->old_data_ready);
		synchronize_net();
	}
	if (consumer->sock) {
		tls_handshake_close(consumer->sock);
		fput(consumer->sock->file);
	}
	kfree(consumer);
	return 0;
}

static const struct file_operations consumer_fops = {
	.owner = THIS_MODULE,
	.open = consumer_open,
	.release = consumer_release,
	.read = consumer_read,
	.write = consumer_write,
};

static struct miscdevice consumer_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "kdtls_consumer",
	.fops = &consumer_fops,
};

module_misc_device(consumer_device);
MODULE_DESCRIPTION("Test consumer of kdtls");
MODULE_LICENSE("GPL");
