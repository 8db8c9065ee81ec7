// SPDX-License-Identifier: GPL-2.0-or-later
/* Decides when each CRL of a snapshot is downloaded, and says which downloads fail. */
#pragma once

#include "creds/snapshot.h"
#include "fetch/tasks.h"

typedef struct CrlSchedule CrlSchedule;

/*
 * @lines has a line for each CRL whose latest download has failed. It is called when they change.
 */
typedef void (*CrlFailureHandler)(void *owner, const char *lines);

CrlSchedule *crl_schedule_new(sd_event *loop, Tasks *tasks, CrlFailureHandler on_failures,
                              void *owner);

/* CRLs that are new in @snapshot are downloaded at once. The others keep their times. */
void crl_schedule_update(CrlSchedule *schedule, Snapshot *snapshot);

/* Downloads all of them now. */
void crl_schedule_refresh(CrlSchedule *schedule);
