// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/requests/namespaces.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/problems.h"
#include "kernel/netns.h"
#include "kernel/upcall.h"
#include "supervisor/connections/connections.h"
#include "supervisor/loader.h"
#include "supervisor/requests/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>

#define DIRECTORY "/run/netns/"

typedef struct {
    uint64_t id;
    char *name;
    Upcall *upcall;
    Listener *listener;
    Scanner *scanner; /* set once that knows it, by this cookie */
    uint64_t cookie;
    bool listed;
} Namespace;

struct Namespaces {
    Supervisor *supervisor;
    GHashTable *served;  /* id -> Namespace */
    GPtrArray *problems; /* of the last look, which have been logged */
    int mounts;
    sd_event_source *mounts_changed;
};

static void namespace_free(Namespace *netns)
{
    if (netns->scanner)
        scanner_remove_namespace(netns->scanner, netns->cookie);
    listener_free(netns->listener);
    upcall_free(netns->upcall);
    g_free(netns->name);
    g_free(netns);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Namespace, namespace_free)

/* Runs inside the namespace. */
static bool open_sockets(Namespace *netns, Supervisor *supervisor, GError **error)
{
    g_autoptr(Diag) diag = diag_open(error);

    netns->upcall = diag ? upcall_open(error) : NULL;
    if (!netns->upcall)
        return false;
    netns->listener = listener_new_further(supervisor, netns->upcall, netns->name, error);
    if (!netns->listener)
        return false;
    netns->scanner = supervisor->connections->scanner;
    netns->cookie = diag_netns(diag);
    scanner_add_namespace(netns->scanner, g_steal_pointer(&diag), netns->name);
    return true;
}

static bool serve(Namespaces *namespaces, const char *path, uint64_t id, GError **error)
{
    g_autoptr(Namespace) netns = g_new0(Namespace, 1);
    int home = netns_enter(path, id, error);
    bool opened;

    if (home < 0)
        return false;
    netns->id = id;
    netns->name = g_strdup(path + (g_str_has_prefix(path, DIRECTORY) ? strlen(DIRECTORY) : 0));
    netns->listed = true;
    opened = open_sockets(netns, namespaces->supervisor, error);
    netns_return(home);
    if (!opened)
        return false;
    log_info("Serving the network namespace %s", netns->name);
    g_hash_table_insert(namespaces->served, &netns->id, netns);
    netns = NULL;
    return true;
}

static void consider(Namespaces *namespaces, const char *path, GPtrArray *problems)
{
    g_autoptr(GError) error = NULL;
    uint64_t id = netns_id(path);
    Namespace *netns = g_hash_table_lookup(namespaces->served, &id);

    /* ip-netns(8) makes a plain file first, and mounts the namespace on it a moment later. */
    if (id == 0 || id == netns_id(NETNS_OURS))
        return;
    if (netns)
        netns->listed = true;
    else if (!serve(namespaces, path, id, &error))
        problems_add(problems, PROBLEM_NAMESPACE_UNSERVED,
                     "Cannot serve the network namespace %s: %s", path, error->message);
}

static void consider_all(Namespaces *namespaces, const char *entry, GPtrArray *problems)
{
    g_autofree char *pattern = g_strconcat(*entry == '/' ? "" : DIRECTORY, entry, NULL);
    glob_t found = { 0 };

    if (glob(pattern, 0, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            consider(namespaces, found.gl_pathv[i], problems);
    }
    globfree(&found);
}

static gboolean is_gone(void *id, void *data, void *unused)
{
    Namespace *netns = data;
    bool gone = !netns->listed;

    if (gone)
        log_info("No longer serving the network namespace %s", netns->name);
    netns->listed = false;
    return gone;
}

void namespaces_tend(Namespaces *namespaces)
{
    char **entries = namespaces->supervisor->loader->snapshot->config->namespaces;
    GPtrArray *problems = problems_new();

    /* A host with many containers mounts all the time. */
    sd_event_source_set_enabled(namespaces->mounts_changed, *entries ? SD_EVENT_ON : SD_EVENT_OFF);
    for (; *entries; entries++)
        consider_all(namespaces, *entries, problems);
    g_hash_table_foreach_remove(namespaces->served, is_gone, NULL);
    for (unsigned i = 0; i < problems->len; i++) {
        const Problem *problem = problems->pdata[i];

        if (!problems_contain(namespaces->problems, problem->text))
            log_error("%s", problem->text);
    }
    g_ptr_array_unref(namespaces->problems);
    namespaces->problems = problems;
}

void namespaces_add_problems(const Namespaces *namespaces, GPtrArray *problems)
{
    if (namespaces)
        problems_extend(problems, namespaces->problems);
}

static int on_mounts_changed(sd_event_source *source, int fd, uint32_t events, void *data)
{
    Namespaces *namespaces = data;

    loader_refresh(namespaces->supervisor->loader, NULL);
    namespaces_tend(namespaces);
    return 0;
}

static bool watch_mounts(Namespaces *namespaces, GError **error)
{
    static const char path[] = "/proc/self/mountinfo";

    namespaces->mounts = open(path, O_RDONLY | O_CLOEXEC);
    if (namespaces->mounts < 0)
        return fail_errno(error, errno, path);
    return loop_check(sd_event_add_io(namespaces->supervisor->loop, &namespaces->mounts_changed,
                                      namespaces->mounts, EPOLLPRI, on_mounts_changed, namespaces),
                      error);
}

Namespaces *namespaces_new(Supervisor *supervisor, GError **error)
{
    Namespaces *namespaces = g_new0(Namespaces, 1);

    namespaces->supervisor = supervisor;
    namespaces->served =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)namespace_free);
    namespaces->problems = problems_new();
    if (!watch_mounts(namespaces, error)) {
        namespaces_free(namespaces);
        return NULL;
    }
    namespaces_tend(namespaces);
    return namespaces;
}

void namespaces_free(Namespaces *namespaces)
{
    if (!namespaces)
        return;
    loop_remove(&namespaces->mounts_changed);
    fd_clear(&namespaces->mounts);
    g_hash_table_unref(namespaces->served);
    g_ptr_array_unref(namespaces->problems);
    g_free(namespaces);
}
