// SPDX-License-Identifier: GPL-2.0-or-later
/* Splits a CRL into its header and its entries, searches those, and checks its signature. */
#include "creds/crl.h"

#include <openssl/err.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(AUTHORITY_KEYID, AUTHORITY_KEYID_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ISSUING_DIST_POINT, ISSUING_DIST_POINT_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_EXTENSION, X509_EXTENSION_free)

/* These are the members of CRL_TYPE that are read on demand. */
enum {
    MEMBER_HEADER = 1,
    MEMBER_SIGNED_PART,
    MEMBER_DIGEST,
    MEMBER_ROWS,
};

/* Both are offsets of entries within the signed part. */
typedef struct {
    uint32_t entry;
    uint32_t issuer; /* This entry names the certificate's issuer. 0 stands for the list's own. */
} Row;

/* These are the pieces of a CertificateList (RFC 5280, section 5.1). */
typedef struct {
    Cursor signed_part;
    Cursor before_entries, entries, after_entries;
    Cursor signature; /* This includes the algorithm. */
} Pieces;

static bool take_time(Cursor *der)
{
    return der_take(der, DER_TAG_UTC_TIME, NULL, NULL) ||
           der_take(der, DER_TAG_GENERALIZED_TIME, NULL, NULL);
}

/* libcrypto parses every piece afterwards, so this only finds where they lie. */
static bool split(Cursor der, Pieces *pieces)
{
    Cursor fields, algorithm, issuer;

    if (!der_take(&der, DER_TAG_SEQUENCE, NULL, &pieces->signature) || der.size > 0 ||
        !der_take(&pieces->signature, DER_TAG_SEQUENCE, &pieces->signed_part, &fields))
        return false;
    pieces->before_entries = fields;
    der_take(&fields, DER_TAG_INTEGER, NULL, NULL);
    if (!der_take(&fields, DER_TAG_SEQUENCE, &algorithm, NULL) ||
        !der_take(&fields, DER_TAG_SEQUENCE, &issuer, NULL) || !take_time(&fields))
        return false;
    take_time(&fields);
    pieces->before_entries.size -= fields.size;
    der_take(&fields, DER_TAG_SEQUENCE, NULL, &pieces->entries);
    pieces->after_entries = fields;
    return true;
}

static void append(GByteArray *out, Cursor bytes)
{
    g_byte_array_append(out, bytes.data, (unsigned)bytes.size);
}

static X509_CRL *parse_header(const Pieces *pieces)
{
    g_autoptr(GByteArray) content = g_byte_array_new();
    g_autoptr(GByteArray) whole = g_byte_array_new();
    const uint8_t *der;

    der_append_header(content, DER_TAG_SEQUENCE,
                      pieces->before_entries.size + pieces->after_entries.size);
    append(content, pieces->before_entries);
    append(content, pieces->after_entries);
    append(content, pieces->signature);
    der_append_header(whole, DER_TAG_SEQUENCE, content->len);
    append(whole, (Cursor){ content->data, content->len });
    der = whole->data;
    return d2i_X509_CRL(NULL, &der, whole->len);
}

/* A key identifier still holds when its CA is renewed. A serial number beside it does not. */
static void keep_only_key_id(X509_CRL *header)
{
    g_autoptr(AUTHORITY_KEYID) authority =
        X509_CRL_get_ext_d2i(header, NID_authority_key_identifier, NULL, NULL);

    if (!authority || !authority->keyid)
        return;
    g_clear_pointer(&authority->issuer, GENERAL_NAMES_free);
    g_clear_pointer(&authority->serial, ASN1_INTEGER_free);
    libcrypto_assert(X509_CRL_add1_ext_i2d(header, NID_authority_key_identifier, authority, false,
                                           X509V3_ADD_REPLACE) == 1);
}

/*
 * libcrypto applies a delta only if the base list or the certificate says where to fetch one. Here
 * the administrator has fetched it, so every header is given an empty freshestCRL extension.
 */
