/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Seeded mutation of real records. SEED in the environment picks another run; a failure repeats
 * with the same seed.
 */
#include "suites.h"

#define ROUNDS 60
#define BURST 20
#define MAX_LEN 900

static unsigned short state[3];

static void seed(uint16_t version, uint16_t cipher)
{
    const char *chosen = getenv("SEED");

    state[0] = chosen ? strtoul(chosen, NULL, 0) : 1;
    state[1] = version;
    state[2] = cipher;
}

static size_t below(size_t limit)
{
    return limit ? nrand48(state) % limit : 0;
}

/* Changes favour the start, where the headers are. */
static size_t mutate(uint8_t *data, size_t len)
{
    static const uint8_t edges[] = { 0, 1, 16, 17, 0x20, 0x3f, 0x40, 0x7f, 0xff };

    for (size_t n = 1 + below(3); n; n--) {
        size_t at = below(below(2) && len > 24 ? 24 : len), part = below(len - at + 1);

        switch (below(6)) {
        case 0:
            data[at] ^= 1 << below(8);
            break;
        case 1:
            data[at] = edges[below(sizeof(edges))];
            break;
        case 2:
            data[at] = below(256);
            break;
        case 3:
            len = at + part;
            break;
        case 4:
            memmove(data + at, data + at + part, len - at - part);
            len -= part;
            break;
        default:
            part = len + part > MAX_LEN ? 0 : part;
            memmove(data + len, data + at, part);
            len += part;
        }
    }
    return len;
}

static size_t content(uint64_t seq, char *text)
{
    return sprintf(text, "%lu%*s", (unsigned long)seq, (int)(seq * 7 % 90), "");
}

static size_t genuine_datagram(Link *link, uint8_t *datagram)
{
    size_t len = 0;
    char text[128];

    for (size_t n = 1 + below(3); n; n--, link->rx.seq++) {
        if (link->rx.version == KDTLS_1_3) {
            link->rx.flags = below(n == 1 ? 4 : 2);
            link->rx.pad_to = below(40);
        }
        len += wire_seal(&link->rx, DATA, text, content(link->rx.seq, text), datagram + len);
    }
    return len;
}

/* What survives mutation is a whole record; it must arrive unaltered, and once. */
static long drain(Link *link, bool *seen)
{
    char got[256], wanted[128];
    long count = 0;
    ssize_t len;

    peer_say(link, "");
    for (; (len = recv(link->fd, got, sizeof(got) - 1, 0)); count++) {
        uint64_t seq;

        MUST(len > 0);
        got[len] = 0;
        seq = strtoul(got, NULL, 10);
        MUST(seq < link->rx.seq && !seen[seq]);
        MUST(content(seq, wanted) == len && !strcmp(got, wanted));
        seen[seq] = true;
    }
    return count;
}

CASE(suite, from_the_network)
{
    static bool seen[4 * ROUNDS + 2];
    uint8_t genuine[MAX_LEN], datagram[MAX_LEN];
    Link *link = &self->link;
    long delivered = 0;

    seed(variant->version, variant->cipher);
    if (variant->version == KDTLS_1_3)
        link->rx.cid_len = variant->cipher % 2 * 9;
    link_start(link);
    for (int round = 0; round < ROUNDS; round++) {
        size_t len = genuine_datagram(link, genuine);

        for (int i = 0; i < BURST; i++) {
            memcpy(datagram, genuine, len);
            ASSERT_GE(send(link->peer, datagram, mutate(datagram, len), 0), 0);
        }
        ASSERT_EQ(len, send(link->peer, genuine, len, 0));
        delivered += drain(link, seen);
    }
    EXPECT_EQ(link->rx.seq - 1 - ROUNDS, delivered);
    EXPECT_GT(counter("DtlsDecryptError"), ROUNDS);
    EXPECT_GT(counter("DtlsRxMalformed"), ROUNDS);
    EXPECT_GT(counter("DtlsRxReplay"), ROUNDS);
}

/* The peer has the keys, so its mutated messages get past the cipher to the parsers behind it. */
CASE(suite, from_the_peer)
{
    static const struct {
        uint8_t type, len, data[40];
    } messages[] = {
        { HANDSHAKE, 13, { 24, 0, 0, 1, 0, 3, 0, 0, 0, 0, 0, 1, 1 } },
        { HANDSHAKE, 29, { 4, 0, 0, 4, [11] = 4, [16] = 24, 0, 0, 1, [27] = 1 } },
        { HANDSHAKE, 24, { 20, 0, 0, 12, [11] = 12 } },
        { ACK, 34, { 0, 32, [9] = 3, [17] = 1, [25] = 4 } },
    };
    Link *link = &self->link;
    uint8_t data[MAX_LEN];

    seed(variant->version, variant->cipher);
    link_start(link);
    for (int round = 0; round < 3 * ROUNDS; round++) {
        size_t which = below(ARRAY_SIZE(messages)), len = messages[which].len;

        memcpy(data, messages[which].data, len);
        peer_send(link, messages[which].type, data, mutate(data, len));
        ASSERT_TRUE(nothing_delivered(link));
        if (info(link->fd).rx_epoch > link->rx.epoch)
            wire_next_epoch(&link->rx);
    }
    EXPECT_GT(counter("DtlsRxUnexpected"), ROUNDS);
    EXPECT_EQ(0, rejected());
}

TEST_HARNESS_MAIN
