// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The one log record that each handshake gets, and the limit on records of failures. tlshd(8) lists
 * the fields, which are an interface.
 */
#pragma once

#include "base/handshake.h"

typedef struct HandshakeLog HandshakeLog;

HandshakeLog *handshake_log_new(void);
void handshake_log_free(HandshakeLog *log);

void handshake_log_add(HandshakeLog *log, const HandshakeParams *params, const Outcome *outcome,
                       uint64_t duration_us);

/* Once a second: says how many failures were held back, when their period ends. */
void handshake_log_tick(HandshakeLog *log);
