// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/connections/registry_format.h"

#include <string.h>

#define FRAME_BYTES 8

enum {
    RECORD_HANDSHAKE = 1,
    RECORD_CONNECTION
};

static uint64_t mix(uint64_t state, uint64_t word)
{
    state = (state ^ GUINT64_FROM_LE(word)) * 0x9e3779b97f4a7c15ULL;
    return state ^ state >> 29;
}

/*
 * It goes a word at a time. GLib's hashes would cost a handshake more than the rest of the
 * registry.
 */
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

#define FIRST_NAMED_FIELD (SESSION_SERIAL + 1)

static bool has_local_part(const HandshakeInfo *info)
{
    for (SessionField i = FIRST_NAMED_FIELD; i < N_SESSION_FIELDS; i++) {
        if (*info->text[i])
            return true;
    }
    return info->local_expires || info->local_kind || info->local_key || info->by_dane;
}

/* Writes the parts that follow the chain. Empty parts at the end are left out. */
static void put_later_fields(GString *out, const HandshakeInfo *info)
{
    const char *const *text = info->text;
    bool has_more = has_local_part(info);

    if (!has_more && !*text[SESSION_ISSUER] && !*text[SESSION_SERIAL])
        return;
    put_text(out, text[SESSION_ISSUER]);
    put_text(out, text[SESSION_SERIAL]);
    if (!has_more)
        return;
    put_number(out, 8, (uint64_t)info->local_expires);
    put_number(out, 1, info->local_kind);
    put_number(out, 4, info->local_key);
    put_number(out, 1, info->by_dane);
    for (SessionField i = FIRST_NAMED_FIELD; i < N_SESSION_FIELDS; i++) {
        if (!*text[i])
            continue;
        put_text(out, session_fields[i].name);
        put_text(out, text[i]);
    }
}

void format_write_info(GString *out, const HandshakeInfo *info)
{
    put_number(out, 1, info->role);
    put_number(out, 1, info->mode);
    put_number(out, 1, info->datagram);
    put_number(out, 8, (uint64_t)info->expires);
    put_text(out, info->peer_name);
    for (SessionField i = 0; i <= SESSION_TAGS; i++)
        put_text(out, info->text[i]);
    put_vector(out, 3, info->chain.data, info->chain.size);
    put_later_fields(out, info);
}

static bool read_named_fields(Cursor bytes, HandshakeInfo *info)
{
    const char *name, *value;

    while (bytes.size > 0) {
        if (!take_text(&bytes, &name) || !take_text(&bytes, &value))
            return false;
        for (SessionField i = FIRST_NAMED_FIELD; i < N_SESSION_FIELDS; i++) {
            if (g_str_equal(name, session_fields[i].name))
                info->text[i] = value;
        }
    }
    return true;
}

/* Earlier releases wrote fewer of these parts. */
static bool read_later_fields(Cursor bytes, HandshakeInfo *info)
{
    const char **text = info->text;
    uint32_t by_dane;
    uint64_t expires;

    for (SessionField i = SESSION_ISSUER; i < N_SESSION_FIELDS; i++)
        text[i] = "";
    if (bytes.size > 0 &&
        !(take_text(&bytes, &text[SESSION_ISSUER]) && take_text(&bytes, &text[SESSION_SERIAL])))
        return false;
    if (bytes.size == 0)
        return true;
    if (!take_wide(&bytes, &expires) || expires > INT64_MAX ||
        !cursor_number(&bytes, 1, &info->local_kind) ||
        !cursor_number(&bytes, 4, &info->local_key) || !cursor_number(&bytes, 1, &by_dane))
        return false;
    info->local_expires = (int64_t)expires;
    info->by_dane = by_dane != 0;
    return read_named_fields(bytes, info);
}

bool format_read_info(Cursor bytes, HandshakeInfo *info)
{
    uint32_t role, mode, datagram;
    uint64_t expires;

    if (!cursor_number(&bytes, 1, &role) || !cursor_number(&bytes, 1, &mode) ||
        !cursor_number(&bytes, 1, &datagram) || !take_wide(&bytes, &expires) || role >= N_ROLES ||
        mode >= N_MODES)
        return false;
    *info = (HandshakeInfo){ role, mode, datagram != 0, .expires = (int64_t)expires };
    if (!take_text(&bytes, &info->peer_name))
        return false;
    for (SessionField i = 0; i <= SESSION_TAGS; i++) {
        if (!take_text(&bytes, &info->text[i]))
            return false;
    }
    if (!cursor_vector(&bytes, 3, &info->chain) || info->chain.size > PACKED_CHAIN_MAX_BYTES)
        return false;
    return read_later_fields(bytes, info);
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

void format_add_handshake(GString *out, uint64_t id, Cursor info)
{
    size_t start = begin_record(out, RECORD_HANDSHAKE);

    put_number(out, 8, id);
    put_bytes(out, info.data, info.size);
    end_record(out, start);
}

void format_add_connection(GString *out, const ConnectionEnds *ends, uint64_t handshake)
{
    size_t start = begin_record(out, RECORD_CONNECTION);

    put_number(out, 8, ends->cookie);
    put_number(out, 8, ends->netns);
    put_number(out, 8, handshake);
    put_number(out, 8, (uint64_t)ends->since);
    put_address(out, &ends->peer);
    put_address(out, &ends->local);
    end_record(out, start);
}

static bool read_handshake(Cursor body, const FormatReader *reader, void *data)
{
    HandshakeInfo info;
    uint64_t id;

    if (!take_wide(&body, &id) || !format_read_info(body, &info))
        return false;
    reader->on_handshake(data, id, body);
    return true;
}

static bool read_connection(Cursor body, const FormatReader *reader, void *data)
{
    uint64_t handshake, since;
    ConnectionEnds ends;

    if (!take_wide(&body, &ends.cookie) || !take_wide(&body, &ends.netns) ||
        !take_wide(&body, &handshake) || !take_wide(&body, &since) || since > INT64_MAX ||
        !take_address(&body, &ends.peer) || !take_address(&body, &ends.local))
        return false;
    ends.since = (int64_t)since;
    reader->on_connection(data, &ends, handshake);
    return true;
}

static bool read_record(Cursor *file, const FormatReader *reader, void *data)
{
    uint32_t checksum, type;
    Cursor body;

    if (!cursor_number(file, 4, &checksum) || !cursor_vector(file, 4, &body) ||
        checksum != format_checksum(body, 0) || !cursor_number(&body, 1, &type))
        return false;
    if (type == RECORD_HANDSHAKE)
        return read_handshake(body, reader, data);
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
