// SPDX-License-Identifier: GPL-2.0-or-later
/* Follows an alias as RFC 7671, section 7, says, and keeps the records that count. */
#include "fetch/tlsa_query.h"

#include "base/text.h"
#include "creds/libcrypto.h"
#include "verify/dane.h"

#include <errno.h>
#include <string.h>
#include <unbound.h>
#include <unistd.h>

enum {
    CLASS_IN = 1,
    TYPE_A = 1,
    TYPE_AAAA = 28,
    TYPE_TLSA = 52
};
enum {
    RCODE_NO_ERROR = 0,
    RCODE_NO_SUCH_NAME = 3
};
enum {
    USAGE_DANE_EE = 3
};
enum {
    MATCH_WHOLE,
    MATCH_SHA256,
    MATCH_SHA512
};

typedef struct ub_ctx Resolver;
typedef struct ub_result Result;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Resolver, ub_ctx_delete)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Result, ub_resolve_free)

typedef struct {
    Resolver *resolver;
    const char *anchor;
    int64_t ttl_s; /* This is the least of all answers so far. */
} TlsaSearch;

static const char *find_anchor(const Config *config, GError **error)
{
    static const char *const usual[] = {
        "/var/lib/unbound/root.key", "/usr/share/dns/root.key",
        "/etc/unbound/root.key",     "/etc/dnssec-trust-anchors.d/root.key",
        "/etc/trusted-key.key",
    };

    if (config->dane_trust_anchor && access(config->dane_trust_anchor, R_OK) == 0)
        return config->dane_trust_anchor;
    if (config->dane_trust_anchor)
        return config_error_null(error, "dane.trust_anchor %s: tlshd-fetch cannot read it: %s",
                                 config->dane_trust_anchor, g_strerror(errno));
    for (size_t i = 0; i < G_N_ELEMENTS(usual); i++) {
        if (access(usual[i], R_OK) == 0)
            return usual[i];
    }
    return config_error_null(
        error,
        "there is no trust anchor for DNSSEC; install dns-root-data, or set dane.trust_anchor");
}

