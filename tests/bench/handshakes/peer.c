// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The OpenSSL peer that the floor and both daemons face: TLS 1.3, X25519, AES-128-GCM.
 *
 *   peer [-l] [-n COUNT] [-c CLIENTS] [-k] [-p PSK-IDENTITY] rpc|nvme|bare PORT [IDENTITY...]
 *
 * It makes COUNT handshakes, and takes the IDENTITY files in turn. With -l it listens. Else each of
 * CLIENTS processes connects COUNT times, and prints when each began and ended, in microseconds,
 * and how often it was turned away first. With -k it keeps its connections until it is killed.
 *
 * A handshake with the kernel counts once a record has come through the kernel's keys. One with
 * the floor ("bare") counts once the floor has closed the connection.
 */
#include "openssl.h"

#include <openssl/err.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>

#define LAST_FRAGMENT 0x80000000U
#define AUTH_TLS 7
#define PROG_UNAVAIL 1
#define IC_SIZE 128 /* of NVMe/TCP's ICReq and ICResp */

#define MAX_IDENTITIES 256
#define MAX_RETRIES 1000
#define RETRY_US 100000

static enum {
    RPC,
    NVME,
    BARE
} protocol;
static const char *psk_identity;
static SSL_CTX *context;
static struct {
    X509 *certificate;
    EVP_PKEY *key;
} identities[MAX_IDENTITIES];
static int n_identities, port, count = 1;
static bool keep;

static void set_up(char **files)
{
    context = openssl_context(psk_identity);
    if (psk_identity)
        return;
    MUST(SSL_CTX_load_verify_file(context, "peer-cas.pem"));
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    for (; *files; files++, n_identities++) {
        FILE *file = fopen(*files, "re");

        MUST(file && n_identities < MAX_IDENTITIES);
        identities[n_identities].certificate = PEM_read_X509(file, NULL, NULL, NULL);
        identities[n_identities].key = PEM_read_PrivateKey(file, NULL, NULL, NULL);
        MUST(fclose(file) == 0);
    }
}

static SSL *session_new(int fd, int turn)
{
    SSL *tls = SSL_new(context);

    MUST(tls && SSL_set_fd(tls, fd));
    if (n_identities) {
        MUST(SSL_use_certificate(tls, identities[turn % n_identities].certificate));
        MUST(SSL_use_PrivateKey(tls, identities[turn % n_identities].key));
    }
    return tls;
}

/* NFSv4's NULL call. With AUTH_TLS it is RFC 9289's probe. */
static const uint32_t *null_call(uint32_t flavor)
{
    static uint32_t call[11];
    const uint32_t words[11] = { LAST_FRAGMENT | 40, 1, 0, 2, 100003, 4, 0, flavor };

    for (int i = 0; i < 11; i++)
        call[i] = htonl(words[i]);
    return call;
}

static bool probe(int fd)
{
    uint32_t reply[9];

    return write(fd, null_call(AUTH_TLS), 44) == 44 &&
           recv(fd, reply, sizeof(reply), MSG_WAITALL) == sizeof(reply) &&
           memcmp(&reply[6], "STARTTLS", 8) == 0;
}

static void answer_probe(int fd)
{
    uint32_t call[11], reply[9] = { htonl(LAST_FRAGMENT | 32), 0, htonl(1), 0, 0, htonl(8) };

    MUST(recv(fd, call, sizeof(call), MSG_WAITALL) == sizeof(call));
    reply[1] = call[1];
    memcpy(&reply[6], "STARTTLS", 8);
    MUST(write(fd, reply, sizeof(reply)) == sizeof(reply));
}

static bool ask(SSL *tls, int fd)
{
    uint8_t bytes[IC_SIZE] = { 0, 0, IC_SIZE, 0, IC_SIZE };

    if (protocol == BARE)
        return read(fd, bytes, 1) == 0;
    if (protocol == RPC)
        return SSL_write(tls, null_call(0), 44) > 0 && SSL_read(tls, bytes, IC_SIZE) == 28;
    return SSL_write(tls, bytes, IC_SIZE) > 0 && SSL_read(tls, bytes, IC_SIZE) == IC_SIZE;
}

