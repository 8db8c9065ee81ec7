// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This file has the table of the kinds of problem, and lists of problems in the order in which they
 * were found.
 */
#include "base/problems.h"

#include "base/log.h"

#define MESSAGE_ID_PROBLEM "6c1e8b3f52d7490ab4e9a07d3f65c218"

static const ProblemInfo kinds[N_PROBLEM_KINDS] = {
    [PROBLEM_CONFIG_UNREADABLE] = { "config-unreadable", ERROR_ALWAYS,
                                    "Make the file readable, or name another with -c." },
    [PROBLEM_CONFIG_INVALID] = { "config-invalid", ERROR_ALWAYS,
                                 "Correct the line that is named, and try it with tlshd --check." },
    [PROBLEM_CONFIG_DOUBTFUL] = { "config-doubtful", ERROR_NEVER,
                                  "Correct or remove the line that is named." },
    [PROBLEM_CONFIG_HELD_BACK] = { "config-held-back", ERROR_ALWAYS,
                                   "If the change is what you meant, run tlshdctl reload." },
    [PROBLEM_CONFIG_AWAITS_RELOAD] = { "config-awaits-reload", ERROR_NEVER,
                                       "Try the change with tlshdctl reload --dry-run, and then run tlshdctl reload." },
    [PROBLEM_CONFIG_STALE] = { "config-stale", ERROR_NEVER,
                               "Fix the other problems with the configuration, and run tlshdctl reload." },
    [PROBLEM_CONFIG_SHADOWED] = { "config-shadowed", ERROR_NEVER,
                                  "Remove one of the two configuration files." },
    [PROBLEM_CONFIG_IGNORED] = { "config-ignored", ERROR_NEVER,
                                 "Rename or move the file if it is meant to count, or else remove it." },
    [PROBLEM_TAGS_INVALID] = { "tags-invalid", ERROR_ALWAYS,
                               "Correct the tag file or the rule that is named." },
    [PROBLEM_TAGS_DOUBTFUL] = { "tags-doubtful", ERROR_NEVER, "Correct the filter that is named." },
    [PROBLEM_LOAD_FAILED] = { "load-failed", ERROR_ALWAYS,
                              "Read the log, fix what it names, and run tlshdctl reload." },
    [PROBLEM_LOAD_SLOW] = { "load-slow", ERROR_NEVER,
                            "Wait, or make the file smaller or move it to a local disk." },
    [PROBLEM_NO_ALGORITHMS] = { "no-algorithms", ERROR_IN_STATUS,
                                "Allow a suite and a group that the system's crypto policy allows too." },
    [PROBLEM_ALPN_CONFLICT] = { "alpn-conflict", ERROR_IN_STATUS,
                                "Change rfc9289.strict or tls.alpn." },
    [PROBLEM_TRIAL_FAILED] = { "trial-failed", ERROR_IN_CHECK,
                               "Change the key or the algorithms of the section that is named, or the system's crypto policy." },
    [PROBLEM_CRYPTO_POLICY_UNKNOWN] = { "crypto-policy-unknown", ERROR_NEVER,
                                        "Use certificates as strong as RSA-3072, or let the system's crypto policy allow P-384." },
    [PROBLEM_SYSTEM_TRUST] = { "system-trust", ERROR_NEVER,
                               "Name your own CA in x509.truststore." },
    [PROBLEM_NO_SERVER_CERTIFICATE] = { "no-server-certificate", ERROR_NEVER,
                                        "Set x509.certificate and x509.private_key in [authenticate.server]." },
    [PROBLEM_PSK_UNUSABLE] = { "psk-unusable", ERROR_NEVER,
                               "Add a suite with the PSK's hash to tls.suites, or to a peer section for the NVMe port." },
    [PROBLEM_KEYRINGS_HIDDEN] = { "keyrings-hidden", ERROR_NEVER,
                                  "Let tlshd read /proc/keys, or list the keyrings by serial in [authenticate] keyrings." },
    [PROBLEM_NO_PADDING_ON_CLIENT] = { "no-padding-on-client", ERROR_NEVER,
                                       "Remove tls.expect_no_padding = yes from the client's section." },
    [PROBLEM_NO_PADDING_IGNORED] = { "no-padding-ignored", ERROR_NEVER,
                                     "Upgrade the kernel, or remove tls.expect_no_padding = yes." },
    [PROBLEM_FILE_UNUSABLE] = { "file-unusable", ERROR_ALWAYS,
                                "Repair or replace the file that is named." },
    [PROBLEM_FILE_SKIPPED] = { "file-skipped", ERROR_NEVER,
                               "Rename the file if it is meant to count, or else move it away." },
    [PROBLEM_FILE_DAMAGED] = { "file-damaged", ERROR_IN_CHECK,
                               "Fetch the file again, or remove the damaged entry." },
    [PROBLEM_KEY_EXPOSED] = { "key-exposed", ERROR_NEVER,
                              "Make the private key unreadable to other users, with chmod o-r." },
    [PROBLEM_TOKEN_UNAVAILABLE] = { "token-unavailable", ERROR_IN_STATUS,
                                    "Check that the token is present and that tlshd's signer may use it." },
    [PROBLEM_CERTIFICATE_EXPIRING] = { "certificate-expiring", ERROR_NEVER,
                                       "Renew the certificate that is named." },
    [PROBLEM_CERTIFICATE_EXPIRED] = { "certificate-expired", ERROR_IN_STATUS,
                                      "Renew the certificate, or correct this host's clock." },
    [PROBLEM_CERTIFICATE_REVOKED] = { "certificate-revoked", ERROR_IN_STATUS,
                                      "Get a new certificate, with a new key." },
    [PROBLEM_CERTIFICATE_PURPOSE] = { "certificate-purpose", ERROR_IN_STATUS,
                                      "Have the certificate issued again, with the key usages that its role needs." },
    [PROBLEM_CHAIN_INVALID] = { "chain-invalid", ERROR_IN_STATUS,
                                "Have the certificate issued again, or put the right CA certificates after it." },
    [PROBLEM_CHAIN_UNTRUSTED] = { "chain-untrusted", ERROR_NEVER,
                                  "Add the intermediate certificates to the file, or its CA to x509.truststore." },
    [PROBLEM_CA_EXPIRING] = { "ca-expiring", ERROR_NEVER,
                              "Add the CA's next certificate to the trust store on every host." },
    [PROBLEM_CA_EXPIRED] = { "ca-expired", ERROR_NEVER,
                             "Replace the CA's certificate in the trust store, or remove it." },
    [PROBLEM_CA_MISSING] = { "ca-missing", ERROR_NEVER,
                             "If you trust all that the issuer signs, add it to the trust store. Otherwise, name only CAs of the trust store in deny rules." },
    [PROBLEM_TRUSTSTORE_EXPIRED] = { "truststore-expired", ERROR_IN_STATUS,
                                     "Replace the CA's certificate in the trust store." },
    [PROBLEM_CRL_EXPIRING] = { "crl-expiring", ERROR_NEVER, "Fetch a newer CRL." },
    [PROBLEM_CRL_EXPIRED] = { "crl-expired", ERROR_IN_CHECK, "Fetch a newer CRL." },
    [PROBLEM_CRL_REQUIRED] = { "crl-required", ERROR_IN_CHECK,
                               "Name the CRLs in x509.crl, or remove x509.revocation = strict." },
    [PROBLEM_CRL_MISSING] = { "crl-missing", ERROR_NEVER,
                              "Add the CRL of each CA that is named to x509.crl." },
    [PROBLEM_CRL_PARTIAL] = { "crl-partial", ERROR_NEVER,
                              "Add the CA's complete CRL to x509.crl." },
    [PROBLEM_CRL_BAD_SIGNATURE] = { "crl-bad-signature", ERROR_IN_CHECK,
                                    "Fetch the CRL again, or add the certificate of its key to the trust store." },
    [PROBLEM_CRL_UNKNOWN_ISSUER] = { "crl-unknown-issuer", ERROR_NEVER,
                                     "Name the right CRL, or add its CA's certificate to the trust store." },
    [PROBLEM_CRL_ROLLED_BACK] = { "crl-rolled-back", ERROR_NEVER,
                                  "Put the newer CRL back, or run tlshdctl reload to accept the change." },
    [PROBLEM_FETCH_UNREACHABLE] = { "fetch-unreachable", ERROR_IN_STATUS,
                                    "Install tlshd-fetch, and run systemctl enable --now tlshd-fetch." },
    [PROBLEM_CRL_NOT_DOWNLOADED] = { "crl-not-downloaded", ERROR_IN_STATUS,
                                     "Check that tlshd-fetch runs, and correct the URL if it is wrong." },
    [PROBLEM_CRL_DOWNLOAD_FAILED] = { "crl-download-failed", ERROR_NEVER,
                                      "Repair the server or the URL before the last good CRL expires." },
    [PROBLEM_OCSP_FAILING] = { "ocsp-failing", ERROR_NEVER,
                               "Repair the OCSP responder, or the network path to it." },
    [PROBLEM_NO_UPCALL] = { "no-upcall", ERROR_IN_STATUS,
                            "Run a kernel that has CONFIG_NET_HANDSHAKE." },
    [PROBLEM_NO_KTLS] = { "no-ktls", ERROR_IN_STATUS, "Load the kernel's tls module." },
    [PROBLEM_STARTING] = { "starting", ERROR_IN_STATUS,
                           "Wait a moment; if it lasts, read the log." },
    [PROBLEM_NAMESPACE_UNSERVED] = { "namespace-unserved", ERROR_ALWAYS,
                                     "Correct network_namespaces, or the service's permissions." },
    [PROBLEM_CANNOT_CLOSE] = { "cannot-close", ERROR_NEVER,
                               "Run a kernel that has CONFIG_INET_DIAG_DESTROY, and load tcp_diag." },
    [PROBLEM_REGISTRY_FAILED] = { "registry-failed", ERROR_IN_STATUS,
                                  "Check the space and permissions under /run/tlshd." },
    [PROBLEM_REGISTRY_UNSAVED] = { "registry-unsaved", ERROR_NEVER,
                                   "Check the space and permissions under /run/tlshd." },
    [PROBLEM_SESSIONS_STUCK] = { "sessions-stuck", ERROR_ALWAYS,
                                 "Find them with tlshdctl sessions --flagged, and close them another way." },
    [PROBLEM_SESSIONS_UNCHECKED] = { "sessions-unchecked", ERROR_NEVER,
                                     "Read the log for the reason. Meanwhile, close a peer that must go with tlshdctl kill." },
    [PROBLEM_RECHECK_FAILING] = { "recheck-failing", ERROR_IN_STATUS,
                                  "Read the log for why the worker does not run, and check the service's limits." },
    [PROBLEM_SESSIONS_UNJUDGED] = { "sessions-unjudged", ERROR_NEVER,
                                    "Run tlshdctl reconnect --unjudged, at a time when clients can reconnect." },
    [PROBLEM_SESSIONS_FLAGGED] = { "sessions-flagged", ERROR_NEVER,
                                   "List them with tlshdctl sessions --flagged, and close them with tlshdctl kill." },
    [PROBLEM_SESSIONS_OVER_LIMIT] = { "sessions-over-limit", ERROR_NEVER,
                                      "List them with tlshdctl sessions --over-limit. If it lasts, raise the limit, or read the log for why they stay open." },
    [PROBLEM_PEER_EXPIRING] = { "peer-expiring", ERROR_NEVER,
                                "Renew the peer's certificate, and then run tlshdctl reconnect with the session's id." },
};

