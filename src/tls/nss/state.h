// SPDX-License-Identifier: GPL-2.0-or-later
/* This file has what the files of the NSS engine share. */
#pragma once

#include "tls/nss/protection.h"
#include "tls/session/hello_reader.h"
#include "tls/session/session.h"

#define NO_ALERT (-1)
#define STALE_COOKIE "the client returned a cookie that is old, or is not from this worker"

typedef struct {
    Protection protection;
    Secret *secret;
    uint64_t records; /* This counts the records sent, and so is the next one's number. */
} Epoch;

/*
 * This is one of our messages under the handshake's keys. It notes which of its bytes the peer has.
 */
typedef struct {
    size_t size;
    size_t missing;
    uint8_t *acknowledged; /* There is a flag for each byte. */
} SentMessage;

/* A server sends seven messages at most, counting a HelloRetryRequest. */
#define MAX_SENT_MESSAGES 8

typedef struct {
    PRFileDesc *tls; /* On a server, this is NULL until the first ClientHello. */
    /* These are our CERTCertificates. NSS can find them for as long as we hold them. */
    GPtrArray *chain;
    SECKEYPublicKey *public_key; /* This is the key of the certificate that we show. */
    Hello hello;                 /* This has the peer's extensions. */
    uint8_t client_random[RANDOM_SIZE];
    bool completed; /* NSS regards the handshake as complete. A client still waits for its ACK. */
    int alert_received;
    bool sent_alert;
    bool closing;

    /* A server uses these until its cookie returns. */
    HelloReader reader;

    const GByteArray *next_hello; /* This is all that NSS may read meanwhile. */

    /* These record what flight.c has sent. */
    uint64_t plain_records;
    bool split_hello;
    /* This has a Fragment, with no data pointer, for each record of the handshake's epoch. */
    GArray *pieces;
    /* This is what NSS has written so far of the hello that it is sending. */
    GByteArray *own_hello;
    SentMessage messages[MAX_SENT_MESSAGES];

    /* These are learned from the records that pass. */
    Epoch send[N_EPOCHS], receive[N_EPOCHS];
    uint16_t messages_sent;
    GByteArray *ack; /* This acknowledges all of the peer's protected handshake records. */
    Reassembly extensions;
} NssState;

/* Sends a record that NSS has written, in pieces that fit the path. See flight.c. */
void nss_flight_send(Session *session, const Record *record);
void nss_flight_take_ack(NssState *state, Cursor body);
bool nss_flight_is_acknowledged(const NssState *state);

/*
 * Returns a key that signs through the session's hook, and sets state->public_key. See
 * remote_key.c.
 */
SECKEYPrivateKey *nss_remote_key_new(Session *session, CERTCertificate *certificate,
                                     GError **error);

/* Returns a descriptor for DTLS_ImportFD() that leads to the session's wire. See transport.c. */
PRFileDesc *nss_transport_new(Session *session);

/*
 * Gives NSS what it needs for the session's role and mode. A failure either sets @error or has
 * failed the session. See credentials.c.
 */
MUST_CHECK bool nss_set_credentials(Session *session, const Hello *client_hello, GError **error);

/* Returns the hash of the session's PSK. A server goes by @client_hello; a client passes NULL. */
SSLHashType nss_psk_hash(const Session *session, const Hello *client_hello);

/*
 * Returns whether a server's state->tls is only to make or check a cookie, and so needs no
 * credentials.
 */
bool nss_is_greeting(const Session *session);

/* Makes state->tls. @client_hello is NULL for a client. See options.c. */
MUST_CHECK bool nss_open(Session *session, const Hello *client_hello);

/* Fails the session with the cause behind @code. See failure.c. */
void nss_explain(Session *session, PRErrorCode code);
