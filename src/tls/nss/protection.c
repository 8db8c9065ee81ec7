// SPDX-License-Identifier: GPL-2.0-or-later
/* Opens and seals DTLS 1.3 records with NSS's experimental AEAD calls. */
#include "tls/nss/protection.h"

#include <gnutls/gnutls.h>

#define TAG_SIZE 16
#define SAMPLE_SIZE 16
#define MAX_HEADER_SIZE 5 /* This is a unified header with a long sequence number and a length. */

bool protection_init(Protection *protection, uint16_t suite, PK11SymKey *secret)
{
    protection_clear(protection);
    return SSL_MakeVariantAead(SSL_LIBRARY_VERSION_TLS_1_3, suite, ssl_variant_datagram, secret, "",
                               0, &protection->aead) == SECSuccess &&
           SSL_CreateVariantMaskingContext(SSL_LIBRARY_VERSION_TLS_1_3, suite, ssl_variant_datagram,
                                           secret, "sn", 2, &protection->mask) == SECSuccess;
}

void protection_clear(Protection *protection)
{
    if (protection->aead)
        (void)SSL_DestroyAead(protection->aead);
    if (protection->mask)
        (void)SSL_DestroyMaskingContext(protection->mask);
    *protection = (Protection){ 0 };
}

/* RFC 9147, section 4.2.3. It hides the sequence number in @header, or reveals it. */
static bool toggle_mask(const Protection *protection, uint8_t *header, const uint8_t *ciphertext)
{
    uint8_t mask[2];

    if (SSL_CreateMask(protection->mask, ciphertext, SAMPLE_SIZE, mask, sizeof(mask)) != SECSuccess)
        return false;
    header[1] ^= mask[0];
    if (header[0] & UNIFIED_LONG_SEQUENCE)
        header[2] ^= mask[1];
    return true;
}

static bool unpad(uint8_t *text, size_t size, Opened *opened)
{
    while (size > 0 && text[size - 1] == 0)
        size--;
    if (size == 0)
        return false;
    opened->type = text[size - 1];
    opened->content = (Cursor){ text, opened->type == CONTENT_DATA ? 0 : size - 1 };
    if (opened->type == CONTENT_DATA)
        explicit_bzero(text, size);
    return true;
}

/* A handshake is too short for the sequence number to outgrow the header. */
bool protection_open(const Protection *protection, const Record *record, Opened *opened)
{
    static uint8_t text[RECORD_MAX_CIPHERTEXT];
    unsigned header_size = (unsigned)(record->whole.size - record->body.size), size;
    uint8_t header[MAX_HEADER_SIZE];

    if (!protection->mask || record->type != CONTENT_HIDDEN || record->body.size <= TAG_SIZE ||
        record->body.size > sizeof(text))
        return false;
    memcpy(header, record->whole.data, header_size);
    if (!toggle_mask(protection, header, record->body.data))
        return false;
    opened->sequence = header[0] & UNIFIED_LONG_SEQUENCE ? header[1] << 8 | header[2] : header[1];
    return SSL_AeadDecrypt(protection->aead, opened->sequence, header, header_size,
                           record->body.data, (unsigned)record->body.size, text, &size,
                           sizeof(text)) == SECSuccess &&
           unpad(text, size, opened);
}

GByteArray *protection_seal(const Protection *protection, unsigned epoch, uint64_t sequence,
                            uint8_t type, Cursor content)
{
    g_autoptr(GByteArray) text =
        g_byte_array_append(g_byte_array_new(), content.data, (unsigned)content.size);
    g_autoptr(GByteArray) record = g_byte_array_new();
    unsigned size = g_byte_array_append(text, &type, 1)->len + TAG_SIZE;
    uint8_t *sealed;

    G_STATIC_ASSERT(PROTECTION_OVERHEAD == MAX_HEADER_SIZE + 1 + TAG_SIZE);
    record_append_number(record, 1, UNIFIED_FIXED | UNIFIED_LONG_SEQUENCE | UNIFIED_LENGTH | epoch);
    record_append_number(record, 2, sequence);
    record_append_number(record, 2, size);
    sealed = g_byte_array_set_size(record, MAX_HEADER_SIZE + size)->data + MAX_HEADER_SIZE;
    if (sequence > UINT16_MAX ||
        SSL_AeadEncrypt(protection->aead, sequence, record->data, MAX_HEADER_SIZE, text->data,
                        text->len, sealed, &size, size) != SECSuccess ||
        !toggle_mask(protection, record->data, sealed))
        return NULL;
    return g_steal_pointer(&record);
}
