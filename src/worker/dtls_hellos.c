// SPDX-License-Identifier: GPL-2.0-or-later
#include "worker/dtls_hellos.h"

#include "base/fd.h"
#include "kernel/kdtls.h"
#include "sandbox/startup.h"
#include "tls/hello_answer.h"

/* The handshakes in this worker get their turn after so many. The rest comes as a new request. */
#define HELLOS_PER_REQUEST 32

void dtls_hellos_answer(Context *context, const JobBody *job, int fd)
{
    ResultBody result = { .request = job->request, .outcome.cause = CAUSE_NONE };
    HandshakeParams params = job->params;
    Cursor datagram;

    for (unsigned i = 0; i < HELLOS_PER_REQUEST && kdtls_next_hello(fd, &params, &datagram); i++) {
        g_auto(HelloAnswer) answer = { 0 };

        hello_answer_make(&answer, context, &params, datagram);
        if (answer.proven_hello)
            kdtls_admit(fd, (Cursor){ answer.proven_hello->data, answer.proven_hello->len });
        else if (answer.reply)
            kdtls_reply(fd, (Cursor){ answer.reply->data, answer.reply->len });
        if (answer.refusal && result.outcome.cause == CAUSE_NONE) {
            outcome_set_error(&result.outcome, answer.refusal);
            result.sender = params.peer;
        }
    }
    fd_clear(&fd);
    send_to_supervisor(&(Message){ .type = MESSAGE_RESULT, .body = &result });
}
