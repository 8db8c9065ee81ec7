/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The tunnel: a layer 3 network device that carries each packet in a DTLS record.
 *
 * A tunnel has peers, and a peer has up to three channels. A channel is one DTLS
 * session on a connected socket. The socket is how tlshd does the handshake,
 * lists the session and revokes it. Packets do not pass through its queues.
 *
 * A new channel is the peer's "next" until the other end has been heard on it.
 * Then it becomes the "active" one, which packets are sent on. The one before it
 * stays for a moment as "previous", to receive what is still on its way.
 *
 * tunnel->lock guards the settings, the peers and their channels. It comes after
 * RTNL, and before the locks of any socket. Packets do not take it: RCU keeps a
 * peer and a channel for them. A channel holds a reference to its peer, and a peer
 * holds one to the device.
 */
#ifndef _KDTLS_TUNNEL_H
#define _KDTLS_TUNNEL_H

#include <linux/netdevice.h>
#include <linux/rhashtable-types.h>
#include <linux/xarray.h>
#include <net/dst_cache.h>
#include <net/gro_cells.h>

#include "../listener.h"
#include "../uapi/kdtls_tunnel.h"

/*
 * This says which peer each inner address belongs to. Index 0 is for IPv4, and
 * 1 for IPv6.
 */
struct kdtls_prefixes {
	struct rhashtable table;
	u32 count[2][129]; /* This many prefixes have each length. */
	/* A bit is set for each count that is not zero. */
	DECLARE_BITMAP(lengths[2], 129);
};

/* See KDTLS_A_PORT and the attributes after it. */
struct kdtls_settings {
	u32 port, mark, probe_s, renew_s, renew_packets;
};

struct kdtls_tunnel {
	struct net_device *dev;
	/* This is in the list of the namespace @net, under RTNL. */
	struct list_head list;
	struct gro_cells gro;
	struct kdtls_prefixes prefixes;
	atomic_long_t drops[__KDTLS_DROP_COUNT];

	struct mutex lock;
	/* The sockets are in this namespace. It is NULL once that has gone. */
	struct net *net;
	atomic_t *sockets; /* This is that namespace's count of them. */
	bool running;
	struct kdtls_settings settings;
	struct xarray peers;
	struct socket *listener; /* It may be NULL. */
	struct work_struct accept_work;
	char refused[sizeof_field(struct kdtls_peer, identity)];
};

struct kdtls_tunnel_peer {
	struct kdtls_tunnel *tunnel;
	struct kdtls_channel __rcu *active;
	atomic64_t rx_bytes, tx_bytes;

	struct kdtls_channel *next, *previous;
	struct delayed_work work; /* This does all that is due; see peer.c. */
	struct hlist_head prefixes;
	enum kdtls_peer_kind kind;
	/* This is where we call the peer, or where it last called from. */
	union kdtls_address endpoint;
	/* These are in jiffies. */
	unsigned long call_at, backoff, previous_until;
	time64_t handshake_time;
	u32 id, sessions, failures;
	int error; /* See KDTLS_A_ERROR. */
	bool removed;
	refcount_t refs;
	struct rcu_work free_work;
	char name[];
};

struct kdtls_channel {
	struct kdtls_tap tap;
	struct kdtls_conn *conn;
	struct kdtls_tunnel_peer *peer;
	struct file *file; /* This is NULL if the socket is a program's. */
	/*
	 * The peer has one reference, and so has each batch that is being
	 * sealed.
	 */
	refcount_t refs;
	/* This positive errno says why a packet or a record ended it, or is 0. */
	int error;
	bool open; /* The handshake has succeeded, and the fields below are set. */

	bool heard; /* The other end has sent something, so it has taken the channel. */
	bool unroutable; /* The last search for a route failed. */
	u16 cipher;
	u64 record_limit; /* One key may protect this many records. */
	unsigned long opened_at, probed_at; /* These are in jiffies. */
	atomic64_t packets; /* This counts both directions. */

	/* These are copies, since a socket that is killed forgets its addresses. */
	union kdtls_address local, remote;
	int bound_device;
	u32 mark;
	struct dst_cache route;

	/* These are the batches that an asynchronous cipher has, oldest first. */
	struct list_head sealing;
	spinlock_t sealing_lock;
	struct rcu_work free_work;
};

/* This says how records of one size are sent: see output.c. */
struct kdtls_outgoing {
	struct dst_entry *dst;
	unsigned int max_len; /* This is the most content that fits the path. */
	u8 dsfield;
	bool may_fragment;
};

/* Writes the @len bytes that follow the type byte of record number @index. */
typedef void (*kdtls_fill_fn)(const void *source, unsigned int index, u8 *to,
			      unsigned int len);

/* These are the records to send. Only the last may be shorter than @len. */
struct kdtls_payloads {
	enum kdtls_tunnel_record type;
	unsigned int count, len, last_len;
	kdtls_fill_fn fill;
	const void *source;
};

static inline bool kdtls_channel_is_ipv4(const struct kdtls_channel *channel)
{
	return channel->remote.any.sa_family == AF_INET;
}

