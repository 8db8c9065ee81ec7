// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/store.h"

#include "base/fd.h"
#include "base/log.h"
#include "ipc/sealed.h"
#include "kernel/upcall.h"

#include <malloc.h>

static void log_problems(const GPtrArray *problems, const GPtrArray *known)
{
    for (unsigned i = 0; i < problems->len; i++) {
        const Problem *problem = problems->pdata[i];

        if (!known || !problems_contain(known, problem->text))
            log_at(problem->severity == SEVERITY_ERROR ? LOG_ERR : LOG_WARNING, "%s",
                   problem->text);
    }
}

/* Workers keep their caches when a reload changes nothing that they see. */
static bool publish(Store *store, const Snapshot *snapshot, GError **error)
{
    g_autoptr(GBytes) exported = snapshot_export(snapshot);
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, exported);
    int fd;

    if (g_strcmp0(digest, store->digest) == 0)
        return true;
    fd = sealed_create(exported, error);
    if (fd < 0)
        return false;
    fd_clear(&store->exported_fd);
    store->exported_fd = fd;
    g_free(store->digest);
    store->digest = g_steal_pointer(&digest);
    store->generation++;
    return true;
}

static bool load(Store *store, LoadReason reason, GError **error)
{
    g_autoptr(GPtrArray) problems = problems_new();
    g_autoptr(Snapshot) next = snapshot_load(store->path, store->snapshot, reason, problems);
    uint64_t generation = store->generation;
    const GPtrArray *known = reason == LOAD_AUTOMATIC ? store->snapshot->problems : NULL;

    log_problems(problems, known);
    if (!next)
        return fail(error, CAUSE_NO_CREDENTIALS, "the configuration cannot be used");
    if (!publish(store, next, error))
        return false;
    if (next->config_is_stale && problems_count(problems, SEVERITY_ERROR) > 0 &&
        (reason == LOAD_REQUESTED || !store->snapshot->config_is_stale))
        log_warning("The last good configuration stays in use");
    else if (reason == LOAD_REQUESTED || generation != store->generation)
        log_info("Loaded the configuration from %s", next->config->path);

    g_clear_pointer(&store->snapshot, snapshot_unref);
    store->snapshot = g_steal_pointer(&next);
    log_set_debug(store->snapshot->config->loglevel > 0);
    upcall_set_debug(store->snapshot->config->netlink_debug);
    /* Parsing a large CRL takes far more memory than its index keeps. */
    malloc_trim(0);
    return true;
}

static bool load_or_log(Store *store, LoadReason reason)
{
    g_autoptr(GError) error = NULL;

    if (load(store, reason, &error))
        return true;
    log_error("Cannot reload: %s", error->message);
    return false;
}

Store *store_new(const char *path, GError **error)
{
    Store *store = g_new0(Store, 1);

    store->path = g_strdup(path);
    store->exported_fd = -1;
    if (load(store, LOAD_REQUESTED, error))
        return store;
    store_free(store);
    return NULL;
}

void store_free(Store *store)
{
    if (!store)
        return;
    g_clear_pointer(&store->snapshot, snapshot_unref);
    fd_clear(&store->exported_fd);
    g_free(store->digest);
    g_free(store->path);
    g_free(store);
}

void store_refresh(Store *store, const Terms *terms)
{
    if (snapshot_is_outdated(store->snapshot, terms))
        load_or_log(store, LOAD_AUTOMATIC);
}

bool store_reload(Store *store)
{
    return load_or_log(store, LOAD_REQUESTED) &&
           problems_count(store->snapshot->problems, SEVERITY_ERROR) == 0;
}
