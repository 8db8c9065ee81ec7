// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Sealing a channel's records and handing them to IP, without sleeping. Bottom
 * halves are off throughout.
 *
 * Records of one size lie side by side in one packet, which UDP's segmentation
 * offload cuts into datagrams as late as it can. Each packet has a crypto request
 * of its own, so several CPUs can seal for one channel at once. If the cipher can
 * finish later, a short packet could overtake a long one, so they wait their turn.
 */

#include <linux/local_lock.h>
#include <net/addrconf.h>
#include <net/ip.h>
#include <net/ip6_checksum.h>
#include <net/ip6_route.h>
#include <net/route.h>
#include <net/udp.h>

#include "tunnel.h"

#define MAX_RECORDS 64
#define MAX_HEADERS (sizeof(struct ipv6hdr) + sizeof(struct udphdr))
#define MAX_BATCH_LEN (GSO_LEGACY_MAX_SIZE - 1 - MAX_HEADERS - LL_MAX_HEADER)

/*
 * A batch is a packet whose records are being sealed. Each page fragment holds
 * whole records.
 */
struct batch {
	struct kdtls_channel *channel;
	struct kdtls_cipher *cipher;
	struct sk_buff *skb;
	u8 dsfield;
	bool may_fragment;
	bool waits_its_turn;
	/* If it waits its turn, it is in channel->sealing. */
	struct list_head list;
	int result; /* This is -EINPROGRESS until the batch is sealed or has failed. */
	/* This many records are still to seal, with the one in @draft. */
	unsigned int left;
	unsigned int last_len, last_record_len;
	skb_frag_t *frag; /* @draft is in this fragment. */
	struct kdtls_draft draft;
	u8 nonce[KDTLS_NONCE_LEN];
	struct aead_request req; /* The cipher's own data follows it. */
};

/*
 * These are the pages that a CPU writes records into, in turn. By the time that
 * a page has its next turn, its packets have usually gone, and it is used again
 * as it is.
 */
struct page_ring {
	local_lock_t lock;
	struct page_frag pages[8];
	unsigned int turn;
};

static DEFINE_PER_CPU(struct page_ring,
		      rings) = { .lock = INIT_LOCAL_LOCK(lock) };

void kdtls_output_exit(void)
{
	int cpu, i;

	for_each_possible_cpu(cpu) {
		struct page_ring *ring = per_cpu_ptr(&rings, cpu);

		for (i = 0; i < ARRAY_SIZE(ring->pages); i++)
			if (ring->pages[i].page)
				put_page(ring->pages[i].page);
	}
}

static struct dst_entry *find_route_4(struct kdtls_channel *channel)
{
	struct sock *sk = channel->conn->sk;
	struct flowi4 flow = {
		.flowi4_oif = channel->bound_device,
		.flowi4_mark = channel->mark,
		.flowi4_uid = sk->sk_uid,
		.flowi4_proto = IPPROTO_UDP,
		.saddr = channel->local.v4.sin_addr.s_addr,
		.daddr = channel->remote.v4.sin_addr.s_addr,
		.fl4_sport = channel->local.v4.sin_port,
		.fl4_dport = channel->remote.v4.sin_port,
	};
	struct rtable *route = ip_route_output_flow(sock_net(sk), &flow, sk);

	if (IS_ERR(route))
		return NULL;
	dst_cache_set_ip4(&channel->route, &route->dst, flow.saddr);
	return &route->dst;
}

static struct dst_entry *find_route_6(struct kdtls_channel *channel)
{
	struct sock *sk = channel->conn->sk;
	struct flowi6 flow = {
		.flowi6_oif = channel->bound_device,
		.flowi6_mark = channel->mark,
		.flowi6_uid = sk->sk_uid,
		.flowi6_proto = IPPROTO_UDP,
		.saddr = channel->local.v6.sin6_addr,
		.daddr = channel->remote.v6.sin6_addr,
		.fl6_sport = channel->local.v6.sin6_port,
		.fl6_dport = channel->remote.v6.sin6_port,
	};
	struct dst_entry *dst;

	/* Unlike IPv4, IPv6 finds a route for an address that the host has lost. */
	if (!ipv6_chk_addr(sock_net(sk), &flow.saddr, NULL, 0))
		return NULL;
	dst = ip6_dst_lookup_flow(sock_net(sk), sk, &flow, NULL);
	if (IS_ERR(dst))
		return NULL;
	dst_cache_set_ip6(&channel->route, dst, &flow.saddr);
	return dst;
}

static struct dst_entry *find_route(struct kdtls_channel *channel)
{
	struct dst_entry *dst = kdtls_channel_is_ipv4(channel) ?
					find_route_4(channel) :
					find_route_6(channel);

