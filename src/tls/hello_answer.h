// SPDX-License-Identifier: GPL-2.0-or-later
/* Answers a datagram on a DTLS listener, and keeps nothing about its sender. */
#pragma once

#include "base/cursor.h"
#include "tls/session/context.h"

/* Each field is NULL unless it applies. */
typedef struct {
    GByteArray *proven_hello; /* This is the whole ClientHello, which has returned our cookie. */
    GByteArray *reply;        /* This is a cookie or an alert. */
    GError *refusal;
} HelloAnswer;

/* @params has the addresses of @datagram. */
void hello_answer_make(HelloAnswer *answer, Context *context, const HandshakeParams *params,
                       Cursor datagram);
void hello_answer_clear(HelloAnswer *answer);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HelloAnswer, hello_answer_clear)
