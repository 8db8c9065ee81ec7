// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Has libcrypto validate one certification path (RFC 5280, section 6), and words what it finds. A
 * path is an array of X509 that runs from the peer's certificate to a trust anchor.
 */
#pragma once

#include "base/handshake.h"
#include "creds/certificate.h"

typedef struct {
    Role peer_role;
    bool accept_server_auth;
    unsigned security_bits;
    const char *store; /* Messages call the trust store this. */
} PathRules;

/* Checks signatures, constraints, policies and extensions, and the strength of keys. */
bool validate_path(const GPtrArray *path, const PathRules *rules, GError **error);

bool validate_dates(const GPtrArray *path, int64_t now, GError **error);

/* Checks that the key usages and extended key usages along @path suit the peer's role. */
bool validate_purpose(const GPtrArray *path, const PathRules *rules, GError **error);

/*
 * libcrypto builds a path of its own before it validates one. These two keep it to ours. The first
 * is for its check_issued callback. The second is for its verify callback, and returns true if the
 * error was only that libcrypto stopped short.
 */
bool validate_follows_path(const GPtrArray *path, X509 *certificate, X509 *issuer);
bool validate_complete_chain(const GPtrArray *path, X509_STORE_CTX *context);
