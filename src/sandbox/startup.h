// SPDX-License-Identifier: GPL-2.0-or-later
/* How every child begins. */
#pragma once

#include "sandbox/sandbox.h"

/*
 * Sends the log to the supervisor, takes its MESSAGE_SETUP into @setup, enters the sandbox and
 * reports ready. Exits if any of that fails.
 */
void startup_child(SandboxKind kind, Inbox *inbox, SetupBody *setup);

/* Sends to the supervisor. Exits if it is gone. */
void startup_send(const Message *message);
