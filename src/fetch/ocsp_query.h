// SPDX-License-Identifier: GPL-2.0-or-later
/* One OCSP query about a peer. It blocks. */
#pragma once

#include "creds/snapshot.h"
#include "ipc/message.h"

/* Returns a response that has been verified, and describes it in @answer. @chain is packed. */
MUST_CHECK GBytes *ocsp_query(const Snapshot *snapshot, const LookupBody *lookup, Cursor chain,
                              AnswerBody *answer, GError **error);