/* libunbound takes a file with no key in it, and then calls every zone unsigned. */
static bool check_anchor(const char *path, GError **error)
{
    g_autofree char *text = NULL;

    if (g_file_get_contents(path, &text, NULL, NULL) &&
        g_regex_match_simple("^[^;\\n]*\\s(DS|DNSKEY)\\s", text,
                             G_REGEX_MULTILINE | G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return true;
    return config_error(error, "the trust anchor %s holds no DS or DNSKEY record", path);
}

static Resolver *open_resolver(const Config *config, const char *anchor, GError **error)
{
    g_autoptr(Resolver) resolver = ub_ctx_create();
    int result = resolver ? ub_ctx_add_ta_file(resolver, anchor) : UB_NOMEM;

    for (char **address = config->dane_resolvers; result == 0 && *address; address++)
        result = ub_ctx_set_fwd(resolver, *address);
    if (result == 0 && !*config->dane_resolvers)
        result = ub_ctx_resolvconf(resolver, NULL);
    if (result != 0)
        return fail_null(error, CAUSE_DNS_UNAVAILABLE, "cannot use %s: %s",
                         *config->dane_resolvers ? "dane.resolver" : "/etc/resolv.conf",
                         ub_strerror(result));

    /*
     * It would answer for these private zones by itself, unsigned. This call also reads the anchor.
     */
    if (ub_ctx_zone_remove(resolver, "test.") != 0 ||
        ub_ctx_zone_remove(resolver, "home.arpa.") != 0)
        return config_error_null(
            error, "libunbound cannot load the trust anchor %s; the log of tlshd-fetch says why",
            anchor);
    return g_steal_pointer(&resolver);
}

/* libunbound also calls an answer bogus if it could not get the keys for it, which may pass. */
static bool is_for_lack_of_keys(const char *why_bogus)
{
    return strstr(why_bogus, "no DNSKEY rrset") || strstr(why_bogus, "no DS ") ||
           strstr(why_bogus, "SERVFAIL");
}

/* The result is secure, or is from a zone that is known to be unsigned. */
static Result *resolve(TlsaSearch *search, const char *name, int type, GError **error)
{
    g_autoptr(Result) result = NULL;
    int status = ub_resolve(search->resolver, name, type, CLASS_IN, &result);
    const char *why;

    if (status != 0)
        return fail_null(error, CAUSE_DNS_UNAVAILABLE, "cannot look up %s: %s", name,
                         ub_strerror(status));
    if (result->bogus) {
        why = result->why_bogus ? result->why_bogus : "its signature is not valid";
        return fail_null(error, is_for_lack_of_keys(why) ? CAUSE_DNS_UNAVAILABLE : CAUSE_DANE_BOGUS,
                         "the answer for %s fails DNSSEC validation under %s: %s", name,
                         search->anchor, why);
    }
    if (result->rcode != RCODE_NO_ERROR && result->rcode != RCODE_NO_SUCH_NAME)
        return fail_null(error, CAUSE_DNS_UNAVAILABLE,
                         "the lookup of %s failed: no name server gave an answer (DNS status %d)",
                         name, result->rcode);
    search->ttl_s = MIN(search->ttl_s, result->ttl);
    return g_steal_pointer(&result);
}

static char *canonical_name(const Result *result)
{
    char *name =
        result->secure && result->canonname ? g_ascii_strdown(result->canonname, -1) : NULL;

    if (name && g_str_has_suffix(name, "."))
        name[strlen(name) - 1] = '\0';
    return name;
}

/* Sets *@target if the lookups of both kinds of address prove that @name is an alias of it. */
static bool follow_alias(TlsaSearch *search, const char *name, char **target, GError **error)
{
    g_autoptr(Result) a = resolve(search, name, TYPE_A, error);
    g_autoptr(Result) aaaa = a ? resolve(search, name, TYPE_AAAA, error) : NULL;
    g_autofree char *first = aaaa ? canonical_name(a) : NULL;
    g_autofree char *second = aaaa ? canonical_name(aaaa) : NULL;

    if (first && g_strcmp0(first, second) == 0 && !g_str_equal(first, name) &&
        strlen(first) < PEER_NAME_SIZE)
        *target = g_steal_pointer(&first);
    return aaaa != NULL;
}

typedef struct {
    uint32_t selector, matching;
    Cursor data;
} DnsRecord;

static bool read_usable(const Result *result, unsigned position, DnsRecord *record)
{
    uint32_t usage;

    record->data =
        (Cursor){ (const uint8_t *)result->data[position], (size_t)result->len[position] };
    if (!cursor_number(&record->data, 1, &usage) ||
        !cursor_number(&record->data, 1, &record->selector) ||
        !cursor_number(&record->data, 1, &record->matching) || usage != USAGE_DANE_EE ||
        record->selector >= N_TLSA_SELECTORS)
        return false;
    return (record->matching == MATCH_WHOLE && record->data.size > 0) ||
           (record->matching == MATCH_SHA256 && record->data.size == 32) ||
           (record->matching == MATCH_SHA512 && record->data.size == 64);
}

/* Of the digests for a selector, only the strongest kind counts (RFC 7671, section 9). */
static bool keep_usable(const Result *result, Tlsa *tlsa, GError **error)
{
    bool has_sha512[N_TLSA_SELECTORS] = { false };
    DnsRecord record;

    for (unsigned i = 0; result->data[i]; i++) {
        if (read_usable(result, i, &record))
            has_sha512[record.selector] |= record.matching == MATCH_SHA512;
    }
    for (unsigned i = 0; result->data[i]; i++) {
        TlsaRecord *kept;

        if (!read_usable(result, i, &record) ||
            (record.matching == MATCH_SHA256 && has_sha512[record.selector]))
            continue;
        if (tlsa->count == TLSA_MAX_RECORDS)
            return fail(error, CAUSE_DANE_MISMATCH, "%s is over the limit of %d TLSA records",
                        result->qname, TLSA_MAX_RECORDS);
        kept = &tlsa->records[tlsa->count++];
        kept->selector = (uint8_t)record.selector;
        kept->is_sha512 = record.matching == MATCH_SHA512;
        if (record.matching == MATCH_WHOLE)
            libcrypto_assert(EVP_Digest(record.data.data, record.data.size, kept->digest, NULL,
                                        EVP_sha256(), NULL));
        else
            memcpy(kept->digest, record.data.data, record.data.size);
    }
    if (tlsa->count <= 0)
        return fail(
            error, CAUSE_DANE_REQUIRED,
            "%s has no TLSA record that can be used, which takes usage 3, selector 0 or 1, and matching type 0, 1 or 2",
            result->qname);
    return true;
}

static Result *resolve_tlsa(TlsaSearch *search, const char *base, unsigned port, Tlsa *tlsa,
                            GError **error)
{
    g_autofree char *name = g_strdup_printf("_%u._tcp.%s", port, base);

    TEXT_SET(tlsa->base, base);
    return resolve(search, name, TYPE_TLSA, error);
}

static bool find_records(TlsaSearch *search, const char *name, unsigned port, Tlsa *tlsa,
                         GError **error)
{
    g_autofree char *target = NULL;
    g_autoptr(Result) result = NULL;

    if (!follow_alias(search, name, &target, error))
        return false;
    result = resolve_tlsa(search, target ? target : name, port, tlsa, error);
    if (target && result && !(result->secure && result->havedata)) {
        ub_resolve_free(result);
        result = resolve_tlsa(search, name, port, tlsa, error);
    }
    if (!result)
        return false;
    if (!result->secure)
        return fail(error, CAUSE_DANE_REQUIRED,
                    "%s is not in a zone that is signed under the trust anchor %s", result->qname,
                    search->anchor);
    if (!result->havedata)
        return fail(error, CAUSE_DANE_REQUIRED, "%s has no TLSA record", result->qname);
    return keep_usable(result, tlsa, error);
}

GBytes *tlsa_query(const Config *config, const HandshakeParams *params, AnswerBody *answer,
                   GError **error)
{
    g_autofree char *name = dane_name(config, params, error);
    const char *anchor = name ? find_anchor(config, error) : NULL;
    g_autoptr(Resolver) resolver =
        anchor && check_anchor(anchor, error) ? open_resolver(config, anchor, error) : NULL;
    TlsaSearch search = { resolver, anchor, INT32_MAX };
    Tlsa tlsa = { 0 };
    bool found = resolver && find_records(&search, name, params->peer.port, &tlsa, error);

    if (resolver && (found || cause_of(*error) == CAUSE_DANE_REQUIRED))
        answer->reuse_s = search.ttl_s;
    if (!found)
        return NULL;
    answer->status = ANSWER_GOOD;
    answer->validity = (Validity){ 0, INT64_MAX };
    return g_bytes_new(&tlsa, sizeof(tlsa));
}