static GBytes *encode_header(X509_CRL *header)
{
    g_autoptr(ASN1_STRING) empty = ASN1_OCTET_STRING_new();
    g_autoptr(X509_EXTENSION) freshest = NULL;

    keep_only_key_id(header);
    libcrypto_assert(empty &&
                     ASN1_OCTET_STRING_set(empty, (const uint8_t[]){ DER_TAG_SEQUENCE, 0 }, 2));
    freshest = X509_EXTENSION_create_by_NID(NULL, NID_freshest_crl, false, empty);
    libcrypto_assert(freshest && X509_CRL_add_ext(header, freshest, -1) &&
                     i2d_re_X509_CRL_tbs(header, NULL) > 0);
    return der_encode(header, ASN1_ITEM_rptr(X509_CRL));
}

static bool has_unknown_critical(const STACK_OF(X509_EXTENSION) * extensions)
{
    for (int i = 0; i < sk_X509_EXTENSION_num(extensions); i++) {
        X509_EXTENSION *extension = sk_X509_EXTENSION_value(extensions, i);
        int type;

        if (!X509_EXTENSION_get_critical(extension))
            continue;
        type = OBJ_obj2nid(X509_EXTENSION_get_object(extension));
        if (type != NID_issuing_distribution_point && type != NID_delta_crl &&
            type != NID_authority_key_identifier && type != NID_certificate_issuer)
            return true;
    }
    return false;
}

/* libcrypto would take a list whose scope or base it cannot read for a complete one. */
static bool has_unreadable_scope(const X509_CRL *header)
{
    int scope_flag, base_flag; /* Each is -1 only if there is no such extension. */
    g_autoptr(ISSUING_DIST_POINT) scope =
        X509_CRL_get_ext_d2i(header, NID_issuing_distribution_point, &scope_flag, NULL);
    g_autoptr(ASN1_STRING) base = X509_CRL_get_ext_d2i(header, NID_delta_crl, &base_flag, NULL);

    return (!scope && scope_flag != -1) || (!base && base_flag != -1);
}

static Cursor serial_at(Cursor signed_part, uint32_t offset)
{
    Cursor rest = { signed_part.data + offset, signed_part.size - offset }, fields, serial = { 0 };

    if (der_take(&rest, DER_TAG_SEQUENCE, NULL, &fields))
        der_take(&fields, DER_TAG_INTEGER, NULL, &serial);
    return serial;
}

/* libcrypto takes only the shortest form of a number, so equal numbers have equal bytes. */
static int compare_serials(Cursor a, Cursor b)
{
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return a.size ? memcmp(a.data, b.data, a.size) : 0;
}

typedef struct {
    Cursor serial;
    Row row;
} Unsorted;

static int compare_unsorted(const void *a, const void *b)
{
    return compare_serials(((const Unsorted *)a)->serial, ((const Unsorted *)b)->serial);
}

static GVariant *sorted_rows(GArray *unsorted)
{
    size_t size = unsorted->len * sizeof(Row);
    Row *rows = g_malloc(size);

    g_array_sort(unsorted, compare_unsorted);
    for (unsigned i = 0; i < unsorted->len; i++)
        rows[i] = g_array_index(unsorted, Unsorted, i).row;
    return g_variant_new_from_data(G_VARIANT_TYPE("au"), rows, size, true, g_free, rows);
}

/* The entries are parsed one at a time. All at once, they would take ten times the list's size. */
static GVariant *index_entries(const Pieces *pieces, bool *unknown_critical, GError **error)
{
    g_autoptr(GArray) unsorted = g_array_new(false, false, sizeof(Unsorted));
    const uint8_t *at = pieces->entries.data, *end = at ? at + pieces->entries.size : NULL;
    Row row = { 0 };

    while (at != end) {
        g_autoptr(X509_REVOKED) entry = NULL;
        Unsorted item;

        row.entry = (uint32_t)(at - pieces->signed_part.data);
        item.serial = serial_at(pieces->signed_part, row.entry);
        entry = d2i_X509_REVOKED(NULL, &at, end - at);
        if (!entry || item.serial.size == 0)
            return config_error_null(error, "not a valid CRL: its revoked certificate %u: %s",
                                     unsorted->len + 1, libcrypto_reason());
        /* An issuer holds for the entries that follow, too (RFC 5280, section 5.3.3). */
        if (X509_REVOKED_get_ext_by_NID(entry, NID_certificate_issuer, -1) >= 0)
            row.issuer = row.entry;
        *unknown_critical |= has_unknown_critical(X509_REVOKED_get0_extensions(entry));
        item.row = row;
        g_array_append_val(unsorted, item);
    }
    return sorted_rows(unsorted);
}

