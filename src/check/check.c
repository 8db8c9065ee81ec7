// SPDX-License-Identifier: GPL-2.0-or-later
/* Gathers the problems of the files and of the kernel. */
#include "check/check.h"

#include "check/report.h"
#include "check/trials.h"
#include "findings/findings.h"
#include "ipc/ask.h"
#include "kernel/diag.h"
#include "kernel/ktls.h"
#include "kernel/upcall.h"

#include <stdlib.h>
#include <unistd.h>

Snapshot *check_files(const char *path, GPtrArray *problems)
{
    Snapshot *snapshot = snapshot_load(path, NULL, LOAD_CHECK, problems);

    if (snapshot)
        findings_add(snapshot);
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

static void note_tokens(const Snapshot *snapshot, GPtrArray *notes)
{
    for (unsigned i = 0; i < snapshot->credentials->len; i++) {
        const Credential *credential = snapshot->credentials->pdata[i];

        if (credential_awaits_token(credential))
            g_ptr_array_add(
                notes,
                g_strdup_printf(
                    "%s: not checked, as only the daemon talks to tokens; see tlshdctl status",
                    credential->source));
    }
}

/* The settings may be meant for another host, or be checked before the service is started. */
static void note_fetching(const Snapshot *snapshot, GPtrArray *notes)
{
    const Config *config = snapshot->config;

    if (config_needs_fetch(config) && access(config->fetch_socket, F_OK) < 0)
        g_ptr_array_add(
            notes, g_strdup_printf("these settings need tlshd-fetch, which does not listen on %s; "
                                   "run systemctl enable --now tlshd-fetch",
                                   config->fetch_socket));
    for (unsigned i = 0; i < snapshot->credentials->len; i++) {
        const Credential *credential = snapshot->credentials->pdata[i];

        if (credential_awaits_download(credential))
            g_ptr_array_add(
                notes, g_strdup_printf("%s; until then, handshakes that need it are tried again",
                                       credential->error));
    }
}

static Snapshot *check_daemons_files(GPtrArray *problems, GPtrArray *notes)
{
    char *note = NULL;
    g_autofree char *path = ask_config_path(&note);

    if (note)
        g_ptr_array_add(notes, note);
    return check_files(path, problems);
}

int check_main(const CheckOptions *options)
{
    g_autoptr(GPtrArray) problems = problems_new();
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Snapshot) snapshot =
        options->path ? check_files(options->path, problems) : check_daemons_files(problems, notes);
    Report report = { .snapshot = snapshot, .problems = problems, .notes = notes };

    if (snapshot) {
        g_autoptr(Keyrings) keyrings = keyrings_new();

        findings_add_host(snapshot->config, keyrings, problems);
        note_tokens(snapshot, notes);
        note_fetching(snapshot, notes);
        trials_run(snapshot, notes);
    }
    check_kernel(problems);
    problems_escalate(problems, ERROR_IN_CHECK);
    report.ok = (options->strict ? problems->len : problems_count(problems, SEVERITY_ERROR)) == 0;
    if (options->json)
        report_print_json(&report);
    else
        report_print(&report);
    return report.ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