const ProblemInfo *problem_info(ProblemKind kind)
{
    return &kinds[kind];
}

const char *severity_name(Severity severity)
{
    return severity == SEVERITY_ERROR ? "error" : "warning";
}

void problem_log(ProblemKind kind, const char *text)
{
    const ProblemInfo *info = &kinds[kind];
    g_autofree char *message = g_strdup_printf("%s [%s]", text, info->name);
    const LogField fields[] = {
        { "MESSAGE_ID", MESSAGE_ID_PROBLEM },
        { "TLSHD_PROBLEM", info->name },
        { "TLSHD_DETAIL", text },
        { "TLSHD_REMEDY", info->remedy },
    };

    log_record(info->error_scope >= ERROR_IN_STATUS ? LOG_ERR : LOG_WARNING, message, fields,
               G_N_ELEMENTS(fields));
}

static void problem_free(void *data)
{
    Problem *problem = data;

    g_free(problem->text);
    g_free(problem);
}

GPtrArray *problems_new(void)
{
    return g_ptr_array_new_with_free_func(problem_free);
}

void problems_add(GPtrArray *problems, ProblemKind kind, const char *format, ...)
{
    Severity severity = kinds[kind].error_scope == ERROR_ALWAYS ? SEVERITY_ERROR : SEVERITY_WARNING;
    Problem *problem = g_new(Problem, 1);
    va_list args;

    va_start(args, format);
    *problem = (Problem){ kind, severity, g_strdup_vprintf(format, args) };
    va_end(args);
    g_ptr_array_add(problems, problem);
}

