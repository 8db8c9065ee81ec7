/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Defines a fixture: a link with AES-128-GCM in a namespace of its own, not yet attached. */
#pragma once

#include <kselftest_harness.h>

#include "link.h"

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
