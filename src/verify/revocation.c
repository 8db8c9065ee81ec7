// SPDX-License-Identifier: GPL-2.0-or-later
#include "verify/revocation.h"

#include "base/text.h"
#include "verify/validate.h"

typedef STACK_OF(X509_CRL) CrlStack;

typedef struct {
    const GPtrArray *crls;
    Anchors *anchors;
    const GPtrArray *path;
    IssuerSet issuers; /* These are the issuers along the path. */
    bool is_strict;
    int64_t now;

    X509_CRL *unusable; /* libcrypto has found fault with this list, and goes on to search it. */
    GError *revoked;
    char *gap; /* This says which certificate is not covered, and why. */
} Checker;

static void note_revoked(Checker *checker, X509 *certificate, CrlEntry entry)
{
    g_autofree char *subject = certificate_subject(certificate);
    g_autofree char *date = text_date(entry.time);

    if (!checker->revoked)
        g_set_error(&checker->revoked, CAUSE_ERROR, CAUSE_CERT_REVOKED,
                    "certificate \"%s\" was revoked on %s%s", subject, date,
                    entry.reason == CRL_REASON_CERTIFICATE_HOLD ? ", and is on hold" : "");
}

/* Returns whether the store has the issuer of @crl, but not the key that signed it. */
static bool is_forged(Crl *crl, Anchors *anchors)
{
    g_autoptr(GPtrArray) named = anchors_named(anchors, X509_CRL_get_issuer(crl_header(crl)));

    for (unsigned i = 0; i < named->len; i++) {
        if (crl_is_signed_by(crl, named->pdata[i]))
            return false;
    }
    return named->len > 0;
}

static bool is_certified_on_path(const Checker *checker, X509 *certificate)
{
    for (unsigned i = 1; i < checker->path->len; i++) {
        if (certificate_is_signed_by(certificate, checker->path->pdata[i]))
            return true;
    }
    return false;
}

/*
 * Returns whether the store has a certificate from the path for a key that signs only lists such as
 * @crl.
 */
static bool is_signed_by_separate_key(const Checker *checker, Crl *crl)
{
    g_autoptr(GPtrArray) named =
        anchors_named(checker->anchors, X509_CRL_get_issuer(crl_header(crl)));

    for (unsigned i = 0; i < named->len; i++) {
        X509 *signer = named->pdata[i];

        if (!X509_check_ca(signer) && X509_get_key_usage(signer) & KU_CRL_SIGN &&
            crl_is_signed_by(crl, signer) && is_certified_on_path(checker, signer))
            return true;
    }
    return false;
}

/*
 * Returns whether @crl can revoke @certificate. If we lack the key that signed the list, it is
 * believed unverified, since the administrator configured it. Otherwise a revoked peer could get in
 * by leaving its CA out of the chain that it sends.
 */
static bool can_revoke(const Checker *checker, Crl *crl, X509 *certificate, X509 *issuer)
{
    const X509_NAME *name = X509_get_issuer_name(certificate);

    if (!crl_names_issuer(crl, name, NULL))
        return crl->is_indirect && !(checker->anchors && is_forged(crl, checker->anchors));
    if (issuer && (crl_is_signed_by(crl, issuer) || is_signed_by_separate_key(checker, crl)))
        return true;
    /* An anchor can have the name of its CA without having signed itself. */
    if (issuer && (issuer != certificate || certificate_is_signed_by(certificate, certificate)))
        return false;
    return crl_names_issuer(crl, name, X509_get0_authority_key_id(certificate));
}

/*
 * Only a hold can be lifted: by a later delta that says so and is current, or by a later full list.
 */
static bool hold_is_lifted(const GPtrArray *lists, Crl *holder, X509 *certificate, int64_t now)
{
    for (unsigned i = 0; i < lists->len; i++) {
        Crl *later = lists->pdata[i];
        CrlEntry entry;

        if (!crl_is_later(later, holder) || later->has_unknown_critical ||
            (crl_is_delta(later) && !validity_holds(crl_validity(later), now)))
            continue;
        if (crl_find(later, certificate, &entry) ? entry.reason == CRL_REASON_REMOVE_FROM_CRL
                                                 : !crl_is_delta(later))
            return true;
    }
    return false;
}

