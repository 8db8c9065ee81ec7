// SPDX-License-Identifier: GPL-2.0-or-later
/* DTLS records, the fragments in them, and the ClientHello of either transport. */
#include "fuzz.h"
#include "tls/wire/hello.h"
#include "tls/wire/record.h"

#include <string.h>

static void read_hello(Cursor body, bool datagram)
{
    Hello hello = { 0 };

    hello_parse_client(&hello, body, datagram);
    hello_parse_extensions(&hello, body);
    g_assert(!strpbrk(hello.server_name, "\n\033"));
    g_assert(hello_max_payload(&hello) <= RECORD_MAX_PAYLOAD);
    g_assert(!hello_offers_alpn(&hello, "sunrpc") || memmem(body.data, body.size, "sunrpc", 6));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Cursor datagram = { data, size };
    Reassembly message = { 0 };
    size_t taken = 0;
    Record record;

    read_hello(datagram, false);
    while (record_take(&datagram, &record)) {
        Fragment fragment;

        taken += record.whole.size;
        g_assert(record.body.size < record.whole.size && taken + datagram.size == size);
        g_assert(record.type == CONTENT_HIDDEN || record_sequence(&record) >> 48 == 0);
        while (fragment_take(&record.body, &fragment)) {
            if (reassembly_add(&message, &fragment))
                read_hello((Cursor){ message.data, message.size }, true);
        }
    }
    reassembly_clear(&message);
    return 0;
}
