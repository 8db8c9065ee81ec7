// SPDX-License-Identifier: GPL-2.0-or-later
/* Holds a connection against its section's limits, and against its cipher's own. */
#include "supervisor/connections/limits.h"

#include "base/loop.h"

/* These are 2^24.5 and 2^23 records of 16 KiB (RFC 8446, section 5.5; RFC 9147, appendix B). */
#define GCM_MAX_BYTES 388736063996ULL
#define CCM_MAX_BYTES 137438953472ULL

int64_t limits_age_us(const Connection *connection)
{
    /* The start is kept in whole seconds. */
    int64_t by_date_s = CLAMP(time(NULL) - connection->ends.since - 1, 0, INT32_MAX);

    return MAX((int64_t)loop_now_us() - connection->keyed_us, by_date_s * (int64_t)SEC);
}

uint64_t limits_bytes(const DiagSocket *socket)
{
    return MAX(socket->bytes_sent, socket->bytes_received);
}

static bool is_past_cipher_limit(const DiagSocket *socket)
{
    if (!socket->cipher)
        return false;
    if (g_str_has_suffix(socket->cipher, "-GCM"))
        return limits_bytes(socket) > GCM_MAX_BYTES;
    return g_str_has_suffix(socket->cipher, "-CCM") && limits_bytes(socket) > CCM_MAX_BYTES;
}

Limit limits_passed(const Config *config, const LiveSocket *live)
{
    const Connection *connection = live->connection;

    if (connection && !connection->handshake->info.datagram) {
        HandshakeParams params = connection_params(connection);
        const Profile *profile = config_profile(config, &params);

        if (profile->max_bytes && limits_bytes(live->socket) > profile->max_bytes)
            return LIMIT_BYTES;
        if (profile->max_age_s && limits_age_us(connection) > profile->max_age_s * (int64_t)SEC)
            return LIMIT_AGE;
    }
    return is_past_cipher_limit(live->socket) ? LIMIT_CIPHER : LIMIT_NONE;
}
