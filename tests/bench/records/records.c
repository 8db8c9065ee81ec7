/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The cost of a record, sender plus receiver, over loopback in one thread. Under QEMU's
 * "-icount shift=0" a nanosecond is an instruction. docs/performance.md gives the method.
 */
#include <fcntl.h>
#include <gnutls/dtls.h>
#include <gnutls/gnutls.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>

#include "link.h"

#define ROUNDS 5
#define BURSTS 25
#define BURST 40 /* records; a burst of the largest fits a default socket buffer */
#define LARGE 1200

typedef struct {
    Link link;
    gnutls_session_t sessions[2];
    int file;
    size_t size;
} Bench;

typedef void Burst(Bench *bench);

static char out[BURST * LARGE], in[BURST * LARGE];

/* The datagrams of the GnuTLS program that batches. */
static struct {
    char data[BURST * (LARGE + 64)];
    size_t len, at;
    int size;
} outgoing, incoming;

static void receive(Bench *bench)
{
    MUST(recv(bench->link.peer, in, sizeof(in), 0) == bench->size);
}

static void by_send(Bench *bench)
{
    for (int i = 0; i < BURST; i++) {
        MUST(send(bench->link.fd, out, bench->size, 0) == bench->size);
        receive(bench);
    }
}

static void by_gnutls(Bench *bench)
{
    for (int i = 0; i < BURST; i++) {
        MUST(gnutls_record_send(bench->sessions[0], out, bench->size) == bench->size);
        MUST(gnutls_record_recv(bench->sessions[1], in, sizeof(in)) == bench->size);
    }
}

static void by_batch(Bench *bench)
{
    size_t len = BURST * bench->size;
    int size;

    MUST(send_segments(bench->link.fd, out, len, bench->size) == len);
    for (ssize_t got = 0; len > 0; len -= got) {
        got = recv_segments(bench->link.peer, in, sizeof(in), &size);
        MUST(got > 0 && got % bench->size == 0);
    }
}

static ssize_t push_to_batch(void *bench, const void *data, size_t len)
{
    memcpy(outgoing.data + outgoing.len, data, len);
    outgoing.len += len;
    outgoing.size = len;
    return len;
}

static ssize_t pull_from_batch(void *bench, void *data, size_t room)
{
    memcpy(data, incoming.data + incoming.at, incoming.size);
    incoming.at += incoming.size;
    return incoming.size;
}

static int can_pull(void *bench, unsigned timeout_ms)
{
    return incoming.at < incoming.len;
}

static void by_gnutls_batch(Bench *bench)
{
    outgoing.len = incoming.at = 0;
    for (size_t i = 0; i < BURST; i++)
        MUST(gnutls_record_send(bench->sessions[0], out + i * bench->size, bench->size) ==
             bench->size);
    MUST(send_segments(bench->link.fd, outgoing.data, outgoing.len, outgoing.size) == outgoing.len);
    incoming.len =
        recv_segments(bench->link.peer, incoming.data, sizeof(incoming.data), &incoming.size);
    MUST(incoming.len == outgoing.len);
    for (size_t i = 0; i < BURST; i++)
        MUST(gnutls_record_recv(bench->sessions[1], in + i * bench->size, bench->size) ==
             bench->size);
}

static void by_read_and_send(Bench *bench)
{
    MUST(pread(bench->file, out, sizeof(out), 0) == sizeof(out));
    for (size_t i = 0; i < BURST; i++)
        MUST(send(bench->link.fd, out + i * LARGE, LARGE, 0) == LARGE);
    for (int i = 0; i < BURST; i++)
        receive(bench);
}

static void by_sendfile(Bench *bench)
{
    MUST(sendfile(bench->link.fd, bench->file, &(off_t){ 0 }, sizeof(out)) == sizeof(out));
    for (int i = 0; i < BURST; i++)
        receive(bench);
}

static double now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

/* The cheapest round, as other tasks only ever add to one. */
static double measure(Bench *bench, Burst *burst, size_t size)
{
    double best = 0;

    bench->size = size;
    for (int round = 0; round < ROUNDS; round++) {
        double start = now_ns(), cost;

        for (int i = 0; i < BURSTS; i++)
            burst(bench);
        cost = (now_ns() - start) / (BURSTS * BURST);
        best = !round || cost < best ? cost : best;
    }
    return best;
}

static int find_psk(gnutls_session_t session, const char *name, gnutls_datum_t *key)
{
    *key = (gnutls_datum_t){ gnutls_calloc(1, 16), 16 };
    return 0;
}

