// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads a section's CRLs, notices one that went back in time, and says whom they do not cover. */
#include "creds/crls.h"

#include "base/problems.h"
#include "base/text.h"
#include "creds/store_files.h"

#define MAX_CAS_NAMED 3

static GPtrArray *list_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)crl_free);
}

static int compare_newest_first(const void *first, const void *second)
{
    Crl *a = *(Crl *const *)first, *b = *(Crl *const *)second;
    int64_t a_issued = crl_validity(a).from, b_issued = crl_validity(b).from;

    if (a_issued != b_issued)
        return a_issued > b_issued ? -1 : 1;
    return crl_compare_numbers(b, a);
}

/* Of several deltas, and of lists issued in the same second, libcrypto takes the first. */
static GVariant *sorted_index(GPtrArray *crls)
{
    GVariantBuilder index;

    g_ptr_array_sort(crls, compare_newest_first);
    g_variant_builder_init(&index, G_VARIANT_TYPE("a" CRL_TYPE));
    for (unsigned i = 0; i < crls->len; i++)
        g_variant_builder_add_value(&index, ((Crl *)crls->pdata[i])->index);
    return g_variant_builder_end(&index);
}

static bool add_crl(void *crls, GBytes *der, const char *path, GError **error)
{
    GVariant *index = crl_index(der, path, error);

    if (index)
        g_ptr_array_add(crls, crl_new(index));
    return index != NULL;
}

GVariant *crls_index(char *const *paths, Stamps *stamps, GPtrArray *warnings, GError **error)
{
    g_autoptr(GPtrArray) crls = list_new();
    const StoreReader reader = {
        BUNDLE_CRLS, "x509.crl", CRLS_MAX_BYTES, stamps, warnings, add_crl, crls,
    };

    return store_files_read(&reader, paths, error) ? sorted_index(crls) : NULL;
}

GPtrArray *crls_new(GVariant *index)
{
    GPtrArray *crls = list_new();

    for (size_t i = 0; i < g_variant_n_children(index); i++) {
        g_autoptr(GVariant) one = g_variant_get_child_value(index, i);

        g_ptr_array_add(crls, crl_new(one));
    }
    return crls;
}

/* A CA may split its CRL into thousands of parts, so lists are compared only within their scope. */
static GHashTable *group_by_scope(const GPtrArray *crls)
{
    GHashTable *groups = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);

    for (unsigned i = 0; i < crls->len; i++) {
        void *key = GUINT_TO_POINTER(crl_scope_hash(crls->pdata[i]));

        if (!g_hash_table_contains(groups, key))
            g_hash_table_insert(groups, key, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(groups, key), crls->pdata[i]);
    }
    return groups;
}

/* Returns the lists that may have the scope of @crl, with the newest first. */
static const GPtrArray *group_of(GHashTable *groups, Crl *crl)
{
    static const GPtrArray none;
    const GPtrArray *group = g_hash_table_lookup(groups, GUINT_TO_POINTER(crl_scope_hash(crl)));

    return group ? group : &none;
}

/* Returns whether @new, which may be the same list, says all that @old has to say. */
static bool supersedes(Crl *new, Crl *old, Anchors *anchors)
{
    g_autoptr(GPtrArray) issuers = NULL;

    if (!crl_same_scope(new, old) || (crl_is_delta(new) && !crl_is_delta(old)) ||
        crl_compare_numbers(new, old) < 0 || crl_validity(new).from < crl_validity(old).from)
        return false;
    if (anchors)
        issuers = anchors_named(anchors, X509_CRL_get_issuer(crl_header(old)));
    for (unsigned i = 0; issuers && i < issuers->len; i++) {
        if (crl_is_signed_by(old, issuers->pdata[i]) && !crl_is_signed_by(new, issuers->pdata[i]))
            return false;
    }
    return true;
}

static char *issuer_of(Crl *crl)
{
    return name_shown(X509_CRL_get_issuer(crl_header(crl)));
}

static const char *fate_of(Crl *old, const GPtrArray *now)
{
    for (unsigned i = 0; i < now->len; i++) {
        Crl *new = now->pdata[i];

        if (crl_same_scope(new, old) && crl_is_delta(new) == crl_is_delta(old)) {
            if (supersedes(new, old, NULL))
                return "was replaced by one that its CA did not sign";
            return "was replaced by an older one";
        }
    }
    return "is gone";
}

static void warn_of_loss(Crl *old, const GPtrArray *now, GPtrArray *warnings)
{
    g_autofree char *issuer = issuer_of(old);
    g_autofree char *date = text_date(crl_validity(old).from);

    problems_add(
        warnings, PROBLEM_CRL_ROLLED_BACK,
        "x509.crl %s: the CRL that \"%s\" issued on %s %s, which would let revoked peers in; it stays in force until you reload tlshd",
        old->path, issuer, date, fate_of(old, now));
}

GVariant *crls_keep_newer(const GPtrArray *now, const GPtrArray *before, Anchors *anchors,
                          GPtrArray *warnings)
{
    g_autoptr(GHashTable) groups = group_by_scope(now);
    g_autoptr(GPtrArray) all = g_ptr_array_new();

    for (unsigned i = 0; i < before->len; i++) {
        const GPtrArray *group = group_of(groups, before->pdata[i]);
        bool is_superseded = false;

        for (unsigned n = 0; !is_superseded && n < group->len; n++)
            is_superseded = supersedes(group->pdata[n], before->pdata[i], anchors);
        if (!is_superseded) {
            warn_of_loss(before->pdata[i], group, warnings);
            g_ptr_array_add(all, before->pdata[i]);
        }
    }
    if (all->len == 0)
        return NULL;
    g_ptr_array_extend(all, (GPtrArray *)now, NULL, NULL);
    return sorted_index(all);
}

