// SPDX-License-Identifier: GPL-2.0-or-later
#include "kernel/kdtls.h"

#include "base/direct.h"
#include "base/text.h"
#include "kdtls/uapi/kdtls.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#define SEQUENCE_BITS 48

static const struct {
    uint16_t id;
    uint8_t key_size, iv_size; /* These are for DTLS 1.2. */
    uint8_t secret_size;       /* This is for DTLS 1.3. */
} layouts[N_CIPHERS] = {
    [CIPHER_AES_128_GCM] = { KDTLS_AES_128_GCM, 16, 4, 32 },
    [CIPHER_AES_256_GCM] = { KDTLS_AES_256_GCM, 32, 4, 48 },
    [CIPHER_CHACHA20_POLY1305] = { KDTLS_CHACHA20_POLY1305, 32, 12, 32 },
    [CIPHER_AES_128_CCM] = { KDTLS_AES_128_CCM, 16, 4, 32 },
};

bool kdtls_is_loaded(void)
{
    return access("/proc/net/kdtls_stat", F_OK) == 0;
}

void kdtls_read_request(int fd, HandshakeParams *params)
{
    ProgramOptions *program = &params->program;
    struct kdtls_request request;

    G_STATIC_ASSERT(EXPORT_MAX == KDTLS_MAX_EXPORT);
    G_STATIC_ASSERT(sizeof(program->export_context) == sizeof(request.export_context));
    if (direct_getsockopt(fd, SOL_KDTLS, KDTLS_REQUEST, &request, sizeof(request)) < 0)
        return;
    if (request.flags & KDTLS_REQUEST_GREET)
        params->listener = LISTENER_GREET;
    else if (request.flags & KDTLS_REQUEST_ADMITTED)
        params->listener = LISTENER_ADMITTED;
    program->requires_certificate = request.flags & KDTLS_REQUIRE_CERT;
    program->export_size = request.export_len;
    program->export_context_size = request.export_context_len;
    TEXT_SET(program->alpn, request.alpn);
    TEXT_SET(program->export_label, request.export_label);
    memcpy(program->export_context, request.export_context, sizeof(request.export_context));
}

bool kdtls_next_hello(int fd, HandshakeParams *params, Cursor *datagram)
{
    static struct kdtls_hello hello;

    if (direct_getsockopt(fd, SOL_KDTLS, KDTLS_NEXT_HELLO, &hello, sizeof(hello)) < 0)
        return false;
    memcpy(&params->peer.ip, hello.peer, sizeof(hello.peer));
    memcpy(&params->local.ip, hello.local, sizeof(hello.local));
    params->peer.port = hello.peer_port;
    params->local.port = hello.local_port;
    *datagram = (Cursor){ hello.data, hello.len };
    return true;
}

void kdtls_reply(int fd, Cursor datagram)
{
    direct_setsockopt(fd, SOL_KDTLS, KDTLS_REPLY, datagram.data, (socklen_t)datagram.size);
}

void kdtls_admit(int fd, Cursor hello)
{
    direct_setsockopt(fd, SOL_KDTLS, KDTLS_ADMIT, hello.data, (socklen_t)hello.size);
}

bool kdtls_check(int fd, GError **error)
{
    struct kdtls_info info;
    socklen_t size = sizeof(info);

    if (getsockopt(fd, SOL_KDTLS, KDTLS_INFO, &info, &size) < 0) {
        if (errno == ENOPROTOOPT)
            return fail(error, CAUSE_UNSUPPORTED,
                        "a UDP socket needs the kdtls module: run \"modprobe kdtls\"");
        return fail_errno(error, errno, "cannot ask kdtls about the socket");
    }
    if (info.state == KDTLS_STATE_DETACHED)
        return fail(error, CAUSE_UNSUPPORTED,
                    "the consumer did not call kdtls_attach() on its UDP socket; see kdtls(7)");
    if (info.state == KDTLS_STATE_KEYED)
        return fail(error, CAUSE_UNSUPPORTED, "the UDP socket has keys already");
    if (info.state != KDTLS_STATE_HANDSHAKE)
        return fail(error, CAUSE_PEER_CLOSED, "the consumer gave up before the handshake began");
    return true;
}

