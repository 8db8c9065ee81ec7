// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds the peer that an inner address belongs to. The longest prefix wins. A
 * lookup tries one hash table once for each prefix length that is in use, so
 * its cost does not grow with the number of peers.
 */

#include <linux/rhashtable.h>
#include <net/ipv6.h>

#include "tunnel.h"

struct entry {
	struct rhash_head node;
	struct kdtls_prefix prefix;
	struct kdtls_tunnel_peer *peer;
	struct hlist_node of_peer;
	bool stays;
	struct rcu_head rcu;
};

static const struct rhashtable_params parameters = {
	.head_offset = offsetof(struct entry, node),
	.key_offset = offsetof(struct entry, prefix),
	.key_len = sizeof(struct kdtls_prefix),
	.automatic_shrinking = true,
};

int kdtls_prefixes_init(struct kdtls_prefixes *prefixes)
{
	return rhashtable_init(&prefixes->table, &parameters);
}

/* The peers must be gone. */
void kdtls_prefixes_destroy(struct kdtls_prefixes *prefixes)
{
	rhashtable_destroy(&prefixes->table);
}

static void make_prefix(struct kdtls_prefix *prefix, bool ipv6,
			const u8 *address, u8 len)
{
	*prefix = (struct kdtls_prefix){ .version = ipv6 ? 6 : 4, .len = len };
	memcpy(prefix->address, address, len / 8);
	if (len % 8)
		prefix->address[len / 8] = address[len / 8] &
					   (0xff00 >> len % 8);
}

/* The caller holds the RCU read lock. */
struct kdtls_tunnel_peer *kdtls_prefixes_lookup(struct kdtls_prefixes *prefixes,
						bool ipv6, const void *address)
{
	unsigned int end = ipv6 ? 129 : 33, len;

	for (; end && (len = find_last_bit(prefixes->lengths[ipv6], end)) < end;
	     end = len) {
		struct kdtls_prefix key __aligned(sizeof(u32));
		struct entry *entry;

		make_prefix(&key, ipv6, address, len);
		entry = rhashtable_lookup_fast(&prefixes->table, &key,
					       parameters);
		if (entry)
			return READ_ONCE(entry->peer);
	}
	return NULL;
}

static bool is_valid(const struct kdtls_prefix *prefix)
{
	bool ipv6 = prefix->version == 6;
	struct kdtls_prefix canonical;

	if (prefix->len > (ipv6 ? 128 : 32))
		return false;
	make_prefix(&canonical, ipv6, prefix->address, prefix->len);
	return !memcmp(prefix, &canonical, sizeof(canonical));
}

static void count_length(struct kdtls_prefixes *prefixes,
			 const struct kdtls_prefix *prefix, int change)
{
	bool ipv6 = prefix->version == 6;

	prefixes->count[ipv6][prefix->len] += change;
	assign_bit(prefix->len, prefixes->lengths[ipv6],
		   prefixes->count[ipv6][prefix->len]);
}

/* A prefix that another peer has moves to this one, with no moment in between. */
static int give(struct kdtls_tunnel_peer *peer,
		const struct kdtls_prefix *prefix)
{
	struct kdtls_prefixes *prefixes = &peer->tunnel->prefixes;
	struct entry *entry = rhashtable_lookup_fast(&prefixes->table, prefix,
						     parameters);
	int err;

	if (entry) {
		hlist_del(&entry->of_peer);
		WRITE_ONCE(entry->peer, peer);
	} else {
		entry = kzalloc(sizeof(*entry), GFP_KERNEL);
		if (!entry)
			return -ENOMEM;
		entry->prefix = *prefix;
		entry->peer = peer;
		err = rhashtable_insert_fast(&prefixes->table, &entry->node,
					     parameters);
		if (err) {
			kfree(entry);
			return err;
		}
		count_length(prefixes, prefix, 1);
	}
	entry->stays = true;
	hlist_add_head(&entry->of_peer, &peer->prefixes);
	return 0;
}

/* If memory runs out, the peer has some of @wanted and no others. */
int kdtls_prefixes_set(struct kdtls_tunnel_peer *peer,
		       const struct kdtls_prefix *wanted, unsigned int count)
{
	struct kdtls_prefixes *prefixes = &peer->tunnel->prefixes;
	struct hlist_node *next;
	struct entry *entry;
	unsigned int i;
	int err = 0;

	for (i = 0; i < count; i++)
		if (!is_valid(&wanted[i]))
			return -EINVAL;
	hlist_for_each_entry(entry, &peer->prefixes, of_peer)
		entry->stays = false;
	/* Each goes to the front of the list, so this keeps their order. */
	while (count && !err)
		err = give(peer, &wanted[--count]);
	hlist_for_each_entry_safe(entry, next, &peer->prefixes, of_peer) {
		if (entry->stays)
			continue;
		rhashtable_remove_fast(&prefixes->table, &entry->node,
				       parameters);
		count_length(prefixes, &entry->prefix, -1);
		hlist_del(&entry->of_peer);
		kfree_rcu(entry, rcu);
	}
	return err;
}

/* Returns how many the peer has, and copies them unless @to is NULL. */
unsigned int kdtls_prefixes_get(const struct kdtls_tunnel_peer *peer,
				struct kdtls_prefix *to)
{
	const struct entry *entry;
	unsigned int count = 0;

	hlist_for_each_entry(entry, &peer->prefixes, of_peer) {
		if (to)
			to[count] = entry->prefix;
		count++;
	}
	return count;
}
