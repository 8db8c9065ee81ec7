// SPDX-License-Identifier: GPL-2.0-or-later
#include "verify/path.h"

#include "verify/constraints.h"
#include "verify/validate.h"

/* A peer's certificates can link up in very many ways. These bound the work that it can cause. */
#define MAX_STEPS 256
#define MAX_SIGNATURES 64
#define MAX_LENGTH (2 * CHAIN_MAX_CERTIFICATES)

/* This says how near a path comes to being good. The best is the one to report. */
typedef enum {
    RANK_NONE,
    RANK_DEAD_END,
    RANK_NOT_SIGNED,
    RANK_INVALID,
    RANK_UNFIT,
    RANK_GOOD,
} Rank;

typedef struct {
    const Peer *peer;
    Anchors *anchors;
    PathRules rules;
    int64_t now;

    GPtrArray *links; /* This is the path being tried. */
    unsigned steps, signatures;
    Path *best;
    Rank rank;
} PathSearch;

/* This is a good path, as the cache keeps it. */
typedef struct {
    PathRules rules;
    unsigned length;
    Validity validity;
    struct {
        X509 *anchor;  /* This is NULL for a certificate that the peer sent. */
        unsigned sent; /* Then this is its position. */
    } links[];
} KnownPath;

static Path *path_new(const GPtrArray *certificates, unsigned length)
{
    Path *path = g_new0(Path, 1);

    path->certificates = g_ptr_array_new();
    for (unsigned i = 0; i < length; i++)
        g_ptr_array_add(path->certificates, certificates->pdata[i]);
    path->validity = certificates_validity(certificates, length);
    return path;
}

void path_free(Path *path)
{
    if (!path)
        return;
    g_ptr_array_unref(path->certificates);
    g_clear_error(&path->fault);
    g_clear_error(&path->dates);
    g_clear_error(&path->purpose);
    g_free(path);
}

X509 *path_signer(const Path *path, unsigned depth)
{
    X509 *certificate = path->certificates->pdata[depth];

    if (path->fault)
        return NULL;
    if (depth + 1 < path->certificates->len)
        return path->certificates->pdata[depth + 1];
    return certificate_names_issuer(certificate, certificate) ? certificate : NULL;
}

IssuerSet path_issuers(const Path *path)
{
    IssuerSet issuers = 0;

    for (unsigned i = 0; i < path->certificates->len; i++)
        issuers |= ISSUER_BIT(name_hash(X509_get_issuer_name(path->certificates->pdata[i])));
    return issuers;
}

static X509 *last_of(const GPtrArray *certificates)
{
    return certificates->pdata[certificates->len - 1];
}

static gboolean is_same_certificate(const void *a, const void *b)
{
    return a == b || X509_cmp(a, b) == 0;
}

static bool contains(const GPtrArray *certificates, X509 *certificate)
{
    return g_ptr_array_find_with_equal_func((GPtrArray *)certificates, certificate,
                                            is_same_certificate, NULL);
}

static bool may_extend(const GPtrArray *links, X509 *issuer)
{
    return links->len < MAX_LENGTH && certificate_names_issuer(last_of(links), issuer) &&
           !contains(links, issuer);
}

/*
 * Anyone can work out a second key under which a signature is good. If a leaf could vouch for that
 * key, its holder could make up an issuer for the anchor, and so void the real one's CRL.
 */
static bool may_issue(X509 *certificate, bool in_store)
{
    return X509_check_ca(certificate) ||
           (in_store && !(X509_get_extension_flags(certificate) & EXFLAG_BCONS));
}

/* Returns the first of @candidates that has signed the last of @links, or NULL. */
static X509 *find_signer(const GPtrArray *links, const GPtrArray *candidates, bool in_store)
{
    for (unsigned i = 0; i < candidates->len; i++) {
        if (may_extend(links, candidates->pdata[i]) && may_issue(candidates->pdata[i], in_store) &&
            certificate_is_signed_by(last_of(links), candidates->pdata[i]))
            return candidates->pdata[i];
    }
    return NULL;
}

/* libcrypto sets this flag by names alone. The signature settles it if another CA has the same
 * name. */
static bool is_root(X509 *certificate, const GPtrArray *named)
{
    return X509_get_extension_flags(certificate) & EXFLAG_SS &&
           (named->len == 1 || certificate_is_signed_by(certificate, certificate));
}

/*
 * Adds the CAs above the anchor, as far as the last one in the store. What the peer sent may bridge
 * a gap, but the store comes first, so that no peer can lead the way past a CA in it.
 */
static void climb(PathSearch *search, GPtrArray *links)
{
    unsigned in_store = links->len;

    for (;;) {
        g_autoptr(GPtrArray) named =
            anchors_named(search->anchors, X509_get_issuer_name(last_of(links)));
        X509 *anchor, *signer;

        if (is_root(last_of(links), named))
            break;
        anchor = find_signer(links, named, true);
        signer = anchor ? anchor : find_signer(links, search->peer->chain, false);
        if (!signer)
            break;
        g_ptr_array_add(links, signer);
        if (anchor)
            in_store = links->len;
    }
    g_ptr_array_set_size(links, (int)in_store);
}

static void offer(PathSearch *search, Path *path, Rank rank)
{
    if (rank <= search->rank && rank != RANK_DEAD_END) {
        path_free(path);
        return;
    }
    path_free(search->best);
    search->best = path;
    search->rank = rank;
}

static Rank rank_of(const Path *path)
{
    if (path->fault)
        return cause_of(path->fault) == CAUSE_CERT_UNTRUSTED ? RANK_NOT_SIGNED : RANK_INVALID;
    return path->dates || path->purpose ? RANK_UNFIT : RANK_GOOD;
}

