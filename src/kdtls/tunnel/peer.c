// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Calls a peer, replaces its channels, and tries again after a failure. Each
 * event only kicks the peer's work item, which then does whatever is due.
 * tunnel->lock is held throughout.
 */

#include <linux/file.h>
#include <linux/random.h>

#include "tunnel.h"

#define FIRST_BACKOFF HZ
#define MAX_BACKOFF (60 * HZ)

/* A channel that has been replaced still receives for this long. */
#define PREVIOUS_LIFETIME (5 * HZ)

struct kdtls_channel *kdtls_peer_active(const struct kdtls_tunnel_peer *peer)
{
	return rcu_dereference_protected(peer->active,
					 lockdep_is_held(&peer->tunnel->lock));
}

/* Returns the channel that was active. */
static struct kdtls_channel *set_active(struct kdtls_tunnel_peer *peer,
					struct kdtls_channel *channel)
{
	return rcu_replace_pointer(peer->active, channel,
				   lockdep_is_held(&peer->tunnel->lock));
}

/* Lowers *@wait to the time until @when. Returns true if that time has come. */
static bool is_due(unsigned long when, unsigned long *wait)
{
	long left = when - jiffies;

	if (left > 0)
		*wait = min_t(unsigned long, *wait, left);
	return left <= 0;
}

static void note_failure(struct kdtls_tunnel_peer *peer, int error)
{
	peer->error = error;
	peer->failures++;
}

/* The wait is random, so that the peers of a hub that restarts do not call in step. */
static void back_off(struct kdtls_tunnel_peer *peer, int error)
{
	note_failure(peer, error);
	peer->call_at = jiffies + peer->backoff / 2 +
			get_random_u32_below(peer->backoff / 2);
	/* EAGAIN means only that the kernel's queue for tlshd was full just now. */
	if (error != EAGAIN)
		peer->backoff = min(2 * peer->backoff, MAX_BACKOFF);
}

/* If the other end closed a channel, it needs no telling. */
static void close_failed(struct kdtls_channel *channel, int error)
{
	kdtls_channel_close(channel, error != ECONNRESET && error != EPERM);
}

static void activate_next(struct kdtls_tunnel_peer *peer)
{
	kdtls_channel_close(peer->previous, false);
	peer->previous = set_active(peer, peer->next);
	peer->previous_until = jiffies + PREVIOUS_LIFETIME;
	if (peer->kind != KDTLS_PEER_CONNECT)
		peer->endpoint = peer->next->remote;
	peer->next = NULL;
	peer->handshake_time = ktime_get_real_seconds();
	peer->sessions++;
	peer->error = 0;
	peer->backoff = FIRST_BACKOFF;
}

/*
 * A server may yet refuse us, so a caller waits to hear from it. So does anyone
 * who still has a channel that works.
 */
static bool is_ready(struct kdtls_tunnel_peer *peer)
{
	if (smp_load_acquire(&peer->next->heard))
		return true;
	return peer->kind != KDTLS_PEER_CONNECT && !kdtls_peer_active(peer);
}

static void check_next(struct kdtls_tunnel_peer *peer, unsigned long *wait)
{
	struct kdtls_channel *channel = peer->next;
	bool ready;
	int error;

	if (!channel || smp_load_acquire(&channel->conn->awaited))
		return;
	error = kdtls_channel_error(channel);
	if (!error && !channel->open)
		error = kdtls_channel_open(channel);
	ready = is_ready(peer);
	if (!error)
		error = kdtls_channel_error(channel);
	if (!error && ready) {
		activate_next(peer);
		return;
	}
	if (!error)
		error = kdtls_channel_probe(channel, wait);
	if (error) {
		peer->next = NULL;
		close_failed(channel, error);
		back_off(peer, error);
	}
}

static void check_active(struct kdtls_tunnel_peer *peer, unsigned long *wait)
{
	struct kdtls_channel *channel = kdtls_peer_active(peer);
	int error;

	if (!channel)
		return;
	error = kdtls_channel_error(channel);
	if (!error && kdtls_channel_is_past_limit(channel, wait))
		error = EKEYEXPIRED;
	if (!error)
		error = kdtls_channel_probe(channel, wait);
	if (error) {
		close_failed(set_active(peer, NULL), error);
		note_failure(peer, error);
		/* The next channel need not wait to be heard any more. */
		*wait = 0;
	}
}

static void check_previous(struct kdtls_tunnel_peer *peer, unsigned long *wait)
{
	if (peer->previous && (kdtls_channel_error(peer->previous) ||
			       is_due(peer->previous_until, wait))) {
		kdtls_channel_close(peer->previous, false);
		peer->previous = NULL;
	}
}

