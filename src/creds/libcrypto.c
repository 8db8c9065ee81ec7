// SPDX-License-Identifier: GPL-2.0-or-later
/* Starts libcrypto, and offers its DER routines for use with cursors. */
#include "creds/libcrypto.h"

#include "base/text.h"

#include <malloc.h>
#include <openssl/err.h>
#include <string.h>

static void *plain_malloc(size_t size, const char *file, int line)
{
    return malloc(size);
}

static void wiping_free(void *memory, const char *file, int line)
{
    if (memory)
        explicit_bzero(memory, malloc_usable_size(memory));
    free(memory);
}

static void *wiping_realloc(void *memory, size_t size, const char *file, int line)
{
    void *moved = malloc(size);

    if (moved && memory) {
        memcpy(moved, memory, MIN(size, malloc_usable_size(memory)));
        wiping_free(memory, file, line);
    }
    return moved;
}

void libcrypto_start(bool holds_keys)
{
    /* libcrypto wipes a key, but not every copy that it makes while it decodes one. */
    if (holds_keys && !CRYPTO_set_mem_functions(plain_malloc, wiping_realloc, wiping_free))
        g_error("libcrypto was used before it was started");
    if (!OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL))
        g_error("libcrypto does not start: %s", libcrypto_reason());
}

const char *libcrypto_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());

    ERR_clear_error();
    return reason ? reason : "malformed";
}

void libcrypto_assert(bool ok)
{
    if (!ok)
        g_error("libcrypto failed: %s", libcrypto_reason());
}

bool der_take(Cursor *der, uint8_t type, Cursor *whole, Cursor *content)
{
    const uint8_t *start = der->data;
    int tag, class;
    Cursor element;
    long size;

    if (der->size == 0 || *start != type)
        return false;
    /* Any other bit in the result stands for an error or an indefinite length. */
    if (ASN1_get_object(&start, &size, &tag, &class, (long)der->size) & ~V_ASN1_CONSTRUCTED)
        return false;
    if (!cursor_take(der, (size_t)(start - der->data + size), &element))
        return false;
    if (whole)
        *whole = element;
    if (content)
        *content = (Cursor){ start, (size_t)size };
    return true;
}

void der_append_header(GByteArray *out, uint8_t type, size_t size)
{
    uint8_t header[16], *end = header;

    ASN1_put_object(&end, (type & V_ASN1_CONSTRUCTED) != 0, (int)size, type & V_ASN1_PRIMITIVE_TAG,
                    type & V_ASN1_PRIVATE);
    g_byte_array_append(out, header, (unsigned)(end - header));
}

static void encoding_free(void *der)
{
    OPENSSL_free(der);
}

GBytes *der_encode(const void *object, const ASN1_ITEM *item)
{
    uint8_t *der = NULL;
    int size = ASN1_item_i2d(object, &der, item);

    return g_bytes_new_with_free_func(der, (size_t)MAX(size, 0), encoding_free, der);
}

char *sha256_hex(Cursor bytes)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];

    libcrypto_assert(SHA256(bytes.data, bytes.size, digest) != NULL);
    return text_hex(digest, sizeof(digest));
}

OidText oid_text(const ASN1_OBJECT *oid)
{
    OidText out = { "" };

    OBJ_obj2txt(out.text, sizeof(out.text), oid, true);
    return out;
}

Cursor cursor_of_bytes(GBytes *bytes)
{
    return (Cursor){ g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes) };
}
