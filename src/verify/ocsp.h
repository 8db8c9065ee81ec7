// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds out what OCSP responses (RFC 6960) say of a peer's own certificate. A response counts only
 * if the certificate's issuer has signed it, or a responder that the issuer has certified for that.
 * So it does not matter who delivered it.
 */
#pragma once

#include "creds/snapshot.h"

#include <openssl/ocsp.h>

#define OCSP_NO_RESPONSE (-1)

typedef struct {
    X509 *certificate, *issuer;

    /* These are of the response that counts most so far. */
    int status; /* This is a V_OCSP_CERTSTATUS_ value, or OCSP_NO_RESPONSE. */
    Validity validity;
    int64_t revoked_at;
} OcspCheck;

/* @issuer must be known to have signed @certificate. */
OcspCheck *ocsp_check_new(X509 *certificate, X509 *issuer);
void ocsp_check_free(OcspCheck *check);

/* Returns the responder to ask, for the caller to free; or NULL. */
char *ocsp_check_url(const OcspCheck *check, const Profile *profile);

OcspSubject ocsp_check_subject(const OcspCheck *check, const Profile *profile);

/* Returns the query, in DER. */
GBytes *ocsp_check_request(const OcspCheck *check);

/*
 * Takes @response into account, or fails with the reason why it does not count. A revocation counts
 * however old it is, and outweighs any other response.
 */
bool ocsp_check_add(OcspCheck *check, const Snapshot *snapshot, Cursor response, GError **error);

/*
 * Fails if the certificate is revoked, or is not known to be good and @profile requires that.
 * Otherwise *@caveat may say what is missing. @no_response says why there is none, or is NULL.
 */
bool ocsp_check_conclude(const OcspCheck *check, const Profile *profile, const GError *no_response,
                         char **caveat, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(OcspCheck, ocsp_check_free)
