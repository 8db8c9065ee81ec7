/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sealing and opening records, with no code in common with the module. */
#include "wire.h"

#include <gnutls/crypto.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TAG_LEN 16

void fail(const char *file, int line, const char *what)
{
    fprintf(stderr, "# %s:%d: failed: %s (errno %d)\n", file, line, what, errno);
    _exit(1);
}

void put_be(uint8_t *to, uint64_t value, size_t len)
{
    for (; len--; value >>= 8)
        to[len] = value;
}

static gnutls_cipher_algorithm_t algorithm(const struct kdtls_key *key)
{
    static const gnutls_cipher_algorithm_t by_suite[] = {
        GNUTLS_CIPHER_AES_128_GCM,
        GNUTLS_CIPHER_AES_256_GCM,
        GNUTLS_CIPHER_CHACHA20_POLY1305,
        GNUTLS_CIPHER_AES_128_CCM,
    };

    return by_suite[key->cipher - KDTLS_AES_128_GCM];
}

static void expand(const struct kdtls_key *key, const char *label, uint8_t *out, size_t len)
{
    uint8_t text[32] = { 0, len, strlen(label) + 6 };
    gnutls_datum_t secret = { (uint8_t *)key->secret, key->secret_len };
    gnutls_datum_t info = { text, 4 + sprintf((char *)text + 3, "dtls13%s", label) };

    MUST(!gnutls_hkdf_expand(secret.size == 48 ? GNUTLS_MAC_SHA384 : GNUTLS_MAC_SHA256, &secret,
                             &info, out, len));
}

void wire_next_epoch(struct kdtls_key *key)
{
    uint8_t next[48];

    expand(key, "traffic upd", next, key->secret_len);
    memcpy(key->secret, next, key->secret_len);
    key->epoch++;
    key->seq = 0;
}

static bool crypt_text(const struct kdtls_key *key, bool seal, uint64_t counter, const uint8_t *aad,
                       size_t aad_len, const uint8_t *in, size_t len, uint8_t *out)
{
    uint8_t raw[32], nonce[12], tail[8];
    gnutls_datum_t datum = { raw, gnutls_cipher_get_key_size(algorithm(key)) };
    size_t out_len = seal ? len + TAG_LEN : len - TAG_LEN;
    gnutls_aead_cipher_hd_t aead;
    int err;

    memcpy(raw, key->secret, sizeof(raw));
    memcpy(nonce, key->iv, sizeof(nonce));
    if (key->version == KDTLS_1_3) {
        expand(key, "key", raw, datum.size);
        expand(key, "iv", nonce, sizeof(nonce));
    }
    put_be(tail, counter, 8);
    for (int i = 0; i < 8; i++)
        nonce[4 + i] = key->iv_len == 4 ? tail[i] : nonce[4 + i] ^ tail[i];

    MUST(!gnutls_aead_cipher_init(&aead, algorithm(key), &datum));
    err = (seal ? gnutls_aead_cipher_encrypt : gnutls_aead_cipher_decrypt)(
        aead, nonce, 12, aad, aad_len, TAG_LEN, in, len, out, &out_len);
    gnutls_aead_cipher_deinit(aead);
    return !err;
}

static size_t seq_len(const struct kdtls_key *key)
{
    return key->flags & KDTLS_KEY_SHORT_SEQ ? 1 : 2;
}

static void mask(const struct kdtls_key *key, const uint8_t *sample, uint8_t *header)
{
    bool chacha = key->cipher == KDTLS_CHACHA20_POLY1305;
    uint8_t raw[32], zero[16] = { 0 }, block[16];
    gnutls_datum_t datum = { raw, gnutls_cipher_get_key_size(algorithm(key)) };
    gnutls_datum_t iv = { (uint8_t *)sample, 16 };
    gnutls_cipher_algorithm_t cbc =
        datum.size == 16 ? GNUTLS_CIPHER_AES_128_CBC : GNUTLS_CIPHER_AES_256_CBC;
    gnutls_cipher_hd_t cipher;

    /* With the sample as IV and zeros as text, both modes yield the mask. */
    expand(key, "sn", raw, datum.size);
    MUST(!gnutls_cipher_init(&cipher, chacha ? GNUTLS_CIPHER_CHACHA20_32 : cbc, &datum, &iv));
    MUST(!gnutls_cipher_encrypt2(cipher, zero, 16, block, 16));
    gnutls_cipher_deinit(cipher);
    for (size_t i = 0; i < seq_len(key); i++)
        header[1 + key->cid_len + i] ^= block[i];
}

