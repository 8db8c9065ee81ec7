// SPDX-License-Identifier: GPL-2.0-or-later
/* Judges the peer of a live connection again, under a newer snapshot. */
#pragma once

#include "creds/snapshot.h"
#include "ipc/message.h"

/* Answers a MESSAGE_RECHECK with a MESSAGE_RECHECK_RESULT. */
void recheck_answer(const Snapshot *snapshot, const Message *message);
