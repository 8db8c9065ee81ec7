// SPDX-License-Identifier: GPL-2.0-or-later
/* What the files of the NSS engine share. */
#pragma once

#include "tls/nss/protection.h"
#include "tls/session/hello_reader.h"
#include "tls/session/session.h"

#define NO_ALERT (-1)
#define STALE_COOKIE "the client returned a cookie that is old, or is not from this worker"

typedef struct {
    Protection protection;
    Secret *secret;
    uint64_t records; /* sent, which is the next one's number */
} Epoch;

/* One of our messages under the handshake's keys, and which of its bytes the peer has. */
typedef struct {
    size_t size;
    size_t missing;
    uint8_t *acknowledged; /* a flag for each byte */
} SentMessage;

/* A server sends seven messages at most, counting a HelloRetryRequest. */
#define MAX_SENT_MESSAGES 8

typedef struct {
    PRFileDesc *tls;  /* on a server, NULL until the first ClientHello */
    GPtrArray *chain; /* our CERTCertificates, which NSS finds for as long as they are held */
    SECKEYPublicKey *public_key; /* of the certificate that we show */
    Hello hello;                 /* the peer's extensions */
    uint8_t client_random[RANDOM_SIZE];
    bool completed; /* by NSS's account; a client still waits for its ACK */
    int alert_received;
    bool sent_alert;
    bool closing;

    /* A server, until its cookie returns. */
    HelloReader reader;

    const GByteArray *next_hello; /* all that NSS may read meanwhile */

    /* What flight.c has sent. */
    uint64_t plain_records;
    bool split_hello;
    GArray *pieces; /* For each record of the handshake's epoch, a Fragment with no data pointer. */
    GByteArray
        *own_hello; /* This is what NSS has written so far of the hello that it is sending. */
    SentMessage messages[MAX_SENT_MESSAGES];

    /* Learned from the records. */
    Epoch send[N_EPOCHS], receive[N_EPOCHS];
    uint16_t messages_sent;
    GByteArray *ack; /* for all of the peer's protected handshake records */
    Reassembly extensions;
} NssState;

/* flight.c: sends a record that NSS has written, in pieces that fit the path. */
void nss_flight_send(Session *session, const Record *record);
void nss_flight_take_ack(NssState *state, Cursor body);
bool nss_flight_is_acknowledged(const NssState *state);

/* remote_key.c: a key that signs through the session's hook. It sets state->public_key. */
SECKEYPrivateKey *nss_remote_key_new(Session *session, CERTCertificate *certificate,
                                     GError **error);

/* transport.c: a descriptor for DTLS_ImportFD() that leads to the session's wire. */
PRFileDesc *nss_transport_new(Session *session);

/*
 * credentials.c: gives NSS what it needs for the session's role and mode. A failure either sets
 * @error or has failed the session.
 */
MUST_CHECK bool nss_set_credentials(Session *session, const Hello *client_hello, GError **error);

/* The hash of the session's PSK. A server goes by @client_hello; a client passes NULL. */
SSLHashType nss_psk_hash(const Session *session, const Hello *client_hello);

/* Whether a server's state->tls is only to make or check a cookie, and so needs no credentials. */
bool nss_is_greeting(const Session *session);

/* options.c: makes state->tls. @client_hello is NULL for a client. */
MUST_CHECK bool nss_open(Session *session, const Hello *client_hello);

/* failure.c: fails the session with the cause behind @code. */
void nss_explain(Session *session, PRErrorCode code);
