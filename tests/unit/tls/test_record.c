// SPDX-License-Identifier: GPL-2.0-or-later
/* DTLS records, fragments and their reassembly. */
#include "tls/wire/record.h"

#include <string.h>

#define BYTES(text) ((Cursor){ (const uint8_t *)(text), sizeof(text) - 1 })

static void test_datagram(void)
{
    Cursor datagram = BYTES("\x16\xfe\xfd\0\1\0\0\0\0\1\2\0\2ab"
                            "\x2e\7\7\0\1x"
                            "\x23\7rest");
    Record record;

    g_assert_true(record_take(&datagram, &record));
    g_assert_cmpuint(record.type, ==, CONTENT_HANDSHAKE);
    g_assert_cmpuint(record.epoch, ==, 1);
    g_assert_cmpuint(record_sequence(&record), ==, 0x102);
    g_assert_true(record_take(&datagram, &record));
    g_assert_cmpuint(record.epoch, ==, EPOCH_HANDSHAKE);
    g_assert_cmpmem(record.body.data, record.body.size, "x", 1);
    g_assert_true(record_take(&datagram, &record));
    g_assert_cmpuint(record.epoch, ==, EPOCH_DATA);
    g_assert_cmpmem(record.body.data, record.body.size, "rest", 4);
    g_assert_false(record_take(&datagram, &record));
}

static void test_malformed(void)
{
    Cursor cases[] = {
        BYTES("\x16\xfe\xfd\0\0\0\0\0\0\0\0\0\3xy"), /* cut short */
        BYTES("\x16\3\3\0\0\0\0\0\0\0\0\0\2xy"),     /* TLS */
        BYTES("\x3e\7\7\0\1x"),                      /* a Connection ID */
    };
    Cursor beyond = BYTES("\1\0\0\4\0\0\0\0\3\0\0\2xy");
    Fragment fragment;
    Record record;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        g_assert_false(record_take(&cases[i], &record));
    g_assert_false(fragment_take(&beyond, &fragment));
}

static bool add(Reassembly *message, uint32_t message_seq, uint32_t offset, Cursor data)
{
    return reassembly_add(message, &(Fragment){ 1, 6, message_seq, offset, data });
}

static void test_reassembly(void)
{
    Reassembly message = { 0 };

    g_assert_false(add(&message, 0, 0, BYTES("stale")));
    g_assert_false(add(&message, 1, 3, BYTES("456")));
    g_assert_false(add(&message, 1, 3, BYTES("456")));
    g_assert_false(add(&message, 1, 0, BYTES("1")));
    g_assert_true(add(&message, 1, 1, BYTES("2345")));
    g_assert_cmpmem(message.data, message.size, "123456", 6);
    g_assert_false(add(&message, 1, 0, BYTES("1")));
    reassembly_clear(&message);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/record/datagram", test_datagram);
    g_test_add_func("/record/malformed", test_malformed);
    g_test_add_func("/record/reassembly", test_reassembly);
    return g_test_run();
}