/* Turning the first request down makes the kernel give up at once, after one handshake. */
static void turn_down(SSL *tls, int fd)
{
    uint32_t call[64], reply[7] = { htonl(LAST_FRAGMENT | 24), 0, htonl(1) };

    if (protocol == BARE) {
        MUST(read(fd, call, 1) == 0);
        return;
    }
    MUST(SSL_read(tls, call, sizeof(call)) >= 44);
    if (protocol == RPC) {
        reply[1] = call[1];
        reply[6] = htonl(PROG_UNAVAIL);
        MUST(SSL_write(tls, reply, sizeof(reply)) > 0);
        while (read(fd, call, sizeof(call)) > 0)
            ;
    }
}

static void serve(void)
{
    int listener = open_socket(port, true);

    say_ready();
    for (int turn = 0; turn < count; turn++) {
        int fd = accept(listener, NULL, NULL);
        SSL *tls = session_new(fd, turn);

        MUST(fd >= 0);
        if (protocol == RPC)
            answer_probe(fd);
        MUST(SSL_accept(tls) == 1);
        turn_down(tls, fd);
        SSL_free(tls);
        close(fd);
    }
}

static bool try_once(int turn)
{
    int fd = open_socket(port, false);
    SSL *tls = session_new(fd, turn);
    bool ok = (protocol != RPC || probe(fd)) && SSL_connect(tls) == 1 && ask(tls, fd);

    /* A fatal alert is a refusal. Only a kernel whose queue is full is worth another try. */
    if (!ok && SSL_get_shutdown(tls) && ERR_peek_error()) {
        ERR_print_errors_fp(stderr);
        exit(EXIT_FAILURE);
    }
    ERR_clear_error();
    SSL_free(tls);
    if (!ok || !keep)
        close(fd);
    return ok;
}

static long now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void run_client(int client)
{
    for (int turn = 0; turn < count; turn++) {
        long began_us = now_us();
        int retries = 0;

        for (; !try_once(client * count + turn); retries++)
            MUST(retries < MAX_RETRIES && usleep(RETRY_US) == 0);
        MUST(dprintf(STDOUT_FILENO, "%ld %ld %d\n", began_us, now_us(), retries) > 0);
    }
}

/* All start at once, when the gate closes. */
static void run_clients(int clients)
{
    int gate[2], status;

    MUST(pipe(gate) == 0);
    for (int client = 0; client < clients; client++) {
        if (fork() == 0) {
            MUST(close(gate[1]) == 0 && read(gate[0], &status, 1) == 0);
            run_client(client);
            _exit(EXIT_SUCCESS);
        }
    }
    close(gate[1]);
    while (clients--)
        MUST(wait(&status) > 0 && status == 0);
}

int main(int argc, char **argv)
{
    bool listening = false;
    int clients = 1, option;

    while ((option = getopt(argc, argv, "lkn:c:p:")) != -1) {
        MUST(option != '?');
        listening |= option == 'l';
        keep |= option == 'k';
        count = option == 'n' ? number(optarg) : count;
        clients = option == 'c' ? number(optarg) : clients;
        psk_identity = option == 'p' ? optarg : psk_identity;
    }
    MUST(argc - optind >= 2 && signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    protocol = !strcmp(argv[optind], "rpc") ? RPC : !strcmp(argv[optind], "nvme") ? NVME : BARE;
    port = number(argv[optind + 1]);
    set_up(argv + optind + 2);
    if (listening)
        serve();
    else if (clients > 1)
        run_clients(clients);
    else
        run_client(0);
    if (keep)
        pause();
    return EXIT_SUCCESS;
}
