// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The replay window is a ring of words. Each is cleared when the window reaches
 * it.
 */

#include <linux/bits.h>
#include <linux/math.h>
#include <linux/minmax.h>

#include "replay.h"

#define SLOT(word) ((word) & (KDTLS_REPLAY_WORDS - 1))

bool kdtls_replay_seen(const struct kdtls_replay *replay, u64 seq)
{
	if (seq >= replay->next)
		return false;
	if (seq < replay->floor || replay->next - seq > KDTLS_REPLAY_WINDOW)
		return true;
	return replay->ring[SLOT(seq / 64)] & BIT_ULL(seq % 64);
}

/* Call this only for an authentic record that has not been seen. */
void kdtls_replay_mark(struct kdtls_replay *replay, u64 seq)
{
	if (seq >= replay->next) {
		u64 word = DIV_ROUND_UP(replay->next, 64);
		u64 end = min(seq / 64 + 1, word + KDTLS_REPLAY_WORDS);

		for (; word < end; word++)
			replay->ring[SLOT(word)] = 0;
		replay->next = seq + 1;
	}
	replay->ring[SLOT(seq / 64)] |= BIT_ULL(seq % 64);
}

/*
 * Returns the number with these low bits that is closest to the next one
 * expected.
 */
u64 kdtls_replay_expand(const struct kdtls_replay *replay, u16 low, u8 bits)
{
	u64 span = BIT_ULL(bits);
	u64 seq = (replay->next & ~(span - 1)) | low;

	if (seq + span / 2 <= replay->next)
		return seq + span;
	if (seq > replay->next + span / 2 && seq >= span)
		return seq - span;
	return seq;
}
