// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Manages the sockets that a listener makes, from the first hello to
 * KDTLS_ACCEPT.
 */

#include <linux/cred.h>
#include <linux/file.h>

#include "listener.h"
#include "xmit.h"

/* A ClientHello's random follows two headers and a version. */
#define RANDOM_OFFSET (13 + 12 + 2)
#define RANDOM_LEN 32

#define RETRY_DELAY (HZ / 10)

struct kdtls_child {
	struct kdtls_listener *listener;
	/* This is NULL while it is on the list "admitted". */
	struct kdtls_conn *conn;
	/* This is our reference, until the child is accepted or given up. */
	struct file *file;
	struct kdtls_child __rcu *rival;
	/* This is in listener->children, unless the child is a greeter. */
	struct hlist_node node;
	struct list_head list; /* This is in the list "admitted" or "ready". */
	struct kdtls_endpoints ends;
	/* The hello waits here until the child has a socket. */
	struct sk_buff *hello;
	u8 random[RANDOM_LEN];
	bool established;
	struct rcu_head rcu;
};

static u64 hash_of(const struct kdtls_listener *listener,
		   const struct kdtls_endpoints *ends)
{
	return siphash(ends, sizeof(*ends), &listener->hash_key);
}

#define for_each_child_at(child, listener, at)                                 \
	hash_for_each_possible((listener)->children, child, node,              \
			       hash_of(listener, at))                          \
		if (!memcmp(&(child)->ends, at, sizeof(*(at))))

static void kick(struct kdtls_listener *listener)
{
	queue_delayed_work(kdtls_wq, &listener->work, 0);
}

static void listener_free(struct kref *kref)
{
	struct kdtls_listener *listener =
		container_of(kref, struct kdtls_listener, kref);

	put_cred(listener->cred);
	sock_put(listener->sk);
	kfree_rcu(listener, rcu);
}

static struct kdtls_child *child_new(struct kdtls_listener *listener)
{
	struct kdtls_child *child = kzalloc(sizeof(*child), GFP_KERNEL);

	if (!child)
		return NULL;
	kref_get(&listener->kref);
	child->listener = listener;
	return child;
}

/* It may free the listener, so the lock can be held only while that is open. */
static void child_free(struct kdtls_child *child)
{
	kfree_skb(child->hello);
	kref_put(&child->listener->kref, listener_free);
	kfree_rcu(child, rcu);
}

static struct kdtls_child *rival_of(struct kdtls_child *child)
{
	return rcu_dereference_protected(
		child->rival, lockdep_is_held(&child->listener->lock));
}

static void end_rivalry(struct kdtls_child *child)
{
	struct kdtls_child *rival = rival_of(child);

	if (!rival)
		return;
	RCU_INIT_POINTER(rival->rival, NULL);
	RCU_INIT_POINTER(child->rival, NULL);
}

static void end_child(struct kdtls_child *child, int error)
{
	end_rivalry(child);
	kdtls_conn_end(child->conn, error);
}

/*
 * Ends a child that nobody will accept. The last fput() leads to on_released().
 */
static void give_up(struct kdtls_child *child)
{
	end_child(child, ECONNABORTED);
	child->listener->unaccepted--;
	fput(child->file);
	child->file = NULL;
}

static bool on_datagram(struct kdtls_conn *conn, struct sk_buff *skb)
{
	struct kdtls_child *child = conn->context, *rival;
	struct sk_buff *copy;

	/* Between its bind and its connect, a child can get anyone's datagrams. */
	if (!kdtls_is_from_peer(conn->sk, skb) || kdtls_is_hello(skb)) {
		kdtls_hellos_add(child->listener, skb);
		return true;
	}
	rival = rcu_dereference(child->rival);
	copy = rival ? skb_clone(skb, GFP_ATOMIC) : NULL;
	if (copy)
		kdtls_input_settled(rival->conn, copy);
	return false;
}

static void on_taken(struct kdtls_conn *conn)
{
	struct kdtls_child *child = conn->context;

	if (cmpxchg(&child->listener->untaken, child, NULL) == child)
		kick(child->listener);
}

/* If the daemon is away, clients repeat their hellos, and we try again for those. */
static void note_failure(struct kdtls_listener *listener, int err)
{
	kdtls_count(listener, KDTLS_STAT_LISTEN_ERRORS);
	WRITE_ONCE(listener->error, -err);
	listener->retry_at = (jiffies + RETRY_DELAY) | 1;
	if (err != -EAGAIN)
		kdtls_hellos_purge(listener);
}