static inline int kdtls_channel_error(const struct kdtls_channel *channel)
{
	return READ_ONCE(channel->error) ?: kdtls_conn_error(channel->conn);
}

/* Has peer.c look at the peer now. It can be called in any context. */
static inline void kdtls_peer_kick(struct kdtls_tunnel_peer *peer)
{
	mod_delayed_work(kdtls_wq, &peer->work, 0);
}

static inline void kdtls_channel_fail(struct kdtls_channel *channel, int error)
{
	if (!cmpxchg(&channel->error, 0, error))
		kdtls_peer_kick(channel->peer);
}

/* It can be called in any context. */
static inline void kdtls_channel_put(struct kdtls_channel *channel)
{
	if (refcount_dec_and_test(&channel->refs))
		queue_rcu_work(kdtls_wq, &channel->free_work);
}

static inline void kdtls_peer_put(struct kdtls_tunnel_peer *peer)
{
	if (refcount_dec_and_test(&peer->refs))
		queue_rcu_work(kdtls_wq, &peer->free_work);
}

/* A file calls only those that are listed after it, and those outside this folder. */

/* netlink.c */
int kdtls_netlink_init(void);
void kdtls_netlink_exit(void);

/* device.c */
int kdtls_device_init(void);
void kdtls_device_exit(void);
struct kdtls_tunnel *kdtls_tunnel_of(struct net_device *dev);
int kdtls_tunnel_configure(struct kdtls_tunnel *tunnel,
			   const struct kdtls_settings *settings);

/* peer.c */
struct kdtls_tunnel_peer *kdtls_peer_find(struct kdtls_tunnel *tunnel,
					  const char *name);
struct kdtls_tunnel_peer *kdtls_peer_add(struct kdtls_tunnel *tunnel,
					 const char *name,
					 enum kdtls_peer_kind kind);
void kdtls_peer_remove(struct kdtls_tunnel_peer *peer);
void kdtls_peer_disconnect(struct kdtls_tunnel_peer *peer);
void kdtls_peer_call_soon(struct kdtls_tunnel_peer *peer);
int kdtls_peer_take_socket(struct kdtls_tunnel_peer *peer, struct socket *sock,
			   bool owned);
struct kdtls_channel *kdtls_peer_active(const struct kdtls_tunnel_peer *peer);

/* sockets.c */
struct socket *kdtls_tunnel_listen(struct kdtls_tunnel *tunnel, u16 port);
struct socket *kdtls_tunnel_connect(struct kdtls_tunnel *tunnel,
				    union kdtls_address *endpoint);
int kdtls_tunnel_shake_hands(struct kdtls_conn *conn, const char *server_name);
void kdtls_tunnel_refuse(struct socket *sock);

/* channel.c */
struct kdtls_channel *kdtls_channel_new(struct kdtls_tunnel_peer *peer,
					struct socket *sock, bool owned);
int kdtls_channel_open(struct kdtls_channel *channel);
int kdtls_channel_probe(struct kdtls_channel *channel, unsigned long *wait);
bool kdtls_channel_is_worn(const struct kdtls_channel *channel,
			   unsigned long *wait);
bool kdtls_channel_is_past_limit(const struct kdtls_channel *channel,
				 unsigned long *wait);
void kdtls_channel_close(struct kdtls_channel *channel, bool tell_peer);

/* receive.c */
void kdtls_channel_receive(struct kdtls_tap *tap, struct list_head *opened,
			   u8 dsfield);

/* transmit.c */
netdev_tx_t kdtls_tunnel_xmit(struct sk_buff *skb, struct net_device *dev);

/* segment.c */
netdev_features_t kdtls_segment_features(struct sk_buff *skb,
					 struct net_device *dev,
					 netdev_features_t features);
bool kdtls_segment(struct sk_buff *skb, struct kdtls_payloads *payloads);

/* output.c */
int kdtls_output_route(struct kdtls_channel *channel,
		       struct kdtls_outgoing *out);
int kdtls_output(struct kdtls_channel *channel,
		 const struct kdtls_outgoing *out,
		 const struct kdtls_payloads *payloads);
void kdtls_output_message(struct kdtls_channel *channel,
			  enum kdtls_tunnel_record type, const u8 *data,
			  unsigned int len);
void kdtls_output_exit(void);

/* drops.c */
void kdtls_tunnel_drop(struct kdtls_tunnel *tunnel, struct sk_buff *skb,
		       enum kdtls_tunnel_drop why);

/* prefixes.c */
int kdtls_prefixes_init(struct kdtls_prefixes *prefixes);
void kdtls_prefixes_destroy(struct kdtls_prefixes *prefixes);
int kdtls_prefixes_set(struct kdtls_tunnel_peer *peer,
		       const struct kdtls_prefix *wanted, unsigned int count);
unsigned int kdtls_prefixes_get(const struct kdtls_tunnel_peer *peer,
				struct kdtls_prefix *to);
struct kdtls_tunnel_peer *kdtls_prefixes_lookup(struct kdtls_prefixes *prefixes,
						bool ipv6, const void *address);

#endif /* _KDTLS_TUNNEL_H */
