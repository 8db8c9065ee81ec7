// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/connections/closer.h"

#include "base/log.h"

#include <inttypes.h>

typedef struct {
    const char *id;
    int priority;
    const char *verb;
} Event;

static const Event closed = { "a3c86f1b27d04e59b6e1f0d4975c28ae", LOG_WARNING, "was closed" };
static const Event flagged = { "1f7d92c4e8a6430b8d35b7a06c4e9f12", LOG_WARNING,
                               "is flagged and stays open" };
static const Event cleared = { "e60b45a9d3f74c218a9c5e17b82d03f6", LOG_INFO,
                               "is no longer flagged" };
static const Event renewed = { "b52e90d7c1a84f36a8d40e6b93f715ca", LOG_INFO,
                               "was reset to renew its keys" };
static const Event stuck = { "48d1e7b05c9a4f63a2b7c6f31e08d59c", LOG_ERR, "cannot be closed" };

/* @handshake is NULL for a connection that we did not make. @cause and @detail may be NULL. */
static void log_event(const Event *event, const SocketId *socket, StoredHandshake *handshake,
                      const char *cause, const char *detail)
{
    const char *identity = handshake ? handshake->info.text[SESSION_IDENTITY] : "";
    g_autofree char *id = g_strdup_printf("%" PRIu64, socket->cookie);
    g_autofree char *port = g_strdup_printf("%u", socket->peer.port);
    g_autoptr(GString) line = g_string_new("");
    AddressText host = address_host(&socket->peer);
    const LogField fields[] = {
        { "MESSAGE_ID", event->id },
        { "TLSHD_SESSION", id },
        { "TLSHD_ROLE", handshake ? role_name(handshake->info.role) : NULL },
        { "TLSHD_MODE", handshake ? mode_name(handshake->info.mode) : NULL },
        { "TLSHD_PEER", host.text },
        { "TLSHD_PEER_PORT", port },
        { "TLSHD_IDENTITY", identity },
        { "TLSHD_ISSUER", handshake ? handshake->info.text[SESSION_ISSUER] : NULL },
        { "TLSHD_SERIAL", handshake ? handshake->info.text[SESSION_SERIAL] : NULL },
        { "TLSHD_FINGERPRINT", handshake ? handshake_fingerprint(handshake) : NULL },
        { "TLSHD_CAUSE", cause },
        { "TLSHD_DETAIL", detail },
    };

    g_string_printf(line, "Session %s with %s %s", id, address_text(&socket->peer).text,
                    event->verb);
    if (cause)
        g_string_append_printf(line, " [%s]: %s", cause, detail);
    if (*identity)
        g_string_append_printf(line, "; peer \"%s\"", identity);
    log_record(event->priority, line->str, fields, G_N_ELEMENTS(fields));
}

static void set_flag(Connection *connection, Cause cause, const char *detail)
{
    connection->flag = cause;
    g_free(connection->flag_detail);
    connection->flag_detail = cause == CAUSE_NONE ? NULL : g_strdup(detail);
}

void closer_flag(Connection *connection, Cause cause, const char *detail)
{
    if (cause != connection->flag && cause == CAUSE_NONE)
        log_event(&cleared, &connection->socket, connection->handshake, NULL, NULL);
    else if (cause != connection->flag)
        log_event(&flagged, &connection->socket, connection->handshake, cause_info(cause)->name,
                  detail);
    connection->close_failed = connection->is_stuck = false;
    set_flag(connection, cause, detail);
}

static void note_stuck(Connection *connection, Cause cause, const char *detail, const GError *error)
{
    /* Most likely it has just closed by itself. If so, the next scan is the end of it. */
    bool may_be_gone = cause_of(error) == CAUSE_PEER_CLOSED && !connection->close_failed;

    connection->close_failed = true;
    if (!may_be_gone && !connection->is_stuck) {
        g_autofree char *why = g_strdup_printf("%s; but %s", detail, error->message);

        log_event(&stuck, &connection->socket, connection->handshake, cause_info(cause)->name, why);
        connection->is_stuck = true;
    }
    set_flag(connection, cause, detail);
}

bool closer_close(const Closer *closer, Connection *connection, Cause cause, const char *detail)
{
    g_autoptr(GError) error = NULL;

    if (!scanner_close(closer->scanner, connection->ends.netns, &connection->socket, &error)) {
        note_stuck(connection, cause, detail, error);
        return false;
    }
    log_event(&closed, &connection->socket, connection->handshake, cause_info(cause)->name, detail);
    closer->stats->closed[cause]++;
    registry_remove(closer->registry, connection);
    return true;
}

bool closer_kill(const Closer *closer, uint64_t netns, const SocketId *id, const char *asker,
                 GError **error)
{
    Connection *connection = registry_find(closer->registry, id->cookie);
    g_autofree char *detail = g_strconcat("at the request of ", asker, NULL);

    if (!scanner_close(closer->scanner, netns, id, error))
        return false;
    log_event(&closed, id, connection ? connection->handshake : NULL, STATS_KILLED, detail);
    closer->stats->killed++;
    if (connection)
        registry_remove(closer->registry, connection);
    return true;
}

bool closer_renew(const Closer *closer, Connection *connection, Limit limit, const char *detail)
{
    g_autoptr(GError) error = NULL;

    if (!scanner_close(closer->scanner, connection->ends.netns, &connection->socket, &error)) {
        g_autofree char *why = g_strdup_printf("%s; but %s", detail, error->message);

        if (cause_of(error) != CAUSE_PEER_CLOSED && !connection->renewal_failed)
            log_event(&stuck, &connection->socket, connection->handshake, limit_name(limit), why);
        connection->renewal_failed = true;
        return false;
    }
    log_event(&renewed, &connection->socket, connection->handshake, limit_name(limit), detail);
    closer->stats->renewed[limit]++;
    registry_remove(closer->registry, connection);
    return true;
}
