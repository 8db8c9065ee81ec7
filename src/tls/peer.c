// SPDX-License-Identifier: GPL-2.0-or-later
/* Parsing a peer's chain within its limits, and packing it for the registry. */
#include "tls/peer.h"

#include "base/file.h"
#include "base/handshake.h"
#include "tls/record.h"

#include <gnutls/crypto.h>

/* Each length goes in too, so that no two chains give the same bytes. */
static int hash_chain(const gnutls_datum_t *chain, unsigned length, CacheKey *digest)
{
    gnutls_hash_hd_t hash;
    int result = gnutls_hash_init(&hash, GNUTLS_DIG_SHA256);

    if (result < 0)
        return result;
    for (unsigned i = 0; result >= 0 && i < length; i++) {
        result = gnutls_hash(hash, &chain[i].size, sizeof(chain[i].size));
        if (result >= 0)
            result = gnutls_hash(hash, chain[i].data, chain[i].size);
    }
    gnutls_hash_deinit(hash, digest->bytes);
    return result;
}

Peer *peer_parse(const gnutls_datum_t *chain, unsigned length, GError **error)
{
    g_autoptr(Peer) peer = g_new0(Peer, 1);
    size_t total = 0;

    peer->chain = x509_list_new();
    for (unsigned i = 0; i < length; i++)
        total += chain[i].size;
    if (length == 0 || length > CHAIN_MAX_CERTIFICATES || total > CHAIN_MAX_BYTES) {
        g_set_error(
            error, CAUSE_ERROR, CAUSE_CERT_INVALID,
            "the peer sent %u certificates of %zu bytes; a chain has 1 to %d, of at most %zu KiB",
            length, total, CHAIN_MAX_CERTIFICATES, CHAIN_MAX_BYTES / KIB);
        return NULL;
    }
    for (unsigned i = 0; i < length; i++) {
        gnutls_x509_crt_t certificate = x509_parse(&chain[i], CAUSE_CERT_INVALID, error);

        if (!certificate) {
            g_prefix_error(error, "entry %u of the peer's chain: ", i + 1);
            return NULL;
        }
        g_ptr_array_add(peer->chain, certificate);
    }
    if (!x509_check(hash_chain(chain, length, &peer->digest), CAUSE_INTERNAL, "SHA-256", error))
        return NULL;
    peer->subject = x509_subject(peer->chain->pdata[0]);
    return g_steal_pointer(&peer);
}

void peer_free(Peer *peer)
{
    g_ptr_array_unref(peer->chain);
    g_free(peer->subject);
    g_free(peer);
}

GByteArray *peer_pack(const Peer *peer, GError **error)
{
    g_autoptr(GByteArray) packed = g_byte_array_new();

    for (unsigned i = 0; i < peer->chain->len; i++) {
        g_auto(gnutls_datum_t) der = { 0 };

        if (!x509_check(gnutls_x509_crt_export2(peer->chain->pdata[i], GNUTLS_X509_FMT_DER, &der),
                        CAUSE_INTERNAL, "cannot keep the peer's chain", error))
            return NULL;
        record_append_number(packed, PACKED_LENGTH_SIZE, der.size);
        g_byte_array_append(packed, der.data, der.size);
    }
    return g_steal_pointer(&packed);
}

Peer *peer_unpack(Cursor packed, GError **error)
{
    gnutls_datum_t chain[CHAIN_MAX_CERTIFICATES];
    unsigned length = 0;
    Cursor der;

    while (length < G_N_ELEMENTS(chain) && cursor_vector(&packed, PACKED_LENGTH_SIZE, &der))
        chain[length++] = datum_view(der.data, der.size);
    if (packed.size == 0)
        return peer_parse(chain, length, error);
    g_set_error(error, CAUSE_ERROR, CAUSE_CERT_INVALID, "the stored chain is damaged");
    return NULL;
}
