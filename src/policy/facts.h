// SPDX-License-Identifier: GPL-2.0-or-later
/* Facts are what is known of a peer, as plain text. The policy needs no more, and does no I/O. */
#pragma once

#include "config/rules.h"

/* A Claim is something about a peer that a rule can match. */
typedef struct {
    RuleKind kind;
    char *value; /* This is NULL if the peer's bytes are not text. */
    /* Allow rules ignore this claim, as they ignore everything in a CA's certificate. */
    bool deny_only;
} Claim;

/* A tag's filter can match these with a pattern. */
typedef enum {
    FIELD_SIGNATURE_NAME,
    FIELD_SIGNATURE_OID,
    FIELD_VERSION,
    FIELD_SERIAL,
    FIELD_ISSUER,
    FIELD_SUBJECT,
    FIELD_SHA1,
    FIELD_SHA256,
    N_FIELDS
} Field;

/* RFC 5280's KeyUsage: its first octet is the low one. */
typedef enum {
    USAGE_DIGITAL_SIGNATURE = 0x80,
    USAGE_NON_REPUDIATION = 0x40,
    USAGE_KEY_ENCIPHERMENT = 0x20,
    USAGE_DATA_ENCIPHERMENT = 0x10,
    USAGE_KEY_AGREEMENT = 0x08,
    USAGE_KEY_CERT_SIGN = 0x04,
    USAGE_CRL_SIGN = 0x02,
    USAGE_ENCIPHER_ONLY = 0x01,
    USAGE_DECIPHER_ONLY = 0x8000,
} Usage;

typedef struct {
    GArray *claims; /* The elements are Claim. */

    /* The rest describes the peer's own certificate, if it has one. */
    bool has_certificate;
    char *fields[N_FIELDS]; /* Each is UTF-8, or NULL. */
    int64_t not_before, not_after;
    unsigned usages;
} Facts;

Facts *facts_new(void);
void facts_free(Facts *facts);

/* Copies @size bytes of @data, which may be NULL for something that could not be read. */
void facts_add(Facts *facts, RuleKind kind, const void *data, size_t size, bool deny_only);
void facts_add_text(Facts *facts, RuleKind kind, const char *text, bool deny_only);

/* Adds the identity; and if it is NVMe's, the NQN of the other end. */
void facts_add_psk(Facts *facts, const char *identity, bool we_are_server);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Facts, facts_free)
