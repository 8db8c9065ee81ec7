// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the extensions of a ClientHello or of EncryptedExtensions. */
#include "tls/wire/hello.h"

#include "base/text.h"
#include "tls/wire/protocol.h"

#include <string.h>

#define EXTENSION_SERVER_NAME 0
#define EXTENSION_MAX_FRAGMENT_LENGTH 1
#define EXTENSION_ALPN 16
#define EXTENSION_RECORD_SIZE_LIMIT 28
#define EXTENSION_PRE_SHARED_KEY 41
#define EXTENSION_SUPPORTED_VERSIONS 43

#define RECORD_MIN_LIMIT 64 /* RFC 8449, section 4 */

static void parse_server_name(Hello *hello, Cursor data)
{
    Cursor list, name;
    uint32_t type;

    if (cursor_vector(&data, 2, &list) && cursor_number(&list, 1, &type) && type == 0 &&
        cursor_vector(&list, 2, &name)) {
        g_autofree char *text =
            text_escape((const char *)name.data, MIN(name.size, PEER_NAME_SIZE));

        TEXT_SET(hello->server_name, text);
    }
}

static void parse_versions(Hello *hello, Cursor data)
{
    uint32_t version;
    Cursor list;

    if (!cursor_vector(&data, 1, &list))
        return;
    while (cursor_number(&list, 2, &version)) {
        hello->offers_tls13 |= version == VERSION_TLS13 || version == VERSION_DTLS13;
        hello->offers_dtls12 |= version == VERSION_DTLS12;
    }
}

static void parse_psk(Hello *hello, Cursor data)
{
    Cursor identities, binders, binder;

    hello->offers_psk = true;
    hello->psk_extension = data;
    if (cursor_vector(&data, 2, &identities) &&
        cursor_vector(&identities, 2, &hello->psk_identity) && cursor_vector(&data, 2, &binders) &&
        cursor_vector(&binders, 1, &binder))
        hello->psk_binder_size = binder.size;
}

static void parse_extension(Hello *hello, uint32_t type, Cursor data)
{
    uint32_t value;

    switch (type) {
    case EXTENSION_SERVER_NAME:
        parse_server_name(hello, data);
        break;
    case EXTENSION_MAX_FRAGMENT_LENGTH:
        if (cursor_number(&data, 1, &value) && value >= 1 && value <= 4)
            hello->max_fragment = (uint16_t)(256U << value);
        break;
    case EXTENSION_RECORD_SIZE_LIMIT:
        if (cursor_number(&data, 2, &value) && value >= RECORD_MIN_LIMIT)
            hello->record_size_limit = (uint16_t)value;
        break;
    case EXTENSION_PRE_SHARED_KEY:
        parse_psk(hello, data);
        break;
    case EXTENSION_ALPN:
        cursor_vector(&data, 2, &hello->alpn_list);
        break;
    case EXTENSION_TICKET_REQUEST:
        hello->requests_tickets = true;
        break;
    case EXTENSION_NO_PADDING:
        hello->never_pads = data.size == strlen(NO_PADDING_BODY) &&
                            memcmp(data.data, NO_PADDING_BODY, data.size) == 0;
        break;
    case EXTENSION_SUPPORTED_VERSIONS:
        parse_versions(hello, data);
        break;
    default:
        break;
    }
}

void hello_parse_extensions(Hello *hello, Cursor body)
{
    Cursor list, data;
    uint32_t type;

    if (!cursor_vector(&body, 2, &list))
        return;
    while (cursor_number(&list, 2, &type) && cursor_vector(&list, 2, &data))
        parse_extension(hello, type, data);
}

void hello_parse_client(Hello *hello, Cursor body, bool datagram)
{
    Cursor skipped;

    if (cursor_take(&body, 2 + RANDOM_SIZE, &skipped) &&    /* version, random */
        cursor_vector(&body, 1, &skipped) &&                /* session ID */
        (!datagram || cursor_vector(&body, 1, &skipped)) && /* cookie */
        cursor_vector(&body, 2, &skipped) &&                /* cipher suites */
        cursor_vector(&body, 1, &skipped))                  /* compression */
        hello_parse_extensions(hello, body);
}

bool hello_offers_alpn(const Hello *hello, const char *protocol)
{
    Cursor list = hello->alpn_list, name;

    while (cursor_vector(&list, 1, &name)) {
        if (name.size == strlen(protocol) && memcmp(name.data, protocol, name.size) == 0)
            return true;
    }
    return false;
}

uint16_t hello_max_payload(const Hello *hello)
{
    /* RFC 8449, sections 4 and 5: its limit counts the content type, and overrides the other. */
    if (hello->record_size_limit)
        return hello->record_size_limit > RECORD_MAX_PAYLOAD ? 0 : hello->record_size_limit - 1;
    return hello->max_fragment;
}
