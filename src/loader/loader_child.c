// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The supervisor sends the current snapshot, if it has one, and the paths to avoid, and then says
 * to load. The answer is the new snapshot in the same form. The supervisor ends this process.
 *
 * A public part that comes alone was kept from before a restart.
 */
#include "loader/loader_child.h"

#include "base/fd.h"
#include "base/log.h"
#include "config/parse.h"
#include "creds/snapshot_private.h"
#include "findings/findings.h"
#include "ipc/parcel.h"
#include "ipc/sealed.h"
#include "loader/impact.h"
#include "sandbox/startup.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef struct {
    GBytes *exported;
    Secret *parcel;
    GPtrArray *obstacles;
    GBytes *candidate;
} Given;

G_NORETURN static void give_up(const char *why)
{
    log_error("%s", why);
    _Exit(EXIT_FAILURE);
}

static void send_part(void *unused, const Message *part)
{
    send_to_supervisor(part);
}

static void find_largest(const Stamps *stamps, const Stamp **largest)
{
    for (unsigned i = 0; i < stamps->files->len; i++) {
        const Stamp *stamp = &g_array_index(stamps->files, Stamp, i);

        if (!file_guard_find(stamp->path) &&
            (!*largest || stamp->state.size > (*largest)->state.size))
            *largest = stamp;
    }
}

/* If we die, the supervisor blames the file noted last. After parsing, the largest is to blame. */
static void blame_largest_file(const Snapshot *snapshot)
{
    g_autoptr(GPtrArray) all = snapshot_stamps(snapshot, NULL);
    const Stamp *largest = NULL;

    for (unsigned i = 0; i < all->len; i++)
        find_largest(all->pdata[i], &largest);
    if (largest)
        file_guard_blame(largest->path, &largest->state);
}

/* Workers keep their caches when a load changes nothing that they see. */
static void send_if_changed(GBytes *exported, GBytes *before)
{
    g_autoptr(GError) error = NULL;
    AUTO_FD int fd = -1;

    if (before && g_bytes_equal(exported, before))
        return;
    fd = sealed_create(exported, &error);
    if (fd < 0)
        give_up(error->message);
    send_to_supervisor(&(Message){ .type = MESSAGE_SNAPSHOT, .fd = fd });
}

static Snapshot *take_previous(Given *given)
{
    g_autoptr(Secret) parcel = g_steal_pointer(&given->parcel);
    Snapshot *previous;

    if (!parcel)
        return NULL;
    previous = snapshot_private_unpack(given->exported,
                                       &(Unpack){ .rest = { parcel->data, parcel->size } }, NULL);
    if (!previous)
        give_up("the current snapshot did not arrive whole");
    return previous;
}

static Snapshot *load_candidate(GBytes *candidate, const Snapshot *previous, GPtrArray *problems)
{
    size_t size;
    const char *name = g_bytes_get_data(candidate, &size);
    size_t skip = strnlen(name, size) + 1;

    if (skip > size || skip > PATH_MAX || size - skip > CONFIG_MAX_BYTES)
        give_up("the file to try is malformed");
    return snapshot_load_candidate(&(ConfigFile){ name, name + skip, size - skip }, previous,
                                   problems);
}

/* A snapshot from before a restart has no private keys, so only its CAs and CRLs are reused. */
static Snapshot *load_after_restart(Given *given, const char *path, GPtrArray *problems)
{
    g_autoptr(GBytes) exported = g_steal_pointer(&given->exported);
    g_autoptr(Snapshot) kept = snapshot_import(exported, NULL);
    g_autoptr(Snapshot) next = snapshot_load(path, NULL, LOAD_REQUESTED, problems);

    if (!next)
        return NULL;
    g_clear_pointer(&next, snapshot_unref);
    g_ptr_array_set_size(problems, 0);
    for (unsigned i = 0; i < kept->slots->len; i++) {
        if (i % N_SLOTS >= SLOT_IDENTITY)
            kept->slots->pdata[i] = NULL;
    }
    for (unsigned i = kept->credentials->len; i-- > 0;) {
        if (!g_ptr_array_find(kept->slots, kept->credentials->pdata[i], NULL))
            g_ptr_array_remove_index(kept->credentials, i);
    }
    next = snapshot_load(path, kept, LOAD_REQUESTED, problems);
    return next->config_is_stale ? NULL : g_steal_pointer(&next);
}

