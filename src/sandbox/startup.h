// SPDX-License-Identifier: GPL-2.0-or-later
/* How every child begins, and how it then talks to the supervisor. */
#pragma once

#include "sandbox/sandbox.h"

/*
 * Sends the log to the supervisor, takes its MESSAGE_SETUP into @setup, enters the sandbox and
 * reports ready. Exits if any of that fails.
 */
void startup_child(SandboxKind kind, Inbox *inbox, SetupBody *setup);

/*
 * For a child without an event loop: startup_child(), then each message in turn until the
 * supervisor has gone. Returns the exit status.
 */
int startup_serve(SandboxKind kind, void (*on_message)(const Message *message, void *data),
                  void *data);

/* Sends to the supervisor. Exits if it is gone. */
void startup_send(const Message *message);
