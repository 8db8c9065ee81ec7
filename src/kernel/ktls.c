// SPDX-License-Identifier: GPL-2.0-or-later
#include "kernel/ktls.h"

#include "base/direct.h"
#include "base/fd.h"

#include <errno.h>
#include <linux/tls.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#ifndef TLS_TX_MAX_PAYLOAD_LEN
#define TLS_TX_MAX_PAYLOAD_LEN 5
#endif

/* Each tls12_crypto_info_* is the header, then IV, key, salt and sequence number, unpadded. */
#define LAYOUT(name)                                                                               \
    { TLS_CIPHER_##name, TLS_CIPHER_##name##_KEY_SIZE, TLS_CIPHER_##name##_SALT_SIZE }

static const struct {
    uint16_t type;
    size_t key_size;
    size_t salt_size; /* The kernel keeps this many bytes at the start of TLS 1.3's IV apart. */
} layouts[N_CIPHERS] = {
    [CIPHER_AES_128_GCM] = LAYOUT(AES_GCM_128),
    [CIPHER_AES_256_GCM] = LAYOUT(AES_GCM_256),
    [CIPHER_CHACHA20_POLY1305] = LAYOUT(CHACHA20_POLY1305),
    [CIPHER_AES_128_CCM] = LAYOUT(AES_CCM_128),
};

static int attach(int fd)
{
    return direct_setsockopt(fd, SOL_TCP, TCP_ULP, "tls", sizeof("tls"));
}

bool ktls_is_loaded(void)
{
    return access("/proc/net/tls_stat", F_OK) == 0;
}

bool ktls_probe(GError **error)
{
    AUTO_FD int fd = -1;

    /* The systemd unit allows no IP sockets, and has the module loaded for us. */
    if (ktls_is_loaded())
        return true;
    fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && (attach(fd) == 0 || errno == ENOTCONN))
        return true;
    return fail(error, CAUSE_UNSUPPORTED,
                "this kernel has no kTLS: it needs CONFIG_TLS, and \"modprobe tls\" must work");
}

bool ktls_attach(int fd, GError **error)
{
    if (attach(fd) == 0)
        return true;
    if (errno == ENOTCONN)
        return fail(error, CAUSE_PEER_CLOSED,
                    "the connection was closed before the handshake began");
    if (errno == ENOMEM)
        return fail_errno(error, errno, "cannot attach kTLS");
    return fail(error, CAUSE_KTLS_FAILED, "cannot attach kTLS: %s",
                errno == ENOENT ? "the tls module does not load" : g_strerror(errno));
}

static int install(int fd, int direction, Cipher cipher, const TrafficKey *key)
{
    const struct tls_crypto_info header = { TLS_1_3_VERSION, layouts[cipher].type };
    size_t salt_size = layouts[cipher].salt_size;
    uint8_t info[sizeof(header) + sizeof(*key)], *end = info;
    int result;

    end = mempcpy(end, &header, sizeof(header));
    end = mempcpy(end, key->iv + salt_size, sizeof(key->iv) - salt_size);
    end = mempcpy(end, key->key, layouts[cipher].key_size);
    end = mempcpy(end, key->iv, salt_size);
    end = mempcpy(end, key->sequence, sizeof(key->sequence));
    result = direct_setsockopt(fd, SOL_TLS, direction, info, (socklen_t)(end - info));
    explicit_bzero(info, sizeof(info));
    return result;
}

bool ktls_install(int fd, const TrafficKeys *keys, GError **error)
{
    if (install(fd, TLS_TX, keys->cipher, &keys->send) == 0 &&
        install(fd, TLS_RX, keys->cipher, &keys->receive) == 0)
        return true;
    if (errno == ENOMEM)
        return fail_errno(error, errno, "cannot install the keys");
    return fail(error, CAUSE_KTLS_FAILED, "the kernel refused the session's keys: %s",
                errno == ENOENT ? "it lacks the cipher" : g_strerror(errno));
}

bool ktls_expect_no_padding(int fd, GError **error)
{
    const unsigned on = 1;

    if (direct_setsockopt(fd, SOL_TLS, TLS_RX_EXPECT_NO_PAD, &on, sizeof(on)) != 0)
        return fail(error, CAUSE_KTLS_FAILED, "the kernel refused tls.expect_no_padding: %s",
                    g_strerror(errno));
    return true;
}

bool ktls_limit_payload(int fd, uint16_t max_payload)
{
    return direct_setsockopt(fd, SOL_TLS, TLS_TX_MAX_PAYLOAD_LEN, &max_payload,
                             sizeof(max_payload)) == 0;
}