/*
 * Finds the hash that the list is signed over, and the type of key. This is NULL for RSA-PSS, whose
 * parameters libcrypto reads only along with the message, and for algorithms that sign no hash.
 */
static const EVP_MD *signature_hash(const X509_CRL *header, int *key_type)
{
    int hash;

    if (!OBJ_find_sigid_algs(X509_CRL_get_signature_nid(header), &hash, key_type))
        return NULL;
    return hash == NID_undef ? NULL : EVP_get_digestbynid(hash);
}

static GVariant *digest_signed_part(const X509_CRL *header, Cursor signed_part)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    int key_type;
    const EVP_MD *hash = signature_hash(header, &key_type);

    if (hash && !EVP_Digest(signed_part.data, signed_part.size, digest, &size, hash, NULL))
        size = 0;
    return g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, digest, size, 1);
}

GVariant *crl_index(GBytes *der, const char *path, GError **error)
{
    Cursor whole = cursor_of_bytes(der);
    Pieces pieces = { 0 };
    g_autoptr(X509_CRL) header = NULL;
    g_autoptr(ISSUING_DIST_POINT) scope = NULL;
    g_autoptr(GBytes) header_der = NULL;
    g_autoptr(GBytes) signed_part = NULL;
    bool unknown_critical;
    GVariant *rows;

    ERR_clear_error();
    header = split(whole, &pieces) ? parse_header(&pieces) : NULL;
    if (!header)
        return config_error_null(error, "not a valid CRL: %s", libcrypto_reason());
    /* The header has entries only if their list has no definite length, which DER forbids. */
    if (X509_CRL_get_REVOKED(header))
        return config_error_null(error, "not a valid CRL: it is not in DER");
    unknown_critical =
        has_unknown_critical(X509_CRL_get0_extensions(header)) || has_unreadable_scope(header);
    rows = index_entries(&pieces, &unknown_critical, error);
    if (!rows)
        return NULL;
    scope = X509_CRL_get_ext_d2i(header, NID_issuing_distribution_point, NULL, NULL);
    header_der = encode_header(header);
    signed_part = g_bytes_new_from_bytes(der, (size_t)(pieces.signed_part.data - whole.data),
                                         pieces.signed_part.size);
    return g_variant_new("(^ay@ay@ay@ay@auubb)", path,
                         g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, header_der, true),
                         g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, signed_part, true),
                         digest_signed_part(header, pieces.signed_part), rows,
                         name_hash(X509_CRL_get_issuer(header)), scope && scope->indirectCRL > 0,
                         unknown_critical);
}

Crl *crl_new(GVariant *index)
{
    Crl *crl = g_new0(Crl, 1);
    gboolean is_indirect, unknown_critical;

    crl->index = g_variant_ref_sink(index);
    g_variant_get(index, "(^&ay@ay@ay@ay@auubb)", &crl->path, NULL, NULL, NULL, NULL,
                  &crl->issuer_hash, &is_indirect, &unknown_critical);
    crl->is_indirect = is_indirect;
    crl->has_unknown_critical = unknown_critical;
    return crl;
}

void crl_free(Crl *crl)
{
    g_variant_unref(crl->index);
    X509_CRL_free(crl->header);
    AUTHORITY_KEYID_free(crl->authority);
    EVP_PKEY_free(crl->signer);
    EVP_PKEY_free(crl->not_signer);
    g_free(crl);
}

/* Returns the bytes last as long as the index. */
static Cursor member(const Crl *crl, size_t position)
{
    g_autoptr(GVariant) value = g_variant_get_child_value(crl->index, position);

    return (Cursor){ g_variant_get_data(value), g_variant_get_size(value) };
}

static bool verify_digest(Crl *crl, EVP_PKEY *key, const ASN1_BIT_STRING *signature, Cursor digest)
{
    g_autoptr(EVP_PKEY_CTX) context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    int key_type;
    const EVP_MD *hash = signature_hash(crl->header, &key_type);

    return context && EVP_PKEY_get_base_id(key) == key_type && EVP_PKEY_verify_init(context) == 1 &&
           EVP_PKEY_CTX_set_signature_md(context, hash) == 1 &&
           EVP_PKEY_verify(context, ASN1_STRING_get0_data(signature),
                           (size_t)ASN1_STRING_length(signature), digest.data, digest.size) == 1;
}