/* libcrypto would search only the best list in scope, and so miss a delta that has no base. */
static void search_lists(Checker *checker, X509 *certificate, X509 *issuer)
{
    uint32_t hash = name_hash(X509_get_issuer_name(certificate));
    g_autoptr(GPtrArray) lists = g_ptr_array_new();

    for (unsigned i = 0; i < checker->crls->len; i++) {
        Crl *crl = checker->crls->pdata[i];

        if ((crl->issuer_hash == hash || crl->is_indirect) &&
            can_revoke(checker, crl, certificate, issuer))
            g_ptr_array_add(lists, crl);
    }
    for (unsigned i = 0; i < lists->len && !checker->revoked; i++) {
        CrlEntry entry;

        if (crl_find(lists->pdata[i], certificate, &entry) &&
            entry.reason != CRL_REASON_REMOVE_FROM_CRL &&
            !(entry.reason == CRL_REASON_CERTIFICATE_HOLD &&
              hold_is_lifted(lists, lists->pdata[i], certificate, checker->now)))
            note_revoked(checker, certificate, entry);
    }
}

/* libcrypto validates the path of a list's own signer in a context of its own, under ours. */
static bool is_for_signer(X509_STORE_CTX *context)
{
    return X509_STORE_CTX_get0_parent_ctx(context) != NULL;
}

static Checker *checker_of(X509_STORE_CTX *context)
{
    return X509_STORE_CTX_get_app_data(
        is_for_signer(context) ? X509_STORE_CTX_get0_parent_ctx(context) : context);
}

static int on_check_issued(X509_STORE_CTX *context, X509 *certificate, X509 *issuer)
{
    return validate_follows_path(checker_of(context)->path, certificate, issuer);
}

/* Returns the issuer of the certificate that libcrypto is at, or NULL at the top of the path. */
static X509 *current_issuer(const X509_STORE_CTX *context)
{
    return sk_X509_value(X509_STORE_CTX_get0_chain(context),
                         X509_STORE_CTX_get_error_depth(context) + 1);
}

/* libcrypto uses only the newest list, so a bad list that would hide a good one is left out. */
static CrlStack *on_lookup(const X509_STORE_CTX *context, const X509_NAME *name)
{
    const Checker *checker = checker_of((X509_STORE_CTX *)context);
    X509 *issuer = current_issuer(context);
    CrlStack *found = sk_X509_CRL_new_null();
    uint32_t hash = name_hash(name);

    libcrypto_assert(found != NULL);
    for (unsigned i = 0; issuer && i < checker->crls->len; i++) {
        Crl *crl = checker->crls->pdata[i];

        if ((crl->issuer_hash != hash && !crl->is_indirect) || crl->has_unknown_critical ||
            (crl_names_issuer(crl, name, X509_get0_subject_key_id(issuer)) &&
             !crl_is_signed_by(crl, issuer)))
            continue;
        libcrypto_assert(X509_CRL_up_ref(crl_header(crl)) && sk_X509_CRL_push(found, crl->header));
    }
    return found;
}

/* This takes the place of libcrypto's search of a list, and returns what that would. */
static int on_search(X509_STORE_CTX *context, X509_CRL *header, X509 *certificate)
{
    enum {
        STOP,
        GO_ON,
        SKIP_BASE
    };
    Checker *checker = checker_of(context);
    CrlEntry entry;

    if (header == checker->unusable || !crl_find(crl_of_header(header), certificate, &entry))
        return GO_ON;
    if (entry.reason == CRL_REASON_REMOVE_FROM_CRL)
        return SKIP_BASE;
    if (is_for_signer(context))
        return STOP;
    note_revoked(checker, certificate, entry);
    return GO_ON;
}

