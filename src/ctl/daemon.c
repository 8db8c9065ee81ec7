// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/daemon.h"

#include "ipc/ask.h"

/* The daemon says so itself when it runs out of time, unless it hangs. */
#define PATIENCE_S (CONTROL_TIMEOUT_S + 5)

GVariant *daemon_ask(ControlVerb verb, const GArray *ids, GError **error)
{
    uid_t uid;

    return ask_daemon(control_request(verb, ids), PATIENCE_S, &uid, error);
}
