// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/requests/admission.h"

#include <string.h>

/*
 * These are kept for children, files and the rest. If ACCEPT finds no descriptor, the NFS client
 * sees EACCES.
 */
#define RESERVED_DESCRIPTORS 128

/* A request needs its socket, and a copy of that while it waits in a worker's queue. */
#define DESCRIPTORS_PER_REQUEST 2

struct AdmissionSource {
    GTree *tree; /* This holds it. */
    struct in6_addr prefix;
    GQueue entries; /* The oldest comes first. */
};

struct Admission {
    /*
     * These map a prefix to an AdmissionSource, which they own. They are trees, since a peer could
     * choose addresses that collide in a hash table.
     */
    GTree *tcp_sources, *udp_sources;
    AdmissionSource outgoing;
    size_t incoming;
    size_t room; /* Each direction has room for this many handshakes. */
    uint64_t arrivals;
};

static int compare_prefixes(const void *a, const void *b, void *data)
{
    return memcmp(a, b, sizeof(struct in6_addr));
}

Admission *admission_new(size_t max_descriptors)
{
    Admission *admission = g_new0(Admission, 1);
    size_t spare = max_descriptors - MIN(RESERVED_DESCRIPTORS, max_descriptors * 3 / 4);

    admission->tcp_sources = g_tree_new_full(compare_prefixes, NULL, NULL, g_free);
    admission->udp_sources = g_tree_new_full(compare_prefixes, NULL, NULL, g_free);
    admission->room = MAX(spare / DESCRIPTORS_PER_REQUEST / N_ROLES, 1);
    return admission;
}

void admission_free(Admission *admission)
{
    g_tree_unref(admission->tcp_sources);
    g_tree_unref(admission->udp_sources);
    g_free(admission);
}

/* Whoever has one IPv6 address has its whole /64. */
static AdmissionSource *source_for(GTree *tree, const Address *peer)
{
    struct in6_addr prefix = peer->ip;
    AdmissionSource *source;

    if (!address_is_ipv4(peer))
        memset(&prefix.s6_addr[8], 0, 8);
    source = g_tree_lookup(tree, &prefix);
    if (!source) {
        source = g_new0(AdmissionSource, 1);
        source->prefix = prefix;
        source->tree = tree;
        g_tree_insert(tree, &source->prefix, source);
    }
    return source;
}

void admission_enter(Admission *admission, AdmissionEntry *entry, const HandshakeParams *params,
                     void *request)
{
    bool incoming = params->role == ROLE_SERVER;
    GTree *tree = params->datagram ? admission->udp_sources : admission->tcp_sources;

    entry->source = incoming ? source_for(tree, &params->peer) : &admission->outgoing;
    entry->link.data = request;
    entry->arrival = ++admission->arrivals;
    g_queue_push_tail_link(&entry->source->entries, &entry->link);
    admission->incoming += incoming;
}

void admission_leave(Admission *admission, AdmissionEntry *entry)
{
    AdmissionSource *source = g_steal_pointer(&entry->source);

    if (!source)
        return;
    g_queue_unlink(&source->entries, &entry->link);
    if (source == &admission->outgoing)
        return;
    admission->incoming--;
    if (source->entries.length == 0)
        g_tree_remove(source->tree, &source->prefix);
}

static uint64_t oldest_arrival(const AdmissionSource *source)
{
    return ((const AdmissionEntry *)((const char *)source->entries.head -
                                     offsetof(AdmissionEntry, link)))
        ->arrival;
}

static gboolean keep_heavier(void *prefix, void *value, void *data)
{
    const AdmissionSource *source = value, **heaviest = data;

    if (!*heaviest || source->entries.length > (*heaviest)->entries.length ||
        (source->entries.length == (*heaviest)->entries.length &&
         oldest_arrival(source) < oldest_arrival(*heaviest)))
        *heaviest = source;
    return false;
}

/* A UDP sender's address may be forged, so TCP loses a place only when UDP has none. */
static const AdmissionSource *heaviest_source(const Admission *admission)
{
    const AdmissionSource *heaviest = NULL;

    g_tree_foreach(admission->udp_sources, keep_heavier, (void *)&heaviest);
    if (!heaviest)
        g_tree_foreach(admission->tcp_sources, keep_heavier, (void *)&heaviest);
    return heaviest;
}

void *admission_excess(const Admission *admission, const AdmissionEntry *newest,
                       const Config *config, const char **why)
{
    size_t max = MIN(config->max_handshakes, admission->room);
    const AdmissionSource *source = newest->source;

    *why = max < config->max_handshakes ? "the limit on open files allows no more handshakes"
                                        : "[limits] handshakes is reached";
    if (source == &admission->outgoing)
        return source->entries.length > max ? newest->link.data : NULL;
    if (source->entries.length > config->max_handshakes_per_source)
        *why = "[limits] handshakes_per_source is reached";
    else if (admission->incoming > max)
        source = heaviest_source(admission);
    else
        return NULL;
    return source->entries.head->data;
}