/* The key may be one that only a peer shows, so the digest spares a worker reading a large list. */
static bool verify_signature(Crl *crl, EVP_PKEY *key)
{
    Cursor signed_part = member(crl, MEMBER_SIGNED_PART), digest = member(crl, MEMBER_DIGEST);
    g_autoptr(ASN1_STRING) bytes = NULL;
    const ASN1_BIT_STRING *signature;
    const X509_ALGOR *algorithm;

    X509_CRL_get0_signature(crl_header(crl), &signature, &algorithm);
    if (digest.size > 0)
        return verify_digest(crl, key, signature, digest);
    bytes = ASN1_STRING_new();
    libcrypto_assert(bytes && ASN1_STRING_set(bytes, signed_part.data, (int)signed_part.size));
    return ASN1_item_verify(ASN1_ITEM_rptr(ASN1_ANY), algorithm, signature,
                            &(ASN1_TYPE){ V_ASN1_SEQUENCE, .value.sequence = bytes }, key) == 1;
}

static bool is_same_key(const EVP_PKEY *known, const EVP_PKEY *key)
{
    return known == key || (known && EVP_PKEY_eq(known, key) == 1);
}

static int verify_header(X509_CRL *header, EVP_PKEY *key)
{
    Crl *crl = crl_of_header(header);
    EVP_PKEY **tried;

    if (is_same_key(crl->signer, key))
        return true;
    if (is_same_key(crl->not_signer, key))
        return false;
    tried = verify_signature(crl, key) ? &crl->signer : &crl->not_signer;
    libcrypto_assert(EVP_PKEY_up_ref(key));
    EVP_PKEY_free(*tried);
    *tried = key;
    return tried == &crl->signer;
}

X509_CRL *crl_header(Crl *crl)
{
    static X509_CRL_METHOD *method;
    Cursor der;

    if (crl->header)
        return crl->header;
    if (!method)
        method = X509_CRL_METHOD_new(NULL, NULL, NULL, verify_header);
    libcrypto_assert(method != NULL);

    /* A list keeps the method that was the default when it was parsed. */
    der = member(crl, MEMBER_HEADER);
    X509_CRL_set_default_method(method);
    crl->header = d2i_X509_CRL(NULL, &der.data, (long)der.size);
    X509_CRL_set_default_method(NULL);
    libcrypto_assert(crl->header != NULL);
    X509_CRL_set_meth_data(crl->header, crl);
    crl->authority = X509_CRL_get_ext_d2i(crl->header, NID_authority_key_identifier, NULL, NULL);
    return crl->header;
}

Crl *crl_of_header(X509_CRL *header)
{
    return X509_CRL_get_meth_data(header);
}

Validity crl_validity(Crl *crl)
{
    return (Validity){ time_seconds(X509_CRL_get0_lastUpdate(crl_header(crl)), 0),
                       time_seconds(X509_CRL_get0_nextUpdate(crl_header(crl)), INT64_MAX) };
}

bool crl_is_delta(Crl *crl)
{
    return X509_CRL_get_ext_by_NID(crl_header(crl), NID_delta_crl, -1) >= 0;
}

size_t crl_count(const Crl *crl)
{
    return member(crl, MEMBER_ROWS).size / sizeof(Row);
}

const ASN1_OCTET_STRING *crl_key_id(Crl *crl)
{
    crl_header(crl);
    return crl->authority ? crl->authority->keyid : NULL;
}

bool crl_names_issuer(Crl *crl, const X509_NAME *name, const ASN1_OCTET_STRING *key_id)
{
    return X509_NAME_cmp(X509_CRL_get_issuer(crl_header(crl)), name) == 0 &&
           key_ids_agree(crl_key_id(crl), key_id);
}

bool crl_is_signed_by(Crl *crl, X509 *issuer)
{
    return crl_names_issuer(crl, X509_get_subject_name(issuer), NULL) && X509_get0_pubkey(issuer) &&
           X509_CRL_verify(crl->header, X509_get0_pubkey(issuer)) == 1;
}

