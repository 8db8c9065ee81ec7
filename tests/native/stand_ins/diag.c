// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * sock_diag, over the links in sockets/. Each points to the words
 * "PROTOCOL LOCAL PORT PEER PORT INODE BYTES_READ BYTES_UNREAD BYTES_SENT".
 */
#include "stand_in.h"

#include "kernel/diag.h"
#include "kernel/socket.h"

#include <inttypes.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

STAND_IN(diag_open);
STAND_IN(diag_list_start);
STAND_IN(diag_list_next);
STAND_IN(diag_destroy);
STAND_IN(diag_read_counts);
STAND_IN(diag_probe_list);
STAND_IN(diag_probe_destroy);

/* About as many as the kernel puts in one batch. */
#define BATCH 200

static struct {
    GDir *directory;
    uint8_t family, protocol;
    bool with_tls;
} listing;

static char *link_path(uint64_t cookie)
{
    g_autofree char *name = g_strdup_printf("sockets/%" PRIu64, cookie);

    return stand_in_path(name);
}

void sockets_add(int fd)
{
    g_autofree char *path = link_path(socket_cookie(fd)), *text = NULL;
    HandshakeParams params = { 0 };
    struct stat file;

    if (!socket_inspect(fd, &params, NULL) || fstat(fd, &file) < 0)
        return;
    text =
        g_strdup_printf("%s %s %u %s %u %u 1 0 0", params.datagram ? "udp" : "tcp",
                        address_host(&params.local).text, params.local.port,
                        address_host(&params.peer).text, params.peer.port, (unsigned)file.st_ino);
    if (symlink(text, path) < 0)
        g_warning("cannot make %s", path);
}

static bool read_address(Address *address, char **words)
{
    bool ok = address_parse(address, words[0]);

    address->port = (uint16_t)g_ascii_strtoull(words[1], NULL, 10);
    return ok;
}

static bool read_socket(uint64_t cookie, DiagSocket *found)
{
    SocketId *id = &found->id;
    g_autofree char *path = link_path(cookie), *text = g_file_read_link(path, NULL);
    g_auto(GStrv) words = g_strsplit(text ? text : "", " ", -1);

    if (g_strv_length(words) != 9 || !read_address(&id->local, words + 1) ||
        !read_address(&id->peer, words + 3))
        return false;
    found->inode = (uint32_t)g_ascii_strtoull(words[5], NULL, 10);
    found->bytes_read = g_ascii_strtoull(words[6], NULL, 10);
    found->bytes_unread = (uint32_t)g_ascii_strtoull(words[7], NULL, 10);
    found->bytes_received = found->bytes_read + found->bytes_unread;
    found->bytes_sent = g_ascii_strtoull(words[8], NULL, 10);
    id->cookie = cookie;
    id->protocol = g_str_equal(words[0], "udp") ? IPPROTO_UDP : IPPROTO_TCP;
    id->family = address_is_ipv4(&id->peer) ? AF_INET : AF_INET6;
    return true;
}

/* Any socket gives the namespace's cookie. */
Diag *stand_in_diag_open(GError **error)
{
    return diag_new(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0),
                    socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
}

bool stand_in_diag_list_start(Diag *diag, uint8_t family, uint8_t protocol, bool with_tls,
                              GError **error)
{
    g_autofree char *path = stand_in_path("sockets");

    if (family == AF_INET && protocol == IPPROTO_TCP)
        event_send(event_new("scan"), -1);
    g_clear_pointer(&listing.directory, g_dir_close);
    listing.directory = g_dir_open(path, 0, error);
    listing.family = family;
    listing.protocol = protocol;
    listing.with_tls = with_tls;
    return listing.directory != NULL;
}

bool stand_in_diag_list_next(Diag *diag, DiagVisitor visit, void *data, bool *done, GError **error)
{
    const char *name = NULL;

    for (int i = 0; i < BATCH && (name = g_dir_read_name(listing.directory)); i++) {
        DiagSocket found = { 0 };

        if (listing.with_tls && listing.protocol == IPPROTO_TCP)
            found = (DiagSocket){ .protocol = "TLS1.3", "AES-128-GCM", "software", "software" };
        if (read_socket(g_ascii_strtoull(name, NULL, 10), &found) &&
            found.id.family == listing.family && found.id.protocol == listing.protocol)
            visit(data, &found);
    }
    *done = name == NULL;
    return true;
}

static bool can_destroy(GError **error)
{
    g_autofree char *path = stand_in_path("no-destroy");

    return access(path, F_OK) < 0 ||
           fail(error, CAUSE_UNSUPPORTED, "this kernel lacks CONFIG_INET_DIAG_DESTROY");
}

bool stand_in_diag_destroy(Diag *diag, const SocketId *id, GError **error)
{
    g_autofree char *path = link_path(id->cookie);
    GString *event;

    if (!can_destroy(error))
        return false;
    if (unlink(path) < 0)
        return fail(error, CAUSE_PEER_CLOSED, "the kernel has no such connection");
    event = event_new("destroy");
    event_add(event, "cookie", "%" PRIu64, id->cookie);
    event_send(event, -1);
    return true;
}

bool stand_in_diag_read_counts(const Diag *diag, TlsCounts *counts)
{
    g_autofree char *path = stand_in_path("counts"), *text = NULL;

    if (!g_file_get_contents(path, &text, NULL, NULL))
        return false;
    *counts = (TlsCounts){ .key_updates = g_ascii_strtoull(text, NULL, 10) };
    return true;
}

bool stand_in_diag_probe_list(Diag *diag, GError **error)
{
    return true;
}

bool stand_in_diag_probe_destroy(Diag *diag, GError **error)
{
    return can_destroy(error);
}
