// SPDX-License-Identifier: GPL-2.0-or-later
/* What the files of the NSS engine share. */
#pragma once

#include "tls/engine.h"
#include "tls/greeter.h"
#include "tls/nss/protection.h"

#define NO_ALERT (-1)

typedef struct {
    Protection protection;
    Secret *secret;
    uint64_t records; /* sent, which is the next one's number */
} Epoch;

typedef struct {
    PRFileDesc *tls;  /* on a server, NULL until the first ClientHello */
    GPtrArray *chain; /* our CERTCertificates, which NSS finds for as long as they are held */
    Hello hello;      /* the peer's extensions */
    uint8_t client_random[RANDOM_SIZE];
    bool completed; /* by NSS's account; a client still waits for its ACK */
    int alert_received;
    bool sent_alert;
    bool closing;

    /* A server, until its cookie returns. */
    Greeter greeter;
    uint8_t cookie[16];
    GByteArray *retry_request;    /* as it was sent */
    const GByteArray *next_hello; /* all that NSS may read meanwhile */
    bool path_checked;

    /* Learned from the records. */
    Epoch send[N_EPOCHS], receive[N_EPOCHS];
    uint16_t messages_sent;
    GByteArray *ack; /* for all of the peer's protected handshake records */
    Reassembly extensions;
} NssState;

/* transport.c: a descriptor for DTLS_ImportFD() that leads to the session's wire. */
PRFileDesc *nss_transport_new(Session *session);

/*
 * credentials.c: gives NSS what it needs for the session's role and mode. A failure either sets
 * @error or has failed the session.
 */
MUST_CHECK bool nss_set_credentials(Session *session, const Hello *client_hello, GError **error);

/* The hash of the session's PSK. A server goes by @client_hello; a client passes NULL. */
SSLHashType nss_psk_hash(const Session *session, const Hello *client_hello);

/* options.c: makes state->tls. @client_hello is NULL for a client. */
MUST_CHECK bool nss_open(Session *session, const Hello *client_hello);

/* failure.c: fails the session with the cause behind @code. */
void nss_explain(Session *session, PRErrorCode code);
