// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/loader.h"

#include "base/fd.h"
#include "base/log.h"
#include "findings/findings.h"
#include "ipc/sealed.h"
#include "kernel/upcall.h"

#include <malloc.h>

static void log_problems(const GPtrArray *problems, const GPtrArray *known)
{
    for (unsigned i = 0; i < problems->len; i++) {
        const Problem *problem = problems->pdata[i];

        if (!known || !problems_contain(known, problem->text))
            problem_log(problem->kind, problem->text);
    }
}

/* Workers keep their caches when a reload changes nothing that they see. */
static bool publish(Loader *loader, const Snapshot *snapshot, GError **error)
{
    g_autoptr(GBytes) exported = snapshot_export(snapshot);
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, exported);
    int fd;

    if (g_strcmp0(digest, loader->digest) == 0)
        return true;
    fd = sealed_create(exported, error);
    if (fd < 0)
        return false;
    fd_clear(&loader->exported_fd);
    loader->exported_fd = fd;
    g_free(loader->digest);
    loader->digest = g_steal_pointer(&digest);
    loader->generation++;
    return true;
}

static bool load(Loader *loader, LoadReason reason, GError **error)
{
    g_autoptr(GPtrArray) problems = problems_new();
    g_autoptr(Snapshot) next = snapshot_load(loader->path, loader->snapshot, reason, problems);
    uint64_t generation = loader->generation;
    const GPtrArray *known = reason == LOAD_AUTOMATIC ? loader->snapshot->problems : NULL;

    if (next)
        findings_add(next);
    log_problems(problems, known);
    if (!next)
        return reject(error, "the configuration cannot be used");
    if (!publish(loader, next, error))
        return false;
    if (next->config_is_stale && problems_count(problems, SEVERITY_ERROR) > 0 &&
        (reason == LOAD_REQUESTED || !loader->snapshot->config_is_stale))
        problem_log(PROBLEM_CONFIG_STALE, "The last good configuration stays in use");
    else if (reason == LOAD_REQUESTED || generation != loader->generation)
        log_info("Loaded the configuration from %s", next->config->path);

    g_clear_pointer(&loader->snapshot, snapshot_unref);
    loader->snapshot = g_steal_pointer(&next);
    log_set_debug(loader->snapshot->config->loglevel > 0);
    upcall_set_debug(loader->snapshot->config->netlink_debug);
    /* Parsing a large CRL takes far more memory than its index keeps. */
    malloc_trim(0);
    return true;
}

static bool load_or_log(Loader *loader, LoadReason reason)
{
    g_autoptr(GError) error = NULL;

    if (load(loader, reason, &error))
        return true;
    log_error("Cannot reload: %s", error->message);
    return false;
}

Loader *loader_new(const char *path, GError **error)
{
    Loader *loader = g_new0(Loader, 1);

    loader->path = g_strdup(path);
    loader->exported_fd = -1;
    if (load(loader, LOAD_REQUESTED, error))
        return loader;
    loader_free(loader);
    return NULL;
}

void loader_free(Loader *loader)
{
    if (!loader)
        return;
    g_clear_pointer(&loader->snapshot, snapshot_unref);
    fd_clear(&loader->exported_fd);
    g_free(loader->digest);
    g_free(loader->path);
    g_free(loader);
}

void loader_refresh(Loader *loader, const Terms *terms)
{
    if (snapshot_is_outdated(loader->snapshot, terms))
        load_or_log(loader, LOAD_AUTOMATIC);
}

bool loader_reload(Loader *loader)
{
    return load_or_log(loader, LOAD_REQUESTED) &&
           problems_count(loader->snapshot->problems, SEVERITY_ERROR) == 0;
}
