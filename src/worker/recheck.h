// SPDX-License-Identifier: GPL-2.0-or-later
/* A peer's chain on its way to the registry, and judging it when it comes back. */
#pragma once

#include "ipc/message.h"
#include "tls/verify.h"

/* Completes @verdict and returns its tail. A chain that cannot be kept makes it a failure. */
GByteArray *recheck_pack(const Peer *peer, VerdictBody *verdict);

/* Answers a MESSAGE_RECHECK. */
void recheck_judge(const Snapshot *snapshot, const Message *message, JudgementBody *judgement);
