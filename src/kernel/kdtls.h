// SPDX-License-Identifier: GPL-2.0-or-later
/* Handing a UDP socket's keys to the kdtls module. */
#pragma once

#include "base/cause.h"
#include "base/traffic.h"

bool kdtls_is_loaded(void);

/* Checks that the consumer has attached kdtls to @fd, and that it has no keys yet. */
MUST_CHECK bool kdtls_check(int fd, GError **error);

MUST_CHECK bool kdtls_install(int fd, const TrafficKeys *keys, GError **error);
