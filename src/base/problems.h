// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A problem is whatever keeps the configured policy from being in force. One table gives each kind
 * its name, severity and remedy, for tlshd --check, the log, tlshdctl status and the metrics.
 * Loaders list all that they find, not only the first.
 */
#pragma once

#include "base/pack.h"

#include <glib.h>
#include <stdbool.h>

typedef enum {
    /* These concern the configuration file and the tag files. */
    PROBLEM_CONFIG_UNREADABLE,
    PROBLEM_CONFIG_INVALID,
    PROBLEM_CONFIG_DOUBTFUL,
    PROBLEM_CONFIG_HELD_BACK,
    PROBLEM_CONFIG_AWAITS_RELOAD,
    PROBLEM_CONFIG_STALE,
    PROBLEM_CONFIG_SHADOWED,
    PROBLEM_CONFIG_IGNORED,
    PROBLEM_TAGS_INVALID,
    PROBLEM_TAGS_DOUBTFUL,
    PROBLEM_LOAD_FAILED,
    PROBLEM_LOAD_SLOW,

    /* Settings that load, but do not do their job. */

    PROBLEM_NO_ALGORITHMS,
    PROBLEM_ALPN_CONFLICT,
    PROBLEM_TRIAL_FAILED,
    PROBLEM_CRYPTO_POLICY_UNKNOWN,
    PROBLEM_SYSTEM_TRUST,
    PROBLEM_NO_SERVER_CERTIFICATE,
    PROBLEM_PSK_UNUSABLE,
    PROBLEM_KEYRINGS_HIDDEN,
    PROBLEM_NO_PADDING_ON_CLIENT,
    PROBLEM_NO_PADDING_IGNORED,

    /* These concern the files that the configuration names. */
    PROBLEM_FILE_UNUSABLE,
    PROBLEM_FILE_SKIPPED,
    PROBLEM_FILE_DAMAGED,
    PROBLEM_KEY_EXPOSED,
    PROBLEM_TOKEN_UNAVAILABLE,

    /* This host's certificates. */
    PROBLEM_CERTIFICATE_EXPIRING,
    PROBLEM_CERTIFICATE_EXPIRED,
    PROBLEM_CERTIFICATE_REVOKED,
    PROBLEM_CERTIFICATE_PURPOSE,
    PROBLEM_CHAIN_INVALID,
    PROBLEM_CHAIN_UNTRUSTED,

    /* These concern trust stores and CRLs. */
    PROBLEM_CA_EXPIRING,
    PROBLEM_CA_EXPIRED,
    PROBLEM_CA_MISSING,
    PROBLEM_TRUSTSTORE_EXPIRED,
    PROBLEM_CRL_EXPIRING,
    PROBLEM_CRL_EXPIRED,
    PROBLEM_CRL_REQUIRED,
    PROBLEM_CRL_MISSING,
    PROBLEM_CRL_PARTIAL,
    PROBLEM_CRL_BAD_SIGNATURE,
    PROBLEM_CRL_UNKNOWN_ISSUER,
    PROBLEM_CRL_ROLLED_BACK,

    /* These concern the service tlshd-fetch. */
    PROBLEM_FETCH_UNREACHABLE,
    PROBLEM_CRL_NOT_DOWNLOADED,
    PROBLEM_CRL_DOWNLOAD_FAILED,
    PROBLEM_OCSP_FAILING,

    /* These concern the kernel and the running daemon. */
    PROBLEM_NO_UPCALL,
    PROBLEM_NO_KTLS,
    PROBLEM_STARTING,
    PROBLEM_NAMESPACE_UNSERVED,

    /* These concern live connections. */
    PROBLEM_CANNOT_CLOSE,
    PROBLEM_REGISTRY_FAILED,
    PROBLEM_REGISTRY_UNSAVED,
    PROBLEM_SESSIONS_STUCK,
    PROBLEM_SESSIONS_UNCHECKED,
    PROBLEM_RECHECK_FAILING,
    PROBLEM_SESSIONS_UNJUDGED,
    PROBLEM_SESSIONS_FLAGGED,
    PROBLEM_SESSIONS_OVER_LIMIT,
    PROBLEM_PEER_EXPIRING,

    N_PROBLEM_KINDS
} ProblemKind;

typedef enum {
    SEVERITY_WARNING,
    SEVERITY_ERROR
} Severity;

/*
 * This says where a kind of problem is an error. Elsewhere it is a warning. A reload fails only if
 * something did not take effect. Status also fails if the daemon cannot do its job. --check fails
 * for all that must be fixed.
 */
typedef enum {
    ERROR_NEVER,
    ERROR_IN_CHECK,
    ERROR_IN_STATUS, /* It is an error in --check too. */
    ERROR_ALWAYS,
} ErrorScope;

typedef struct {
    const char *name; /* This is stable: JSON, journal fields and metrics carry it. */
    ErrorScope error_scope;
    const char *remedy;
} ProblemInfo;

typedef struct {
    ProblemKind kind;
    Severity severity; /* It is that for a reload, until problems_escalate() raises it. */
    char *text;
} Problem;

const ProblemInfo *problem_info(ProblemKind kind);

const char *severity_name(Severity severity);

/* Logs a problem, with its name and remedy, and with the severity that status gives it. */
void problem_log(ProblemKind kind, const char *text);

/* Returns an empty array that owns its Problems. */
GPtrArray *problems_new(void);

G_GNUC_PRINTF(3, 4)
void problems_add(GPtrArray *problems, ProblemKind kind, const char *format, ...);

/* Adds a copy of each of @more. */
void problems_extend(GPtrArray *problems, const GPtrArray *more);

/* Turns each problem that is an error in @scope into one. */
void problems_escalate(GPtrArray *problems, ErrorScope scope);

unsigned problems_count(const GPtrArray *problems, Severity severity);
/* Returns the text of the first error. There must be one. */
const char *problems_first_error(const GPtrArray *problems);

bool problems_have(const GPtrArray *problems, ProblemKind kind);
bool problems_contain(const GPtrArray *problems, const char *text);

void problems_pack(const GPtrArray *problems, Secret **pack);
void problems_unpack(GPtrArray *problems, Unpack *unpack);
