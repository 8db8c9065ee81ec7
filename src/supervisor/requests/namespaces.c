// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/requests/namespaces.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/problems.h"
#include "kernel/netns.h"
#include "kernel/upcall.h"
#include "supervisor/background.h"
#include "supervisor/connections/connections.h"
#include "supervisor/loading/loader.h"
#include "supervisor/requests/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define DIRECTORY "/run/netns/"

/* A start, and the reply to a reload, wait this long for the paths, so as to report on them. */
#define START_US (200 * MSEC)
#define RELOAD_US SEC

/* A lookup that takes this long is reported. */
#define HUNG_US (5 * SEC)

typedef struct {
    uint64_t id;
    char *name;
    Upcall *upcall;
    Listener *listener;
    Scanner *scanner; /* This is set once the scanner knows the namespace, by this cookie. */
    uint64_t cookie;
    bool listed;
} ServedNamespace;

/* This is all that the thread of a lookup touches. */
typedef struct {
    char *pattern;
    GArray *found; /* The elements are Netns. */
} PathLookup;

/*
 * This is one item of network_namespaces. Each has its own lookups, so that one that hangs stops no
 * other.
 */
typedef struct {
    Namespaces *namespaces;
    char *text;
    Background *lookup; /* This is NULL between lookups. */
    sd_event_source *returned;
    uint64_t started_us;
    bool is_outdated; /* Something has changed since the running lookup began. */
    GArray *ids;      /* The last lookup found these. It is NULL before the first has returned. */
    GPtrArray *problems; /* These have been logged. */
} NamespacePath;

struct Namespaces {
    Supervisor *supervisor;
    GHashTable *served;  /* This maps id to ServedNamespace. */
    GHashTable *entries; /* This maps text to NamespacePath. */
    int mounts;
    sd_event_source *mounts_changed;
    uint64_t pending_until_us;
};

static void namespace_free(ServedNamespace *netns)
{
    if (netns->scanner)
        scanner_remove_namespace(netns->scanner, netns->cookie);
    listener_free(netns->listener);
    upcall_free(netns->upcall);
    g_free(netns->name);
    g_free(netns);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ServedNamespace, namespace_free)

/* Runs inside the namespace. */
static bool open_sockets(ServedNamespace *netns, Supervisor *supervisor, GError **error)
{
    g_autoptr(Diag) diag = diag_open(error);

    netns->upcall = diag ? upcall_open(error) : NULL;
    if (!netns->upcall)
        return false;
    netns->listener = listener_new_in_namespace(supervisor, netns->upcall, netns->name, error);
    if (!netns->listener)
        return false;
    netns->scanner = supervisor->connections->scanner;
    netns->cookie = diag_netns(diag);
    scanner_add_namespace(netns->scanner, g_steal_pointer(&diag), netns->name);
    return true;
}

static bool serve(Namespaces *namespaces, const Netns *found, GError **error)
{
    const char *path = found->path;
    g_autoptr(ServedNamespace) netns = g_new0(ServedNamespace, 1);
    int home = netns_enter(found, error);
    bool opened;

    if (home < 0)
        return false;
    netns->id = found->id;
    netns->name = g_strdup(path + (g_str_has_prefix(path, DIRECTORY) ? strlen(DIRECTORY) : 0));
    opened = open_sockets(netns, namespaces->supervisor, error);
    netns_return(home);
    if (!opened)
        return false;
    log_info("Serving the network namespace %s", netns->name);
    g_hash_table_insert(namespaces->served, &netns->id, netns);
    netns = NULL;
    return true;
}

static gboolean is_gone(void *id, void *data, void *unused)
{
    ServedNamespace *netns = data;
    bool gone = !netns->listed;

    if (gone)
        log_info("No longer serving the network namespace %s", netns->name);
    return gone;
}

static bool is_hung(const NamespacePath *entry)
{
    return entry->lookup && loop_now_us() - entry->started_us >= HUNG_US;
}

