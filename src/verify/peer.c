// SPDX-License-Identifier: GPL-2.0-or-later
/* Parses a peer's chain within its limits, and packs it for the registry. */
#include "verify/peer.h"

#include "base/file.h"
#include "base/text.h"

#include <gnutls/crypto.h>

static GByteArray *pack(const gnutls_datum_t *chain, unsigned length, size_t total)
{
    GByteArray *packed = g_byte_array_sized_new((unsigned)total + length * PACKED_LENGTH_SIZE);

    for (unsigned i = 0; i < length; i++) {
        uint32_t size = GUINT32_TO_BE(chain[i].size);

        g_byte_array_append(packed, (uint8_t *)&size + sizeof(size) - PACKED_LENGTH_SIZE,
                            PACKED_LENGTH_SIZE);
        g_byte_array_append(packed, chain[i].data, chain[i].size);
    }
    return packed;
}

static bool parse_packed(Peer *peer, GError **error)
{
    Cursor rest = { peer->packed->data, peer->packed->len };

    for (unsigned i = 0; rest.size > 0; i++) {
        X509 *certificate;

        cursor_vector(&rest, PACKED_LENGTH_SIZE, &peer->ders[i]);
        certificate = certificate_parse(peer->ders[i], CAUSE_CERT_INVALID, error);
        if (!certificate) {
            g_prefix_error(error, "entry %u of the peer's chain: ", i + 1);
            return false;
        }
        g_ptr_array_add(peer->chain, certificate);
    }
    return true;
}

Peer *peer_parse(const gnutls_datum_t *chain, unsigned length, GError **error)
{
    g_autoptr(Peer) peer = NULL;
    size_t total = 0;

    for (unsigned i = 0; i < length; i++)
        total += chain[i].size;
    if (length == 0 || length > CHAIN_MAX_CERTIFICATES || total > CHAIN_MAX_BYTES)
        return fail_null(
            error, CAUSE_CERT_INVALID,
            "the peer sent %u certificates of %zu bytes; a chain has 1 to %d, of at most %zu KiB",
            length, total, CHAIN_MAX_CERTIFICATES, CHAIN_MAX_BYTES / KIB);
    peer = g_new0(Peer, 1);
    peer->chain = certificate_list_new();
    peer->packed = pack(chain, length, total);
    if (!parse_packed(peer, error) ||
        !x509_check(gnutls_hash_fast(GNUTLS_DIG_SHA256, peer->packed->data, peer->packed->len,
                                     peer->digest.bytes),
                    CAUSE_INTERNAL, "SHA-256", error))
        return NULL;
    peer->subject = certificate_subject(peer->chain->pdata[0]);
    return g_steal_pointer(&peer);
}

Peer *peer_unpack(Cursor packed, GError **error)
{
    gnutls_datum_t chain[CHAIN_MAX_CERTIFICATES];
    unsigned length = 0;
    Cursor der;

    while (length < G_N_ELEMENTS(chain) && cursor_vector(&packed, PACKED_LENGTH_SIZE, &der))
        chain[length++] = datum_view(der.data, der.size);
    if (packed.size > 0)
        return fail_null(error, CAUSE_CERT_INVALID, "the stored chain is damaged");
    return peer_parse(chain, length, error);
}

Peer *peer_of_certificates(const GPtrArray *certificates, GError **error)
{
    g_autoptr(GPtrArray) ders = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autofree gnutls_datum_t *chain = g_new(gnutls_datum_t, certificates->len);

    for (unsigned i = 0; i < certificates->len; i++) {
        g_ptr_array_add(ders, certificate_der(certificates->pdata[i]));
        chain[i] = datum_of_bytes(ders->pdata[i]);
    }
    return peer_parse(chain, certificates->len, error);
}

void peer_free(Peer *peer)
{
    g_ptr_array_unref(peer->chain);
    g_byte_array_unref(peer->packed);
    g_free(peer->subject);
    g_free(peer);
}

char *peer_fingerprint(const Peer *peer, unsigned position)
{
    return sha256_hex(peer->ders[position]);
}

void peer_identify(const Peer *peer, CertificateId *id)
{
    g_autofree char *issuer = certificate_issuer(peer->chain->pdata[0]);
    g_autofree char *serial = certificate_serial(peer->chain->pdata[0]);
    g_autofree char *fingerprint = peer_fingerprint(peer, 0);

    TEXT_SET(id->issuer, issuer);
    TEXT_SET(id->serial, serial);
    TEXT_SET(id->fingerprint, fingerprint);
}
