// SPDX-License-Identifier: GPL-2.0-or-later
#include "worker/listener.h"

#include "base/fd.h"
#include "kernel/kdtls.h"
#include "sandbox/startup.h"
#include "tls/greeting.h"

/* The handshakes in this worker get their turn after so many. The rest comes as a new request. */
#define HELLOS_PER_REQUEST 32

void listener_greet(Context *context, const JobBody *job, int fd)
{
    VerdictBody verdict = { .request = job->request, .outcome.cause = CAUSE_NONE };
    Terms terms = job->terms;
    Cursor datagram;

    for (unsigned i = 0; i < HELLOS_PER_REQUEST && kdtls_next_hello(fd, &terms, &datagram); i++) {
        g_auto(Greeting) greeting = { 0 };

        greeting_make(&greeting, context, &terms, datagram);
        if (greeting.proven_hello)
            kdtls_admit(fd, (Cursor){ greeting.proven_hello->data, greeting.proven_hello->len });
        else if (greeting.reply)
            kdtls_reply(fd, (Cursor){ greeting.reply->data, greeting.reply->len });
        if (greeting.refusal && verdict.outcome.cause == CAUSE_NONE) {
            outcome_set_error(&verdict.outcome, greeting.refusal);
            verdict.sender = terms.peer;
        }
    }
    fd_clear(&fd);
    startup_send(&(Message){ .type = MESSAGE_VERDICT, .body = &verdict });
}
