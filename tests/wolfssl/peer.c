// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * peer client|server FD CA CERTIFICATE KEY: a DTLS 1.3 peer on wolfSSL, on a connected socket. It
 * prints "connected", and then echoes records.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* This says how the library was built, and must come first. */
#include <wolfssl/options.h>

#include <wolfssl/ssl.h>

/* The size of its own datagrams. It fits the narrowest path that the tests have. */
#define MTU 540

static WOLFSSL *open_session(int is_server, char **files)
{
    WOLFSSL_CTX *context =
        wolfSSL_CTX_new(is_server ? wolfDTLSv1_3_server_method() : wolfDTLSv1_3_client_method());

    if (wolfSSL_CTX_load_verify_locations(context, files[0], NULL) != WOLFSSL_SUCCESS ||
        wolfSSL_CTX_use_certificate_chain_file(context, files[1]) != WOLFSSL_SUCCESS ||
        wolfSSL_CTX_use_PrivateKey_file(context, files[2], WOLFSSL_FILETYPE_PEM) != WOLFSSL_SUCCESS)
        errx(1, "cannot load the certificates");
    wolfSSL_CTX_set_verify(context, WOLFSSL_VERIFY_PEER | WOLFSSL_VERIFY_FAIL_IF_NO_PEER_CERT,
                           NULL);
    return wolfSSL_new(context);
}

int main(int argc, char **argv)
{
    int is_server, fd, size;
    char record[16384];
    WOLFSSL *tls;

    if (argc != 6)
        errx(2, "usage: peer client|server FD CA CERTIFICATE KEY");
    is_server = strcmp(argv[1], "server") == 0;
    fd = (int)strtol(argv[2], NULL, 10);
    wolfSSL_Init();
    tls = open_session(is_server, argv + 3);
    wolfSSL_set_dtls_fd_connected(tls, fd);
    wolfSSL_dtls_set_mtu(tls, MTU);
    /* With its defaults, the first ClientHello would be too large, and it never cuts that one. */
    if (!is_server) {
        wolfSSL_set_cipher_list(tls, "TLS13-AES128-GCM-SHA256");
        wolfSSL_set_groups(tls, (int[]){ WOLFSSL_ECC_SECP256R1 }, 1);
    }
    size = is_server ? wolfSSL_accept(tls) : wolfSSL_connect(tls);
    if (size == WOLFSSL_SUCCESS) {
        printf("connected %s\n", wolfSSL_get_curve_name(tls));
        fflush(stdout);
        while ((size = wolfSSL_read(tls, record, sizeof(record))) > 0)
            wolfSSL_write(tls, record, size);
    }
    errx(1, "%s", wolfSSL_ERR_reason_error_string((unsigned long)wolfSSL_get_error(tls, size)));
}