	/* Our address may have changed, and a new call would find the new one. */
	if (READ_ONCE(channel->unroutable) != !dst) {
		WRITE_ONCE(channel->unroutable, !dst);
		kdtls_peer_kick(channel->peer);
	}
	return dst;
}

/* Sets out->max_len, and out->dst with a reference for the caller to release. */
int kdtls_output_route(struct kdtls_channel *channel,
		       struct kdtls_outgoing *out)
{
	const struct kdtls_tx *tx = &channel->conn->session.tx;
	int room;

	out->dst = dst_cache_get(&channel->route) ?: find_route(channel);
	if (!out->dst)
		return -ENETUNREACH;
	if (READ_ONCE(out->dst->dev) == channel->peer->tunnel->dev) {
		dst_release(out->dst);
		return -ELOOP;
	}
	room = dst_mtu(out->dst) - sizeof(struct udphdr) -
	       kdtls_overhead(&tx->format);
	room -= kdtls_channel_is_ipv4(channel) ? sizeof(struct iphdr) :
						 sizeof(struct ipv6hdr);
	out->max_len = clamp_t(int, room, 1, READ_ONCE(tx->max_len));
	return 0;
}

static struct udphdr *push_udp_header(const struct kdtls_channel *channel,
				      struct sk_buff *skb)
{
	struct udphdr *udp = skb_push(skb, sizeof(*udp));

	skb_reset_transport_header(skb);
	/* Both families have the port in the same place. */
	udp->source = channel->local.v4.sin_port;
	udp->dest = channel->remote.v4.sin_port;
	udp->len = htons(skb->len);
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb_transport_header(skb) - skb->head;
	skb->csum_offset = offsetof(struct udphdr, check);
	return udp;
}

static void send_4(const struct batch *batch, struct sk_buff *skb)
{
	const struct kdtls_channel *channel = batch->channel;
	struct udphdr *udp = push_udp_header(channel, skb);
	struct iphdr *ip = skb_push(skb, sizeof(*ip));
	struct sock *sk = channel->conn->sk;

	skb_reset_network_header(skb);
	*ip = (struct iphdr){
		.version = 4,
		.ihl = sizeof(*ip) / 4,
		.tos = batch->dsfield,
		.frag_off = batch->may_fragment ? 0 : htons(IP_DF),
		.ttl = ip4_dst_hoplimit(skb_dst(skb)),
		.protocol = IPPROTO_UDP,
	};
	ip->saddr = channel->local.v4.sin_addr.s_addr;
	ip->daddr = channel->remote.v4.sin_addr.s_addr;
	udp->check = ~udp_v4_check(ntohs(udp->len), ip->saddr, ip->daddr, 0);
	ip_select_ident_segs(sock_net(sk), skb, NULL,
			     skb_shinfo(skb)->gso_segs ?: 1);
	ip_local_out(sock_net(sk), NULL, skb);
}

static void send_6(const struct batch *batch, struct sk_buff *skb)
{
	const struct kdtls_channel *channel = batch->channel;
	struct udphdr *udp = push_udp_header(channel, skb);
	struct ipv6hdr *ip = skb_push(skb, sizeof(*ip));

	skb_reset_network_header(skb);
	ip6_flow_hdr(ip, batch->dsfield, 0);
	ip->nexthdr = IPPROTO_UDP;
	ip->hop_limit = ip6_dst_hoplimit(skb_dst(skb));
	ip->saddr = channel->local.v6.sin6_addr;
	ip->daddr = channel->remote.v6.sin6_addr;
	udp->check = ~udp_v6_check(ntohs(udp->len), &ip->saddr, &ip->daddr, 0);
	ip6_local_out(sock_net(channel->conn->sk), NULL, skb);
}

/* Sends the packet unless there was an error, and frees the batch. */
static void batch_send(struct batch *batch)
{
	struct kdtls_channel *channel = batch->channel;

	if (batch->result)
		kdtls_tunnel_drop(channel->peer->tunnel, batch->skb,
				  KDTLS_DROP_TX_NO_MEMORY);
	else if (kdtls_channel_is_ipv4(channel))
		send_4(batch, batch->skb);
	else
		send_6(batch, batch->skb);
	kdtls_sending_key_put(batch->cipher);
	kfree(batch);
	kdtls_channel_put(channel);
}