static void start_gnutls(Bench *bench)
{
    gnutls_psk_client_credentials_t client;
    gnutls_psk_server_credentials_t server;
    int status[2] = { GNUTLS_E_AGAIN, GNUTLS_E_AGAIN };

    MUST(!gnutls_psk_allocate_client_credentials(&client) &&
         !gnutls_psk_allocate_server_credentials(&server));
    MUST(!gnutls_psk_set_client_credentials(
        client, "bench", &(gnutls_datum_t){ (uint8_t[16]){ 0 }, 16 }, GNUTLS_PSK_KEY_RAW));
    gnutls_psk_set_server_credentials_function(server, find_psk);
    for (int i = 0; i < 2; i++) {
        gnutls_session_t *session = &bench->sessions[i];

        MUST(!gnutls_init(session,
                          (i ? GNUTLS_SERVER : GNUTLS_CLIENT) | GNUTLS_DATAGRAM | GNUTLS_NONBLOCK));
        MUST(!gnutls_priority_set_direct(
            *session, "NONE:+VERS-DTLS1.2:+PSK:+AES-128-GCM:+AEAD:+SIGN-ALL", NULL));
        MUST(!gnutls_credentials_set(*session, GNUTLS_CRD_PSK, i ? (void *)server : client));
        gnutls_transport_set_int(*session, i ? bench->link.peer : bench->link.fd);
        gnutls_dtls_set_mtu(*session, 1472);
        MUST(!fcntl(gnutls_transport_get_int(*session), F_SETFL, O_NONBLOCK));
    }
    for (int i = 0; status[0] || status[1]; i = !i) {
        if (status[i])
            status[i] = gnutls_handshake(bench->sessions[i]);
        MUST(!status[i] || status[i] == GNUTLS_E_AGAIN);
    }
}

static void start_kdtls(Bench *bench)
{
    link_start(&bench->link);
    MUST(!attach(bench->link.peer));
    set_keys(bench->link.peer, &bench->link.rx, &bench->link.tx);
    MUST(!set_int(bench->link.fd, SOL_KDTLS, KDTLS_MAX_PAYLOAD, LARGE));
    bench->file = memfd_create("file", 0);
    MUST(write(bench->file, out, sizeof(out)) == sizeof(out));
}

static void take_batches(Bench *bench)
{
    MUST(!set_int(bench->link.peer, SOL_UDP, UDP_GRO, 1));
}

static void start_gnutls_batches(Bench *bench)
{
    start_gnutls(bench);
    take_batches(bench);
    gnutls_transport_set_push_function(bench->sessions[0], push_to_batch);
    gnutls_transport_set_pull_function(bench->sessions[1], pull_from_batch);
    gnutls_transport_set_pull_timeout_function(bench->sessions[1], can_pull);
}

static void start_kdtls_batches(Bench *bench)
{
    start_kdtls(bench);
    take_batches(bench);
}

typedef struct {
    double small, large;
} Cost;

/* Prints a table row. */
static Cost row(const char *name, uint16_t version, void (*start)(Bench *), Burst *burst)
{
    bool from_file = burst == by_sendfile || burst == by_read_and_send;
    Bench bench = { 0 };
    Cost cost = { 0 };

    link_open(&bench.link, "127.0.0.1", version, KDTLS_AES_128_GCM);
    if (start)
        start(&bench);
    cost.large = measure(&bench, burst, LARGE);
    if (from_file) {
        printf("%-28s %9s %9.0f\n", name, "", cost.large);
    } else {
        cost.small = measure(&bench, burst, 64);
        printf("%-28s %9.0f %9.0f\n", name, cost.small, cost.large);
    }
    link_close(&bench.link);
    return cost;
}

static void ratio(const char *name, Cost ours, Cost theirs)
{
    printf("%-28s %9.3f %9.3f\n", name, ours.small / theirs.small, ours.large / theirs.large);
}

/* Refuses to pass off time as instructions. */
static void check_clock(void)
{
    long count = 50000000;
    double start = now_ns(), per_instruction;

    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(count));
    per_instruction = (now_ns() - start) / 1e8;
    MUST(per_instruction > 0.99 && per_instruction < 1.2 && "run under -icount shift=0");
}

int main(void)
{
    Cost gnutls, kdtls;

    check_clock();
    isolate();
    set_mtu(1500);
    printf("%-28s %9s %9s\n", "instructions per record", "64 B", "1200 B");
    row("UDP", KDTLS_1_2, NULL, by_send);
    gnutls = row("GnuTLS, DTLS 1.2", KDTLS_1_2, start_gnutls, by_gnutls);
    kdtls = row("kdtls, DTLS 1.2", KDTLS_1_2, start_kdtls, by_send);
    ratio("  kdtls / GnuTLS", kdtls, gnutls);
    row("kdtls, DTLS 1.3", KDTLS_1_3, start_kdtls, by_send);
    row("kdtls 1.3, read and send", KDTLS_1_3, start_kdtls, by_read_and_send);
    row("kdtls 1.3, sendfile", KDTLS_1_3, start_kdtls, by_sendfile);

    row("UDP, batches", KDTLS_1_2, take_batches, by_batch);
    gnutls = row("GnuTLS 1.2, batches", KDTLS_1_2, start_gnutls_batches, by_gnutls_batch);
    kdtls = row("kdtls 1.2, batches", KDTLS_1_2, start_kdtls_batches, by_batch);
    ratio("  kdtls / GnuTLS", kdtls, gnutls);
    row("kdtls 1.3, batches", KDTLS_1_3, start_kdtls_batches, by_batch);
    return 0;
}
