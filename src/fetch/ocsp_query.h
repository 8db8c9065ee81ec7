// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes one OCSP query about a peer, and blocks meanwhile. */
#pragma once

#include "creds/snapshot.h"
#include "ipc/message.h"

/* Returns a response that has been verified, and describes it in @answer. @chain is packed. */
MUST_CHECK GBytes *ocsp_query(const Snapshot *snapshot, const LookupBody *lookup, Cursor chain,
                              AnswerBody *answer, GError **error);
