/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The record layer: sizes, framing, forgeries and replays. */
#include <netinet/udp.h>

#include "suites.h"

#define WINDOW 1984 /* the replay window, in records */

LINK_FIXTURE(v13, KDTLS_1_3)

static uint8_t text[KDTLS_MAX_RECORD + 1], buffer[MAX_DATAGRAM];

/* Whether a record of this size gets through in each direction. */
static bool carries(Link *link, size_t len)
{
    const Record *record;

    for (size_t i = 0; i < len; i++)
        text[i] = (i + len) % 251;
    MUST(send(link->fd, text, len, 0) == len);
    record = peer_recv(link);
    MUST(record->type == DATA && record->len == len && !memcmp(record->data, text, len));
    peer_send(link, DATA, text, len);
    return recv(link->fd, buffer, sizeof(buffer), 0) == len && !memcmp(buffer, text, len);
}

/* Seals the peer's next record at `at` in the buffer. Returns where it ends. */
static size_t append(Link *link, size_t at, const char *content)
{
    at += wire_seal(&link->rx, DATA, content, strlen(content), buffer + at);
    link->rx.seq++;
    return at;
}

CASE(suite, sizes)
{
    static const size_t sizes[] = {
        0, 1, 15, 16, 17, 255, 256, 1200, 2048, 4096, KDTLS_MAX_RECORD
    };
    Link *link = &self->link;

    link_start(link);
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
        ASSERT_TRUE(carries(link, sizes[i]));
    EXPECT_EQ(ARRAY_SIZE(sizes), counter("DtlsTxRecords"));
    EXPECT_EQ(ARRAY_SIZE(sizes), counter("DtlsRxRecords"));

    EXPECT_EQ(EMSGSIZE, ERRNO_OF(send(link->fd, text, sizeof(text), 0)));
    peer_send(link, DATA, text, sizeof(text));
    EXPECT_TRUE(nothing_delivered(link) && nothing_sent(link));
    EXPECT_EQ(1, counter("DtlsRxMalformed"));
}

CASE(suite, altered_or_cut)
{
    Link *link = &self->link;
    size_t len;

    link_start(link);
    len = append(link, 0, "genuine");
    for (size_t bit = 0; bit < 8 * len; bit++) {
        buffer[bit / 8] ^= 1 << bit % 8;
        ASSERT_EQ(len, send(link->peer, buffer, len, 0));
        buffer[bit / 8] ^= 1 << bit % 8;
        if (bit < len)
            ASSERT_EQ(bit, send(link->peer, buffer, bit, 0));
        if (bit % 16 == 0)
            ASSERT_TRUE(nothing_delivered(link));
    }
    ASSERT_TRUE(nothing_delivered(link));
    EXPECT_GE(rejected(), 9 * len);
    EXPECT_GE(counter("DtlsDecryptError"), 8 * 16);

    /* None of that has used up the record's number. */
    ASSERT_EQ(len, send(link->peer, buffer, len, 0));
    EXPECT_TRUE(hears(link->fd, "genuine", 0));
    EXPECT_TRUE(nothing_sent(link));
}

CASE(suite, several_in_a_datagram)
{
    static const uint8_t plaintext_alert[] = { ALERT, 0xfe, 0xfd, [12] = 2, 2, 40 };
    Link *link = &self->link;
    size_t len;

    link_start(link);
    len = append(link, 0, "one");

    memcpy(buffer + len, plaintext_alert, sizeof(plaintext_alert));
    len = append(link, len + sizeof(plaintext_alert), "two");
    len = append(link, len, "cut short") - 1;
    ASSERT_EQ(len, send(link->peer, buffer, len, 0));

    EXPECT_TRUE(hears(link->fd, "one", 0));
    EXPECT_TRUE(hears(link->fd, "two", 0));
    EXPECT_TRUE(nothing_delivered(link));
    EXPECT_EQ(1, counter("DtlsRxPlaintext"));
    EXPECT_EQ(1, counter("DtlsRxMalformed"));
}

CASE(suite, a_forgery_ends_its_datagram)
{
    Link *link = &self->link;
    size_t len;

    link_start(link);
    len = append(link, 0, "before");
    for (int i = 0; i < 70; i++) {
        len = append(link, len, "forged");
        buffer[len - 1] ^= 1;
    }
    ASSERT_EQ(len, send(link->peer, buffer, len, 0));
    EXPECT_TRUE(hears(link->fd, "before", 0) && nothing_delivered(link));
    EXPECT_EQ(1, counter("DtlsDecryptError"));
}

CASE(suite, replay_window)
{
    Link *link = &self->link;

    link->rx.seq = 10;
    link_start(link);
    peer_send_numbered(link, 9, "consumed by the library");
    peer_send_numbered(link, 10, "first");
    peer_send_numbered(link, 10, "first");
    peer_send_numbered(link, 5000, "far ahead");
    peer_send_numbered(link, 5000 - WINDOW, "too old");
    peer_send_numbered(link, 5001 - WINDOW, "oldest");
    peer_send_numbered(link, 5001 - WINDOW, "oldest");
    EXPECT_TRUE(hears(link->fd, "first", 0));
    EXPECT_TRUE(hears(link->fd, "far ahead", 0));
    EXPECT_TRUE(hears(link->fd, "oldest", 0));
    EXPECT_TRUE(nothing_delivered(link));
    EXPECT_EQ(4, counter("DtlsRxReplay"));
}

