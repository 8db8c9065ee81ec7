// SPDX-License-Identifier: GPL-2.0-or-later
/* Counts of what has happened since the daemon started, for tlshdctl. Their size is fixed. */
#pragma once

#include "base/handshake.h"
#include "base/loop.h"

#define STATS_FAILURES 10
#define STATS_BUCKETS 13

/* Stands in the place of a cause for a connection that an administrator has closed. */
#define STATS_KILLED "killed"

/* These are the upper bounds of the buckets. */
extern const uint64_t stats_bounds_us[STATS_BUCKETS];

/* This covers the successful handshakes. One that took longer than every bound is in no bucket. */
typedef struct {
    uint64_t buckets[STATS_BUCKETS];
    uint64_t count;
    uint64_t sum_us;
} Latency;

/* Failures of one host, role and cause share an entry, so that its retries hide no others. */
typedef struct {
    uint64_t count;
    int64_t time; /* This and the fields below describe the latest one. */
    HandshakeParams params;
    Outcome outcome;
} Failure;

/* This says why a connection should have new keys. */
typedef enum {
    LIMIT_NONE,
    LIMIT_AGE,
    LIMIT_BYTES,
    LIMIT_CERTIFICATE, /* The certificate that we showed is near its end, and has a successor. */
    LIMIT_CIPHER,      /* Its cipher is no longer safe under one key. This is only reported. */
    N_LIMITS
} Limit;

/* This is stable: JSON, journal fields and metrics carry it. It is NULL for LIMIT_NONE. */
const char *limit_name(Limit limit);

typedef struct Stats {
    int64_t started;
    uint64_t handshakes[N_ROLES][N_MODES][N_CAUSES];
    Latency latency[N_ROLES];
    uint64_t closed[N_CAUSES];
    uint64_t killed;
    uint64_t renewed[N_LIMITS];
    GQueue failures; /* The latest Failure comes first. */
} Stats;

Stats *stats_new(void);
void stats_free(Stats *stats);

void stats_handshake(Stats *stats, const HandshakeParams *params, const Outcome *outcome,
                     uint64_t duration_us);
