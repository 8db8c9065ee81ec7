// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps the daemon's list of problems: those of its snapshot, of its parts, and of the live
 * connections. Some show only in a scan of the sockets. So that the log has them even if nobody
 * asks for the status, it scans by itself at the start, after a change of the files, and every ten
 * minutes.
 */
#pragma once

#include "base/problems.h"
#include "supervisor/connections/scanner.h"
#include "supervisor/state.h"
#include "supervisor/stats.h"

/* The metrics name this many of the sessions that have passed a limit. */
#define TOTALS_MAX_NAMED 20

typedef struct {
    SocketId socket;
    Limit limit;
    uint64_t bytes;
} OverLimit;

/* These are the totals of one scan. */
typedef struct {
    unsigned live, foreign, flagged, stuck;
    unsigned unchecked;        /* Every worker that was to check these has ended. */
    unsigned system_trust;     /* These are our mounts that rest on the system's trust store. */
    unsigned expiring;         /* The certificate paths of these peers are near their end. */
    uint64_t first_expiring;   /* This is the id of the one that ends first, */
    int64_t first_expiring_at; /* That one ends at this time. */
    /* The first certificate path of any peer ends at this time. It is 0 if there is none. */
    int64_t first_expiry;
    unsigned over_limit[N_LIMITS];
    OverLimit named[TOTALS_MAX_NAMED];
    unsigned n_named;
    uint64_t most_bytes; /* No live key has protected more than this. */
    int64_t oldest_s;    /* No live key on TCP that we know of is older than this. */
    const GError *error;
} ScanTotals;

Health *health_new(Supervisor *supervisor);
void health_free(Health *health);

/* Call this once a second. */
void health_tick(Health *health);

void health_count(Health *health, ScanTotals *totals, const LiveSocket *live);

/* Returns the whole list, with the severities of status, and logs what is new in it. */
GPtrArray *health_review(Health *health, const ScanTotals *totals);

/* Returns what is wrong after a reload, with the severities of a reload. */
GPtrArray *health_after_reload(const Health *health);
