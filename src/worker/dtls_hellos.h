// SPDX-License-Identifier: GPL-2.0-or-later
/* Serves a kdtls listener's request to answer the ClientHellos that wait on it. */
#pragma once

#include "ipc/message.h"
#include "tls/session/context.h"

/* Answers or admits the senders, closes @fd, and sends the result. It never waits. */
void dtls_hellos_answer(Context *context, const JobBody *job, int fd);