static void on_concluded(struct kdtls_conn *conn)
{
	struct kdtls_child *child = conn->context;
	struct kdtls_listener *listener = child->listener;

	mutex_lock(&listener->lock);
	cmpxchg(&listener->untaken, child, NULL);
	if (child == listener->greeter) {
		listener->greeter = NULL;
		listener->may_answer = false;
		if (conn->pending->status)
			note_failure(listener, conn->pending->status);
	} else if (kdtls_conn_error(conn) || READ_ONCE(listener->closed)) {
		WRITE_ONCE(listener->error, kdtls_conn_error(conn));
		give_up(child);
	} else {
		if (rival_of(child))
			end_child(rival_of(child), ECONNRESET);
		child->established = true;
		list_add_tail(&child->list, &listener->ready);
		WRITE_ONCE(listener->error, 0);
		if (listener->acceptor.work)
			queue_work(kdtls_wq, listener->acceptor.work);
		else
			READ_ONCE(listener->sk->sk_data_ready)(listener->sk);
	}
	kick(listener);
	mutex_unlock(&listener->lock);
}

static void on_released(struct kdtls_conn *conn)
{
	struct kdtls_child *child = conn->context;

	mutex_lock(&child->listener->lock);
	end_rivalry(child);
	hash_del(&child->node);
	mutex_unlock(&child->listener->lock);
	child_free(child);
}

static const struct kdtls_parent parent = {
	.divert = on_datagram,
	.taken = on_taken,
	.concluded = on_concluded,
	.released = on_released,
};

/* Sharing the port takes SO_REUSEPORT and the same owner. */
static void inherit(struct sock *sk, const struct sock *from)
{
	SOCK_INODE(sk->sk_socket)->i_uid = SOCK_INODE(from->sk_socket)->i_uid;
	sk->sk_uid = from->sk_uid;
	sk->sk_reuseport = true;
	sk->sk_ipv6only = from->sk_ipv6only;
	sk->sk_bound_dev_if = READ_ONCE(from->sk_bound_dev_if);
	sk->sk_mark = READ_ONCE(from->sk_mark);
	sk->sk_priority = READ_ONCE(from->sk_priority);
	sk->sk_rcvbuf = READ_ONCE(from->sk_rcvbuf);
	sk->sk_sndbuf = READ_ONCE(from->sk_sndbuf);
}

/* Security modules label it as if the listener's owner had made it. */
static struct file *open_socket(const struct kdtls_listener *listener)
{
	const struct cred *own = override_creds(listener->cred);
	struct sock *sk = listener->sk;
	bool in_kernel = listener->acceptor.work;
	int flags = in_kernel ? 0 : sk->sk_socket->file->f_flags & O_NONBLOCK;
	struct socket *sock;
	struct file *file;
	int err;

	err = __sock_create(sock_net(sk), sk->sk_family, SOCK_DGRAM,
			    IPPROTO_UDP, &sock, in_kernel);
	file = err ? ERR_PTR(err) : sock_alloc_file(sock, flags, NULL);
	revert_creds(own);
	return file;
}

/* Gives @child an attached socket that has no address yet, or frees it. */
static int give_socket(struct kdtls_child *child)
{
	struct file *file = open_socket(child->listener);
	struct socket *sock = IS_ERR(file) ? NULL : sock_from_file(file);
	int err = sock ? kdtls_attach_child(sock, &parent, child) :
			 PTR_ERR(file);

	if (err) {
		if (sock)
			__fput_sync(file);
		hash_del(&child->node);
		child_free(child);
		return err;
	}
	inherit(sock->sk, child->listener->sk);
	child->conn = kdtls_conn_of(sock);
	child->file = file;
	if (child->listener->acceptor.sockets)
		kdtls_conn_count_in(child->conn,
				    child->listener->acceptor.sockets);
	return 0;
}

static int submit(struct kdtls_child *child, u32 kind)
{
	struct kdtls_request request = child->listener->request;

	request.flags |= kind;
	return kdtls_upcall_submit(child->conn, &request);
}

static int start_greeter(struct kdtls_listener *listener)
{
	struct kdtls_child *child = child_new(listener);
	int err = child ? give_socket(child) : -ENOMEM;

	if (err)
		return err;
	err = submit(child, KDTLS_REQUEST_GREET);
	if (!err)
		listener->greeter = child;
	/* From here on its request keeps it open. */
	fput(child->file);
	return err;
}

