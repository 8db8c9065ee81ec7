// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A DTLS 1.3 handshake between two of our sessions, with the fuzzer as the network between them.
 *
 * Recorded datagrams would not get past the cookie, which is new each time. So an input is a
 * script: one byte for the mode, and then steps that pass, drop, alter or make up datagrams. The
 * network borrows the senders' keys, so its records are as authentic as a hostile peer's. When the
 * script ends, whatever is still under way is delivered.
 *
 * A step is a byte for the action, a byte for the end that sends, and the action's operands.
 */
#include "../unit/site.h"
#include "creds/private_key.h"
#include "fuzz.h"
#include "kdtls/uapi/kdtls.h"
#include "tls/dtls_engines.h"
#include "tls/handshake.h"
#include "tls/nss/engine.h"
#include "tls/nss/state.h"

#include <sys/socket.h>
#include <unistd.h>

#define IDENTITY "x509.truststore = ca\nx509.certificate = host\nx509.private_key = host\n"
#define MAX_STEPS 200
#define MAX_FLIGHTS 10
#define TAG_SIZE 16

typedef enum {
    ACTION_PASS,   /* Delivers the next record. */
    ACTION_FLIGHT, /* Delivers all records that wait, in one datagram. */
    ACTION_DROP,
    ACTION_REPEAT, /* Delivers the next record, and keeps it. */
    ACTION_DELAY,  /* Moves the next record behind the others. */
    ACTION_ALTER,  /* Operands: an offset, and a vector to XOR into the next record's plaintext. */
    ACTION_INJECT, /* Operand: a vector, which is sent as a datagram. */
    ACTION_SEAL,   /* Operands: an epoch, a sequence number, a count, and a vector to protect. */
    ACTION_WAIT,   /* Lets a retransmission timer run out. */
    N_ACTIONS
} Action;

typedef struct End {
    struct End *other;
    Session *session;
    Step step;
    TrafficKeys keys;
    int network_fd;
    GQueue sent;           /* Records, as GByteArray, that have not been delivered. */
    uint64_t data_records; /* How many numbers it has used in the application's epoch. */
} End;

static Context *context;
static PRIntervalTime now_ms;

/* This replaces NSPR's clock, so that NSS's timers run out only when the script says so. */
PRIntervalTime PR_IntervalNow(void)
{
    return now_ms;
}

static Secret *find_psk(void *owner, const char *identity, GError **error)
{
    if (g_str_equal(identity, "name"))
        return secret_new("a secret of thirty-two bytes....", 32);
    g_set_error(error, CAUSE_ERROR, CAUSE_PSK_UNKNOWN, "there is no such PSK");
    return NULL;
}

static Secret *sign(void *owner, IdentityRef identity, gnutls_sign_algorithm_t algorithm,
                    bool is_hash, const gnutls_datum_t *data, GError **error)
{
    const Secret *pkcs8 = ((const End *)owner)->session->identity->key;
    g_autoptr(EVP_PKEY) key = private_key_import(pkcs8->data, pkcs8->size, error);

    return private_key_sign(key, algorithm, is_hash, data, error);
}

static GByteArray *copy_of(Cursor bytes)
{
    return g_byte_array_append(g_byte_array_new(), bytes.data, (unsigned)bytes.size);
}

/* The keys that @end sends with in @epoch. They are empty if it has none yet. */
static const Protection *keys_of(const End *end, unsigned epoch)
{
    static const Protection none;
    const NssState *state = end->session->engine_state;

    return end->session->engine == &engine_nss ? &state->send[epoch % N_EPOCHS].protection : &none;
}

static void collect(End *end)
{
    static uint8_t room[UINT16_MAX];
    ssize_t size;

    while ((size = recv(end->network_fd, room, sizeof(room), MSG_DONTWAIT)) > 0) {
        Cursor datagram = { room, (size_t)size };
        Record record;
        Opened opened;

        while (record_take(&datagram, &record)) {
            g_queue_push_tail(&end->sent, copy_of(record.whole));
            if (record.epoch == EPOCH_DATA &&
                protection_open(keys_of(end, EPOCH_DATA), &record, &opened)) {
                g_assert(opened.sequence >= end->data_records);
                end->data_records = opened.sequence + 1;
            }
        }
        g_assert(datagram.size == 0);
    }
}

static void run(End *end)
{
    if (end->step != STEP_READ)
        return;
    end->step = handshake_step(end->session, &end->keys);
    g_assert((end->step == STEP_FAILED) == (end->session->error != NULL));
    collect(end);
}