static size_t header_13(const struct kdtls_key *key, uint64_t seq, size_t body_len, uint8_t *out)
{
    bool length = !(key->flags & KDTLS_KEY_NO_LENGTH);
    size_t len = 1 + key->cid_len + seq_len(key);

    out[0] = 0x20 | !!key->cid_len << 4 | (seq_len(key) == 2) << 3 | length << 2 | (key->epoch & 3);
    memcpy(out + 1, key->cid, key->cid_len);
    put_be(out + 1 + key->cid_len, seq, seq_len(key));
    if (length)
        put_be(out + len, body_len, 2);
    return length ? len + 2 : len;
}

static size_t seal_13(const struct kdtls_key *key, uint8_t type, const void *data, size_t len,
                      uint8_t *out)
{
    uint8_t inner[KDTLS_MAX_RECORD + 1024];
    size_t inner_len = len + 1, head;

    memcpy(inner, data, len);
    inner[len] = type;
    while (key->pad_to && inner_len % key->pad_to)
        inner[inner_len++] = 0;
    head = header_13(key, key->seq, inner_len + TAG_LEN, out);
    MUST(crypt_text(key, true, key->seq, out, head, inner, inner_len, out + head));
    mask(key, out + head, out);
    return head + inner_len + TAG_LEN;
}

static bool open_13(const struct kdtls_key *key, const uint8_t *in, size_t len, Record *record)
{
    uint8_t header[260], wanted[260];
    size_t head = header_13(key, 0, 0, wanted);

    if (len <= head + TAG_LEN)
        return false;
    memcpy(header, in, head);
    mask(key, in + head, header);
    for (record->seq = key->seq;; record->seq++) {
        header_13(key, record->seq, len - head, wanted);
        if (!memcmp(header, wanted, head))
            break;
        if (record->seq == key->seq + 255)
            return false;
    }
    if (!crypt_text(key, false, record->seq, header, head, in + head, len - head, record->data))
        return false;
    record->len = len - head - TAG_LEN - 1;
    for (record->padding = 0; record->len && !record->data[record->len]; record->len--)
        record->padding++;
    record->type = record->data[record->len];
    return true;
}

static size_t header_len_12(const struct kdtls_key *key)
{
    return key->iv_len == 4 ? 21 : 13;
}

static void aad_12(const uint8_t *header, size_t len, uint8_t *aad)
{
    memcpy(aad, header + 3, 8);
    memcpy(aad + 8, header, 3);
    put_be(aad + 11, len, 2);
}

static size_t seal_12(const struct kdtls_key *key, uint8_t type, const void *data, size_t len,
                      uint8_t *out)
{
    uint64_t counter = key->epoch << 48 | key->seq;
    size_t head = header_len_12(key);
    uint8_t aad[13];

    out[0] = type;
    put_be(out + 1, KDTLS_1_2, 2);
    put_be(out + 3, counter, 8);
    put_be(out + 11, head - 13 + len + TAG_LEN, 2);
    if (head > 13) {
        /* The sender may choose any explicit nonce, and OpenSSL's is not the record number. */
        counter = ~counter;
        put_be(out + 13, counter, 8);
    }
    aad_12(out, len, aad);
    MUST(crypt_text(key, true, counter, aad, 13, data, len, out + head));
    return head + len + TAG_LEN;
}

static bool open_12(const struct kdtls_key *key, const uint8_t *in, size_t len, Record *record)
{
    size_t head = header_len_12(key);
    uint64_t number = 0;
    uint8_t aad[13];

    if (len < head + TAG_LEN || (in[11] << 8 | in[12]) != len - 13 ||
        (head > 13 && memcmp(in + 3, in + 13, 8) != 0))
        return false;
    for (int i = 3; i < 11; i++)
        number = number << 8 | in[i];
    record->seq = number ^ key->epoch << 48;
    record->type = in[0];
    record->len = len - head - TAG_LEN;
    record->padding = 0;
    aad_12(in, record->len, aad);
    return record->seq >= key->seq &&
           crypt_text(key, false, number, aad, 13, in + head, len - head, record->data);
}

size_t wire_seal(const struct kdtls_key *key, uint8_t type, const void *data, size_t len,
                 uint8_t *out)
{
    return (key->version == KDTLS_1_3 ? seal_13 : seal_12)(key, type, data, len, out);
}

bool wire_open(const struct kdtls_key *key, const uint8_t *in, size_t len, Record *record)
{
    return (key->version == KDTLS_1_3 ? open_13 : open_12)(key, in, len, record);
}
