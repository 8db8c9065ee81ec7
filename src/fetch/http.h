// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Makes one HTTP request with libcurl, and blocks meanwhile. The usual proxy variables in the
 * environment count.
 */
#pragma once

#include "base/cause.h"

#include <stdint.h>

typedef struct {
    const char *url;
    size_t max_bytes;
    long timeout_s;
    const char *content_type; /* With these two, it is a POST. */
    GBytes *body;
    /* If the server's copy is not newer than this Unix time, it is not sent. */
    int64_t unless_from;
} HttpRequest;

typedef struct {
    GBytes *body;     /* This is NULL if the server's copy is not newer. */
    int64_t modified; /* This is its Last-Modified, or 0. */
} HttpResponse;

/* Call it once, before any fork. */
MUST_CHECK bool http_start(GError **error);

/*
 * Fails unless the status is 200, or 304 where that was allowed. The error does not name the URL.
 */
MUST_CHECK bool http_fetch(const HttpRequest *request, HttpResponse *response, GError **error);
