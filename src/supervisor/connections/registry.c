// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/connections/registry.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/problems.h"
#include "base/text.h"
#include "ipc/message.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

struct Registry {
    char *path;
    int fd;         /* -1 while the file is behind */
    size_t written; /* The size that the file should have. */
    char *problem;
    GHashTable *connections; /* cookie -> Connection */
    GHashTable *parties;     /* a set of Party, by their bytes */
    uint64_t seed;           /* so that peers cannot choose chains that collide */
    uint64_t last_party;
    size_t bytes;
    GString *description, *records; /* scratch */
};

static unsigned party_hash(const void *party)
{
    return ((const Party *)party)->hash;
}

static gboolean party_equal(const void *first, const void *second)
{
    const Party *a = first, *b = second;

    return a->bytes.size == b->bytes.size &&
           memcmp(a->bytes.data, b->bytes.data, a->bytes.size) == 0;
}

static void party_free(void *data)
{
    Party *party = data;

    g_free((void *)party->bytes.data);
    g_free(party->fingerprint);
    g_free(party);
}

const char *party_fingerprint(Party *party)
{
    Cursor chain = party->is.chain, leaf;

    if (!party->fingerprint && cursor_vector(&chain, PACKED_LENGTH_SIZE, &leaf))
        party->fingerprint = g_compute_checksum_for_data(G_CHECKSUM_SHA256, leaf.data, leaf.size);
    return party->fingerprint;
}

static Party *party_acquire(Registry *registry, Cursor bytes)
{
    Party key = { .bytes = bytes, .hash = format_checksum(bytes, registry->seed) };
    Party *party = g_hash_table_lookup(registry->parties, &key);

    if (!party) {
        party = g_memdup2(&key, sizeof(key));
        party->bytes.data = g_memdup2(bytes.data, bytes.size);
        party->id = ++registry->last_party;
        if (!format_read_description(party->bytes, &party->is))
            g_error("a connection's description is invalid");
        g_hash_table_add(registry->parties, party);
        registry->bytes += bytes.size;
    }
    party->users++;
    return party;
}

static void party_release(Registry *registry, Party *party)
{
    if (--party->users > 0)
        return;
    registry->bytes -= party->bytes.size;
    g_hash_table_remove(registry->parties, party);
}

static void connection_free(void *data)
{
    Connection *connection = data;

    g_free(connection->flag_detail);
    g_free(connection);
}

Connection *registry_find(const Registry *registry, uint64_t cookie)
{
    return g_hash_table_lookup(registry->connections, &cookie);
}

GPtrArray *registry_list(const Registry *registry)
{
    GPtrArray *all = g_ptr_array_sized_new(g_hash_table_size(registry->connections));
    GHashTableIter iter;
    void *connection;

    g_hash_table_iter_init(&iter, registry->connections);
    while (g_hash_table_iter_next(&iter, NULL, &connection))
        g_ptr_array_add(all, connection);
    return all;
}

size_t registry_bytes(const Registry *registry)
{
    return registry->bytes;
}

const char *registry_problem(const Registry *registry)
{
    return registry->problem;
}

void registry_remove(Registry *registry, Connection *connection)
{
    party_release(registry, connection->party);
    registry->bytes -= FORMAT_CONNECTION_BYTES;
    g_hash_table_remove(registry->connections, &connection->link.cookie);
}

static Connection *insert(Registry *registry, const Link *link, Cursor description)
{
    Connection *connection = g_new(Connection, 1), *old = registry_find(registry, link->cookie);

    if (old)
        registry_remove(registry, old);
    *connection = (Connection){ *link, party_acquire(registry, description), .is_current = true,
                                .ocsp_status = ANSWER_GOOD, .flag = CAUSE_NONE };
    connection->keyed_us =
        (int64_t)loop_now_us() - CLAMP(time(NULL) - link->since, 0, INT32_MAX) * (int64_t)SEC;
    connection->measured_us = connection->keyed_us;
    g_hash_table_insert(registry->connections, &connection->link.cookie, connection);
    registry->bytes += FORMAT_CONNECTION_BYTES;
    return connection;
}

/* Nothing may be appended after a failed write, which can have left half a record. */
static void fall_behind(Registry *registry, int errnum)
{
    fd_clear(&registry->fd);
    if (registry->problem)
        return;
    registry->problem = g_strdup_printf(
        "Cannot write %s: %s. After a restart, newer connections could not be revoked",
        registry->path, g_strerror(errnum));
    problem_log(PROBLEM_REGISTRY_FAILED, registry->problem);
}

static bool write_all(int fd, const GString *bytes)
{
    errno = ENOSPC; /* for a short write */
    return write(fd, bytes->str, bytes->len) == (ssize_t)bytes->len;
}

/* The bytes last until the next call. */
static Cursor encode(Registry *registry, const Description *description)
{
    GString *bytes = g_string_truncate(registry->description, 0);

    format_describe(bytes, description);
    return (Cursor){ (uint8_t *)bytes->str, bytes->len };
}

/* In the file, a connection's later record takes the place of an earlier one. */
static void append(Registry *registry, const Connection *connection)
{
    GString *records = g_string_truncate(registry->records, 0);

    if (connection->party->users == 1)
        format_add_party(records, connection->party->id, connection->party->bytes);
    format_add_connection(records, &connection->link, connection->party->id);
    if (registry->fd >= 0 && !write_all(registry->fd, records))
        fall_behind(registry, errno);
    registry->written += records->len;
}