int crl_compare_numbers(Crl *a, Crl *b)
{
    g_autoptr(ASN1_STRING) first = X509_CRL_get_ext_d2i(crl_header(a), NID_crl_number, NULL, NULL);
    g_autoptr(ASN1_STRING) second = X509_CRL_get_ext_d2i(crl_header(b), NID_crl_number, NULL, NULL);

    return first && second ? ASN1_INTEGER_cmp(first, second) : 0;
}

static const ASN1_OCTET_STRING *scope_of(Crl *crl)
{
    int position = X509_CRL_get_ext_by_NID(crl_header(crl), NID_issuing_distribution_point, -1);

    return position < 0 ? NULL : X509_EXTENSION_get_data(X509_CRL_get_ext(crl->header, position));
}

unsigned crl_scope_hash(Crl *crl)
{
    const ASN1_OCTET_STRING *scope = scope_of(crl);
    g_autoptr(GBytes) bytes = NULL;

    if (!scope)
        return crl->issuer_hash;
    bytes = g_bytes_new_static(ASN1_STRING_get0_data(scope), (size_t)ASN1_STRING_length(scope));
    return crl->issuer_hash ^ g_bytes_hash(bytes);
}

bool crl_same_scope(Crl *a, Crl *b)
{
    if (a->issuer_hash != b->issuer_hash ||
        !crl_names_issuer(a, X509_CRL_get_issuer(crl_header(b)), crl_key_id(b)))
        return false;
    if (!scope_of(a) || !scope_of(b))
        return scope_of(a) == scope_of(b);
    return ASN1_OCTET_STRING_cmp(scope_of(a), scope_of(b)) == 0;
}

bool crl_is_later(Crl *a, Crl *b)
{
    int order;

    if (!crl_same_scope(a, b))
        return false;
    order = crl_compare_numbers(a, b);
    return order ? order > 0 : crl_validity(a).from > crl_validity(b).from;
}

static X509_REVOKED *entry_at(Cursor signed_part, uint32_t offset)
{
    const uint8_t *der = signed_part.data + offset;
    X509_REVOKED *entry = d2i_X509_REVOKED(NULL, &der, (long)(signed_part.size - offset));

    /* It parsed when it was indexed. */
    libcrypto_assert(entry != NULL);
    return entry;
}

static bool row_is_for(Crl *crl, const Row *row, const X509_NAME *issuer)
{
    g_autoptr(X509_REVOKED) entry = NULL;
    g_autoptr(GENERAL_NAMES) names = NULL;

    if (!row->issuer)
        return X509_NAME_cmp(X509_CRL_get_issuer(crl_header(crl)), issuer) == 0;
    entry = entry_at(member(crl, MEMBER_SIGNED_PART), row->issuer);
    names = X509_REVOKED_get_ext_d2i(entry, NID_certificate_issuer, NULL, NULL);
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);

        if (name->type == GEN_DIRNAME && X509_NAME_cmp(name->d.directoryName, issuer) == 0)
            return true;
    }
    return false;
}

static CrlEntry read_entry(Cursor signed_part, uint32_t offset)
{
    g_autoptr(X509_REVOKED) entry = entry_at(signed_part, offset);
    g_autoptr(ASN1_STRING) reason = X509_REVOKED_get_ext_d2i(entry, NID_crl_reason, NULL, NULL);

    return (CrlEntry){ time_seconds(X509_REVOKED_get0_revocationDate(entry), 0),
                       reason ? (int)ASN1_ENUMERATED_get(reason) : CRL_REASON_NONE };
}

bool crl_find(Crl *crl, const X509 *certificate, CrlEntry *entry)
{
    g_autoptr(GBytes) wanted = serial_bytes(X509_get0_serialNumber(certificate));
    Cursor signed_part = member(crl, MEMBER_SIGNED_PART), serial = cursor_of_bytes(wanted);
    const Row *rows = (const Row *)member(crl, MEMBER_ROWS).data;
    size_t count = crl_count(crl), low = 0, high = count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (compare_serials(serial_at(signed_part, rows[middle].entry), serial) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && compare_serials(serial_at(signed_part, rows[low].entry), serial) == 0;
         low++) {
        if (row_is_for(crl, &rows[low], X509_get_issuer_name(certificate))) {
            *entry = read_entry(signed_part, rows[low].entry);
            return true;
        }
    }
    return false;
}
