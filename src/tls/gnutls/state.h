// SPDX-License-Identifier: GPL-2.0-or-later
/* This file has what the files of the GnuTLS engine share. */
#pragma once

#include "tls/session/session.h"

#define ALERT_RECORD_SIZE (TLS_HEADER_SIZE + 2)

typedef struct Resumption Resumption;

typedef struct {
    gnutls_session_t tls;
    gnutls_certificate_credentials_t certificates;
    gnutls_psk_client_credentials_t psk_client;
    gnutls_psk_server_credentials_t psk_server;
    gnutls_privkey_t remote_key;

    Hello hello; /* This has the peer's extensions. */
    bool saw_hello;
    bool found_psk;
    Secret *chosen_psk;     /* This is a server's PSK for outcome.identity. */
    bool owes_proof;        /* We asked for a certificate, and no CertificateVerify has come. */
    bool verified;          /* The peer's certificates, or their absence, have been accepted. */
    bool finished;          /* gnutls_handshake() has succeeded */
    Resumption *resumption; /* This is NULL unless tickets are asked for. */

    /* These are kept to explain a failure. */
    int result; /* This is GnuTLS's error. */
    int io_errno;
    bool saw_end; /* The stream has ended. */
    size_t bytes_read;
    uint8_t first_byte;
    uint8_t last_read[ALERT_RECORD_SIZE];

    /* These are for DTLS. */
    GByteArray *final_flight;
    /* This counts the bytes of the encrypted handshake records that GnuTLS has read. */
    size_t encrypted_bytes;
    bool fed_finished; /* The record that GnuTLS read last may be the peer's Finished. */
} GnutlsState;

/* Gives the GnuTLS session what it needs for the session's role and mode. See credentials.c. */
MUST_CHECK int gtls_set_credentials(Session *session);
void gtls_free_credentials(GnutlsState *state);

/* Copies the key that one direction has now. */
MUST_CHECK bool gtls_export_key(const GnutlsState *state, bool receive, TrafficKey *out);

/* Returns whether we have a post-quantum identity, and the peer can check its signature. */
bool gtls_peer_takes_post_quantum(Session *session);

/* Passes the peer's certificates to session_verify_peer(), once. */
MUST_CHECK bool gtls_verify(Session *session);

/*
 * A TLS 1.3 server calls this for each ClientHello, before GnuTLS reads its PSKs. See psk_choice.c.
 */
int gtls_choose_psk(gnutls_session_t tls);

/*
 * This is like session_find_psk(), but the session keeps the result and does not look it up twice.
 */
MUST_CHECK const Secret *gtls_find_psk(Session *session, const gnutls_datum_t *identity);

/*
 * A client offers a ticket before its first step, and a server accepts one on the ClientHello. See
 * resume.c.
 */
bool gtls_resume_applies(const Session *session);
MUST_CHECK int gtls_resume_offer(Session *session);
MUST_CHECK int gtls_resume_accept(Session *session);

/* After the handshake: sends or awaits the ticket, if one was promised. */
Step gtls_resume_step(Session *session);
void gtls_resume_note_ticket(GnutlsState *state);

/* Undoes GnuTLS's reading of a record that was no ticket, and is still on the socket. */
void gtls_resume_correct_keys(const GnutlsState *state, TrafficKeys *keys);

/* Ends a client's ticket with the handshake that failed on it. */
void gtls_resume_free(Session *session);

/* Connects GnuTLS to a TCP socket. See stream.c. */
void gtls_stream_connect(Session *session);

/*
 * These connect GnuTLS to a UDP socket and its timers, and run gnutls_handshake() there. See
 * datagram.c.
 */
void gtls_datagram_connect(Session *session);
int gtls_datagram_handshake(Session *session);

/* Once the hellos are through: refuses what a priority string cannot rule out. */
MUST_CHECK bool gtls_datagram_check_params(Session *session);

/* Adds what kdtls needs besides the keys. */
MUST_CHECK bool gtls_datagram_export(Session *session, TrafficKeys *keys);
