// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A listener queues here the datagrams from senders that nobody has vouched
 * for.
 */

#include <linux/unaligned.h>

#include "listener.h"

#define CLIENT_HELLO 1

/*
 * Returns whether it starts with a plaintext record, and that with a part of a
 * ClientHello.
 */
bool kdtls_is_hello(const struct sk_buff *skb)
{
	u8 room[14];
	const u8 *head = skb_header_pointer(skb, 0, sizeof(room), room);

	return head && head[0] == KDTLS_HANDSHAKE &&
	       head[1] == KDTLS_1_2 >> 8 && !get_unaligned_be16(head + 3) &&
	       head[13] == CLIENT_HELLO;
}

/* Takes a settled datagram, and drops it unless it is a hello for this host. */
void kdtls_hellos_add(struct kdtls_listener *listener, struct sk_buff *skb)
{
	bool wanted = skb->pkt_type == PACKET_HOST && kdtls_is_hello(skb);

	spin_lock_bh(&listener->hellos.lock);
	wanted = wanted && !listener->closed &&
		 listener->hello_bytes < READ_ONCE(listener->sk->sk_rcvbuf);
	if (wanted) {
		listener->hello_bytes += skb->truesize;
		__skb_queue_tail(&listener->hellos, skb);
		queue_delayed_work(kdtls_wq, &listener->work, 0);
	}
	spin_unlock_bh(&listener->hellos.lock);
	kdtls_count(listener,
		    wanted ? KDTLS_STAT_RX_HELLOS : KDTLS_STAT_LISTEN_DROPS);
	if (!wanted)
		kfree_skb(skb);
}

struct sk_buff *kdtls_hellos_take(struct kdtls_listener *listener)
{
	struct sk_buff *skb;

	spin_lock_bh(&listener->hellos.lock);
	skb = __skb_dequeue(&listener->hellos);
	if (skb)
		listener->hello_bytes -= skb->truesize;
	spin_unlock_bh(&listener->hellos.lock);
	return skb;
}

void kdtls_hellos_purge(struct kdtls_listener *listener)
{
	unsigned int count = skb_queue_len_lockless(&listener->hellos);

	/* A flood must not keep us here. */
	while (count--)
		kfree_skb(kdtls_hellos_take(listener));
}

int kdtls_hello_copy(struct kdtls_hello __user *to, const struct sk_buff *skb,
		     const struct kdtls_endpoints *ends)
{
	u32 len = min_t(u32, skb->len, KDTLS_MAX_HELLO);
	u8 peer[sizeof(to->peer)], local[sizeof(to->local)];
	u16 peer_port = kdtls_address_export(&ends->peer, peer);
	u16 local_port = kdtls_address_export(&ends->local, local);
	struct iov_iter data;

	if (copy_to_user(to->peer, peer, sizeof(peer)) ||
	    copy_to_user(to->local, local, sizeof(local)) ||
	    put_user(peer_port, &to->peer_port) ||
	    put_user(local_port, &to->local_port) || put_user(len, &to->len))
		return -EFAULT;
	return import_ubuf(ITER_DEST, to->data, len, &data) ?:
		       skb_copy_datagram_iter(skb, 0, &data, len);
}