static void deliver(End *from, const GByteArray *datagram)
{
    if (!datagram || from->other->step != STEP_READ)
        return;
    send(from->other->network_fd, datagram->data, datagram->len, MSG_DONTWAIT);
    run(from->other);
}

static void deliver_flight(End *from)
{
    g_autoptr(GByteArray) datagram = g_byte_array_new();

    while (from->sent.length > 0) {
        g_autoptr(GByteArray) record = g_queue_pop_head(&from->sent);

        g_byte_array_append(datagram, record->data, record->len);
    }
    if (datagram->len > 0)
        deliver(from, datagram);
}

/* @text is the content, its type and any padding. NULL if @from has no keys for @epoch. */
static GByteArray *seal(const End *from, unsigned epoch, uint16_t sequence, Cursor text)
{
    const Protection *keys = keys_of(from, epoch);
    unsigned size = (unsigned)text.size + TAG_SIZE;
    g_autofree uint8_t *sealed = g_malloc(size);
    g_autoptr(GByteArray) record = g_byte_array_new();
    uint8_t mask[2];

    record_append_number(record, 1, UNIFIED_FIXED | UNIFIED_LONG_SEQUENCE | UNIFIED_LENGTH | epoch);
    record_append_number(record, 2, sequence);
    record_append_number(record, 2, size);
    if (!keys->mask ||
        SSL_AeadEncrypt(keys->aead, sequence, record->data, record->len, text.data,
                        (unsigned)text.size, sealed, &size, size) != SECSuccess ||
        SSL_CreateMask(keys->mask, sealed, TAG_SIZE, mask, sizeof(mask)) != SECSuccess)
        return NULL;
    record->data[1] ^= mask[0];
    record->data[2] ^= mask[1];
    return g_byte_array_append(g_steal_pointer(&record), sealed, size);
}

static uint32_t take_number(Cursor *script, size_t width)
{
    uint32_t number;

    return cursor_number(script, width, &number) ? number : 0;
}

/* A vector that claims more than is left gets the rest. */
static Cursor take_vector(Cursor *script)
{
    size_t size = take_number(script, 2);
    Cursor bytes = { 0 };

    cursor_take(script, MIN(size, script->size), &bytes);
    return bytes;
}

static void xor_into(GByteArray *bytes, size_t offset, Cursor change)
{
    for (size_t i = 0; i < change.size; i++)
        bytes->data[(offset + i) % bytes->len] ^= change.data[i];
}

static void alter(End *from, Cursor *script)
{
    g_autoptr(GByteArray) bytes = g_queue_pop_head(&from->sent);
    g_autoptr(GByteArray) text = NULL;
    g_autoptr(GByteArray) sealed = NULL;
    size_t offset = take_number(script, 2);
    Cursor change = take_vector(script);
    Record record;
    Opened opened;

    if (!bytes || !record_take(&(Cursor){ bytes->data, bytes->len }, &record))
        return;
    if (!protection_open(keys_of(from, record.epoch), &record, &opened)) {
        xor_into(bytes, offset, change);
        deliver(from, bytes);
        return;
    }
    text = g_byte_array_append(copy_of(opened.content), &opened.type, 1);
    xor_into(text, offset, change);
    sealed = seal(from, record.epoch, (uint16_t)opened.sequence, (Cursor){ text->data, text->len });
    deliver(from, sealed);
}

/* Sends one datagram, with the same text under each of a run of sequence numbers. */
static void make_up(End *from, Cursor *script)
{
    unsigned epoch = EPOCH_HANDSHAKE + take_number(script, 1) % 2;
    uint32_t sequence = take_number(script, 2), count = take_number(script, 1);
    Cursor text = take_vector(script);
    g_autoptr(GByteArray) datagram = g_byte_array_new();

    for (uint32_t i = 0; i < count && datagram->len < RECORD_MAX_PAYLOAD; i++) {
        g_autoptr(GByteArray) record = seal(from, epoch, (uint16_t)(sequence + i), text);

        if (!record)
            return;
        g_byte_array_append(datagram, record->data, record->len);
    }
    deliver(from, datagram);
}

