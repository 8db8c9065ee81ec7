// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Bounds on handshakes in flight. Incoming ones are counted by source, and when there are too many
 * the source with the most loses its oldest. This host's own have room that no peer can take.
 */
#pragma once

#include "config/config.h"

typedef struct Admission Admission;
typedef struct AdmissionSource AdmissionSource;

/* A request's place. All zero until it has one. */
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

/* The request to end, and @why, now that @newest has entered. NULL if all are within bounds. */
void *admission_excess(const Admission *admission, const AdmissionEntry *newest,
                       const Config *config, const char **why);