/* Makes @sock the peer's next channel. If it is @owned, this takes its file. */
int kdtls_peer_take_socket(struct kdtls_tunnel_peer *peer, struct socket *sock,
			   bool owned)
{
	struct kdtls_channel *channel = kdtls_channel_new(peer, sock, owned);

	if (IS_ERR(channel)) {
		if (owned)
			fput(sock->file);
		return PTR_ERR(channel);
	}
	kdtls_channel_close(peer->next, true);
	peer->next = channel;
	if (!owned) {
		/* The program may count on the peer as soon as its request returns. */
		kdtls_channel_open(channel);
		activate_next(peer);
	}
	kdtls_peer_kick(peer);
	return 0;
}

static void call(struct kdtls_tunnel_peer *peer)
{
	struct socket *sock = kdtls_tunnel_connect(peer->tunnel,
						   &peer->endpoint);
	int err = IS_ERR(sock) ? PTR_ERR(sock) :
				 kdtls_peer_take_socket(peer, sock, true);

	/* Even calls that succeed are spaced, in case each session is closed at once. */
	peer->call_at = jiffies + FIRST_BACKOFF;
	if (!err)
		err = kdtls_tunnel_shake_hands(peer->next->conn, peer->name);
	if (err) {
		kdtls_channel_close(peer->next, false);
		peer->next = NULL;
		back_off(peer, -err);
	}
}

static void call_if_due(struct kdtls_tunnel_peer *peer, unsigned long *wait)
{
	struct kdtls_channel *active = kdtls_peer_active(peer);

	if (peer->kind != KDTLS_PEER_CONNECT || peer->next ||
	    (active && !kdtls_channel_is_worn(active, wait)))
		return;
	if (is_due(peer->call_at, wait)) {
		call(peer);
		*wait = 0;
	}
}

static void peer_work(struct work_struct *work)
{
	struct kdtls_tunnel_peer *peer =
		container_of(work, struct kdtls_tunnel_peer, work.work);
	struct kdtls_tunnel *tunnel = peer->tunnel;
	unsigned long wait = ULONG_MAX;

	mutex_lock(&tunnel->lock);
	if (tunnel->running && !peer->removed) {
		check_next(peer, &wait);
		check_active(peer, &wait);
		check_previous(peer, &wait);
		call_if_due(peer, &wait);
	}
	if (wait != ULONG_MAX)
		queue_delayed_work(kdtls_wq, &peer->work, wait);
	mutex_unlock(&tunnel->lock);
}

/* Call this when a setting has changed, so that a call may now succeed. */
void kdtls_peer_call_soon(struct kdtls_tunnel_peer *peer)
{
	peer->call_at = jiffies;
	peer->backoff = FIRST_BACKOFF;
	kdtls_peer_kick(peer);
}

void kdtls_peer_disconnect(struct kdtls_tunnel_peer *peer)
{
	kdtls_channel_close(set_active(peer, NULL), true);
	kdtls_channel_close(peer->next, true);
	kdtls_channel_close(peer->previous, true);
	peer->next = NULL;
	peer->previous = NULL;
}

static void peer_free(struct work_struct *work)
{
	struct kdtls_tunnel_peer *peer = container_of(
		to_rcu_work(work), struct kdtls_tunnel_peer, free_work);

	disable_delayed_work_sync(&peer->work);
	dev_put(peer->tunnel->dev);
	kfree(peer);
}

struct kdtls_tunnel_peer *kdtls_peer_find(struct kdtls_tunnel *tunnel,
					  const char *name)
{
	struct kdtls_tunnel_peer *peer;
	unsigned long id;

	xa_for_each(&tunnel->peers, id, peer)
		if (!strcmp(peer->name, name))
			return peer;
	return NULL;
}

/* Errors are ERR_PTRs. EBUSY means that the tunnel is full. */
struct kdtls_tunnel_peer *kdtls_peer_add(struct kdtls_tunnel *tunnel,
					 const char *name,
					 enum kdtls_peer_kind kind)
{
	size_t size = strlen(name) + 1;
	struct kdtls_tunnel_peer *peer = kzalloc(struct_size(peer, name, size),
						 GFP_KERNEL);
	int err;

	if (!peer)
		return ERR_PTR(-ENOMEM);
	err = xa_alloc(&tunnel->peers, &peer->id, peer,
		       XA_LIMIT(0, KDTLS_MAX_PEERS - 1), GFP_KERNEL);
	if (err) {
		kfree(peer);
		return ERR_PTR(err);
	}
	memcpy(peer->name, name, size);
	peer->tunnel = tunnel;
	peer->kind = kind;
	peer->call_at = jiffies;
	peer->backoff = FIRST_BACKOFF;
	refcount_set(&peer->refs, 1);
	INIT_DELAYED_WORK(&peer->work, peer_work);
	INIT_RCU_WORK(&peer->free_work, peer_free);
	dev_hold(tunnel->dev);
	return peer;
}

void kdtls_peer_remove(struct kdtls_tunnel_peer *peer)
{
	kdtls_prefixes_set(peer, NULL, 0);
	kdtls_peer_disconnect(peer);
	xa_erase(&peer->tunnel->peers, peer->id);
	peer->removed = true;
	kdtls_peer_put(peer);
}
