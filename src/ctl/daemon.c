// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/daemon.h"

#include "ipc/ask.h"

/* The daemon says so itself when it runs out of time, unless it hangs. */
#define PATIENCE_S (CONTROL_TIMEOUT_S + 5)

GVariant *daemon_ask(ControlVerb verb, const GArray *ids, GError **error)
{
    uid_t uid;

    return ask_daemon(control_request(verb, ids), -1, PATIENCE_S, &uid, error);
}

GVariant *daemon_ask_dry_run(int candidate, GError **error)
{
    uid_t uid;

    return ask_daemon(control_request(CONTROL_DRY_RUN, NULL), candidate, PATIENCE_S, &uid, error);
}
