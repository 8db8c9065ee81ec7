// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/log.h"
#include "kernel/socket.h"
#include "supervisor/connections/scanner.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>

typedef struct {
    char *directory, *path;
    Registry *registry;
} Fixture;

static char last_message[500];

static void keep_message(int priority, const char *message)
{
    g_strlcpy(last_message, message, sizeof(last_message));
}

static void set_up(Fixture *f, const void *unused)
{
    log_to_sink(keep_message);
    *last_message = '\0';
    f->directory = g_dir_make_tmp(NULL, NULL);
    f->path = g_build_filename(f->directory, "connections", NULL);
    f->registry = registry_new(f->path);
}

static void tear_down(Fixture *f, const void *unused)
{
    g_autofree char *aside = g_strconcat(f->path, ".damaged", NULL);

    registry_free(f->registry);
    unlink(aside);
    unlink(f->path);
    g_assert_cmpint(rmdir(f->directory), ==, 0);
    g_free(f->path);
    g_free(f->directory);
}

static Connection *add_ends(Registry *registry, const ConnectionEnds *ends, const char *identity)
{
    static const uint8_t chain[1000] = { 0, 0, 3, 'a', 'b', 'c' };
    HandshakeInfo info = { ROLE_SERVER, MODE_X509, .expires = 1LL << 33, .peer_name = "",
                           .chain = { chain, sizeof(chain) } };

    for (SessionField i = 0; i < N_SESSION_FIELDS; i++)
        info.text[i] = i == SESSION_IDENTITY ? identity : "";
    return registry_add(registry, ends, &info);
}

static Connection *add(Registry *registry, uint64_t cookie, const char *identity)
{
    ConnectionEnds ends = { cookie, 1, 1700000000, .local.port = 2049 };

    g_assert_true(address_parse(&ends.peer, "fd00::1"));
    ends.peer.port = 700;
    return add_ends(registry, &ends, identity);
}

static size_t file_size(const char *path)
{
    GStatBuf st;

    g_assert_cmpint(g_stat(path, &st), ==, 0);
    return (size_t)st.st_size;
}

static unsigned count(const Registry *registry)
{
    g_autoptr(GPtrArray) all = registry_list(registry);

    return all->len;
}

static void restart_from(Fixture *f, const char *bytes, size_t size)
{
    registry_free(f->registry);
    unlink(f->path);
    g_assert_true(g_file_set_contents_full(f->path, bytes, (gssize)size, 0, 0600, NULL));
    f->registry = registry_new(f->path);
}

