// SPDX-License-Identifier: GPL-2.0-or-later
/* What the files of the GnuTLS engine share. */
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

    Hello hello; /* the peer's extensions */
    bool saw_hello;
    bool found_psk;
    Secret *chosen_psk;     /* A server's key for outcome.identity. */
    bool owes_proof;        /* we asked for a certificate, and no CertificateVerify has come */
    bool verified;          /* the judge has accepted the peer's certificates, or their absence */
    bool finished;          /* gnutls_handshake() has succeeded */
    Resumption *resumption; /* NULL unless tickets are asked for */

    /* What a failure is explained by. */
    int result; /* GnuTLS's error */
    int io_errno;
    bool saw_end; /* of the stream */
    size_t bytes_read;
    uint8_t first_byte;
    uint8_t last_read[ALERT_RECORD_SIZE];

    /* DTLS */
    GByteArray *final_flight;
    size_t encrypted_bytes; /* of the handshake records pulled */
    bool fed_finished;      /* the record last pulled may be the peer's Finished */
} GnutlsState;

/* credentials.c: gives the GnuTLS session what it needs for the session's role and mode. */
MUST_CHECK int gtls_set_credentials(Session *session);
void gtls_free_credentials(GnutlsState *state);

/* Copies the key that one direction has now. */
MUST_CHECK bool gtls_export_key(const GnutlsState *state, bool receive, TrafficKey *out);

/* Whether we have a post-quantum identity, and the peer can check its signature. */
bool gtls_peer_takes_post_quantum(Session *session);

/* Passes the peer's certificates to session_verify_peer(), once. */
MUST_CHECK bool gtls_verify(Session *session);

/* psk_choice.c: a TLS 1.3 server's callback for each ClientHello, before GnuTLS reads its PSKs. */
int gtls_choose_psk(gnutls_session_t tls);

/* As session_find_psk(), but the session keeps the result and does not look it up twice. */
MUST_CHECK const Secret *gtls_find_psk(Session *session, const gnutls_datum_t *identity);

/* resume.c: a client offers before its first step, and a server accepts on the ClientHello. */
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

/* stream.c: the transport on TCP. */
void gtls_stream_connect(Session *session);

/* datagram.c: the transport and timers, and gnutls_handshake() over them. */
void gtls_datagram_connect(Session *session);
int gtls_datagram_handshake(Session *session);

/* Once the hellos are through: refuses what a priority string cannot rule out. */
MUST_CHECK bool gtls_datagram_check_params(Session *session);

/* Adds what kdtls needs besides the keys. */
MUST_CHECK bool gtls_datagram_export(Session *session, TrafficKeys *keys);
