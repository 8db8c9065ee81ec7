// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This is GnuTLS's transport on TCP. GnuTLS asks for a header and then for exactly that record, so
 * no byte past the handshake is read. What was read is noted, to explain a failure with.
 */
#include "tls/gnutls/state.h"
#include "tls/session/failure.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

static void remember_read(GnutlsState *state, const uint8_t *data, size_t size)
{
    size_t fresh = MIN(size, ALERT_RECORD_SIZE), kept = ALERT_RECORD_SIZE - fresh;

    if (state->bytes_read == 0)
        state->first_byte = data[0];
    state->bytes_read += size;
    memmove(state->last_read, state->last_read + fresh, kept);
    memcpy(state->last_read + kept, data + size - fresh, fresh);
}

static ssize_t note_errno(GnutlsState *state, ssize_t result)
{
    if (result < 0 && errno != EAGAIN && errno != EINTR)
        state->io_errno = errno;
    return result;
}

static ssize_t pull(gnutls_transport_ptr_t transport, void *data, size_t size)
{
    Session *session = transport;
    GnutlsState *state = session->engine_state;
    ssize_t result;

    /* GnuTLS applies its own limit only to a whole message, and collects up to 16 MiB of one. */
    if (state->bytes_read + size > HANDSHAKE_MAX_BYTES) {
        failure_too_large(session);
        errno = EMSGSIZE;
        return -1;
    }
    result = recv(session->fd, data, size, MSG_DONTWAIT);
    if (result > 0)
        remember_read(state, data, (size_t)result);
    else if (result == 0)
        state->saw_end = true;
    return note_errno(state, result);
}

static ssize_t push(gnutls_transport_ptr_t transport, const giovec_t *iov, int count)
{
    Session *session = transport;
    struct msghdr message = { .msg_iov = (struct iovec *)iov, .msg_iovlen = (size_t)count };

    return note_errno(session->engine_state,
                      sendmsg(session->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL));
}

void gtls_stream_connect(Session *session)
{
    const GnutlsState *state = session->engine_state;

    gnutls_transport_set_pull_function(state->tls, pull);
    gnutls_transport_set_vec_push_function(state->tls, push);
    /* The deadline is the job's to keep. */
    gnutls_handshake_set_timeout(state->tls, 0);
}
