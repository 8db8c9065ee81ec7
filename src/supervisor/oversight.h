// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Sets up and drives all that looks after connections once they are made: the registry, its survey,
 * the revoker and the control socket. None of it is a reason not to serve, so what this host cannot
 * provide is logged and done without.
 */
#pragma once

#include "ipc/message.h"
#include "supervisor/request.h"

struct Oversight {
    int lock;            /* the file whose locks say which daemon has what; or -1 */
    char *save_error;    /* why the registry has no file, or NULL */
    GError *list_error;  /* why the kernel cannot list connections, or NULL */
    GError *close_error; /* why it cannot close them, or NULL */
};

MUST_CHECK bool oversight_start(Supervisor *supervisor, GError **error);
void oversight_stop(Supervisor *supervisor);

/* Once a second, after the store. */
void oversight_tend(Supervisor *supervisor);

/* Enters the connection that @request has made, given its worker's MESSAGE_VERDICT. */
void oversight_record(const Request *request, const Message *verdict);
