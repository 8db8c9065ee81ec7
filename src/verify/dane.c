// SPDX-License-Identifier: GPL-2.0-or-later
/* Chooses the name for a TLSA lookup, and holds a certificate against the records. */
#include "verify/dane.h"

#include "base/text.h"
#include "creds/certificate.h"

#include <string.h>

bool dane_governs(const Config *config, const HandshakeParams *params)
{
    return config->dane != DANE_OFF && params->role == ROLE_CLIENT && params->mode != MODE_PSK;
}

char *dane_name(const Config *config, const HandshakeParams *params, GError **error)
{
    const Profile *profile = config_profile(config, params);
    const char *given = profile->name ? profile->name : params->peer_name;
    g_autofree char *name = g_hostname_to_ascii(given);
    Address address;

    if (params->datagram)
        return fail_null(error, CAUSE_DANE_REQUIRED, "DANE does not apply to DTLS");
    if (!*given || address_parse(&address, given))
        return fail_null(error, CAUSE_DANE_REQUIRED,
                         "DANE does not apply to a server that is named by its address");
    if (name && g_str_has_suffix(name, "."))
        name[strlen(name) - 1] = '\0';
    if (!name || !strchr(name, '.') || strlen(name) >= PEER_NAME_SIZE ||
        name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS "-._")])
        return fail_null(
            error, CAUSE_DANE_REQUIRED,
            "DANE does not apply to \"%s\", which is not a DNS name of two or more labels", given);
    return g_steal_pointer(&name);
}

Tlsa *dane_records_copy(Cursor bytes)
{
    g_autofree Tlsa *tlsa = bytes.size == sizeof(Tlsa) ? g_memdup2(bytes.data, bytes.size) : NULL;

    if (!tlsa || tlsa->count == 0 || tlsa->count > TLSA_MAX_RECORDS)
        return NULL;
    TEXT_TERMINATE(tlsa->base);
    return g_steal_pointer(&tlsa);
}

static bool record_matches(const TlsaRecord *record, Cursor certificate)
{
    Cursor part =
        record->selector == TLSA_SELECTOR_KEY ? certificate_key_bytes(certificate) : certificate;
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned size;

    return part.size > 0 &&
           EVP_Digest(part.data, part.size, digest, &size,
                      record->is_sha512 ? EVP_sha512() : EVP_sha256(), NULL) &&
           memcmp(digest, record->digest, size) == 0;
}

bool dane_match(const Tlsa *tlsa, const Peer *peer, GError **error)
{
    g_autofree char *key = NULL;

    for (unsigned i = 0; i < tlsa->count; i++) {
        if (record_matches(&tlsa->records[i], peer->ders[0]))
            return true;
    }
    key = sha256_hex(certificate_key_bytes(peer->ders[0]));
    return fail(
        error, CAUSE_DANE_MISMATCH,
        "certificate \"%s\" matches no TLSA record of %s; the record for its key would be 3 1 1 %s",
        peer->subject, tlsa->base, key);
}