static void test_outlives_a_crash(Fixture *f, const void *unused)
{
    g_autoptr(Registry) successor = NULL;
    Connection *found;
    size_t size;

    add(f->registry, 1, "CN=a");
    size = file_size(f->path);
    add(f->registry, 1ULL << 40, "CN=a");
    g_assert_cmpuint(file_size(f->path), ==, size + FORMAT_CONNECTION_BYTES);
    add(f->registry, 1, "CN=b");

    successor = registry_new(f->path);
    g_assert_cmpuint(count(successor), ==, 2);
    g_assert_cmpstr(registry_find(successor, 1)->handshake->info.text[SESSION_IDENTITY], ==,
                    "CN=b");
    found = registry_find(successor, 1ULL << 40);
    g_assert_cmpstr(address_text(&found->ends.peer).text, ==, "[fd00::1]:700");
    g_assert_cmpint(found->ends.since, ==, 1700000000);
    g_assert_cmpint(found->handshake->info.expires, ==, 1LL << 33);
    g_assert_cmpuint(found->judged_generation, ==, 0);
    g_assert_cmpstr(handshake_fingerprint(found->handshake), ==,
                    "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    g_assert_cmpstr(last_message, ==, "");
}

static void test_damage_loses_only_what_follows(Fixture *f, const void *unused)
{
    g_autofree char *bytes = NULL;
    size_t good, size;

    add(f->registry, 1, "CN=a");
    good = file_size(f->path);
    add(f->registry, 2, "CN=b");
    g_assert_true(g_file_get_contents(f->path, &bytes, &size, NULL));
    for (size_t at = good; at < size; at++) {
        restart_from(f, bytes, at);
        g_assert_cmpuint(count(f->registry), ==, 1);
        bytes[at] = (char)(bytes[at] ^ 1 << at % 8);
        restart_from(f, bytes, size);
        bytes[at] = (char)(bytes[at] ^ 1 << at % 8);
        g_assert_cmpuint(count(f->registry), ==, 1);
        g_assert_nonnull(registry_find(f->registry, 1));
    }
    g_assert_nonnull(strstr(last_message, "damaged"));
    add(f->registry, 3, "CN=c");
    registry_free(f->registry);
    f->registry = registry_new(f->path);
    g_assert_cmpuint(count(f->registry), ==, 2);
}

/* An upgrade must read what the running version wrote, so these bytes must never change. */
static void test_format_is_stable(Fixture *f, const void *unused)
{
    g_autofree char *bytes = NULL;
    g_autofree char *digest = NULL;
    size_t size;

    add(f->registry, 7, "CN=a");
    g_assert_true(g_file_get_contents(f->path, &bytes, &size, NULL));
    digest = g_compute_checksum_for_data(G_CHECKSUM_SHA1, (uint8_t *)bytes, size);
    g_assert_cmpstr(digest, ==, "7ec5554eef01450c9a2edd3ebff328e5906b6c92");

    bytes[strlen(FORMAT_HEADER) - 2] = '2';
    restart_from(f, bytes, size);
    g_assert_cmpuint(count(f->registry), ==, 0);
    g_assert_nonnull(strstr(last_message, "not in a format"));
}

/* add() writes what release 2.1.0 wrote, as the test above shows. */
static void test_old_record_is_completed(Fixture *f, const void *unused)
{
    Connection *first = add(f->registry, 1, "CN=a"), *second = add(f->registry, 2, "CN=a");
    g_autoptr(Registry) successor = NULL;
    const HandshakeInfo *read;

    registry_complete(f->registry, first, &(CertificateId){ "CN=CA", "0A", "" });
    registry_complete(f->registry, second, &(CertificateId){ "CN=CA", "0A", "" });
    registry_complete(f->registry, second, &(CertificateId){ "CN=Other", "0B", "" });
    g_assert_true(first->handshake == second->handshake);

    successor = registry_new(f->path);
    g_assert_cmpuint(count(successor), ==, 2);
    read = &registry_find(successor, 2)->handshake->info;
    g_assert_cmpstr(read->text[SESSION_IDENTITY], ==, "CN=a");
    g_assert_cmpstr(read->text[SESSION_ISSUER], ==, "CN=CA");
    g_assert_cmpstr(read->text[SESSION_SERIAL], ==, "0A");
}

/* A later release adds fields by name, and this one must still read its records. */
static void test_unknown_field_is_skipped(Fixture *f, const void *unused)
{
    static const char field[] = "\0\4new\0\0\6value";
    HandshakeInfo info = add(f->registry, 1, "CN=a")->handshake->info, read;
    g_autoptr(GString) bytes = g_string_new("");

    info.by_dane = true;
    format_write_info(bytes, &info);
    g_string_append_len(bytes, field, sizeof(field));
    g_assert_true(format_read_info((Cursor){ (uint8_t *)bytes->str, bytes->len }, &read));
    g_assert_cmpstr(read.text[SESSION_IDENTITY], ==, "CN=a");
    g_assert_true(read.by_dane);
}

static void test_full_file_system(Fixture *f, const void *unused)
{
    g_autoptr(Registry) successor = NULL;
    struct rlimit usual, tight;

    add(f->registry, 1, "CN=a");
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    tight = (struct rlimit){ file_size(f->path) + 10, usual.rlim_max };
    setrlimit(RLIMIT_FSIZE, &tight);
    add(f->registry, 2, "CN=b");
    registry_tidy(f->registry);
    setrlimit(RLIMIT_FSIZE, &usual);
    g_assert_nonnull(registry_problem(f->registry));

    add(f->registry, 3, "CN=b");
    registry_tidy(f->registry);
    g_assert_null(registry_problem(f->registry));
    successor = registry_new(f->path);
    g_assert_cmpuint(count(successor), ==, 3);
}

/* A connection to itself on the loopback. Returns the socket. */
static int open_ends(ConnectionEnds *ends)
{
    struct sockaddr_storage address = { 0 };
    socklen_t size = sizeof(struct sockaddr_in);
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    if (fd < 0)
        g_error("cannot open a socket");
    *(struct sockaddr_in *)&address =
        (struct sockaddr_in){ AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
    g_assert_cmpint(bind(fd, (struct sockaddr *)&address, size), ==, 0);
    g_assert_cmpint(getsockname(fd, (struct sockaddr *)&address, &size), ==, 0);
    g_assert_cmpint(connect(fd, (struct sockaddr *)&address, size), ==, 0);
    *ends = (ConnectionEnds){ .cookie = socket_cookie(fd), socket_netns_cookie(fd) };
    address_from_sockaddr(&ends->peer, &address);
    ends->local = ends->peer;
    return fd;
}

static void on_done(void *done, const GError *error)
{
    g_assert_no_error(error);
    *(bool *)done = true;
}

static void run_scan(sd_event *loop, Scanner *scanner)
{
    static const ScanHandlers handlers = { NULL, on_done };
    bool done = false;

    scanner_request(scanner, &handlers, &done);
    while (!done)
        g_assert_cmpint(sd_event_run(loop, UINT64_MAX), >=, 0);
}

/* Adds 20,000 connections that have closed, and returns the most that the file held. */
static size_t churn(Fixture *f, sd_event *loop, Scanner *scanner, ConnectionEnds ends)
{
    size_t most = 0;

    for (unsigned i = 0; i < 20000; i++) {
        ends.cookie = (1ULL << 60) + i;
        add_ends(f->registry, &ends, "CN=closed");
        if (i % 100 != 0)
            continue;
        most = MAX(most, file_size(f->path));
        scanner_tick(scanner);
        while (sd_event_run(loop, 2 * MSEC) > 0)
            ;
    }
    return most;
}

static void test_scan_keeps_it_flat(Fixture *f, const void *unused)
{
    g_autoptr(Diag) diag = diag_open(NULL);
    g_autoptr(sd_event) loop = NULL;
    Scanner *scanner;
    ConnectionEnds ends, elsewhere;
    int fd;

    if (!diag || !diag_probe_list(diag, NULL)) {
        g_test_skip("this kernel has no sock_diag");
        return;
    }
    g_assert_cmpint(sd_event_new(&loop), >=, 0);
    scanner = scanner_new(loop, f->registry, NULL);
    scanner_add_namespace(scanner, g_steal_pointer(&diag), NULL);
    fd = open_ends(&ends);
    add_ends(f->registry, &ends, "CN=live");
    elsewhere = (ConnectionEnds){ .cookie = UINT64_MAX, .netns = UINT64_MAX };
    add_ends(f->registry, &elsewhere, "CN=in a namespace that is not served yet");

    g_assert_cmpuint(churn(f, loop, scanner, ends), <, 20000 * FORMAT_CONNECTION_BYTES / 5);
    for (int i = 0; i < 3; i++)
        run_scan(loop, scanner);
    g_assert_cmpuint(count(f->registry), ==, 2);
    g_assert_cmpuint(file_size(f->path), <, 5000);

    close(fd);
    run_scan(loop, scanner);
    g_assert_cmpuint(registry_find(f->registry, ends.cookie)->misses, ==, 1);
    run_scan(loop, scanner);
    g_assert_null(registry_find(f->registry, ends.cookie));
    scanner_free(scanner);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
#define ADD(name) g_test_add("/registry/" #name, Fixture, NULL, set_up, test_##name, tear_down)
    ADD(outlives_a_crash);
    ADD(damage_loses_only_what_follows);
    ADD(format_is_stable);
    ADD(old_record_is_completed);
    ADD(unknown_field_is_skipped);
    ADD(full_file_system);
    ADD(scan_keeps_it_flat);
    return g_test_run();
}
