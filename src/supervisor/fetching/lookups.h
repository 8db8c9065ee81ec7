// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps the OCSP responses and TLSA records that we have, and tracks those that tlshd-fetch is
 * looking up. All who need the same answer share one lookup. We never parse a response; a worker
 * verifies it each time that it is used.
 */
#pragma once

#include "supervisor/fetching/service.h"

typedef struct Lookups Lookups;

typedef struct {
    AnswerStatus status;
    GBytes *data; /* This is NULL for ANSWER_NONE. It may be from before the error. */
    Validity validity;
    GError *error; /* This says why the latest lookup gave nothing, or is NULL. */

    /* These are for lookups.c. */
    uint64_t asked_us, reuse_until_us;
} Answer;

/* The waiter owns this and fills in the first two fields. */
typedef struct {
    void (*done)(void *owner, const Answer *answer);
    void *owner;
    GList link;
    GQueue *queue;
} LookupWait;

Lookups *lookups_new(sd_event *loop, const Loader *loader);
void lookups_free(Lookups *lookups);

/* Call it once a second, and after each load. A reload makes every answer and CRL due again. */
void lookups_update(Lookups *lookups, bool is_reload);

/*
 * Answers a worker's MESSAGE_LOOKUP_CALL for a handshake on @params. It calls @wait once, perhaps
 * before it returns. If the lookup is slow, that is after a few seconds, with what is known by
 * then.
 */
void lookups_ask(Lookups *lookups, const HandshakeParams *params, const Message *call,
                 LookupWait *wait);

/* Does nothing if @wait is not waiting. */
void lookups_cancel(LookupWait *wait);

/*
 * Returns the latest answer about a certificate, or NULL. It lasts until the next call of the loop.
 */
const Answer *lookups_known(Lookups *lookups, const OcspSubject *subject);

/* Returns whether a live connection's certificate should be looked up again now. */
bool lookups_is_due(Lookups *lookups, const OcspSubject *subject);

/* Starts that lookup. Nobody waits for it. */
void lookups_repeat(Lookups *lookups, const HandshakeParams *params, const OcspSubject *subject,
                    Cursor chain);

void lookups_add_problems(const Lookups *lookups, GPtrArray *problems);