CASE(suite, strange_types_and_epochs)
{
    Link *link = &self->link;

    link_start(link);
    peer_send(link, HEARTBEAT, "x", 1);
    peer_send(link, CHANGE_CIPHER_SPEC, "\1", 1);
    peer_send(link, HANDSHAKE, "\1", 1);
    link->rx.epoch++;
    peer_say(link, "from the future");
    link->rx.epoch--;
    EXPECT_TRUE(nothing_delivered(link) && nothing_sent(link));
    EXPECT_EQ(3, counter("DtlsRxUnexpected"));
    EXPECT_EQ(1, counter("DtlsRxNoKey"));
}

CASE(suite, ip_fragments)
{
    Link *link = &self->link;

    set_mtu(1280);
    link_start(link);
    memset(text, 'f', 9000);
    peer_send(link, DATA, text, 9000);
    ASSERT_EQ(9000, recv(link->fd, buffer, sizeof(buffer), 0));
    EXPECT_EQ(0, memcmp(buffer, text, 9000));
}

/* A random walk over several turns of the ring, against a plain table of what was seen. */
CASE(v13, replay_model)
{
    static bool seen[1 << 18];
    unsigned short seed[3] = { 1 };
    Link *link = &self->link;
    long top = 3000;
    char number[24];

    link_start(link);
    for (int i = 0; i < 1500; i++) {
        static const int reach[] = { 3, 70, WINDOW + 100 };
        long step = nrand48(seed) % reach[i % 3];
        long seq = i && nrand48(seed) % 8 ? top - step : top + step;

        sprintf(number, "%ld", seq);
        peer_send_numbered(link, seq, number);
        if (!seen[seq] && top - seq < WINDOW)
            ASSERT_TRUE(hears(link->fd, number, 0));
        seen[seq] = true;
        top = seq > top ? seq : top;
    }
    EXPECT_TRUE(nothing_delivered(link));
    EXPECT_GT(counter("DtlsRxReplay"), 100);
}

CASE(v13, header_forms)
{
    static const uint8_t cid_lens[] = { 0, 1, 20, 255 };

    for (int form = 0; form < 16; form++) {
        Link link;

        link_open(&link, "::1", KDTLS_1_3, KDTLS_AES_128_GCM + form / 4);
        link.tx.flags = link.rx.flags = form % 4;
        link.tx.cid_len = cid_lens[form / 4];
        link.rx.cid_len = cid_lens[3 - form / 4];
        memset(link.tx.cid, 't', link.tx.cid_len);
        memset(link.rx.cid, 'r', link.rx.cid_len);
        /* Both sizes of sequence number wrap here. */
        link.tx.seq = link.rx.seq = 0xfffe;
        link_start(&link);
        for (int i = 0; i < 4; i++)
            ASSERT_TRUE(carries(&link, 500 * i));
        link_close(&link);
    }
}

CASE(v13, forms_mix_in_a_datagram)
{
    Link *link = &self->link;
    size_t len;

    link_start(link);
    len = append(link, 0, "long");
    link->rx.flags = KDTLS_KEY_SHORT_SEQ;
    len = append(link, len, "short");
    link->rx.flags |= KDTLS_KEY_NO_LENGTH;
    len = append(link, len, "last");
    ASSERT_EQ(len, send(link->peer, buffer, len, 0));
    EXPECT_TRUE(hears(link->fd, "long", 0) && hears(link->fd, "short", 0) &&
                hears(link->fd, "last", 0));
}

CASE(v13, connection_id)
{
    Link *link = &self->link;
    size_t len;

    link->rx.cid_len = 4;
    link_start(link);
    link->rx.cid[3] = 1;
    peer_say(link, "another ID");
    link->rx.cid[3] = 0;
    len = append(link, 0, "with the ID");
    link->rx.cid_len = 0;
    peer_say(link, "no ID in the datagram");
    len = append(link, len, "behind the ID");
    ASSERT_EQ(len, send(link->peer, buffer, len, 0));
    EXPECT_TRUE(hears(link->fd, "with the ID", 0));
    EXPECT_TRUE(hears(link->fd, "behind the ID", 0));
    EXPECT_EQ(2, counter("DtlsRxMalformed"));
}

CASE(v13, padding)
{
    Link *link = &self->link;

    set_mtu(1500);
    link->tx.pad_to = link->rx.pad_to = 512;
    link_start(link);
    ASSERT_TRUE(say(link->fd, "abc"));
    EXPECT_EQ(512 - 4, peer_recv(link)->padding);
    ASSERT_EQ(1400, send(link->fd, text, 1400, 0));
    EXPECT_EQ(max_payload(link->fd) - 1400, peer_recv(link)->padding);

    peer_send(link, 0, "", 0); /* all padding, and so without a type */
    peer_send(link, DATA, "\0\0\0", 3);
    EXPECT_EQ(3, recv(link->fd, buffer, sizeof(buffer), 0));
    EXPECT_EQ(1, counter("DtlsRxUnexpected"));
}

CASE(v13, recovers_from_a_long_outage)
{
    Link *link = &self->link;

    link_start(link);
    link->rx.seq += 3 * 65536;
    peer_say(link, "lost");
    peer_say(link, "lost");
    EXPECT_TRUE(nothing_delivered(link));
    EXPECT_TRUE(nothing_delivered(link));
    EXPECT_EQ(2, counter("DtlsDecryptError"));
}

CASE(v13, segmented_by_the_sender)
{
    Link *link = &self->link;
    size_t len;

    link_start(link);
    len = append(link, 0, "one");
    ASSERT_EQ(0, set_int(link->peer, SOL_UDP, UDP_SEGMENT, len));
    len = append(link, len, "two");
    ASSERT_EQ(len, send(link->peer, buffer, len, 0));
    EXPECT_TRUE(hears(link->fd, "one", 0) && hears(link->fd, "two", 0));
}

TEST_HARNESS_MAIN