Crl *crls_first_due(const GPtrArray *crls)
{
    g_autoptr(GHashTable) groups = group_by_scope(crls);
    Crl *first = NULL;

    for (unsigned i = 0; i < crls->len; i++) {
        Crl *crl = crls->pdata[i];
        const GPtrArray *group = group_of(groups, crl);
        bool counts = !first || crl_validity(crl).until < crl_validity(first).until;

        for (unsigned newer = 0; counts && group->pdata[newer] != crl; newer++)
            counts = !supersedes(group->pdata[newer], crl, NULL);
        if (counts)
            first = crl;
    }
    return first;
}

static bool has_base(const GPtrArray *crls, Crl *delta)
{
    g_autoptr(ASN1_STRING) needed =
        X509_CRL_get_ext_d2i(crl_header(delta), NID_delta_crl, NULL, NULL);

    for (unsigned i = 0; needed && i < crls->len; i++) {
        Crl *base = crls->pdata[i];
        g_autoptr(ASN1_STRING) number = NULL;

        if (!crl_same_scope(base, delta) || crl_is_delta(base))
            continue;
        number = X509_CRL_get_ext_d2i(crl_header(base), NID_crl_number, NULL, NULL);
        if (number && ASN1_INTEGER_cmp(number, needed) >= 0)
            return true;
    }
    return false;
}

/* Returns the CAs among @anchors and @other_cas that have the name of the list's issuer. */
static GPtrArray *namesakes(Crl *crl, Anchors *anchors, const GPtrArray *other_cas)
{
    const X509_NAME *issuer = X509_CRL_get_issuer(crl_header(crl));
    GPtrArray *cas = anchors_named(anchors, issuer);

    for (unsigned i = 0; i < other_cas->len; i++) {
        if (X509_NAME_cmp(X509_get_subject_name(other_cas->pdata[i]), issuer) == 0)
            g_ptr_array_add(cas, other_cas->pdata[i]);
    }
    return cas;
}

/* Returns why a list that @signer has signed cannot show that a certificate is good, or NULL. */
static const char *find_flaw(const GPtrArray *crls, Crl *crl, X509 *signer)
{
    if (crl->has_unknown_critical)
        return "has a critical extension that tlshd cannot read";
    if (crl_is_delta(crl) && !has_base(crls, crl))
        return "is a delta without its base CRL";
    if (!(X509_get_key_usage(signer) & KU_CRL_SIGN))
        return "is signed by a certificate whose key usage lacks cRLSign";
    return NULL;
}

/* Reports what keeps @crl from counting, and adds the CAs that it covers to @covered. */
static void check_list(const GPtrArray *crls, Crl *crl, const GPtrArray *cas, GHashTable *covered,
                       GPtrArray *problems)
{
    g_autofree char *issuer = issuer_of(crl);
    const char *flaw = NULL;
    bool is_signed = false;

    for (unsigned i = 0; i < cas->len; i++) {
        if (!crl_is_signed_by(crl, cas->pdata[i]))
            continue;
        is_signed = true;
        flaw = find_flaw(crls, crl, cas->pdata[i]);
        if (!flaw)
            g_hash_table_add(covered, cas->pdata[i]);
    }
    if (flaw)
        problems_add(
            problems, PROBLEM_CRL_PARTIAL,
            "x509.crl %s: the CRL of \"%s\" %s, so it revokes what it lists, but cannot show that any other certificate is good",
            crl->path, issuer, flaw);
    else if (!is_signed && cas->len > 0)
        problems_add(
            problems, PROBLEM_CRL_BAD_SIGNATURE,
            "x509.crl %s: the CRL of \"%s\" does not have the signature of that CA, so it applies to no peer; fetch it again, or add the certificate of its key to the trust store",
            crl->path, issuer);
    else if (!is_signed)
        problems_add(
            problems, PROBLEM_CRL_UNKNOWN_ISSUER,
            "x509.crl %s: the CRL of \"%s\" is from no CA in the trust store, so it applies only to peers that send that CA's certificate; name the right CRL, or add that certificate to the trust store",
            crl->path, issuer);
}

static void report_uncovered(Anchors *anchors, GHashTable *covered, GPtrArray *problems)
{
    g_autoptr(GString) names = g_string_new("");
    unsigned count = 0;

    for (unsigned i = 0; i < anchors_count(anchors); i++) {
        X509 *anchor = anchors_get(anchors, i);
        g_autofree char *name = NULL;

        if (!X509_check_ca(anchor) || g_hash_table_contains(covered, anchor) ||
            ++count > MAX_CAS_NAMED)
            continue;
        name = certificate_subject(anchor);
        g_string_append_printf(names, "%s\"%s\"", names->len ? ", " : "", name);
    }
    if (count > MAX_CAS_NAMED)
        g_string_append_printf(names, " and %u more", count - MAX_CAS_NAMED);
    if (count > 0)
        problems_add(
            problems, PROBLEM_CRL_MISSING,
            "x509.crl has no CRL of the CA%s %s, so tlshd cannot tell what is revoked there; add it to x509.crl",
            count > 1 ? "s" : "", names->str);
}

void crls_check_coverage(const GPtrArray *crls, Anchors *anchors, const GPtrArray *other_cas,
                         GPtrArray *problems)
{
    g_autoptr(GHashTable) groups = group_by_scope(crls);
    g_autoptr(GHashTable) covered = g_hash_table_new(NULL, NULL);

    for (unsigned i = 0; i < crls->len; i++) {
        g_autoptr(GPtrArray) cas = namesakes(crls->pdata[i], anchors, other_cas);

        check_list(group_of(groups, crls->pdata[i]), crls->pdata[i], cas, covered, problems);
    }
    report_uncovered(anchors, covered, problems);
}
