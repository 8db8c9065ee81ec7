// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A Cause says why something failed. Every GError in the daemon has the domain CAUSE_ERROR and a
 * Cause as its code, so that one table decides what the kernel, the peer and the administrator are
 * told.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define MUST_CHECK G_GNUC_WARN_UNUSED_RESULT
#define CAUSE_ERROR (cause_quark())

/* Zero is a failure, so a verdict that nobody filled in is a refusal. */
typedef enum {
    CAUSE_INTERNAL,
    CAUSE_NONE,
    CAUSE_TIMEOUT,
    CAUSE_PEER_CLOSED,
    CAUSE_PEER_INTERNAL_ERROR,
    CAUSE_PEER_REFUSED,
    CAUSE_OVERLOAD,
    CAUSE_CHILD_DIED,
    CAUSE_STOPPING,
    CAUSE_TOKEN_UNAVAILABLE,
    CAUSE_FILE_UNAVAILABLE,
    CAUSE_CRL_UNAVAILABLE,
    CAUSE_OCSP_UNAVAILABLE,
    CAUSE_DNS_UNAVAILABLE,
    CAUSE_PROTOCOL_ERROR,
    CAUSE_NO_COMMON_ALGORITHM,
    CAUSE_BAD_SNI,
    CAUSE_CERT_UNTRUSTED,
    CAUSE_CERT_EXPIRED,
    CAUSE_CERT_NOT_YET_VALID,
    CAUSE_CERT_REVOKED,
    CAUSE_CRL_MISSING,
    CAUSE_OCSP_UNKNOWN,
    CAUSE_DANE_REQUIRED,
    CAUSE_DANE_BOGUS,
    CAUSE_DANE_MISMATCH,
    CAUSE_CERT_PURPOSE,
    CAUSE_CERT_NAME,
    CAUSE_CERT_INVALID,
    CAUSE_CERT_REQUIRED,
    CAUSE_CERT_PIN,
    CAUSE_CERT_ADDRESS,
    CAUSE_ALPN_REQUIRED,
    CAUSE_POLICY_DENIED,
    CAUSE_NO_CREDENTIALS,
    CAUSE_PSK_UNKNOWN,
    CAUSE_PSK_MISMATCH,
    CAUSE_UNSUPPORTED,
    CAUSE_KTLS_FAILED,
    N_CAUSES
} Cause;

typedef struct {
    const char *name;       /* The name never changes, since journal fields and metrics carry it. */
    int status;             /* This is the errno that the kernel is told. */
    const char *refused_by; /* This is "local" or "peer". It is NULL if neither side refused. */
    const char *remedy;
} CauseInfo;

GQuark cause_quark(void);
const CauseInfo *cause_info(Cause cause);

/* Returns the name of its status, such as "EACCES", or "0". */
const char *cause_status_name(Cause cause);

/* Returns the cause of @error, or CAUSE_NONE for NULL. */
Cause cause_of(const GError *error);

/* Sets @error, and is false, for "return fail(...)". */
#define fail(error, cause, ...) (g_set_error(error, CAUSE_ERROR, cause, __VA_ARGS__), false)

/* This does the same for a function that returns a pointer. */
#define fail_null(error, cause, ...) (g_set_error(error, CAUSE_ERROR, cause, __VA_ARGS__), NULL)

/* These two do the same for a setting, file or key that the administrator must fix. */
#define config_error(error, ...) fail(error, CAUSE_NO_CREDENTIALS, __VA_ARGS__)
#define config_error_null(error, ...) fail_null(error, CAUSE_NO_CREDENTIALS, __VA_ARGS__)

/* Sets @error to "@what: " and errno's text. A lack of resources counts as overload. */
void cause_set_errno(GError **error, int errnum, const char *what);
#define fail_errno(error, errnum, what) (cause_set_errno(error, errnum, what), false)
