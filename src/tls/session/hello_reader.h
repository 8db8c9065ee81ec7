// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A DTLS server reads with a HelloReader until the client has shown, by a cookie, that it can be
 * reached. It makes whole ClientHellos out of fragments, so that we can see them before any library
 * does.
 */
#pragma once

#include "tls/session/session.h"

/* It starts out zeroed. The last three fields describe the latest complete ClientHello. */
typedef struct {
    /*
     * One is for the first ClientHello, and one for a later one. Their fragments can arrive mixed.
     */
    Reassembly parts[2];
    GByteArray *record; /* This has it as one record, with no fragments. */
    bool is_first;
    Hello hello; /* This points into the record. */
} HelloReader;

/*
 * Reads on to the next complete ClientHello. Returns false if there is none yet, or the session
 * failed.
 */
bool hello_reader_next(HelloReader *reader, Session *session);

void hello_reader_clear(HelloReader *reader);
