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
    int fd;         /* This is -1 while the file is behind. */
    size_t written; /* The file should have this size. */
    char *problem;
    GHashTable *connections; /* This maps cookie to Connection. */
    GHashTable *handshakes;  /* This is a set of StoredHandshake, keyed by their bytes. */
    uint64_t seed; /* The hashes use this, so that peers cannot choose chains that collide. */
    uint64_t last_handshake;
    size_t bytes;
    GString *info, *records; /* This is a scratch buffer. */
};

static unsigned handshake_hash(const void *handshake)
{
    return ((const StoredHandshake *)handshake)->hash;
}

static gboolean handshake_equal(const void *first, const void *second)
{
    const StoredHandshake *a = first, *b = second;

    return a->bytes.size == b->bytes.size &&
           memcmp(a->bytes.data, b->bytes.data, a->bytes.size) == 0;
}

static void handshake_free(void *data)
{
    StoredHandshake *handshake = data;

    g_free((void *)handshake->bytes.data);
    g_free(handshake->fingerprint);
    g_free(handshake);
}

const char *handshake_fingerprint(StoredHandshake *handshake)
{
    Cursor chain = handshake->info.chain, leaf;

    if (!handshake->fingerprint && cursor_vector(&chain, PACKED_LENGTH_SIZE, &leaf))
        handshake->fingerprint =
            g_compute_checksum_for_data(G_CHECKSUM_SHA256, leaf.data, leaf.size);
    return handshake->fingerprint;
}

static StoredHandshake *handshake_acquire(Registry *registry, Cursor bytes)
{
    StoredHandshake key = { .bytes = bytes, .hash = format_checksum(bytes, registry->seed) };
    StoredHandshake *handshake = g_hash_table_lookup(registry->handshakes, &key);

    if (!handshake) {
        handshake = g_memdup2(&key, sizeof(key));
        handshake->bytes.data = g_memdup2(bytes.data, bytes.size);
        handshake->id = ++registry->last_handshake;
        if (!format_read_info(handshake->bytes, &handshake->info))
            g_error("a connection's description is invalid");
        g_hash_table_add(registry->handshakes, handshake);
        registry->bytes += bytes.size;
    }
    handshake->users++;
    return handshake;
}

static void handshake_release(Registry *registry, StoredHandshake *handshake)
{
    if (--handshake->users > 0)
        return;
    registry->bytes -= handshake->bytes.size;
    g_hash_table_remove(registry->handshakes, handshake);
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
    handshake_release(registry, connection->handshake);
    registry->bytes -= FORMAT_CONNECTION_BYTES;
    g_hash_table_remove(registry->connections, &connection->ends.cookie);
}

static Connection *insert(Registry *registry, const ConnectionEnds *ends, Cursor info)
{
    Connection *connection = g_new(Connection, 1), *old = registry_find(registry, ends->cookie);

    if (old)
        registry_remove(registry, old);
    *connection = (Connection){ *ends, handshake_acquire(registry, info), .is_current = true,
                                .ocsp_status = ANSWER_GOOD, .flag = CAUSE_NONE };
    connection->keyed_us =
        (int64_t)loop_now_us() - CLAMP(time(NULL) - ends->since, 0, INT32_MAX) * (int64_t)SEC;
    connection->measured_us = connection->keyed_us;
    g_hash_table_insert(registry->connections, &connection->ends.cookie, connection);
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
    errno = ENOSPC; /* A short write sets no errno. */
    return write(fd, bytes->str, bytes->len) == (ssize_t)bytes->len;
}

/* The bytes last until the next call. */
static Cursor encode(Registry *registry, const HandshakeInfo *info)
{
    GString *bytes = g_string_truncate(registry->info, 0);

    format_write_info(bytes, info);
    return (Cursor){ (uint8_t *)bytes->str, bytes->len };
}

/* In the file, a connection's later record takes the place of an earlier one. */
static void append(Registry *registry, const Connection *connection)
{
    GString *records = g_string_truncate(registry->records, 0);

    if (connection->handshake->users == 1)
        format_add_handshake(records, connection->handshake->id, connection->handshake->bytes);
    format_add_connection(records, &connection->ends, connection->handshake->id);
    if (registry->fd >= 0 && !write_all(registry->fd, records))
        fall_behind(registry, errno);
    registry->written += records->len;
}

Connection *registry_add(Registry *registry, const ConnectionEnds *ends, const HandshakeInfo *info)
{
    Connection *connection = insert(registry, ends, encode(registry, info));

    append(registry, connection);
    return connection;
}

void registry_complete(Registry *registry, Connection *connection, const CertificateId *id)
{
    StoredHandshake *old = connection->handshake;
    HandshakeInfo info = old->info;

    if (*info.text[SESSION_SERIAL] || !*id->serial)
        return;
    info.text[SESSION_ISSUER] = id->issuer;
    info.text[SESSION_SERIAL] = id->serial;
    connection->handshake = handshake_acquire(registry, encode(registry, &info));
    handshake_release(registry, old);
    append(registry, connection);
}

static GString *serialize(const Registry *registry)
{
    GString *out = g_string_new(FORMAT_HEADER);
    GHashTableIter iter;
    Connection *connection;
    StoredHandshake *handshake;

    g_hash_table_iter_init(&iter, registry->handshakes);
    while (g_hash_table_iter_next(&iter, (void **)&handshake, NULL))
        format_add_handshake(out, handshake->id, handshake->bytes);
    g_hash_table_iter_init(&iter, registry->connections);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&connection))
        format_add_connection(out, &connection->ends, connection->handshake->id);
    return out;
}

/*
 * There is no fsync(), since the file need not outlive the kernel whose connections it describes.
 */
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
    GHashTable *descriptions; /* This maps a handshake's id in the file to a Cursor on its bytes. */
} RegistryLoad;

static void on_handshake(void *data, uint64_t id, Cursor info)
{
    g_hash_table_insert(((RegistryLoad *)data)->descriptions, g_memdup2(&id, sizeof(id)),
                        g_memdup2(&info, sizeof(info)));
}

static void on_connection(void *data, const ConnectionEnds *ends, uint64_t handshake)
{
    const RegistryLoad *loading = data;
    const Cursor *info = g_hash_table_lookup(loading->descriptions, &handshake);

    if (info)
        insert(loading->registry, ends, *info);
}

static bool load(Registry *registry, GError **error)
{
    static const FormatReader reader = { on_handshake, on_connection };
    g_autoptr(GHashTable) descriptions =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    g_autofree char *contents = NULL;
    size_t size;

    return g_file_get_contents(registry->path, &contents, &size, error) &&
           format_read((Cursor){ (uint8_t *)contents, size }, &reader,
                       &(RegistryLoad){ registry, descriptions }, error);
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
    registry->handshakes =
        g_hash_table_new_full(handshake_hash, handshake_equal, handshake_free, NULL);
    registry->seed = (uint64_t)g_random_int() << 32 | g_random_int();
    registry->info = g_string_new("");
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
    g_hash_table_unref(registry->handshakes);
    g_string_free(registry->info, true);
    g_string_free(registry->records, true);
    g_free(registry->problem);
    g_free(registry->path);
    g_free(registry);
}

HandshakeParams connection_params(const Connection *connection)
{
    const HandshakeInfo *info = &connection->handshake->info;
    HandshakeParams params = { .role = info->role,
                               .mode = info->mode,
                               .datagram = info->datagram,
                               .peer = connection->ends.peer,
                               .local = connection->ends.local };

    TEXT_SET(params.peer_name, info->peer_name);
    return params;
}
