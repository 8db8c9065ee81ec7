// SPDX-License-Identifier: GPL-2.0-or-later
/* This defines glibc's TEMP_FAILURE_RETRY(), which musl lacks. */
#pragma once

#include <errno.h>
#include <unistd.h>

#ifndef TEMP_FAILURE_RETRY
#define TEMP_FAILURE_RETRY(call)                                                                   \
    ({                                                                                             \
        long retry_result;                                                                         \
        while ((retry_result = (call)) == -1 && errno == EINTR) {                                  \
        }                                                                                          \
        retry_result;                                                                              \
    })
#endif
