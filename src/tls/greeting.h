// SPDX-License-Identifier: GPL-2.0-or-later
/* Answering a datagram on a DTLS listener, with nothing kept about its sender. */
#pragma once

#include "base/cursor.h"
#include "tls/context.h"

/* Each field is NULL unless it applies. */
typedef struct {
    GByteArray *proven_hello; /* This is the whole ClientHello, which has returned our cookie. */
    GByteArray *reply;        /* This is a cookie or an alert. */
    GError *refusal;
} Greeting;

/* @terms has the addresses of @datagram. */
void greeting_make(Greeting *greeting, Context *context, const Terms *terms, Cursor datagram);
void greeting_clear(Greeting *greeting);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Greeting, greeting_clear)
