// SPDX-License-Identifier: GPL-2.0-or-later
/* Guesses what an unknown section or key was meant to be. */
#pragma once

#include "config/keys.h"

/* Returns a clause such as "; did you mean x?", or an empty string. */
char *section_suggest(const char *name);
char *key_suggest(Scope scope, const char *name);

/*
 * Returns whether @name seems to be a peer section's heading, rather than something for ktls-utils.
 */
bool section_looks_like_peers(const char *name);

/* Returns the section that the unknown heading @name is a slip or two away from, or NULL. */
const Section *section_guess(const char *name);

typedef enum {
    STORE_KEY_NONE,
    STORE_KEY_TRUSTSTORE,
    STORE_KEY_CRL,
} StoreKey;

/* Returns whether @typed seems to be x509.truststore or x509.crl. */
StoreKey key_guess_store(const char *typed);

/* Returns whether @typed seems to be a rule or another key for which key_is_strict(). */
bool key_looks_strict(const char *typed);
