// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reproduces a stall of software kTLS, on loopback with fixed keys. It needs only the tls module.
 *
 * sendfile() marks all but its last chunk with MSG_MORE, so TCP holds back less than a segment. If
 * the send buffer fills before a segment does, kTLS sleeps without pushing, and nothing moves until
 * TCP's probe timer fires. This shows a fault of the kernel by timing, so no test suite runs it.
 */
#include <arpa/inet.h>
#include <err.h>
#include <linux/tls.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FILE_BYTES 262144
#define SMALL_BUFFER 16384

#define MUST(condition) ((condition) ? (void)0 : err(EXIT_FAILURE, "%s", #condition))

typedef struct {
    bool tls;
    int segment;     /* 0 for loopback's own, nearly 64 KiB */
    int send_buffer; /* 0 to let the kernel size it */
} Case;

static const Case cases[] = {
    { true, 0, SMALL_BUFFER },    { false, 0, SMALL_BUFFER },   { true, 0, 0 },
    { true, 8948, SMALL_BUFFER }, { true, 1448, SMALL_BUFFER },
};

static void install_key(int fd, int direction)
{
    const struct tls12_crypto_info_aes_gcm_128 key = {
        .info = { TLS_1_3_VERSION, TLS_CIPHER_AES_GCM_128 },
    };

    MUST(setsockopt(fd, SOL_TCP, TCP_ULP, "tls", sizeof("tls")) == 0);
    MUST(setsockopt(fd, SOL_TLS, direction, &key, sizeof(key)) == 0);
}

static void connect_pair(const Case *how, int *sender, int *receiver)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    int listener = socket(AF_INET, SOCK_STREAM, 0), fd = socket(AF_INET, SOCK_STREAM, 0);
    socklen_t size = sizeof(address);

    MUST(listener >= 0 && fd >= 0);
    MUST(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0);
    MUST(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
    MUST(setsockopt(fd, SOL_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) == 0);
    MUST(!how->segment || setsockopt(fd, SOL_TCP, TCP_MAXSEG, &how->segment, sizeof(int)) == 0);
    MUST(!how->send_buffer ||
         setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &how->send_buffer, sizeof(int)) == 0);
    MUST(connect(fd, (struct sockaddr *)&address, size) == 0);
    *sender = fd;
    *receiver = accept(listener, NULL, NULL);
    MUST(*receiver >= 0 && close(listener) == 0);
    if (how->tls) {
        install_key(*sender, TLS_TX);
        install_key(*receiver, TLS_RX);
    }
}

static long now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static long transfer_ms(const Case *how, int file)
{
    static char received[FILE_BYTES];
    long began_ms = now_ms();
    int sender, receiver, status;

    connect_pair(how, &sender, &receiver);
    if (fork() == 0)
        _exit(recv(receiver, received, FILE_BYTES, MSG_WAITALL) != FILE_BYTES);
    MUST(sendfile(sender, file, &(off_t){ 0 }, FILE_BYTES) == FILE_BYTES);
    MUST(wait(&status) > 0 && status == 0);
    MUST(close(sender) == 0 && close(receiver) == 0);
    return now_ms() - began_ms;
}

int main(void)
{
    int file = memfd_create("data", 0);

    MUST(file >= 0 && ftruncate(file, FILE_BYTES) == 0);
    printf("sendfile() of %d bytes; 0 is the default\n", FILE_BYTES);
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
        printf("%-5s TCP_MAXSEG %4d SO_SNDBUF %5d: %5ld ms\n", cases[i].tls ? "kTLS" : "plain",
               cases[i].segment, cases[i].send_buffer, transfer_ms(&cases[i], file));
    return EXIT_SUCCESS;
}
