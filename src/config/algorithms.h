// SPDX-License-Identifier: GPL-2.0-or-later
/* These are the cipher suites and key exchange groups that a configuration can name. */
#pragma once

#include "base/cause.h"
#include "base/traffic.h"

/* They are in order of preference. */
typedef enum {
    GROUP_X25519_MLKEM768,
    GROUP_SECP256R1_MLKEM768,
    GROUP_SECP384R1_MLKEM1024,
    GROUP_X25519,
    GROUP_SECP256R1,
    GROUP_SECP384R1,
    GROUP_SECP521R1,
    GROUP_X448,
    GROUP_FFDHE2048,
    GROUP_FFDHE3072,
    GROUP_FFDHE4096,
    GROUP_FFDHE6144,
    GROUP_FFDHE8192,
    N_GROUPS
} Group;

typedef struct {
    const char *name; /* This is the name that IANA gives it. */
    uint16_t code; /* This is its number on the wire. For a suite, it is the number in TLS 1.3. */
} Algorithm;

extern const Algorithm algorithm_suites[N_CIPHERS];
extern const Algorithm algorithm_groups[N_GROUPS];

/* An AlgorithmSet has a bit for each Cipher, or for each Group. */
typedef unsigned AlgorithmSet;

static inline bool algorithms_have(AlgorithmSet set, unsigned member)
{
    return set >> member & 1;
}

/* Both read "all", a list of those to use, or a list of those to leave out, each after a "-". */
MUST_CHECK bool algorithms_parse_suites(const char *value, void *set, GError **error);
MUST_CHECK bool algorithms_parse_groups(const char *value, void *set, GError **error);

/* These are the suites that come first. */
typedef struct {
    unsigned count;
    Cipher first[N_CIPHERS];
} SuiteOrder;

/* Reads "system", or a list of suites. */
MUST_CHECK bool algorithms_parse_order(const char *value, void *order, GError **error);
