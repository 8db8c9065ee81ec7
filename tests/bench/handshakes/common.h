// SPDX-License-Identifier: GPL-2.0-or-later
/* What the floor and the peer share. Any failure ends the program, so none can pass as speed. */
#pragma once

#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ADDRESS "192.0.2.1"
#define SERVER_NAME "nfs.test"
#define PSK_SIZE 32

#define MUST(condition)                                                                            \
    ((condition) ? (void)0 : err(EXIT_FAILURE, "line %d: %s", __LINE__, #condition))

static inline int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static inline void read_psk(unsigned char *psk)
{
    FILE *file = fopen("psk", "re");

    MUST(file && fread(psk, PSK_SIZE, 1, file) == 1 && fclose(file) == 0);
}

/* Listens on @port, or connects to it. The kernel's consumers set TCP_NODELAY too. */
static inline int open_socket(int port, bool listening)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons((uint16_t)port) };
    int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;

    MUST(fd >= 0 && inet_pton(AF_INET, ADDRESS, &address.sin_addr) == 1);
    MUST(setsockopt(fd, SOL_TCP, TCP_NODELAY, &on, sizeof(on)) == 0);
    if (!listening) {
        MUST(connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
        return fd;
    }
    MUST(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0);
    MUST(bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 && listen(fd, 16) == 0);
    return fd;
}

static inline void say_ready(void)
{
    MUST(puts("ready") >= 0 && fflush(stdout) == 0);
}