static char *describe_gap(X509_STORE_CTX *context, int error)
{
    X509 *certificate = X509_STORE_CTX_get_current_cert(context);
    X509_CRL *header = X509_STORE_CTX_get0_current_crl(context);
    g_autofree char *subject = certificate_subject(certificate);
    g_autofree char *issuer = certificate_issuer(certificate);
    g_autofree char *date = NULL;
    g_autofree char *why = NULL;

    if (error == X509_V_ERR_UNABLE_TO_GET_CRL || !header) {
        why = g_strdup_printf("x509.crl has no valid and complete CRL of \"%s\"", issuer);
    } else if (error == X509_V_ERR_CRL_HAS_EXPIRED) {
        date = text_date(crl_validity(crl_of_header(header)).until);
        why = g_strdup_printf("the CRL of \"%s\" expired on %s", issuer, date);
    } else if (error == X509_V_ERR_CRL_NOT_YET_VALID) {
        date = text_date(crl_validity(crl_of_header(header)).from);
        why = g_strdup_printf("the CRL of \"%s\" is not valid before %s", issuer, date);
    } else {
        why = g_strdup_printf("the CRL in %s does not count for it (%s)",
                              crl_of_header(header)->path, X509_verify_cert_error_string(error));
    }
    return g_strdup_printf("no current CRL covers certificate \"%s\": %s", subject, why);
}

static bool is_missing_or_stale(int error)
{
    return error == X509_V_ERR_UNABLE_TO_GET_CRL || error == X509_V_ERR_CRL_HAS_EXPIRED ||
           error == X509_V_ERR_CRL_NOT_YET_VALID;
}

/*
 * A separate key is often covered only by its own list, which libcrypto takes for a loop. That is
 * no worse than having no list, and a key in the store needs none.
 */
static bool signer_may_go_on(X509_STORE_CTX *context, int error)
{
    const Checker *checker = checker_of(context);

    if (error == X509_V_ERR_CRL_PATH_VALIDATION_ERROR)
        return !checker->is_strict ||
               anchors_find(checker->anchors, X509_STORE_CTX_get_current_cert(context));
    return is_missing_or_stale(error) && !checker->is_strict;
}

/* The path has been validated already, so libcrypto's errors about the path are ignored here. */
static int on_verify(int ok, X509_STORE_CTX *context)
{
    Checker *checker = checker_of(context);
    int error = X509_STORE_CTX_get_error(context);
    bool is_about_crl = X509_STORE_CTX_get0_current_crl(context) || is_missing_or_stale(error);

    if (ok || (is_about_crl && !current_issuer(context)))
        return true;
    if (is_for_signer(context))
        return signer_may_go_on(context, error);
    if (validate_complete_chain(checker->path, context) || !is_about_crl)
        return true;
    if (!is_missing_or_stale(error))
        checker->unusable = X509_STORE_CTX_get0_current_crl(context);
    if (!checker->gap)
        checker->gap = describe_gap(context, error);
    return true;
}

static int skip_signatures(X509_STORE_CTX *context)
{
    return true;
}

static void add_all(X509Stack *stack, const GPtrArray *certificates)
{
    for (unsigned i = 0; i < certificates->len; i++)
        libcrypto_assert(sk_X509_push(stack, certificates->pdata[i]));
}

static bool is_signed_on_path(const Checker *checker, Crl *crl)
{
    for (unsigned i = 1; i < checker->path->len; i++) {
        if (crl_is_signed_by(crl, checker->path->pdata[i]))
            return true;
    }
    return false;
}

/*
 * A CA may have a separate key for its lists, or leave them to another issuer. The store can supply
 * those certificates. Another CA that only has the same name is not one of them.
 */