static void act(Action action, End *from, Cursor *script)
{
    g_autoptr(GByteArray) bytes = NULL;

    switch (action) {
    case ACTION_PASS:
    case ACTION_DROP:
        bytes = g_queue_pop_head(&from->sent);
        if (action == ACTION_PASS)
            deliver(from, bytes);
        break;
    case ACTION_FLIGHT:
        deliver_flight(from);
        break;
    case ACTION_REPEAT:
        deliver(from, g_queue_peek_head(&from->sent));
        break;
    case ACTION_DELAY:
        if (from->sent.length > 0)
            g_queue_push_tail(&from->sent, g_queue_pop_head(&from->sent));
        break;
    case ACTION_ALTER:
        alter(from, script);
        break;
    case ACTION_INJECT:
        bytes = copy_of(take_vector(script));
        deliver(from, bytes);
        break;
    case ACTION_SEAL:
        make_up(from, script);
        break;
    default:
        now_ms += 10000;
        run(from);
    }
}

static void open_end(End *end, End *other, Role role, Mode mode)
{
    static const SessionHooks hooks = { .find_psk = find_psk, .sign = sign };
    const HandshakeParams params = { role, mode, true, .peer_name = "host.test",
                                     .deadline_us = UINT64_MAX };
    int fds[2];

    g_assert_no_errno(socketpair(AF_UNIX, SOCK_DGRAM, 0, fds));
    *end = (End){ other, session_new(context, &params, fds[0], &hooks, end), STEP_READ,
                  .network_fd = fds[1] };
    if (mode == MODE_PSK && role == ROLE_CLIENT) {
        end->session->psk = find_psk(end, "name", NULL);
        g_strlcpy(end->session->outcome.identity, "name", PSK_IDENTITY_SIZE);
    }
    run(end);
}

static void free_record(void *record)
{
    g_byte_array_unref(record);
}

static void close_end(End *end)
{
    int fd = end->session->fd;

    session_free(end->session);
    g_queue_clear_full(&end->sent, free_record);
    close(fd);
    close(end->network_fd);
}

/* What kdtls relies on. */
static void check_keys(const End *end)
{
    const TrafficKeys *keys = &end->keys;
    uint64_t next;

    if (end->step != STEP_DONE || end->session->engine != &engine_nss)
        return;
    memcpy(&next, keys->send.sequence, sizeof(next));
    g_assert(GUINT64_FROM_BE(next) >= ((uint64_t)EPOCH_DATA << 48 | end->data_records));
    g_assert(keys->dtls.final_flight_size <= KDTLS_MAX_FINAL_FLIGHT);
    g_assert(keys->max_payload <= RECORD_MAX_PAYLOAD);
    if (end->other->step == STEP_DONE)
        g_assert(memcmp(keys->send.key, end->other->keys.receive.key, sizeof(keys->send.key)) == 0);
}

/* Returns whether both ends finished. */
static bool play(Cursor script)
{
    Mode mode = take_number(&script, 1) % N_MODES;
    End ends[N_ROLES];
    bool finished;

    for (Role role = 0; role < N_ROLES; role++)
        open_end(&ends[role], &ends[!role], role, mode);
    for (int i = 0; i < MAX_STEPS && script.size > 0; i++) {
        Action action = take_number(&script, 1) % N_ACTIONS;
        End *from = &ends[take_number(&script, 1) % N_ROLES];

        act(action, from, &script);
    }
    for (int i = 0; i < MAX_FLIGHTS; i++)
        deliver_flight(&ends[i % N_ROLES]);
    finished = ends[ROLE_CLIENT].step == STEP_DONE && ends[ROLE_SERVER].step == STEP_DONE;
    for (Role role = 0; role < N_ROLES; role++)
        check_keys(&ends[role]);
    for (Role role = 0; role < N_ROLES; role++)
        close_end(&ends[role]);
    return finished;
}

static void load_site(void)
{
    g_autofree char *home = g_get_current_dir();
    g_autoptr(GPtrArray) problems = problems_new();
    g_autoptr(Snapshot) snapshot = NULL;
    Issued *ca;

    site_enter();
    ca = site_issue((Wish){ "CN=CA", .ca = true });
    site_save("ca", ca, NULL);
    site_save("host", site_issue((Wish){ "CN=host", ca, .dns = "host.test" }), NULL);
    site_write("config", "[authenticate]\ntags_directory = .\n"
                         "[authenticate.client]\n" IDENTITY "[authenticate.server]\n" IDENTITY);
    snapshot = snapshot_load("config", NULL, LOAD_REQUESTED, problems);
    context = context_new(snapshot, NULL);
    site_leave();
    g_assert_no_errno(chdir(home));
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    load_site();
    dtls_prepare();
    /* If an undisturbed handshake failed, no input would reach its later flights. */
    for (Mode mode = 0; mode < N_MODES; mode++)
        g_assert_true(play((Cursor){ &(uint8_t){ mode }, 1 }));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    play((Cursor){ data, size });
    return 0;
}
