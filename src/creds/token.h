// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A TokenIdentity is an identity whose key or certificate is named by a PKCS #11 URL (RFC 7512).
 * This is only its description, and what the token has said about it: nothing here loads a module.
 */
#pragma once

#include "base/file.h"
#include "base/handshake.h"

#define TOKEN_URL_SIZE 1024
#define TOKEN_PIN_SIZE 256
#define TOKEN_PIN_REFUSED                                                                          \
    "the token refused the PIN, which is not tried again, since the token could lock; correct it"

/*
 * This is plain data, which can pass between processes. The URLs hold no PIN. What is not given is
 * empty.
 */
typedef struct {
    char key[TOKEN_URL_SIZE];
    char certificate[TOKEN_URL_SIZE];
    /* This is the token that holds the key or, if none does, the certificate. */
    char token[TOKEN_URL_SIZE];
    char module[TOKEN_URL_SIZE];
    char pin[TOKEN_PIN_SIZE];
} TokenSpec;

typedef struct {
    TokenSpec spec;
    GVariant *given; /* This is a CHAIN_TYPE with the certificates, if they are from a file. */
    char *login;     /* This is equal for identities that have the same token, module and PIN. */

    /* These are the token's latest answer. Both are NULL before the first. */
    GVariant *chain;
    GError *error;
} TokenIdentity;

/*
 * A PIN is short enough to be guessed from a plain hash, so it is hashed under a random key of
 * PIN_KEY_SIZE bytes. The loader takes the supervisor's, so that their hashes agree.
 */
const uint8_t *token_pin_key(void);
void token_set_pin_key(const uint8_t *key);

/* Returns whether a setting's @value, which may be NULL, is meant as a URL and not as a path. */
bool token_is_url(const char *value);

/*
 * Returns @value as it may be shown. Values that differ only in their PIN still give different
 * texts.
 */
char *token_redact(const char *value);

/*
 * Fills in @spec from a key's URL, or from a certificate's, which must come first. Reads the file
 * that pin-source names. Errors hold no PIN.
 */
MUST_CHECK bool token_spec_add(TokenSpec *spec, const char *url, bool is_key, Stamps *stamps,
                               GError **error);
void token_spec_wipe(TokenSpec *spec);

/* Makes sure that each text in a @spec from another process has an end. */
void token_spec_terminate(TokenSpec *spec);

/* Takes @given, which is floating or NULL. */
TokenIdentity *token_identity_new(const TokenSpec *spec, GVariant *given);
TokenIdentity *token_identity_ref(TokenIdentity *identity);
void token_identity_unref(TokenIdentity *identity);

/* Returns whether the two ask the same of a token. */
bool token_identity_equal(const TokenIdentity *a, const TokenIdentity *b);
bool token_identity_same_answer(const TokenIdentity *a, const TokenIdentity *b);

/* Records @chain, or else @error. Returns false if that was the answer already. */
bool token_identity_answer(TokenIdentity *identity, GVariant *chain, const GError *error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TokenSpec, token_spec_wipe)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TokenIdentity, token_identity_unref)