void problems_extend(GPtrArray *problems, const GPtrArray *more)
{
    for (unsigned i = 0; i < more->len; i++) {
        const Problem *problem = more->pdata[i];

        problems_add(problems, problem->kind, "%s", problem->text);
    }
}

void problems_escalate(GPtrArray *problems, ErrorScope scope)
{
    for (unsigned i = 0; i < problems->len; i++) {
        Problem *problem = problems->pdata[i];

        if (kinds[problem->kind].error_scope >= scope)
            problem->severity = SEVERITY_ERROR;
    }
}

unsigned problems_count(const GPtrArray *problems, Severity severity)
{
    unsigned count = 0;

    for (unsigned i = 0; i < problems->len; i++)
        count += ((const Problem *)problems->pdata[i])->severity == severity;
    return count;
}

const char *problems_first_error(const GPtrArray *problems)
{
    for (unsigned i = 0; i < problems->len; i++) {
        const Problem *problem = problems->pdata[i];

        if (problem->severity == SEVERITY_ERROR)
            return problem->text;
    }
    g_error("something failed with no error");
}

bool problems_have(const GPtrArray *problems, ProblemKind kind)
{
    for (unsigned i = 0; i < problems->len; i++) {
        if (((const Problem *)problems->pdata[i])->kind == kind)
            return true;
    }
    return false;
}

bool problems_contain(const GPtrArray *problems, const char *text)
{
    for (unsigned i = 0; i < problems->len; i++) {
        if (g_str_equal(((const Problem *)problems->pdata[i])->text, text))
            return true;
    }
    return false;
}

void problems_pack(const GPtrArray *problems, Secret **pack)
{
    pack_number(pack, problems->len);
    for (unsigned i = 0; i < problems->len; i++) {
        const Problem *problem = problems->pdata[i];

        pack_number(pack, problem->kind);
        pack_text(pack, problem->text);
    }
}

void problems_unpack(GPtrArray *problems, Unpack *unpack)
{
    for (unsigned left = unpack_count(unpack); left > 0; left--) {
        ProblemKind kind = (ProblemKind)unpack_below(unpack, N_PROBLEM_KINDS);

        problems_add(problems, kind, "%s", unpack_text(unpack));
    }
}
