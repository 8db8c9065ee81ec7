// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/connections/scanner.h"

#include "base/file.h"

#define PERIOD_US (60 * SEC)

/*
 * This is the size of about 800 connections, which share the cost of the kernel's walk through its
 * tables.
 */
#define MIN_GROWTH (64 * KIB)

/* One listing can leave out a live socket; see diag_list_next(). */
#define MAX_MISSES 2

/* This is long enough for a namespace to be served again after a restart. */
#define UNREACHABLE_US (600 * SEC)

static const struct {
    uint8_t family, protocol;
} listings[] = {
    { AF_INET, IPPROTO_TCP },
    { AF_INET6, IPPROTO_TCP },
    { AF_INET, IPPROTO_UDP },
    { AF_INET6, IPPROTO_UDP },
};

typedef struct {
    uint64_t netns;
    Diag *diag;
    char *name;
    TlsCounts counts; /* As they were last taken. */

    /* These describe the scan that is under way. */
    bool has_datagrams;
    bool failed[2]; /* The first is for TCP, and the second for UDP. */
    size_t listing; /* This is the index of the listing to go on with. */
    bool is_listing;
    bool is_included;
} ScannedNamespace;

typedef struct {
    const ScanHandlers *handlers;
    void *owner;
} ScanRequest;

struct Scanner {
    Registry *registry;
    sd_event_source *turn;
    GHashTable *namespaces; /* This maps a cookie to a ScannedNamespace, which it owns. */
    GQueue waiting;         /* These ScanRequests wait for the next scan. */
    uint64_t due_us;
    size_t due_bytes;

    bool is_running;
    GQueue requests;
    /* These ScannedNamespaces are still to be listed. The first is being listed now. */
    GQueue remaining;
    bool with_tls;
    GError *error;
};

static void namespace_free(void *data)
{
    ScannedNamespace *namespace = data;

    diag_free(namespace->diag);
    g_free(namespace->name);
    g_free(namespace);
}

static ScannedNamespace *find_namespace(const Scanner *scanner, uint64_t netns)
{
    return g_hash_table_lookup(scanner->namespaces, &netns);
}

static void begin(Scanner *scanner)
{
    g_autoptr(GPtrArray) all = registry_list(scanner->registry);
    GHashTableIter iter;
    ScannedNamespace *each;

    scanner->is_running = true;
    scanner->due_us = loop_now_us() + PERIOD_US;
    scanner->requests = scanner->waiting;
    g_queue_init(&scanner->waiting);
    scanner->with_tls = false;
    for (const GList *item = scanner->requests.head; item; item = item->next)
        scanner->with_tls |= ((const ScanRequest *)item->data)->handlers->on_live_socket != NULL;

    g_hash_table_iter_init(&iter, scanner->namespaces);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&each)) {
        *each = (ScannedNamespace){ each->netns, each->diag, each->name, each->counts,
                                    .is_included = true };
        g_queue_push_tail(&scanner->remaining, each);
    }
    for (unsigned i = 0; i < all->len; i++) {
        Connection *connection = all->pdata[i];

        connection->is_current = false;
        if (connection->handshake->info.datagram &&
            (each = find_namespace(scanner, connection->ends.netns)))
            each->has_datagrams = true;
    }
}

static bool same_address(const Address *a, const Address *b)
{
    return a->port == b->port && IN6_ARE_ADDR_EQUAL(&a->ip, &b->ip);
}

static void on_socket(void *data, const DiagSocket *socket)
{
    Scanner *scanner = data;
    const ScannedNamespace *namespace = g_queue_peek_head(&scanner->remaining);
    Connection *known = registry_find(scanner->registry, socket->id.cookie);
    LiveSocket live = { socket, namespace->netns, namespace->name, NULL };

    /* Where the runtime directory outlives a boot, as a container's can, cookies come again. */
    if (known && same_address(&known->ends.peer, &socket->id.peer) &&
        same_address(&known->ends.local, &socket->id.local)) {
        known->socket = socket->id;
        known->is_current = true;
        live.connection = known;
    } else if (!socket->send && !socket->receive) {
        return;
    }
    for (const GList *item = scanner->requests.head; item; item = item->next) {
        const ScanRequest *request = item->data;

        if (request->handlers->on_live_socket)
            request->handlers->on_live_socket(request->owner, &live);
    }
}

static void read_batch(Scanner *scanner, ScannedNamespace *namespace)
{
    uint8_t family = listings[namespace->listing].family;
    uint8_t protocol = listings[namespace->listing].protocol;
    g_autoptr(GError) error = NULL;
    bool done = false;

    if ((!namespace->is_listing &&
         !diag_list_start(namespace->diag, family, protocol, scanner->with_tls, &error)) ||
        !diag_list_next(namespace->diag, on_socket, scanner, &done, &error)) {
        done = true;
        namespace->failed[protocol == IPPROTO_UDP] = true;
        if (!scanner->error)
            scanner->error = g_steal_pointer(&error);
    }
    namespace->is_listing = !done;
    namespace->listing += done;
    if (namespace->listing == G_N_ELEMENTS(listings) ||
        (listings[namespace->listing].protocol == IPPROTO_UDP && !namespace->has_datagrams))
        g_queue_pop_head(&scanner->remaining);
}

