/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kselftest harness, with a link as the fixture. */
#pragma once

#include <kselftest_harness.h>

#include "link.h"

/* The harness's 30 s are too few on a busy, emulated machine. */
#define CASE(fixture, name) TEST_F_TIMEOUT(fixture, name, 150)

/* A link with AES-128-GCM in a namespace of its own, not yet attached. */
#define LINK_FIXTURE(name, version)                                                                \
    FIXTURE(name)                                                                                  \
    {                                                                                              \
        Link link;                                                                                 \
    };                                                                                             \
    FIXTURE_SETUP(name)                                                                            \
    {                                                                                              \
        isolate();                                                                                 \
        link_open(&self->link, "127.0.0.1", version, KDTLS_AES_128_GCM);                           \
    }                                                                                              \
    FIXTURE_TEARDOWN(name)                                                                         \
    {                                                                                              \
        link_close(&self->link);                                                                   \
    }
