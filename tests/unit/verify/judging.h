// SPDX-License-Identifier: GPL-2.0-or-later
/* Judging a client under a few lines of configuration. The trust store is the file "ca". */
#pragma once

#include "../fail.h"
#include "../site.h"
#include "base/text.h"
#include "verify/judge.h"

#define HEAD "[authenticate]\ntags_directory = .\n"
#define TRUST "x509.truststore = ca\n"
#define ROLES HEAD "[authenticate.client]\n" TRUST "[authenticate.server]\n" TRUST

/* As a worker has it. @text continues [authenticate.server]. */
static inline Snapshot *load(const char *text)
{
    g_autofree char *whole = g_strconcat(ROLES, text, "\n", NULL);
    g_autoptr(GPtrArray) problems = problems_new();
    g_autoptr(Snapshot) loaded = NULL;
    g_autoptr(GBytes) exported = NULL;

    site_write("config", whole);
    loaded = snapshot_load("config", NULL, LOAD_REQUESTED, problems);
    if (problems_count(problems, SEVERITY_ERROR))
        g_error("%s", site_problems(problems));
    exported = snapshot_export(loaded);
    return snapshot_import(exported, NULL);
}

/* The failed checks, then "banned" if so, then the tags, for a client at 10.1.0.1. */
static inline char *judged(const char *text, const Evidence *evidence)
{
    HandshakeParams params = { .role = ROLE_SERVER,
                               .mode = evidence->psk_identity ? MODE_PSK : MODE_X509 };
    g_autoptr(Snapshot) snapshot = load(text);
    g_autoptr(Verdict) verdict = NULL;
    GString *result = g_string_new("");

    g_assert_true(address_parse(&params.peer, "10.1.0.1"));
    verdict = judge_peer(snapshot, &params, evidence);
    for (Check check = 0; check < N_CHECKS; check++) {
        if (verdict->failure[check])
            g_string_append_printf(result, " %s", check_name(check));
    }
    g_string_append(result, verdict_ban(verdict) ? " banned" : "");
    for (char **tag = verdict->tags; *tag; tag++)
        g_string_append_printf(result, " +%s", *tag);
    return g_strchug(g_string_free(result, false));
}

static inline void expect_evidence(const char *text, const Evidence *evidence, const char *expected)
{
    g_autofree char *result = judged(text, evidence);

    if (!g_str_equal(result, expected))
        test_fail("\"%s\" gave \"%s\", not \"%s\"", text, result, expected);
}

static inline char *fingerprint_rule(const char *verb, const Issued *issued)
{
    uint8_t digest[32];
    size_t size = sizeof(digest);
    g_autofree char *hex = NULL;

    SUCCEEDS(
        gnutls_x509_crt_get_fingerprint(issued->certificate, GNUTLS_DIG_SHA256, digest, &size));
    hex = text_hex(digest, size);
    return g_strconcat(verb, ".fingerprint = ", hex, NULL);
}