static void drop_unlisted(Namespaces *namespaces)
{
    GHashTableIter iter;
    ServedNamespace *netns;
    NamespacePath *entry;

    g_hash_table_iter_init(&iter, namespaces->served);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&netns))
        netns->listed = false;
    g_hash_table_iter_init(&iter, namespaces->entries);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&entry)) {
        /* A new entry may be about to list what an old one did. */
        if (!entry->ids && entry->lookup && !is_hung(entry))
            return;
        for (unsigned i = 0; entry->ids && i < entry->ids->len; i++) {
            netns =
                g_hash_table_lookup(namespaces->served, &g_array_index(entry->ids, uint64_t, i));
            if (netns)
                netns->listed = true;
        }
    }
    g_hash_table_foreach_remove(namespaces->served, is_gone, NULL);
}

/* Takes @problems, and logs those that are new. */
static void set_problems(NamespacePath *entry, GPtrArray *problems)
{
    for (unsigned i = 0; i < problems->len; i++) {
        const Problem *problem = problems->pdata[i];

        if (!problems_contain(entry->problems, problem->text))
            problem_log(problem->kind, problem->text);
    }
    g_ptr_array_unref(entry->problems);
    entry->problems = problems;
}

static void set_lookup_problem(NamespacePath *entry, const char *why)
{
    GPtrArray *problems = problems_new();

    problems_add(
        problems, PROBLEM_NAMESPACE_UNSERVED,
        "Cannot look up the network namespace %s: %s. The namespace that it named before is still served",
        entry->text, why);
    set_problems(entry, problems);
}

static void serve_all(NamespacePath *entry, const GArray *found)
{
    GPtrArray *problems = problems_new();
    uint64_t ours = netns_current_id();

    g_clear_pointer(&entry->ids, g_array_unref);
    entry->ids = g_array_new(false, false, sizeof(uint64_t));
    for (unsigned i = 0; i < found->len; i++) {
        const Netns *netns = &g_array_index(found, Netns, i);
        g_autoptr(GError) error = NULL;

        g_array_append_val(entry->ids, netns->id);
        if (netns->id != ours && !g_hash_table_contains(entry->namespaces->served, &netns->id) &&
            !serve(entry->namespaces, netns, &error))
            problems_add(problems, PROBLEM_NAMESPACE_UNSERVED,
                         "Cannot serve the network namespace %s: %s", netns->path, error->message);
    }
    set_problems(entry, problems);
}

static void lookup_run(void *data)
{
    PathLookup *lookup = data;

    lookup->found = netns_find(lookup->pattern);
}

static void lookup_free(void *data)
{
    PathLookup *lookup = data;

    g_clear_pointer(&lookup->found, g_array_unref);
    g_free(lookup->pattern);
    g_free(lookup);
}

static void end_lookup(NamespacePath *entry)
{
    loop_remove(&entry->returned);
    g_clear_pointer(&entry->lookup, background_free);
}

static int on_returned(sd_event_source *source, int fd, uint32_t events, void *data);

static void start_lookup(NamespacePath *entry)
{
    PathLookup *lookup = g_new0(PathLookup, 1);
    g_autoptr(GError) error = NULL;

    lookup->pattern = g_strconcat(*entry->text == '/' ? "" : DIRECTORY, entry->text, NULL);
    entry->started_us = loop_now_us();
    entry->is_outdated = false;
    entry->lookup = background_start(lookup_run, lookup, lookup_free, &error);
    if (entry->lookup &&
        loop_check(sd_event_add_io(entry->namespaces->supervisor->loop, &entry->returned,
                                   background_fd(entry->lookup), EPOLLIN, on_returned, entry),
                   &error))
        return;
    end_lookup(entry);
    set_lookup_problem(entry, error->message);
}

/* Acts on the running lookup, if it returns by @deadline_us. */
static void finish_lookup(NamespacePath *entry, uint64_t deadline_us)
{
    const PathLookup *lookup;

    while (entry->lookup && (lookup = background_wait(entry->lookup, deadline_us))) {
        serve_all(entry, lookup->found);
        end_lookup(entry);
        if (entry->is_outdated)
            start_lookup(entry);
    }
}

