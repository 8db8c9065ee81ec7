// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The least that a TLS library needs for a handshake: credentials are loaded once, and each
 * connection gets a handshake, kTLS keys and a close. There is no upcall, log, policy or second
 * process.
 *
 *   floor-LIBRARY client|server PORT psk IDENTITY
 *   floor-LIBRARY client|server PORT x509 CERTIFICATE-AND-KEY TRUSTSTORE [CRL]
 *
 * A client connects once for each byte on its standard input.
 */
#include "floor.h"

static void serve(const Floor *floor, int fd)
{
    floor_shake_hands(floor, fd);
    close(fd);
}

int main(int argc, char **argv)
{
    Credentials given = { 0 };
    const Floor *floor;
    int listener;

    MUST(argc >= 5);
    given.server = strcmp(argv[1], "server") == 0;
    if (strcmp(argv[3], "psk") == 0) {
        given.psk_identity = argv[4];
    } else {
        MUST(argc >= 6);
        given.identity = argv[4];
        given.truststore = argv[5];
        given.crl = argv[6];
    }
    floor = floor_load(&given);
    listener = given.server ? open_socket(number(argv[2]), true) : -1;
    say_ready();
    while (given.server)
        serve(floor, accept(listener, NULL, NULL));
    while (getchar() != EOF)
        serve(floor, open_socket(number(argv[2]), false));
    return EXIT_SUCCESS;
}
