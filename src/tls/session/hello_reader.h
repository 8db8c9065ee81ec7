// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What a DTLS server reads with until the client has shown, by a cookie, that it can be reached. It
 * makes whole ClientHellos out of fragments, so that we can see them before any library does.
 */
#pragma once

#include "tls/session/session.h"

/* Starts out zeroed. The last three fields describe the latest complete ClientHello. */
typedef struct {
    Reassembly parts[2]; /* of the first ClientHello and of a later one, which can mingle */
    GByteArray *record;  /* as one unfragmented record */
    bool is_first;
    Hello hello; /* it points into the record */
} HelloReader;

/* Reads on to the next complete ClientHello. False if there is none yet, or the session failed. */
bool hello_reader_next(HelloReader *reader, Session *session);

void hello_reader_clear(HelloReader *reader);
