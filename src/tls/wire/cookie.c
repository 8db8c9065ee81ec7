// SPDX-License-Identifier: GPL-2.0-or-later
#include "tls/wire/cookie.h"

#include "base/loop.h"

#include <gnutls/crypto.h>
#include <string.h>

#define PERIOD_US (300 * SEC)

Cookie cookie_make(const HandshakeParams *params, unsigned age)
{
    static uint8_t key[32];
    static bool has_key;
    const struct {
        struct in6_addr peer, local;
        uint32_t peer_port, local_port;
        uint64_t period;
    } subject = { params->peer.ip, params->local.ip, params->peer.port, params->local.port,
                  loop_now_us() / PERIOD_US - age };
    uint8_t mac[32];
    Cookie cookie;

    has_key = has_key || gnutls_rnd(GNUTLS_RND_KEY, key, sizeof(key)) == 0;
    if (!has_key ||
        gnutls_hmac_fast(GNUTLS_MAC_SHA256, key, sizeof(key), &subject, sizeof(subject), mac) < 0)
        g_error("cannot make a DTLS cookie");
    memcpy(cookie.bytes, mac, sizeof(cookie.bytes));
    return cookie;
}

bool cookie_is_valid(const HandshakeParams *params, const uint8_t *bytes, size_t size)
{
    for (unsigned age = 0; age < COOKIE_PERIODS && size == sizeof(Cookie); age++) {
        Cookie cookie = cookie_make(params, age);

        if (gnutls_memcmp(bytes, cookie.bytes, size) == 0)
            return true;
    }
    return false;
}
