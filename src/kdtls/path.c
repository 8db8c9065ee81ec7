// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Follows a peer to a new address (RFC 9147 section 9). Anyone on the path can
 * change a datagram's source, so we first send a random cookie there, and move
 * when the peer returns it (RFC 9853, the basic check).
 */

#include <crypto/utils.h>

#include "conn.h"
#include "xmit.h"

#define CHALLENGE_INTERVAL (HZ / 4)

/* An address that is not checked gets at most this multiple of what it sent. */
#define AMPLIFICATION 3

enum {
	PATH_CHALLENGE,
	PATH_RESPONSE,
	PATH_DROP
};

struct path_message {
	u8 type;
	u8 cookie[8];
} __packed;

/* Sends to the source of @skb. session.lock is held. */
static void answer(struct kdtls_conn *conn, const struct sk_buff *skb, u8 type,
		   const void *cookie)
{
	struct kdtls_session *session = &conn->session;
	struct path_message message = { .type = type };
	unsigned int len = sizeof(message) +
			   kdtls_overhead(&session->tx.format);
	union kdtls_address to;
	u8 *record;

	if (kdtls_conn_error(conn) || len > AMPLIFICATION * skb->len)
		return;
	memcpy(message.cookie, cookie, sizeof(message.cookie));
	kdtls_address_source(&to, conn->sk->sk_family, skb);
	record = kdtls_seal_control(session, KDTLS_PATH_CHECK, &message,
				    sizeof(message));
	if (record)
		kdtls_send_to(conn->sk, &to, NULL, record, len);
	kfree(record);
}

static bool is_from_candidate(const struct kdtls_conn *conn,
			      const struct sk_buff *skb)
{
	union kdtls_address source;

	kdtls_address_source(&source, conn->sk->sk_family, skb);
	return !memcmp(&source, &conn->path.candidate, sizeof(source));
}

bool kdtls_path_check(struct kdtls_session *session, const struct sk_buff *skb,
		      bool may_sleep)
{
	struct kdtls_conn *conn = kdtls_conn_from(session);
	struct kdtls_path *path = &conn->path;

	if (!READ_ONCE(conn->via) || kdtls_is_from_peer(conn->sk, skb))
		return true;
	if (path->candidate.any.sa_family &&
	    time_in_range_open(jiffies,
			       path->next_challenge - CHALLENGE_INTERVAL,
			       path->next_challenge))
		return true;
	if (!may_sleep)
		return false;
	if (!is_from_candidate(conn, skb)) {
		kdtls_address_source(&path->candidate, conn->sk->sk_family,
				     skb);
		path->cookie = get_random_u64();
	}
	path->next_challenge = jiffies + CHALLENGE_INTERVAL;
	mutex_lock(&session->lock);
	answer(conn, skb, PATH_CHALLENGE, &path->cookie);
	mutex_unlock(&session->lock);
	return true;
}

/* This binds no port, so a socket that has just been killed stays dead. */
static void move_to_candidate(struct kdtls_conn *conn)
{
	union kdtls_address *to = &conn->path.candidate;
	struct sock *sk = conn->sk;

	if (!READ_ONCE(sk->sk_prot)
		     ->connect(sk, (struct sockaddr_unsized *)to,
			       kdtls_address_len(to)))
		kdtls_count(&conn->session, KDTLS_STAT_MIGRATED);
	memset(to, 0, sizeof(*to));
}

bool kdtls_path_message(struct kdtls_session *session,
			const struct sk_buff *skb, const u8 *body,
			unsigned int len)
{
	const struct path_message *message = (const void *)body;
	struct kdtls_conn *conn = kdtls_conn_from(session);

	if (len != sizeof(*message) || message->type > PATH_DROP)
		return false;
	if (message->type == PATH_CHALLENGE)
		answer(conn, skb, PATH_RESPONSE, message->cookie);
	else if (message->type == PATH_RESPONSE &&
		 is_from_candidate(conn, skb) &&
		 !crypto_memneq(message->cookie, &conn->path.cookie,
				sizeof(message->cookie)))
		move_to_candidate(conn);
	return true;
}
