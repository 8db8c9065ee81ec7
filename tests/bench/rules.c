// SPDX-License-Identifier: GPL-2.0-or-later
/* The CPU time to judge one client as the policy grows, against that with no policy. */
#include "../unit/site.h"
#include "tls/judge.h"

#include <stdio.h>

#define REPEATS 15
#define JUDGEMENTS 40

typedef struct {
    const char *name;
    const char *before, *after; /* around a number, they make one item */
    unsigned counts[2];
    bool in_tag_file;
} Kind;

static const Kind kinds[] = {
    { "deny.fingerprint",
      "deny.fingerprint = 00000000000000000000000000000000000000000000000000000000000",
      "\n",
      { 4000, 40000 },
      false },
    { "deny.subject", "deny.subject = O=Site,CN=n", "\n", { 4000, 40000 }, false },
    { "deny.dns", "deny.dns = *.n", ".test\n", { 4000, 40000 }, false },
    { "peer sections", "[authenticate.server port 1", "]\n", { 100, 1000 }, false },
    { "wildcard subjects", "deny.subject = CN=*-", "\n", { 100, 1000 }, false },
    { "tags", "  t", ": {filter: [f]}\n", { 199, 1999 }, true },
};

static Snapshot *load(const Kind *kind, unsigned count)
{
    g_autoptr(GString) config = g_string_new("[authenticate]\ntags_directory = .\n"
                                             "[authenticate.server]\nx509.truststore = ca\n");
    g_autoptr(GString) tags =
        g_string_new("filters: {f: {type: x509.tbs.subject, pattern: '*,OU=Lab,*'}}\ntags:\n");
    g_autoptr(GPtrArray) problems = problems_new();
    int digits = g_str_has_prefix(kind->name, "peer") ? 4 : 5;
    Snapshot *snapshot;

    for (unsigned i = 0; i < count; i++)
        g_string_append_printf(kind->in_tag_file ? tags : config, "%s%0*u%s", kind->before, digits,
                               i, kind->after);
    site_write("config", config->str);
    site_write("tags.yaml", tags->str);
    snapshot = snapshot_load("config", NULL, LOAD_REQUESTED, problems);
    g_assert_cmpuint(problems_count(problems, SEVERITY_ERROR), ==, 0);
    return snapshot;
}

static double measure(const Snapshot *snapshot, const Peer *peer)
{
    const Terms terms = { .role = ROLE_SERVER, .mode = MODE_X509 };
    clock_t start = clock();

    for (int i = 0; i < JUDGEMENTS; i++) {
        g_autoptr(Verdict) verdict = judge_peer(snapshot, &terms, &(Evidence){ .peer = peer });

        g_assert_null(verdict_error(verdict));
    }
    return (double)(clock() - start);
}

/* The three take turns, and the best time of each counts. */
static void compare(const Kind *kind, const Peer *peer)
{
    Snapshot *snapshots[] = { load(kind, 0), load(kind, kind->counts[0]),
                              load(kind, kind->counts[1]) };
    double best[] = { G_MAXDOUBLE, G_MAXDOUBLE, G_MAXDOUBLE };

    for (size_t turn = 0; turn < REPEATS * G_N_ELEMENTS(best); turn++) {
        size_t i = turn % G_N_ELEMENTS(best);
        double spent = measure(snapshots[i], peer);

        best[i] = MIN(best[i], spent);
    }
    printf("| %s | %u: %.2f | %u: %.2f |\n", kind->name, kind->counts[0], best[1] / best[0],
           kind->counts[1], best[2] / best[0]);
    for (size_t i = 0; i < G_N_ELEMENTS(snapshots); i++)
        snapshot_unref(snapshots[i]);
}

int main(void)
{
    g_auto(gnutls_datum_t) der = { 0 };
    g_autoptr(Peer) peer = NULL;
    Issued *ca, *leaf;

    site_enter();
    ca = site_issue((Wish){ "CN=CA", .ca = true });
    leaf = site_issue((Wish){ "CN=client,O=Site", ca, .dns = "client.test" });
    site_save("ca", ca, NULL);
    SUCCEEDS(gnutls_x509_crt_export2(leaf->certificate, GNUTLS_X509_FMT_DER, &der));
    peer = peer_parse(&der, 1, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        compare(&kinds[i], peer);
    site_leave();
    return 0;
}
