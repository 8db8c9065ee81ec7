// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/connections/registry_format.h"

#include <string.h>

#define FRAME_BYTES 8

enum {
    RECORD_PARTY = 1,
    RECORD_CONNECTION
};

static uint64_t mix(uint64_t state, uint64_t word)
{
    state = (state ^ GUINT64_FROM_LE(word)) * 0x9e3779b97f4a7c15ULL;
    return state ^ state >> 29;
}

/* A word at a time: GLib's hashes would cost a handshake more than the rest of the registry. */
uint32_t format_checksum(Cursor bytes, uint64_t seed)
{
    uint64_t state = seed ^ ~(uint64_t)bytes.size, word;
    Cursor next;

    while (cursor_take(&bytes, sizeof(word), &next)) {
        memcpy(&word, next.data, sizeof(word));
        state = mix(state, word);
    }
    word = 0;
    if (bytes.size)
        memcpy(&word, bytes.data, bytes.size);
    return (uint32_t)(mix(mix(state, word), 0) >> 32);
}

static void put_bytes(GString *out, const void *data, size_t size)
{
    g_string_append_len(out, data, (gssize)size);
}

static void put_number(GString *out, size_t width, uint64_t number)
{
    uint64_t big = GUINT64_TO_BE(number);

    put_bytes(out, (const uint8_t *)&big + sizeof(big) - width, width);
}

static void put_vector(GString *out, size_t width, const void *data, size_t size)
{
    put_number(out, width, size);
    put_bytes(out, data, size);
}

static void put_address(GString *out, const Address *address)
{
    put_bytes(out, &address->ip, sizeof(address->ip));
    put_number(out, 2, address->port);
}

static bool take_wide(Cursor *in, uint64_t *number)
{
    uint32_t high, low;

    if (!cursor_number(in, 4, &high) || !cursor_number(in, 4, &low))
        return false;
    *number = (uint64_t)high << 32 | low;
    return true;
}

static bool take_address(Cursor *in, Address *address)
{
    uint32_t port;
    Cursor ip;

    if (!cursor_take(in, sizeof(address->ip), &ip) || !cursor_number(in, 2, &port))
        return false;
    memcpy(&address->ip, ip.data, ip.size);
    address->port = (uint16_t)port;
    return true;
}

static void put_text(GString *out, const char *text)
{
    put_vector(out, 2, text, strlen(text) + 1);
}

static bool take_text(Cursor *in, const char **text)
{
    Cursor bytes;

    if (!cursor_vector(in, 2, &bytes) || bytes.size == 0 || bytes.data[bytes.size - 1] != '\0')
        return false;
    *text = (const char *)bytes.data;
    return true;
}

/* Fields that 2.1.0 did not write follow in two groups. An empty group at the end is left out. */
static void put_later_fields(GString *out, const Description *description)
{
    const char *const *text = description->text;
    bool second = *text[PARTY_SERVER_NAME] || description->local_expires ||
                  description->local_kind || description->local_key || description->by_dane;

    if (!second && !*text[PARTY_ISSUER] && !*text[PARTY_SERIAL])
        return;
    put_text(out, text[PARTY_ISSUER]);
    put_text(out, text[PARTY_SERIAL]);
    if (!second)
        return;
    put_text(out, text[PARTY_SERVER_NAME]);
    put_number(out, 8, (uint64_t)description->local_expires);
    put_number(out, 1, description->local_kind);
    put_number(out, 4, description->local_key);
    put_number(out, 1, description->by_dane);
}

void format_describe(GString *out, const Description *description)
{
    put_number(out, 1, description->role);
    put_number(out, 1, description->mode);
    put_number(out, 1, description->datagram);
    put_number(out, 8, (uint64_t)description->expires);
    for (PartyText i = 0; i <= PARTY_TAGS; i++)
        put_text(out, description->text[i]);
    put_vector(out, 3, description->chain.data, description->chain.size);
    put_later_fields(out, description);
}

