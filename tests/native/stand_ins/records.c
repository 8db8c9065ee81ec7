// SPDX-License-Identifier: GPL-2.0-or-later
/* Shows the test the fields of each record, which only the journal would get. The log runs too. */
#include "stand_in.h"

#include "base/log.h"
#include "supervisor/requests/handshake_log.h"

#include <sys/stat.h>
#include <sys/uio.h>

STAND_IN(log_record);
REAL(log_record);
STAND_IN(handshake_log_add);
REAL(handshake_log_add);
STAND_IN(pwritev64v2);
REAL(pwritev64v2);

/* A file refuses RWF_NOWAIT, so a line would reach it from a thread, after the test has looked. */
ssize_t stand_in_pwritev64v2(int fd, const struct iovec *parts, int count, off64_t offset,
                             int flags)
{
    struct stat st;

    if (fstat(fd, &st) == 0 && S_ISREG(st.st_mode))
        flags &= ~RWF_NOWAIT;
    return real_pwritev64v2(fd, parts, count, offset, flags);
}

void stand_in_log_record(int priority, const char *message, const LogField *fields, size_t n_fields)
{
    GString *event = event_new("record");

    real_log_record(priority, message, fields, n_fields);
    event_add(event, "MESSAGE", "%s", message);
    event_add(event, "PRIORITY", "%d", priority);
    for (size_t i = 0; i < n_fields; i++) {
        if (fields[i].value && *fields[i].value)
            event_add(event, fields[i].name, "%s", fields[i].value);
    }
    event_send(event, -1);
}

/* The log holds back a flood of failures, but a test still learns how each handshake ended. */
void stand_in_handshake_log_add(HandshakeLog *log, const HandshakeParams *params,
                                const Outcome *outcome, uint64_t duration_us)
{
    GString *event = event_new("outcome");

    real_handshake_log_add(log, params, outcome, duration_us);
    event_add(event, "local", "%s %u", address_host(&params->local).text, params->local.port);
    event_add(event, "peer", "%s %u", address_host(&params->peer).text, params->peer.port);
    if (outcome->cause != CAUSE_NONE)
        event_add(event, "cause", "%s", cause_info(outcome->cause)->name);
    event_add(event, "detail", "%s", outcome->detail);
    event_send(event, -1);
}