/* Takes in what this scan showed of @connection. Returns false if it is to be forgotten. */
static bool survives(const Scanner *scanner, Connection *connection, uint64_t now_us)
{
    const ScannedNamespace *namespace = find_namespace(scanner, connection->ends.netns);

    if (connection->is_current || (namespace && namespace->is_included &&
                                   !namespace->failed[connection->handshake->info.datagram])) {
        connection->unreachable_since_us = 0;
        connection->misses = connection->is_current ? 0 : connection->misses + 1;
        return connection->misses < MAX_MISSES;
    }
    if (!connection->unreachable_since_us)
        connection->unreachable_since_us = now_us;
    return now_us - connection->unreachable_since_us < UNREACHABLE_US;
}

static void prune(Scanner *scanner)
{
    g_autoptr(GPtrArray) all = registry_list(scanner->registry);
    uint64_t now_us = loop_now_us();
    size_t bytes;

    for (unsigned i = 0; i < all->len; i++) {
        if (!survives(scanner, all->pdata[i], now_us))
            registry_remove(scanner->registry, all->pdata[i]);
    }
    /* What has been missed once is still counted, so a factor of 2 would grow without end. */
    bytes = registry_bytes(scanner->registry);
    scanner->due_bytes = bytes + MAX(bytes / 2, MIN_GROWTH);
    registry_tidy(scanner->registry);
}

static void finish(Scanner *scanner)
{
    g_autoptr(GError) error = g_steal_pointer(&scanner->error);
    ScanRequest *request;

    prune(scanner);
    if (cause_of(error) == CAUSE_OVERLOAD)
        scanner->due_us = 0;
    while ((request = g_queue_pop_head(&scanner->requests))) {
        request->handlers->on_done(request->owner, error);
        g_free(request);
    }
    scanner->is_running = false;
}

static int on_turn(sd_event_source *source, uint64_t now_us, void *data)
{
    Scanner *scanner = data;

    if (!scanner->is_running)
        begin(scanner);
    if (scanner->remaining.length > 0)
        read_batch(scanner, g_queue_peek_head(&scanner->remaining));
    else
        finish(scanner);
    if (scanner->is_running || scanner->waiting.length > 0)
        loop_set_timer(scanner->turn, 0);
    return 0;
}

void scanner_request(Scanner *scanner, const ScanHandlers *handlers, void *owner)
{
    ScanRequest request = { handlers, owner };

    g_queue_push_tail(&scanner->waiting, g_memdup2(&request, sizeof(request)));
    loop_set_timer(scanner->turn, 0);
}

static void remove_request(GQueue *queue, const void *owner)
{
    for (GList *item = queue->head; item; item = item->next) {
        if (((const ScanRequest *)item->data)->owner == owner) {
            g_free(item->data);
            g_queue_delete_link(queue, item);
            return;
        }
    }
}

void scanner_cancel(Scanner *scanner, void *owner)
{
    remove_request(&scanner->waiting, owner);
    remove_request(&scanner->requests, owner);
}

void scanner_tick(Scanner *scanner)
{
    size_t bytes = registry_bytes(scanner->registry);

    if (bytes >= scanner->due_bytes || (bytes > 0 && loop_now_us() >= scanner->due_us))
        loop_set_timer(scanner->turn, 0);
}

TlsCounts scanner_take_counts(Scanner *scanner)
{
    TlsCounts fresh = { 0 }, counts;
    GHashTableIter iter;
    ScannedNamespace *each;

    g_hash_table_iter_init(&iter, scanner->namespaces);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&each)) {
        if (!diag_read_counts(each->diag, &counts))
            continue;
        fresh.key_updates += counts.key_updates - each->counts.key_updates;
        fresh.bad_records += counts.bad_records - each->counts.bad_records;
        each->counts = counts;
    }
    return fresh;
}

bool scanner_close(Scanner *scanner, uint64_t netns, const SocketId *id, GError **error)
{
    const ScannedNamespace *namespace = find_namespace(scanner, netns);

    if (!namespace)
        return fail(error, CAUSE_PEER_CLOSED, "its network namespace is no longer served");
    return diag_destroy(namespace->diag, id, error);
}

void scanner_remove_namespace(Scanner *scanner, uint64_t netns)
{
    g_queue_remove(&scanner->remaining, find_namespace(scanner, netns));
    g_hash_table_remove(scanner->namespaces, &netns);
}

void scanner_add_namespace(Scanner *scanner, Diag *diag, const char *name)
{
    ScannedNamespace *namespace = g_new(ScannedNamespace, 1);

    *namespace =
        (ScannedNamespace){ .netns = diag_netns(diag), .diag = diag, .name = g_strdup(name) };
    scanner_remove_namespace(scanner, namespace->netns);
    g_hash_table_insert(scanner->namespaces, &namespace->netns, namespace);
    scanner->due_us = 0;
}

Scanner *scanner_new(sd_event *loop, Registry *registry, GError **error)
{
    Scanner *scanner = g_new0(Scanner, 1);

    scanner->registry = registry;
    scanner->due_bytes = MIN_GROWTH;
    scanner->namespaces = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, namespace_free);
    if (loop_add_timer(loop, &scanner->turn, UINT64_MAX, on_turn, scanner, error))
        return scanner;
    scanner_free(scanner);
    return NULL;
}

void scanner_free(Scanner *scanner)
{
    if (!scanner)
        return;
    loop_remove(&scanner->turn);
    g_queue_clear_full(&scanner->waiting, g_free);
    g_queue_clear_full(&scanner->requests, g_free);
    g_queue_clear(&scanner->remaining);
    g_hash_table_unref(scanner->namespaces);
    g_clear_error(&scanner->error);
    g_free(scanner);
}