/* Earlier releases end a description sooner. */
static bool read_later_fields(Cursor bytes, Description *description)
{
    const char **text = description->text;
    uint32_t by_dane;
    uint64_t expires;

    text[PARTY_ISSUER] = text[PARTY_SERIAL] = text[PARTY_SERVER_NAME] = "";
    if (bytes.size > 0 &&
        !(take_text(&bytes, &text[PARTY_ISSUER]) && take_text(&bytes, &text[PARTY_SERIAL])))
        return false;
    if (bytes.size == 0)
        return true;
    if (!take_text(&bytes, &text[PARTY_SERVER_NAME]) || !take_wide(&bytes, &expires) ||
        expires > INT64_MAX || !cursor_number(&bytes, 1, &description->local_kind) ||
        !cursor_number(&bytes, 4, &description->local_key) || !cursor_number(&bytes, 1, &by_dane))
        return false;
    description->local_expires = (int64_t)expires;
    description->by_dane = by_dane != 0;
    return true;
}

bool format_read_description(Cursor bytes, Description *description)
{
    uint32_t role, mode, datagram;
    uint64_t expires;

    if (!cursor_number(&bytes, 1, &role) || !cursor_number(&bytes, 1, &mode) ||
        !cursor_number(&bytes, 1, &datagram) || !take_wide(&bytes, &expires) || role >= N_ROLES ||
        mode >= N_MODES)
        return false;
    *description = (Description){ role, mode, datagram != 0, .expires = (int64_t)expires };
    for (PartyText i = 0; i <= PARTY_TAGS; i++) {
        if (!take_text(&bytes, &description->text[i]))
            return false;
    }
    if (!cursor_vector(&bytes, 3, &description->chain) ||
        description->chain.size > PACKED_CHAIN_MAX_BYTES)
        return false;
    return read_later_fields(bytes, description);
}

/* Returns where the record starts. */
static size_t begin_record(GString *out, uint8_t type)
{
    size_t start = out->len;

    put_number(out, FRAME_BYTES, 0);
    put_number(out, 1, type);
    return start;
}

static void end_record(GString *out, size_t start)
{
    Cursor body = { (uint8_t *)out->str + start + FRAME_BYTES, out->len - start - FRAME_BYTES };
    uint32_t frame[] = { htonl(format_checksum(body, 0)), htonl((uint32_t)body.size) };

    memcpy(out->str + start, frame, sizeof(frame));
}

void format_add_party(GString *out, uint64_t id, Cursor description)
{
    size_t start = begin_record(out, RECORD_PARTY);

    put_number(out, 8, id);
    put_bytes(out, description.data, description.size);
    end_record(out, start);
}

void format_add_connection(GString *out, const Link *link, uint64_t party)
{
    size_t start = begin_record(out, RECORD_CONNECTION);

    put_number(out, 8, link->cookie);
    put_number(out, 8, link->netns);
    put_number(out, 8, party);
    put_number(out, 8, (uint64_t)link->since);
    put_address(out, &link->peer);
    put_address(out, &link->local);
    end_record(out, start);
}

static bool read_party(Cursor body, const FormatReader *reader, void *data)
{
    Description description;
    uint64_t id;

    if (!take_wide(&body, &id) || !format_read_description(body, &description))
        return false;
    reader->on_party(data, id, body);
    return true;
}

static bool read_connection(Cursor body, const FormatReader *reader, void *data)
{
    uint64_t party, since;
    Link link;

    if (!take_wide(&body, &link.cookie) || !take_wide(&body, &link.netns) ||
        !take_wide(&body, &party) || !take_wide(&body, &since) || since > INT64_MAX ||
        !take_address(&body, &link.peer) || !take_address(&body, &link.local))
        return false;
    link.since = (int64_t)since;
    reader->on_connection(data, &link, party);
    return true;
}

static bool read_record(Cursor *file, const FormatReader *reader, void *data)
{
    uint32_t checksum, type;
    Cursor body;

    if (!cursor_number(file, 4, &checksum) || !cursor_vector(file, 4, &body) ||
        checksum != format_checksum(body, 0) || !cursor_number(&body, 1, &type))
        return false;
    if (type == RECORD_PARTY)
        return read_party(body, reader, data);
    return type != RECORD_CONNECTION || read_connection(body, reader, data);
}

bool format_read(Cursor file, const FormatReader *reader, void *data, GError **error)
{
    Cursor header;

    if (!cursor_take(&file, strlen(FORMAT_HEADER), &header) ||
        memcmp(header.data, FORMAT_HEADER, header.size) != 0)
        return fail(error, CAUSE_UNSUPPORTED, "it is not in a format that this version reads");
    while (file.size > 0) {
        size_t left = file.size;

        if (!read_record(&file, reader, data))
            return fail(error, CAUSE_INTERNAL, "its last %zu bytes are damaged", left);
    }
    return true;
}