static void batch_begin(struct batch *batch)
{
	struct kdtls_channel *channel = batch->channel;

	batch->result = -EINPROGRESS;
	batch->waits_its_turn =
		crypto_aead_alg(batch->cipher->aead)->base.cra_flags &
		CRYPTO_ALG_ASYNC;
	if (!batch->waits_its_turn)
		return;
	spin_lock(&channel->sealing_lock);
	list_add_tail(&batch->list, &channel->sealing);
	spin_unlock(&channel->sealing_lock);
}

/* Sends @batch, and any that were waiting for it, unless an earlier one is unfinished. */
static void batch_end(struct batch *batch, int err)
{
	struct kdtls_channel *channel = batch->channel;
	struct batch *next;
	LIST_HEAD(ready);

	if (!batch->waits_its_turn) {
		batch->result = err;
		batch_send(batch);
		return;
	}
	spin_lock(&channel->sealing_lock);
	batch->result = err;
	list_for_each_entry_safe(batch, next, &channel->sealing, list) {
		if (batch->result == -EINPROGRESS)
			break;
		list_move_tail(&batch->list, &ready);
	}
	spin_unlock(&channel->sealing_lock);
	list_for_each_entry_safe(batch, next, &ready, list)
		batch_send(batch);
}

/* Finishes the record that has been encrypted, and moves on to the next. */
static void next_record(struct batch *batch)
{
	struct kdtls_draft *draft = &batch->draft;

	kdtls_record_finish(&batch->channel->conn->session.tx.format,
			    batch->cipher, draft);
	if (!--batch->left)
		return;
	draft->seq++;
	draft->record += draft->record_len;
	if (draft->record ==
	    skb_frag_address(batch->frag) + skb_frag_size(batch->frag))
		draft->record = skb_frag_address(++batch->frag);
}

/* If the cipher takes a record away to do later, on_encrypted() goes on from there. */
static void seal_records(struct batch *batch)
{
	const struct kdtls_format *format =
		&batch->channel->conn->session.tx.format;
	int err = 0;

	while (batch->left) {
		if (batch->left == 1) {
			batch->draft.len = batch->last_len;
			batch->draft.record_len = batch->last_record_len;
		}
		kdtls_record_begin(format, batch->cipher, &batch->draft,
				   &batch->req, batch->nonce);
		err = crypto_aead_encrypt(&batch->req);
		if (err == -EINPROGRESS)
			return;
		if (err)
			break;
		next_record(batch);
	}
	batch_end(batch, err);
}

static void on_encrypted(void *data, int err)
{
	struct batch *batch = data;

	local_bh_disable();
	rcu_read_lock();
	if (err) {
		batch_end(batch, err);
	} else {
		next_record(batch);
		seal_records(batch);
	}
	rcu_read_unlock();
	local_bh_enable();
}

static bool has_room(const struct page_frag *page, unsigned int len)
{
	return page->page && page->offset + len <= page->size;
}

/* Adds @len bytes to @skb from this CPU's pages. Returns them, or NULL. */
static u8 *append_room(struct sk_buff *skb, unsigned int len)
{
	struct page_ring *ring = this_cpu_ptr(&rings);
	struct page_frag *page = &ring->pages[ring->turn];
	int count = skb_shinfo(skb)->nr_frags;
	u8 *room;

	if (!has_room(page, len)) {
		if (count == MAX_SKB_FRAGS)
			return NULL;
		ring->turn = (ring->turn + 1) % ARRAY_SIZE(ring->pages);
		page = &ring->pages[ring->turn];
		/* When memory is short, this can give a page that is too small. */
		if (!skb_page_frag_refill(len, page, GFP_ATOMIC) ||
		    !has_room(page, len))
			return NULL;
	}
	if (skb_can_coalesce(skb, count, page->page, page->offset)) {
		skb_frag_size_add(&skb_shinfo(skb)->frags[count - 1], len);
	} else {
		get_page(page->page);
		skb_fill_page_desc(skb, count, page->page, page->offset, len);
	}
	skb_len_add(skb, len);
	room = page_address(page->page) + page->offset;
	page->offset += len;
	return room;
}

