/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells a new record from one that has been seen (RFC 9147 section 4.5.1). */
#ifndef _KDTLS_REPLAY_H
#define _KDTLS_REPLAY_H

#include <linux/types.h>

#define KDTLS_REPLAY_WORDS 32
/* One word of the ring is always partly in the future. */
#define KDTLS_REPLAY_WINDOW ((KDTLS_REPLAY_WORDS - 1) * 64)

/*
 * This says which of one epoch's records have arrived. The ring starts zeroed.
 */
struct kdtls_replay {
	u64 floor; /* All numbers below this count as seen. */
	u64 next; /* This is one more than the highest number seen. */
	u64 ring[KDTLS_REPLAY_WORDS];
};

bool kdtls_replay_seen(const struct kdtls_replay *replay, u64 seq);
void kdtls_replay_mark(struct kdtls_replay *replay, u64 seq);
u64 kdtls_replay_expand(const struct kdtls_replay *replay, u16 low, u8 bits);

#endif /* _KDTLS_REPLAY_H */