static int connect_child(struct kdtls_child *child)
{
	const struct proto_ops *udp = child->conn->udp_ops;
	struct kdtls_endpoints ends = child->ends;
	struct sock *sk = child->conn->sk;
	int len = kdtls_address_len(&ends.peer);
	int err;

	err = udp->bind(sk->sk_socket, (struct sockaddr_unsized *)&ends.local, len) ?:
		      udp->connect(sk->sk_socket,
				   (struct sockaddr_unsized *)&ends.peer, len,
				   0);
	/* See install() in socket.c. */
	lock_sock(sk);
	sk->sk_userlocks &= ~SOCK_BINDPORT_LOCK;
	release_sock(sk);
	return err;
}

/* The peer has given up any earlier handshake, and perhaps its session too. */
static void meet_predecessors(struct kdtls_child *child)
{
	struct kdtls_child *other, *established = NULL;

	for_each_child_at(other, child->listener, &child->ends) {
		if (other == child || !other->conn)
			continue;
		if (other->established && !kdtls_conn_error(other->conn))
			established = other;
		else
			end_child(other, ECONNRESET);
	}
	if (!established)
		return;
	kdtls_flight_cancel(&established->conn->session);
	rcu_assign_pointer(child->rival, established);
	rcu_assign_pointer(established->rival, child);
}

static int start_child(struct kdtls_listener *listener)
{
	struct kdtls_child *child = list_first_entry(&listener->admitted,
						     struct kdtls_child, list);
	int err;

	list_del(&child->list);
	err = give_socket(child);
	if (err) {
		listener->unaccepted--;
		return err;
	}
	local_bh_disable();
	kdtls_input_settled(child->conn, child->hello);
	local_bh_enable();
	child->hello = NULL;

	meet_predecessors(child);
	WRITE_ONCE(listener->untaken, child);
	err = connect_child(child) ?: submit(child, KDTLS_REQUEST_ADMITTED);
	if (err) {
		WRITE_ONCE(listener->untaken, NULL);
		give_up(child);
	}
	return err;
}

static void listener_work(struct work_struct *work)
{
	struct kdtls_listener *listener =
		container_of(work, struct kdtls_listener, work.work);
	int err = 0;

	mutex_lock(&listener->lock);
	if (!listener->retry_at ||
	    !time_in_range_open(jiffies, listener->retry_at - RETRY_DELAY - 1,
				listener->retry_at)) {
		listener->retry_at = 0;
		if (!READ_ONCE(listener->untaken) &&
		    !list_empty(&listener->admitted))
			err = start_child(listener);
		if (!err && !listener->greeter &&
		    !skb_queue_empty_lockless(&listener->hellos))
			err = start_greeter(listener);
		if (err)
			note_failure(listener, err);
	}
	if (listener->retry_at)
		queue_delayed_work(kdtls_wq, &listener->work, RETRY_DELAY);
	mutex_unlock(&listener->lock);
}

void kdtls_backlog_init(struct kdtls_listener *listener)
{
	kref_init(&listener->kref);
	mutex_init(&listener->lock);
	skb_queue_head_init(&listener->hellos);
	INIT_DELAYED_WORK(&listener->work, listener_work);
	INIT_LIST_HEAD(&listener->admitted);
	INIT_LIST_HEAD(&listener->ready);
	get_random_bytes(&listener->hash_key, sizeof(listener->hash_key));
}

/* Drops the socket's reference. Children that were accepted live on. */
void kdtls_backlog_close(struct kdtls_listener *listener)
{
	struct kdtls_child *child, *next;
	unsigned int bucket;

	spin_lock_bh(&listener->hellos.lock);
	WRITE_ONCE(listener->closed, true);
	spin_unlock_bh(&listener->hellos.lock);
	disable_delayed_work_sync(&listener->work);

	mutex_lock(&listener->lock);
	kdtls_hellos_purge(listener);
	listener->may_answer = false;
	list_for_each_entry_safe(child, next, &listener->admitted, list) {
		hash_del(&child->node);
		child_free(child);
	}
	list_for_each_entry_safe(child, next, &listener->ready, list)
		give_up(child);
	/* The daemon notices, and its answer leads to on_concluded(). */
	hash_for_each(listener->children, bucket, child, node)
		if (!child->established)
			end_child(child, ECONNABORTED);
	mutex_unlock(&listener->lock);
	kref_put(&listener->kref, listener_free);
}

/*
 * Returns the next child that is ready, or NULL. The caller now owns the
 * reference.
 */
struct file *kdtls_backlog_take(struct kdtls_listener *listener)
{
	struct kdtls_child *child;
	struct file *file = NULL;