/* Lays out as many payloads as fit, from number @first on, and counts them in @batch. */
static void fill_batch(struct batch *batch, const struct kdtls_outgoing *out,
		       const struct kdtls_payloads *payloads,
		       unsigned int first)
{
	const struct kdtls_format *format =
		&batch->channel->conn->session.tx.format;
	unsigned int end = min(payloads->count,
			       first + (out->may_fragment ? 1 : MAX_RECORDS));
	struct sk_buff *skb = batch->skb;
	unsigned int index;

	local_lock_nested_bh(&rings.lock);
	for (index = first; index < end; index++) {
		unsigned int len = index + 1 < payloads->count ?
					   payloads->len :
					   payloads->last_len;
		unsigned int record_len = kdtls_record_len(format, 1 + len,
							   out->max_len);
		u8 *record;

		if (skb->len + record_len > MAX_BATCH_LEN)
			break;
		record = append_room(skb, record_len);
		if (!record)
			break;
		record[format->head_len] = payloads->type;
		payloads->fill(payloads->source, index,
			       record + format->head_len + 1, len);
		batch->last_len = 1 + len;
		batch->last_record_len = record_len;
		if (index == first)
			batch->draft =
				(struct kdtls_draft){ .record = record,
						      .len = 1 + len,
						      .record_len = record_len,
						      .type = KDTLS_DATA };
	}
	local_unlock_nested_bh(&rings.lock);
	batch->frag = skb_shinfo(skb)->frags;
	batch->left = index - first;
	if (batch->left > 1) {
		skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
		skb_shinfo(skb)->gso_size = batch->draft.record_len;
		skb_shinfo(skb)->gso_segs = batch->left;
	}
}

static struct sk_buff *packet_new(const struct kdtls_channel *channel,
				  const struct kdtls_outgoing *out)
{
	unsigned int headroom = LL_RESERVED_SPACE(READ_ONCE(out->dst->dev)) +
				out->dst->header_len + MAX_HEADERS;
	struct sk_buff *skb = alloc_skb(headroom, GFP_ATOMIC | __GFP_NOWARN);

	if (!skb)
		return NULL;
	skb_reserve(skb, headroom);
	skb_dst_set(skb, dst_clone(out->dst));
	skb->mark = channel->mark;
	skb->ignore_df = out->may_fragment;
	return skb;
}

/* Sends one packet of payloads, from number @first on. Returns how many, or an error. */
static int send_batch(struct kdtls_channel *channel,
		      const struct kdtls_outgoing *out,
		      const struct kdtls_payloads *payloads, unsigned int first)
{
	struct kdtls_session *session = &channel->conn->session;
	struct kdtls_cipher *cipher = kdtls_sending_key_get(session);
	struct batch *batch = kmalloc(
		sizeof(*batch) + crypto_aead_reqsize(cipher->aead), GFP_ATOMIC);
	struct sk_buff *skb = packet_new(channel, out);
	int count, err = -ENOMEM;
	s64 seq;

	if (!batch || !skb)
		goto err_free;
	batch->channel = channel;
	batch->cipher = cipher;
	batch->skb = skb;
	batch->dsfield = out->dsfield;
	batch->may_fragment = out->may_fragment;
	fill_batch(batch, out, payloads, first);
	count = batch->left;
	if (!count)
		goto err_free;

	err = -ENOTCONN;
	seq = kdtls_take_numbers(session, cipher, KDTLS_DATA, count);
	if (seq < 0)
		kdtls_channel_fail(channel, -seq);
	if (seq < 0 || !refcount_inc_not_zero(&channel->refs))
		goto err_free;
	batch->draft.seq = seq;
	kdtls_count_add(session, KDTLS_STAT_TX_RECORDS, count);
	aead_request_set_tfm(&batch->req, cipher->aead);
	aead_request_set_callback(&batch->req, 0, on_encrypted, batch);
	batch_begin(batch);
	seal_records(batch);
	return count;

err_free:
	consume_skb(skb);
	kfree(batch);
	kdtls_sending_key_put(cipher);
	return err;
}

/*
 * The caller holds the RCU read lock. Returns 0, -ENOMEM, or -ENOTCONN if the
 * channel has ended.
 */
int kdtls_output(struct kdtls_channel *channel,
		 const struct kdtls_outgoing *out,
		 const struct kdtls_payloads *payloads)
{
	unsigned int sent;
	int ret;

	for (sent = 0; sent < payloads->count; sent += ret) {
		ret = send_batch(channel, out, payloads, sent);
		if (ret < 0)
			return ret;
	}
	return 0;
}

static void copy_message(const void *source, unsigned int index, u8 *to,
			 unsigned int len)
{
	if (len)
		memcpy(to, source, len);
}

/* Sends a record that is not a packet. Any failure is a loss. Bottom halves may be on. */
void kdtls_output_message(struct kdtls_channel *channel,
			  enum kdtls_tunnel_record type, const u8 *data,
			  unsigned int len)
{
	const struct kdtls_payloads message = { type,	      1,   len, len,
						copy_message, data };
	struct kdtls_outgoing out = {};

	local_bh_disable();
	rcu_read_lock();
	if (!kdtls_output_route(channel, &out)) {
		if (1 + len <= out.max_len)
			kdtls_output(channel, &out, &message);
		dst_release(out.dst);
	}
	rcu_read_unlock();
	local_bh_enable();
}
