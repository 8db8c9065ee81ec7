// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Limits the handshakes that are under way. Incoming ones are counted by source, and when there are
 * too many the source with the most loses its oldest. This host's own have room that no peer can
 * take.
 */
#pragma once

#include "config/config.h"

typedef struct Admission Admission;
typedef struct AdmissionSource AdmissionSource;

/* This is a request's entry in those counts. It is all zero until the request has entered. */
typedef struct {
    AdmissionSource *source;
    GList link;
    uint64_t arrival;
} AdmissionEntry;

/* The bounds are lowered to what @max_descriptors can carry. */
Admission *admission_new(size_t max_descriptors);
void admission_free(Admission *admission);

void admission_enter(Admission *admission, AdmissionEntry *entry, const HandshakeParams *params,
                     void *request);
void admission_leave(Admission *admission, AdmissionEntry *entry);

/*
 * Returns the request to end now that @newest has entered, and sets @why. Returns NULL if no limit
 * is exceeded.
 */
void *admission_excess(const Admission *admission, const AdmissionEntry *newest,
                       const Config *config, const char **why);