	mutex_lock(&listener->lock);
	child = list_first_entry_or_null(&listener->ready, struct kdtls_child,
					 list);
	if (child) {
		list_del(&child->list);
		listener->unaccepted--;
		swap(file, child->file);
	}
	mutex_unlock(&listener->lock);
	return file;
}

int kdtls_backlog_accept(struct kdtls_listener *listener,
			 int __user *descriptor)
{
	int fd = get_unused_fd_flags(O_CLOEXEC);
	struct file *file;
	int err;

	if (fd < 0)
		return fd;
	err = put_user(fd, descriptor);
	file = err ? NULL : kdtls_backlog_take(listener);
	if (!file) {
		put_unused_fd(fd);
		return err ?: -EAGAIN;
	}
	fd_install(fd, file);
	return 0;
}

/* Returns the listener, locked, if @conn is its greeter now. */
static struct kdtls_listener *lock_as_greeter(struct kdtls_conn *conn)
{
	struct kdtls_child *child = conn->parent == &parent ? conn->context :
							      NULL;

	if (!child)
		return NULL;
	mutex_lock(&child->listener->lock);
	if (child->listener->greeter == child)
		return child->listener;
	mutex_unlock(&child->listener->lock);
	return NULL;
}

int kdtls_greeter_next(struct kdtls_conn *conn,
		       struct kdtls_hello __user *hello)
{
	struct kdtls_listener *listener = lock_as_greeter(conn);
	struct kdtls_endpoints ends;
	struct sk_buff *skb;
	int err;

	if (!listener)
		return -ENOTCONN;
	skb = kdtls_hellos_take(listener);
	listener->may_answer = skb;
	if (skb) {
		kdtls_address_source(&ends.peer, listener->sk->sk_family, skb);
		kdtls_address_destination(&ends.local, listener->sk->sk_family,
					  skb);
		listener->in_hand = ends;
	}
	mutex_unlock(&listener->lock);
	err = skb ? kdtls_hello_copy(hello, skb, &ends) : -EAGAIN;
	consume_skb(skb);
	return err;
}

/* The daemon's worker parses what anyone sends, so it gets no more than this. */
static struct kdtls_listener *lock_to_answer(struct kdtls_conn *conn)
{
	struct kdtls_listener *listener = lock_as_greeter(conn);

	if (listener && !listener->may_answer) {
		mutex_unlock(&listener->lock);
		return NULL;
	}
	if (listener)
		listener->may_answer = false;
	return listener;
}

int kdtls_greeter_reply(struct kdtls_conn *conn, u8 *data, unsigned int len)
{
	struct kdtls_listener *listener = lock_to_answer(conn);
	int ret;

	if (!listener)
		return -EINVAL;
	ret = kdtls_send_to(listener->sk, &listener->in_hand.peer,
			    &listener->in_hand.local, data, len);
	mutex_unlock(&listener->lock);
	return min(ret, 0);
}

static int admit(struct kdtls_listener *listener, u8 *data, unsigned int len)
{
	const struct kdtls_endpoints *ends = &listener->in_hand;
	struct kdtls_child *child;

	/* A client repeats its hello until it is answered. */
	for_each_child_at(child, listener, ends)
		if (!memcmp(child->random, data + RANDOM_OFFSET, RANDOM_LEN))
			return 0;
	if (listener->unaccepted >=
	    (listener->request.backlog ?: KDTLS_MAX_BACKLOG)) {
		kdtls_count(listener, KDTLS_STAT_LISTEN_DROPS);
		return -ENOBUFS;
	}
	child = child_new(listener);
	if (!child)
		return -ENOMEM;
	child->hello = alloc_skb(len, GFP_KERNEL);
	if (!child->hello) {
		child_free(child);
		return -ENOMEM;
	}
	skb_put_data(child->hello, data, len);
	memcpy(child->random, data + RANDOM_OFFSET, RANDOM_LEN);
	child->ends = *ends;
	hash_add(listener->children, &child->node, hash_of(listener, ends));
	list_add_tail(&child->list, &listener->admitted);
	listener->unaccepted++;
	kdtls_count(listener, KDTLS_STAT_ADMITTED);
	kick(listener);
	return 0;
}

int kdtls_greeter_admit(struct kdtls_conn *conn, u8 *data, unsigned int len)
{
	struct kdtls_listener *listener = len < RANDOM_OFFSET + RANDOM_LEN ?
						  NULL :
						  lock_to_answer(conn);
	int err;

	if (!listener)
		return -EINVAL;
	err = admit(listener, data, len);
	mutex_unlock(&listener->lock);
	return err;
}
