// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks the settings and the kernel, and prints all findings. See also credentials.c. */
#include "check/check.h"

#include "base/text.h"
#include "check/credentials.h"
#include "kernel/diag.h"
#include "kernel/ktls.h"
#include "kernel/upcall.h"
#include "tls/ciphers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void check_algorithms(const Snapshot *snapshot, const Profile *profile)
{
    /* With no groups, a section can only be meant for PSKs. */
    Terms terms = { .role = profile->role, .mode = profile->groups ? MODE_X509 : MODE_PSK };
    g_autoptr(GError) error = NULL;
    gnutls_priority_t priority = ciphers_priority_new(profile, &terms, &error);

    if (priority)
        gnutls_priority_deinit(priority);
    else
        problems_add(snapshot->problems, PROBLEM_NO_ALGORITHMS, "%s: %s; allow another",
                     snapshot->config->path, error->message);
    if (profile->strict_rfc9289 && profile->alpn && !*profile->alpn)
        problems_add(snapshot->problems, PROBLEM_ALPN_CONFLICT,
                     "%s: [%s] rfc9289.strict needs ALPN, but tls.alpn is none; change one of them",
                     snapshot->config->path, profile->section);
}

static void check_choice_of_file(const Config *config, GPtrArray *problems)
{
    if (!g_str_equal(config->path, SNAPSHOT_DEFAULT_PATH) &&
        access(SNAPSHOT_DEFAULT_PATH, F_OK) == 0)
        problems_add(problems, PROBLEM_CONFIG_SHADOWED,
                     "%s: is not read, because %s exists; remove one of the two",
                     SNAPSHOT_DEFAULT_PATH, config->path);
}

Snapshot *check_files(const char *path, GPtrArray *problems)
{
    Snapshot *snapshot = snapshot_load(path, NULL, LOAD_CHECK, problems);
    const Profile *client;

    if (!snapshot)
        return NULL;
    if (!path)
        check_choice_of_file(snapshot->config, problems);
    client = snapshot->config->profiles->pdata[ROLE_CLIENT];
    if (!client->truststore)
        problems_add(
            problems, PROBLEM_SYSTEM_TRUST,
            "%s: [%s] has no x509.truststore, so NFS mounts trust every public CA in the system's store, and no other; name your own CA",
            snapshot->config->path, client->section);
    credentials_check(snapshot);
    for (unsigned i = 0; i < snapshot->config->profiles->len; i++)
        check_algorithms(snapshot, snapshot->config->profiles->pdata[i]);
    problems_escalate(problems, ERROR_IN_CHECK);
    return snapshot;
}

/* Only a privileged process is told whether sockets can be closed. */
static void check_diag(GPtrArray *problems)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Diag) diag = diag_open(&error);

    if (!diag || !diag_probe_list(diag, &error) ||
        (geteuid() == 0 && !diag_probe_destroy(diag, &error)))
        problems_add(problems, PROBLEM_CANNOT_CLOSE,
                     "%s; the connections of a revoked peer will stay open", error->message);
}

static void check_kernel(GPtrArray *problems)
{
    g_autoptr(GError) no_upcall = NULL;
    g_autoptr(GError) no_ktls = NULL;
    g_autoptr(Upcall) upcall = upcall_open(&no_upcall);

    if (!upcall)
        problems_add(problems, PROBLEM_NO_UPCALL, "%s", no_upcall->message);
    if (!ktls_probe(&no_ktls))
        problems_add(problems, PROBLEM_NO_KTLS, "%s%s", no_ktls->message,
                     geteuid() == 0 ? "" : " (only root can load it)");
    check_diag(problems);
}

static void print_line(const char *label, const char *text)
{
    g_autofree char *escaped = text_escape(text, strlen(text));

    printf("%s%s\n", label, escaped);
}

static const char *plural(unsigned count)
{
    return count == 1 ? "" : "s";
}

static void print_summary(const Snapshot *snapshot)
{
    const GPtrArray *profiles = snapshot->config->profiles;
    unsigned sections = profiles->len - N_ROLES, tags = tags_count(snapshot->tags);
    unsigned allow = 0, deny = 0;
    g_autofree char *text = NULL;

    for (unsigned i = 0; i < profiles->len; i++) {
        allow += rules_count(((const Profile *)profiles->pdata[i])->allow);
        deny += rules_count(((const Profile *)profiles->pdata[i])->deny);
    }
    text = g_strdup_printf("%s: %u peer section%s, %u allow rule%s, %u deny rule%s, %u tag%s",
                           snapshot->config->path, sections, plural(sections), allow, plural(allow),
                           deny, plural(deny), tags, plural(tags));
    print_line("", text);
}

int check_main(const char *path)
{
    g_autoptr(GPtrArray) problems = problems_new();
    g_autoptr(Snapshot) snapshot = check_files(path, problems);
    unsigned errors, warnings;

    check_kernel(problems);
    for (unsigned i = 0; i < problems->len; i++) {
        const Problem *problem = problems->pdata[i];

        print_line(problem->severity == SEVERITY_ERROR ? "error: " : "warning: ", problem->text);
    }
    if (snapshot)
        print_summary(snapshot);
    errors = problems_count(problems, SEVERITY_ERROR);
    warnings = problems_count(problems, SEVERITY_WARNING);
    printf("%u error%s, %u warning%s\n", errors, plural(errors), warnings, plural(warnings));
    return errors ? EXIT_FAILURE : EXIT_SUCCESS;
}