/* Validates the path in search->links, which ends in an anchor. */
static void try_path(PathSearch *search)
{
    Path *path = path_new(search->links, search->links->len);

    search->signatures += search->links->len - 1;
    validate_dates(search->links, search->now, &path->dates);
    if (validate_path(search->links, &search->rules, &path->fault)) {
        validate_purpose(search->links, &search->rules, &path->purpose);
        climb(search, path->certificates);
        constraints_check_leaf(path->certificates, &path->fault);
    }
    offer(search, path, rank_of(path));
}

static void note_dead_end(PathSearch *search, bool store_has_namesake)
{
    Path *path = path_new(search->links, search->links->len);
    g_autofree char *subject = certificate_subject(last_of(search->links));
    g_autofree char *issuer = certificate_issuer(last_of(search->links));

    validate_dates(search->links, search->now, &path->dates);
    path->issuer_unknown = true;
    if (store_has_namesake)
        g_set_error(
            &path->fault, CAUSE_ERROR, CAUSE_CERT_UNTRUSTED,
            "certificate \"%s\" was not signed by the \"%s\" in %s, but by another of that name",
            subject, issuer, search->rules.store);
    else
        g_set_error(&path->fault, CAUSE_ERROR, CAUSE_CERT_UNTRUSTED,
                    "certificate \"%s\" leads to the issuer \"%s\", which is not in %s",
                    search->peer->subject, issuer, search->rules.store);
    offer(search, path, RANK_DEAD_END);
}

static bool goes_on(const PathSearch *search)
{
    return search->rank != RANK_GOOD && search->steps < MAX_STEPS &&
           search->signatures < MAX_SIGNATURES;
}

/* Tries each issuer of the last link: those in the store first, and then those that were sent. */
static void extend(PathSearch *search) /* NOLINT(misc-no-recursion): MAX_LENGTH bounds it */
{
    GPtrArray *links = search->links;
    g_autoptr(GPtrArray) named =
        anchors_named(search->anchors, X509_get_issuer_name(last_of(links)));
    const GPtrArray *sent = search->peer->chain;

    search->steps++;
    for (unsigned i = 0; i < named->len && goes_on(search); i++) {
        if (!may_extend(links, named->pdata[i]))
            continue;
        g_ptr_array_add(links, named->pdata[i]);
        try_path(search);
        g_ptr_array_remove_index(links, links->len - 1);
    }
    for (unsigned i = 1; i < sent->len && goes_on(search); i++) {
        if (!may_extend(links, sent->pdata[i]) || contains(named, sent->pdata[i]))
            continue;
        g_ptr_array_add(links, sent->pdata[i]);
        extend(search);
        g_ptr_array_remove_index(links, links->len - 1);
    }
    /* Of two dead ends, the longer names the issuer that is really missing. */
    if (search->rank == RANK_NONE ||
        (search->rank == RANK_DEAD_END && links->len > search->best->certificates->len))
        note_dead_end(search, named->len > 0);
}

static void search_paths(PathSearch *search)
{
    g_autoptr(GPtrArray) links = g_ptr_array_new();
    X509 *leaf = search->peer->chain->pdata[0];
    X509 *trusted = anchors_find(search->anchors, leaf);

    search->links = links;
    g_ptr_array_add(links, trusted ? trusted : leaf);
    if (trusted)
        try_path(search);
    else
        extend(search);
}

/*
 * The signatures along a path are the costly part, so a good path is remembered until the first of
 * its certificates expires, or the anchors change. Nothing else about a peer is.
 */
static void remember(const PathSearch *search)
{
    const GPtrArray *certificates = search->best->certificates;
    KnownPath *known = g_malloc0(sizeof(*known) + certificates->len * sizeof(known->links[0]));

    known->rules = search->rules;
    known->length = certificates->len;
    known->validity = search->best->validity;
    for (unsigned i = 0; i < certificates->len; i++) {
        if (!g_ptr_array_find(search->peer->chain, certificates->pdata[i], &known->links[i].sent))
            known->links[i].anchor = certificates->pdata[i];
    }
    cache_put(anchors_verified(search->anchors), &search->peer->digest, known, known->validity);
}

static Path *recall(const PathSearch *search)
{
    const KnownPath *known =
        cache_get(anchors_verified(search->anchors), &search->peer->digest, search->now);
    Path *path;

    if (!known || known->rules.peer_role != search->rules.peer_role ||
        known->rules.accept_server_auth != search->rules.accept_server_auth ||
        known->rules.security_bits != search->rules.security_bits)
        return NULL;
    path = g_new0(Path, 1);
    path->certificates = g_ptr_array_sized_new(known->length);
    path->validity = known->validity;
    for (unsigned i = 0; i < known->length; i++)
        g_ptr_array_add(path->certificates, known->links[i].anchor
                                                ? known->links[i].anchor
                                                : search->peer->chain->pdata[known->links[i].sent]);
    return path;
}

Path *path_find(const Snapshot *snapshot, const Profile *profile, const Peer *peer, int64_t now)
{
    Credential *store = snapshot_credential(snapshot, profile, SLOT_ANCHORS);
    PathSearch search = {
        .peer = peer,
        .rules = { profile->role == ROLE_SERVER ? ROLE_CLIENT : ROLE_SERVER,
                   profile->accept_server_auth, snapshot->security_bits, store->source },
        .now = now,
    };
    GError *error = NULL;
    Path *path;

    if (!snapshot_require(snapshot, profile, SLOT_ANCHORS, &error)) {
        path = path_new(peer->chain, 1);
        path->fault = error;
        return path;
    }
    search.anchors = credential_anchors(store);
    path = recall(&search);
    if (path)
        return path;
    search_paths(&search);
    if (search.rank == RANK_GOOD)
        remember(&search);
    return search.best;
}