static void add_signers(X509Stack *stack, const Checker *checker)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    for (unsigned i = 0; i < checker->crls->len; i++) {
        Crl *crl = checker->crls->pdata[i];
        g_autoptr(GPtrArray) named = NULL;

        if (!crl->is_indirect && !(checker->issuers & ISSUER_BIT(crl->issuer_hash)))
            continue;
        if (is_signed_on_path(checker, crl))
            continue;
        named = anchors_named(checker->anchors, X509_CRL_get_issuer(crl_header(crl)));
        for (unsigned n = 0; n < named->len; n++) {
            X509 *signer = named->pdata[n];

            if (crl_is_signed_by(crl, signer) && g_hash_table_add(seen, signer) &&
                (crl->is_indirect || is_certified_on_path(checker, signer)))
                libcrypto_assert(sk_X509_push(stack, signer));
        }
    }
}

static void check_crl_coverage(Checker *checker, const Peer *peer)
{
    const GPtrArray *path = checker->path;
    g_autoptr(X509_STORE) store = X509_STORE_new();
    g_autoptr(X509Stack) others = sk_X509_new_null();
    g_autoptr(X509_STORE_CTX) context = X509_STORE_CTX_new();

    libcrypto_assert(store && others && context &&
                     X509_STORE_add_cert(store, path->pdata[path->len - 1]));
    X509_STORE_set_check_issued(store, on_check_issued);
    X509_STORE_set_lookup_crls(store, on_lookup);
    X509_STORE_set_cert_crl(store, on_search);
    X509_STORE_set_verify_cb(store, on_verify);
    /* libcrypto tries only the first signer with the right name, so a peer's decoy comes last. */
    add_all(others, path);
    add_signers(others, checker);
    add_all(others, peer->chain);
    libcrypto_assert(X509_STORE_CTX_init(context, store, path->pdata[0], others) &&
                     X509_STORE_CTX_set_app_data(context, checker));
    X509_STORE_CTX_set_verify(context, skip_signatures);
    X509_STORE_CTX_set_time(context, 0, (time_t)checker->now);
    X509_STORE_CTX_set_flags(
        context, X509_V_FLAG_PARTIAL_CHAIN | X509_V_FLAG_CRL_CHECK | X509_V_FLAG_CRL_CHECK_ALL |
                     X509_V_FLAG_EXTENDED_CRL_SUPPORT | X509_V_FLAG_USE_DELTAS);
    if ((X509_verify_cert(context) != 1 ||
         (unsigned)sk_X509_num(X509_STORE_CTX_get0_chain(context)) != path->len) &&
        !checker->gap)
        checker->gap = g_strdup_printf("libcrypto could not check the CRLs for certificate \"%s\"",
                                       peer->subject);
}

bool revocation_check(const Snapshot *snapshot, const Profile *profile, const Peer *peer,
                      const Path *path, int64_t now, char **caveat, GError **error)
{
    Credential *store = snapshot_credential(snapshot, profile, SLOT_ANCHORS);
    Credential *crls = snapshot_credential(snapshot, profile, SLOT_CRL);
    Checker checker = { .path = path->certificates,
                        .is_strict = profile->strict_revocation,
                        .now = now };
    g_autofree char *gap = NULL;

    if (!snapshot_require(snapshot, profile, SLOT_CRL, error))
        return false;
    checker.crls = crls ? credential_crls(crls) : &(GPtrArray){ 0 };
    checker.anchors = store->data ? credential_anchors(store) : NULL;
    checker.issuers = path_issuers(path);
    for (unsigned i = 0; i < checker.path->len; i++)
        search_lists(&checker, checker.path->pdata[i], path_signer(path, i));
    if (!checker.revoked && !path->fault && checker.path->len > 1)
        check_crl_coverage(&checker, peer);

    gap = checker.gap;
    if (checker.revoked) {
        g_propagate_error(error, checker.revoked);
        return false;
    }
    if (gap && checker.is_strict)
        return fail(error, CAUSE_CRL_MISSING, "%s, and [%s] has x509.revocation = strict", gap,
                    profile->section);
    *caveat = g_steal_pointer(&gap);
    return true;
}
