/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fixture "suite": a link, not yet attached, for every version and cipher. */
#pragma once

#include "fixture.h"

FIXTURE(suite)
{
    Link link;
};

FIXTURE_VARIANT(suite)
{
    uint16_t version, cipher;
    const char *address;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(suite, 12_aes128) { KDTLS_1_2, KDTLS_AES_128_GCM, "127.0.0.1" };
FIXTURE_VARIANT_ADD(suite, 12_aes256) { KDTLS_1_2, KDTLS_AES_256_GCM, "::ffff:127.0.0.1" };
FIXTURE_VARIANT_ADD(suite, 12_chacha) { KDTLS_1_2, KDTLS_CHACHA20_POLY1305, "::1" };
FIXTURE_VARIANT_ADD(suite, 13_aes128) { KDTLS_1_3, KDTLS_AES_128_GCM, "::1" };
FIXTURE_VARIANT_ADD(suite, 13_aes256) { KDTLS_1_3, KDTLS_AES_256_GCM, "127.0.0.1" };
FIXTURE_VARIANT_ADD(suite, 13_chacha) { KDTLS_1_3, KDTLS_CHACHA20_POLY1305, "::ffff:127.0.0.1" };
FIXTURE_VARIANT_ADD(suite, 13_ccm) { KDTLS_1_3, KDTLS_AES_128_CCM, "127.0.0.1" };
/* clang-format on */

FIXTURE_SETUP(suite)
{
    isolate();
    link_open(&self->link, variant->address, variant->version, variant->cipher);
}

FIXTURE_TEARDOWN(suite)
{
    link_close(&self->link);
}
