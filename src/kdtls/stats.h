/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The counters of /proc/net/kdtls_stat. kdtls(7) says what each means. */
#ifndef _KDTLS_STATS_H
#define _KDTLS_STATS_H

#include <linux/percpu.h>

struct net;

enum kdtls_stat {
	KDTLS_STAT_CURR_SOCKETS,
	KDTLS_STAT_KEYED,
	KDTLS_STAT_TX_RECORDS,
	KDTLS_STAT_RX_RECORDS,
	KDTLS_STAT_DECRYPT_ERROR,
	KDTLS_STAT_RX_REPLAY,
	KDTLS_STAT_RX_MALFORMED,
	KDTLS_STAT_RX_PLAINTEXT,
	KDTLS_STAT_RX_NO_KEY,
	KDTLS_STAT_RX_UNEXPECTED,
	KDTLS_STAT_RX_NO_MEMORY,
	KDTLS_STAT_RX_TICKETS,
	KDTLS_STAT_TX_REKEY_OK,
	KDTLS_STAT_TX_REKEY_RESENT,
	KDTLS_STAT_RX_REKEY_OK,
	KDTLS_STAT_FINAL_FLIGHT_RESENT,
	KDTLS_STAT_RX_HELLOS,
	KDTLS_STAT_LISTEN_DROPS,
	KDTLS_STAT_LISTEN_ERRORS,
	KDTLS_STAT_ADMITTED,
	KDTLS_STAT_MIGRATED,
	__KDTLS_STAT_COUNT
};

struct kdtls_stats {
	unsigned long count[__KDTLS_STAT_COUNT];
};

/* @owner is a session or a listener. */
#define kdtls_count_add(owner, stat, n)                                        \
	this_cpu_add((owner)->stats->count[stat], n)
#define kdtls_count(owner, stat) kdtls_count_add(owner, stat, 1)

struct kdtls_stats __percpu *kdtls_stats_of(const struct net *net);
int kdtls_stats_init(void);
void kdtls_stats_exit(void);

#endif /* _KDTLS_STATS_H */
