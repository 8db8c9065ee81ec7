/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A second DTLS record layer, on GnuTLS's ciphers, for playing a peer that may misbehave. */
#pragma once

#include <errno.h>
#include <kdtls.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CHANGE_CIPHER_SPEC = 20,
    ALERT,
    HANDSHAKE,
    DATA,
    HEARTBEAT,
    ACK = 26
};

#define MAX_DATAGRAM 65536

/* Ends the test as failed. For helpers and threads, where the harness's macros do not reach. */
#define MUST(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
_Noreturn void fail(const char *file, int line, const char *what);

typedef struct {
    uint64_t seq;
    uint8_t type;
    size_t len;
    size_t padding;
    uint8_t data[KDTLS_MAX_RECORD + 1];
} Record;

void put_be(uint8_t *to, uint64_t value, size_t len);

/* Makes record number key->seq, in the form that the key's flags, pad_to and cid ask for. */
size_t wire_seal(const struct kdtls_key *key, uint8_t type, const void *data, size_t len,
                 uint8_t *out);

/* Opens a datagram of one record in exactly that form, numbered key->seq or a little later. */
bool wire_open(const struct kdtls_key *key, const uint8_t *in, size_t len, Record *record);

void wire_next_epoch(struct kdtls_key *key);
