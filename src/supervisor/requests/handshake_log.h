// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes the one log record that each handshake gets, and limits the records of failures. tlshd(8)
 * lists the fields, whose names must not change.
 */
#pragma once

#include "base/handshake.h"

typedef struct HandshakeLog HandshakeLog;

HandshakeLog *handshake_log_new(void);
void handshake_log_free(HandshakeLog *log);

void handshake_log_add(HandshakeLog *log, const HandshakeParams *params, const Outcome *outcome,
                       uint64_t duration_us);

/* Call this once a second. It says how many failures were held back, when their period ends. */
void handshake_log_tick(HandshakeLog *log);