static Snapshot *load_next(Given *given, const char *path, const Snapshot *previous,
                           LoadReason reason, GPtrArray *problems)
{
    if (given->candidate)
        return load_candidate(given->candidate, previous, problems);
    if (given->exported && !previous)
        return load_after_restart(given, path, problems);
    return snapshot_load(path, previous, reason, problems);
}

/* Every copy of a key is wiped by the time that this returns. */
static LoadedBody load(Given *given, const char *path, LoadReason reason)
{
    g_autoptr(GPtrArray) problems = problems_new();
    g_autoptr(Snapshot) previous = take_previous(given);
    g_autoptr(Snapshot) next = load_next(given, path, previous, reason, problems);
    g_autoptr(GBytes) exported = NULL;
    g_autoptr(Secret) pack = NULL;
    LoadedBody result = { .has_snapshot = next != NULL };

    if (next) {
        blame_largest_file(next);
        findings_add(next);
        result.impact = impact_between(previous, next);
        snapshot_private_pack(next, &pack);
        exported = snapshot_export(next);
        g_clear_pointer(&next, snapshot_unref);
        send_if_changed(exported, given->exported);
    } else {
        problems_pack(problems, &pack);
    }
    parcel_send(pack, send_part, NULL);
    return result;
}

static void on_load(Given *given, const Message *message)
{
    const LoadBody *body = message->body;
    g_autofree char *path =
        message->tail_size ? g_strndup(message->tail, message->tail_size) : NULL;
    FileProgress *progress =
        mmap(NULL, sizeof(*progress), PROT_READ | PROT_WRITE, MAP_SHARED, message->fd, 0);
    LoadedBody result;

    if (progress == MAP_FAILED)
        give_up("cannot map the page that shows its progress");
    file_guard_set(progress, given->obstacles);
    token_set_pin_key(body->pin_key);
    result = load(given, path, (LoadReason)body->reason);
    send_to_supervisor(&(Message){ .type = MESSAGE_LOADED, .body = &result });
}

static GBytes *map_sealed(int fd)
{
    g_autoptr(GError) error = NULL;
    GBytes *bytes = sealed_map(fd, &error);

    if (!bytes)
        give_up(error->message);
    return bytes;
}

static void on_message(const Message *message, void *data)
{
    Given *given = data;

    if (message->type == MESSAGE_SNAPSHOT) {
        given->exported = map_sealed(message->fd);
    } else if (message->type == MESSAGE_CANDIDATE) {
        given->candidate = map_sealed(message->fd);
    } else if (message->type == MESSAGE_OBSTACLE) {
        g_ptr_array_add(given->obstacles, g_memdup2(message->body, sizeof(Obstacle)));
    } else if (message->type == MESSAGE_LOAD) {
        on_load(given, message);
    } else if (message->type != MESSAGE_PART || !parcel_add(&given->parcel, message)) {
        give_up("it got a message that it does not expect");
    }
}

/* If the unit runs out of memory, the kernel is to kill this process and no other. */
static void volunteer_for_oom_killer(void)
{
    AUTO_FD int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    if (fd >= 0 && write(fd, "1000", 4) < 0)
        return;
}

int loader_child_main(void)
{
    static Given given;

    given.obstacles = g_ptr_array_new_with_free_func(g_free);
    volunteer_for_oom_killer();
    return startup_serve(SANDBOX_LOADER, on_message, &given);
}