static void fill_secret(struct kdtls_key *out, const TrafficKeys *keys, const TrafficKey *key)
{
    out->cipher = layouts[keys->cipher].id;
    if (keys->dtls.version == DTLS_1_3) {
        out->version = KDTLS_1_3;
        out->secret_len = layouts[keys->cipher].secret_size;
    } else {
        out->version = KDTLS_1_2;
        out->secret_len = layouts[keys->cipher].key_size;
        out->iv_len = layouts[keys->cipher].iv_size;
    }
    memcpy(out->secret, key->key, out->secret_len);
    memcpy(out->iv, key->iv, out->iv_len);
}

static bool install(int fd, int direction, const TrafficKeys *keys, const TrafficKey *key)
{
    struct kdtls_key out = { 0 };
    uint64_t number;
    int result;

    memcpy(&number, key->sequence, sizeof(number));
    number = GUINT64_FROM_BE(number);
    out.epoch = number >> SEQUENCE_BITS;
    /* Receiving starts at 0: no engine delivers data, and held records can precede Finished. */
    if (direction == KDTLS_TX) {
        out.seq = number & ((1ULL << SEQUENCE_BITS) - 1);
        out.message_seq = keys->dtls.messages_sent;
    }
    fill_secret(&out, keys, key);
    result = direct_setsockopt(fd, SOL_KDTLS, direction, &out, sizeof(out));
    explicit_bzero(&out, sizeof(out));
    return result == 0;
}

static bool describe_peer(int fd, const HandshakeParams *params, const Outcome *outcome,
                          const TrafficKeys *keys)
{
    struct kdtls_peer peer = { .export_len = params->program.export_size };
    int result;

    TEXT_SET(peer.alpn, outcome->alpn);
    TEXT_SET(peer.identity, outcome->identity);
    TEXT_SET(peer.fingerprint, outcome->certificate.fingerprint);
    memcpy(peer.exported, keys->dtls.exported, peer.export_len);
    result = direct_setsockopt(fd, SOL_KDTLS, KDTLS_PEER, &peer, sizeof(peer));
    explicit_bzero(&peer, sizeof(peer));
    return result == 0;
}

/* The module that is loaded may be from before these options, until the next boot. */
static bool set_newer_options(int fd, const HandshakeParams *params, const Outcome *outcome,
                              const TrafficKeys *keys)
{
    if (!describe_peer(fd, params, outcome, keys))
        return errno == ENOPROTOOPT;
    return !keys->dtls.has_handshake_secret ||
           install(fd, KDTLS_HANDSHAKE_KEY, keys, &keys->dtls.handshake_secret);
}

bool kdtls_install(int fd, const HandshakeParams *params, const Outcome *outcome,
                   const TrafficKeys *keys, GError **error)
{
    int max_payload = keys->max_payload;

    if (set_newer_options(fd, params, outcome, keys) &&
        (!keys->dtls.final_flight_size ||
         direct_setsockopt(fd, SOL_KDTLS, KDTLS_FINAL_FLIGHT, keys->dtls.final_flight,
                           (socklen_t)keys->dtls.final_flight_size) == 0) &&
        (!max_payload || direct_setsockopt(fd, SOL_KDTLS, KDTLS_MAX_PAYLOAD, &max_payload,
                                           sizeof(max_payload)) == 0) &&
        install(fd, KDTLS_TX, keys, &keys->send) && install(fd, KDTLS_RX, keys, &keys->receive))
        return true;
    if (errno == ENOMEM)
        return fail_errno(error, errno, "cannot install the keys");
    if (errno == ENOTCONN)
        return fail(error, CAUSE_PEER_CLOSED, "the consumer gave up the socket");
    return fail(error, CAUSE_KTLS_FAILED, "kdtls refused the session's keys: %s",
                errno == ENOENT ? "the kernel lacks the cipher" : g_strerror(errno));
}
