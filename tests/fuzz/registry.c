// SPDX-License-Identifier: GPL-2.0-or-later
/* The registry's file. The input is also tried as one record, to get past the checksum. */
#include "fuzz.h"
#include "supervisor/connections/registry_format.h"

#include <string.h>

static void on_handshake(void *data, uint64_t id, Cursor bytes)
{
    HandshakeInfo info;

    g_assert(format_read_info(bytes, &info));
    g_assert(info.role < N_ROLES && info.mode < N_MODES);
    for (SessionField text = 0; text < N_SESSION_FIELDS; text++)
        g_assert(strlen(info.text[text]) < bytes.size);
}

static void on_connection(void *data, const ConnectionEnds *ends, uint64_t handshake)
{
    g_assert(*address_text(&ends->peer).text);
}

static void read_file(const void *frame, size_t frame_size, const uint8_t *data, size_t size)
{
    static const FormatReader reader = { on_handshake, on_connection };
    g_autoptr(GString) file = g_string_new(FORMAT_HEADER);
    g_autoptr(GError) error = NULL;
    g_autofree uint8_t *exact = NULL;

    g_string_append_len(file, frame, (gssize)frame_size);
    g_string_append_len(file, (const char *)data, (gssize)size);
    exact = g_memdup2(file->str, file->len);
    g_assert(format_read((Cursor){ exact, file->len }, &reader, NULL, &error) == !error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint32_t frame[] = { g_htonl(format_checksum((Cursor){ data, size }, 0)),
                               g_htonl((uint32_t)size) };

    read_file(frame, 0, data, size);
    read_file(frame, sizeof(frame), data, size);
    return 0;
}
