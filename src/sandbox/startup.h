// SPDX-License-Identifier: GPL-2.0-or-later
/* Every child starts with these functions, and then talks to the supervisor through them. */
#pragma once

#include "sandbox/sandbox.h"

/*
 * Sends the log to the supervisor, takes its MESSAGE_SETUP into @setup, enters the sandbox and
 * reports ready. Exits if any of that fails.
 */
void startup_child(SandboxKind kind, Inbox *inbox, SetupBody *setup);

/*
 * This is the main loop of a child that has no event loop. It calls startup_child(), and then
 * handles each message until the supervisor has gone. Returns the exit status.
 */
int startup_serve(SandboxKind kind, void (*on_message)(const Message *message, void *data),
                  void *data);

/* Sends to the supervisor. Exits if it is gone. */
void send_to_supervisor(const Message *message);
