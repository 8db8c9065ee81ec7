/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Known answers: in either role, the module reads and writes the very bytes of captures.h. */
#include <gnutls/gnutls.h>

#include "fixture.h"

typedef struct {
    const char *secret, *iv, *cid;
    uint64_t seq;
} Sender;

FIXTURE(known)
{
    Link link;
    struct kdtls_key client, server;
};

FIXTURE_VARIANT(known)
{
    uint16_t version, cipher, message_seq;
    int request_peer;
    Sender client, server;
    const char *first, *second, *key_update, *ack, *third;
};

#include "captures.h"

static size_t unhex(const char *hex, uint8_t *out, size_t size)
{
    MUST(!gnutls_hex2bin(hex, strlen(hex), out, &size));
    return size;
}

static void load(struct kdtls_key *key, const Sender *sender)
{
    key->seq = sender->seq;
    key->secret_len = unhex(sender->secret, key->secret, sizeof(key->secret));
    if (sender->iv)
        key->iv_len = unhex(sender->iv, key->iv, sizeof(key->iv));
    if (sender->cid) {
        key->cid_len = strlen(sender->cid);
        memcpy(key->cid, sender->cid, key->cid_len);
    }
}

static void play(const Link *link, const char *hex)
{
    uint8_t datagram[256];

    MUST(send(link->peer, datagram, unhex(hex, datagram, sizeof(datagram)), 0) > 0);
}

static bool sent(const Link *link, const char *hex)
{
    uint8_t wanted[256], got[256];
    size_t len = unhex(hex, wanted, sizeof(wanted));

    return recv(link->peer, got, sizeof(got), 0) == len && !memcmp(got, wanted, len);
}

FIXTURE_SETUP(known)
{
    isolate();
    link_open(&self->link, "127.0.0.1", variant->version, variant->cipher);
    self->client = self->server = self->link.tx;
    load(&self->client, &variant->client);
    load(&self->server, &variant->server);
    self->client.message_seq = variant->message_seq;
    ASSERT_EQ(0, attach(self->link.fd));
}

FIXTURE_TEARDOWN(known)
{
    link_close(&self->link);
}

CASE(known, as_server)
{
    Link *link = &self->link;

    set_keys(link->fd, &self->server, &self->client);
    play(link, variant->first);
    play(link, variant->second);
    ASSERT_TRUE(hears(link->fd, FIRST, 0));
    ASSERT_TRUE(hears(link->fd, SECOND, 0));
    if (variant->key_update) {
        play(link, variant->key_update);
        ASSERT_TRUE(sent(link, variant->ack));
        play(link, variant->third);
        ASSERT_TRUE(hears(link->fd, THIRD, 0));
    }
}

CASE(known, as_client)
{
    Link *link = &self->link;

    set_keys(link->fd, &self->client, &self->server);
    ASSERT_TRUE(say(link->fd, FIRST) && sent(link, variant->first));
    ASSERT_TRUE(say(link->fd, SECOND) && sent(link, variant->second));
    if (variant->key_update) {
        ASSERT_EQ(0, update_keys(link->fd, variant->request_peer));
        ASSERT_TRUE(sent(link, variant->key_update));
        play(link, variant->ack);
        WAIT_FOR(info(link->fd).tx_epoch == 4);
        /* On a slow machine the KeyUpdate has been resent meanwhile. */
        for (long n = counter("DtlsTxRekeyResent"); n; n--)
            ASSERT_EQ(0, recv(link->peer, NULL, 0, 0));
        ASSERT_TRUE(say(link->fd, THIRD) && sent(link, variant->third));
    }
}

TEST_HARNESS_MAIN