static int on_returned(sd_event_source *source, int fd, uint32_t events, void *data)
{
    NamespacePath *entry = data;

    finish_lookup(entry, 0);
    drop_unlisted(entry->namespaces);
    return 0;
}

static void entry_free(void *data)
{
    NamespacePath *entry = data;

    end_lookup(entry);
    g_clear_pointer(&entry->ids, g_array_unref);
    g_ptr_array_unref(entry->problems);
    g_free(entry->text);
    g_free(entry);
}

static NamespacePath *find_or_add_entry(Namespaces *namespaces, const char *text)
{
    NamespacePath *entry = g_hash_table_lookup(namespaces->entries, text);

    if (!entry) {
        entry = g_new(NamespacePath, 1);
        *entry = (NamespacePath){ namespaces, g_strdup(text), .problems = problems_new() };
        g_hash_table_insert(namespaces->entries, entry->text, entry);
    }
    return entry;
}

static gboolean is_unconfigured(void *text, void *entry, void *configured)
{
    return !g_strv_contains(configured, text);
}

/* If @has_changed, a lookup that is already running is followed by another. */
static void look_again(Namespaces *namespaces, bool has_changed)
{
    char **texts = namespaces->supervisor->loader->snapshot->config->namespaces;

    /* A host with many containers mounts all the time. */
    sd_event_source_set_enabled(namespaces->mounts_changed, *texts ? SD_EVENT_ON : SD_EVENT_OFF);
    g_hash_table_foreach_remove(namespaces->entries, is_unconfigured, (void *)texts);
    for (; *texts; texts++) {
        NamespacePath *entry = find_or_add_entry(namespaces, *texts);

        entry->is_outdated |= has_changed;
        if (!entry->lookup)
            start_lookup(entry);
        else if (is_hung(entry))
            set_lookup_problem(entry, "a file system on that path does not answer");
    }
    drop_unlisted(namespaces);
}

void namespaces_tick(Namespaces *namespaces)
{
    look_again(namespaces, false);
}

void namespaces_refresh(Namespaces *namespaces)
{
    namespaces->pending_until_us = loop_now_us() + RELOAD_US;
    look_again(namespaces, true);
}

bool namespaces_are_pending(const Namespaces *namespaces)
{
    GHashTableIter iter;
    const NamespacePath *entry;

    if (!namespaces || loop_now_us() >= namespaces->pending_until_us)
        return false;
    g_hash_table_iter_init(&iter, namespaces->entries);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&entry)) {
        if (entry->lookup && !is_hung(entry))
            return true;
    }
    return false;
}

/* The daemon takes no requests yet, so this may wait. */
static void look_at_start(Namespaces *namespaces)
{
    GHashTableIter iter;
    NamespacePath *entry;

    look_again(namespaces, true);
    g_hash_table_iter_init(&iter, namespaces->entries);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&entry))
        finish_lookup(entry, entry->started_us + START_US);
    drop_unlisted(namespaces);
}

void namespaces_add_problems(const Namespaces *namespaces, GPtrArray *problems)
{
    GHashTableIter iter;
    const NamespacePath *entry;

    if (!namespaces)
        return;
    g_hash_table_iter_init(&iter, namespaces->entries);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&entry))
        problems_extend(problems, entry->problems);
}

static int on_mounts_changed(sd_event_source *source, int fd, uint32_t events, void *data)
{
    Namespaces *namespaces = data;

    loader_refresh(namespaces->supervisor->loader);
    look_again(namespaces, true);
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
    namespaces->entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_free);
    if (!watch_mounts(namespaces, error)) {
        namespaces_free(namespaces);
        return NULL;
    }
    look_at_start(namespaces);
    return namespaces;
}

void namespaces_free(Namespaces *namespaces)
{
    if (!namespaces)
        return;
    loop_remove(&namespaces->mounts_changed);
    fd_clear(&namespaces->mounts);
    g_hash_table_unref(namespaces->served);
    g_hash_table_unref(namespaces->entries);
    g_free(namespaces);
}