Connection *registry_add(Registry *registry, const Link *link, const Description *description)
{
    Connection *connection = insert(registry, link, encode(registry, description));

    append(registry, connection);
    return connection;
}

void registry_complete(Registry *registry, Connection *connection, const CertificateId *id)
{
    Party *old = connection->party;
    Description description = old->is;

    if (*description.text[PARTY_SERIAL] || !*id->serial)
        return;
    description.text[PARTY_ISSUER] = id->issuer;
    description.text[PARTY_SERIAL] = id->serial;
    connection->party = party_acquire(registry, encode(registry, &description));
    party_release(registry, old);
    append(registry, connection);
}

static GString *serialize(const Registry *registry)
{
    GString *out = g_string_new(FORMAT_HEADER);
    GHashTableIter iter;
    Connection *connection;
    Party *party;

    g_hash_table_iter_init(&iter, registry->parties);
    while (g_hash_table_iter_next(&iter, (void **)&party, NULL))
        format_add_party(out, party->id, party->bytes);
    g_hash_table_iter_init(&iter, registry->connections);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&connection))
        format_add_connection(out, &connection->link, connection->party->id);
    return out;
}

/* No fsync(): the file need not outlive the kernel, whose connections it describes. */
static void rewrite(Registry *registry)
{
    g_autofree char *temporary = g_strconcat(registry->path, ".new", NULL);
    g_autoptr(GString) bytes = serialize(registry);
    AUTO_FD int fd =
        open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600);

    if (fd < 0 || !write_all(fd, bytes) || rename(temporary, registry->path) < 0) {
        fall_behind(registry, errno);
        unlink(temporary);
        return;
    }
    fd_clear(&registry->fd);
    registry->fd = fd_steal(&fd);
    registry->written = bytes->len;
    if (registry->problem)
        log_info("%s is up to date again", registry->path);
    g_clear_pointer(&registry->problem, g_free);
}

static bool file_is_in_place(const Registry *registry)
{
    struct stat ours, named;

    return registry->fd >= 0 && fstat(registry->fd, &ours) == 0 &&
           lstat(registry->path, &named) == 0 && named.st_ino == ours.st_ino &&
           (size_t)ours.st_size == registry->written;
}

void registry_tidy(Registry *registry)
{
    if (registry->path && (!file_is_in_place(registry) ||
                           registry->written > 2 * registry->bytes + strlen(FORMAT_HEADER)))
        rewrite(registry);
}

typedef struct {
    Registry *registry;
    GHashTable *descriptions; /* a party's id in the file -> Cursor */
} Loading;

static void on_party(void *data, uint64_t id, Cursor description)
{
    g_hash_table_insert(((Loading *)data)->descriptions, g_memdup2(&id, sizeof(id)),
                        g_memdup2(&description, sizeof(description)));
}

static void on_connection(void *data, const Link *link, uint64_t party)
{
    const Loading *loading = data;
    const Cursor *description = g_hash_table_lookup(loading->descriptions, &party);

    if (description)
        insert(loading->registry, link, *description);
}

static bool load(Registry *registry, GError **error)
{
    static const FormatReader reader = { on_party, on_connection };
    g_autoptr(GHashTable) descriptions =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    g_autofree char *contents = NULL;
    size_t size;

    return g_file_get_contents(registry->path, &contents, &size, error) &&
           format_read((Cursor){ (uint8_t *)contents, size }, &reader,
                       &(Loading){ registry, descriptions }, error);
}

static void resume(Registry *registry)
{
    g_autofree char *aside = g_strconcat(registry->path, ".damaged", NULL);
    g_autoptr(GError) error = NULL;

    if (!load(registry, &error) && !g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT))
        log_warning(
            "%s: %s. %u connections were read; any others show no identity and cannot be revoked. %s",
            registry->path, error->message, g_hash_table_size(registry->connections),
            link(registry->path, aside) == 0 ? "A copy ends in .damaged." : "");
    rewrite(registry);
}

Registry *registry_new(const char *path)
{
    Registry *registry = g_new0(Registry, 1);

    registry->path = g_strdup(path);
    registry->fd = -1;
    registry->connections =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, connection_free);
    registry->parties = g_hash_table_new_full(party_hash, party_equal, party_free, NULL);
    registry->seed = (uint64_t)g_random_int() << 32 | g_random_int();
    registry->description = g_string_new("");
    registry->records = g_string_new("");
    if (path)
        resume(registry);
    return registry;
}

void registry_free(Registry *registry)
{
    if (!registry)
        return;
    if (registry->path && registry->bytes == 0)
        unlink(registry->path);
    else if (registry->path)
        rewrite(registry);
    fd_clear(&registry->fd);
    g_hash_table_unref(registry->connections);
    g_hash_table_unref(registry->parties);
    g_string_free(registry->description, true);
    g_string_free(registry->records, true);
    g_free(registry->problem);
    g_free(registry->path);
    g_free(registry);
}

Terms connection_terms(const Connection *connection)
{
    const Description *party = &connection->party->is;
    Terms terms = { .role = party->role,
                    .mode = party->mode,
                    .datagram = party->datagram,
                    .peer = connection->link.peer,
                    .local = connection->link.local };

    TEXT_SET(terms.peer_name, party->text[PARTY_PEER_NAME]);
    return terms;
}
