// SPDX-License-Identifier: GPL-2.0-or-later
#include "kernel/diag.h"

#include "base/fd.h"
#include "kernel/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <linux/tls.h>
#include <netinet/tcp.h>
#include <netlink/attr.h>
#include <netlink/msg.h>

/* This is the most that the kernel puts in one batch. */
#define BATCH_BYTES 32768

/*
 * These are the states in which data can still pass. A connected UDP socket counts as established.
 */
#define OPEN_STATES                                                                                \
    (1U << TCP_ESTABLISHED | 1U << TCP_FIN_WAIT1 | 1U << TCP_FIN_WAIT2 | 1U << TCP_CLOSE_WAIT)

struct Diag {
    int listing;
    int commands;
    int counts;       /* This is the descriptor of the namespace's tls_stat, or -1. */
    uint8_t protocol; /* This is the protocol of the listing under way. */
};

typedef union {
    struct nlmsghdr header;
    uint8_t bytes[BATCH_BYTES];
} Batch;

Diag *diag_new(int listing_fd, int command_fd)
{
    Diag *diag = g_new0(Diag, 1);

    diag->listing = listing_fd;
    diag->commands = command_fd;
    diag->counts = open("/proc/thread-self/net/tls_stat", O_RDONLY | O_CLOEXEC);
    return diag;
}

Diag *diag_open(GError **error)
{
    AUTO_FD int first = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    int second = first < 0 ? -1 : socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

    if (second >= 0)
        return diag_new(fd_steal(&first), second);
    cause_set_errno(error, errno, "cannot open a sock_diag socket");
    return NULL;
}

void diag_free(Diag *diag)
{
    if (!diag)
        return;
    close(diag->listing);
    close(diag->commands);
    fd_clear(&diag->counts);
    g_free(diag);
}

uint64_t diag_netns(const Diag *diag)
{
    return socket_netns_cookie(diag->commands);
}

static bool find_count(const char *text, const char *name, uint64_t *count)
{
    const char *line = strstr(text, name);

    if (line)
        *count = g_ascii_strtoull(line + strlen(name), NULL, 10);
    return line != NULL;
}

bool diag_read_counts(const Diag *diag, TlsCounts *counts)
{
    char text[4096];
    ssize_t size = pread(diag->counts, text, sizeof(text) - 1, 0);

    *counts = (TlsCounts){ 0 };
    text[MAX(size, 0)] = '\0';
    return find_count(text, "TlsRxRekeyReceived ", &counts->key_updates) ||
           find_count(text, "TlsDecryptError ", &counts->bad_records);
}

static bool send_request(int fd, uint16_t type, uint16_t flags, const struct inet_diag_req_v2 *body,
                         GError **error)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = { { sizeof(request), type, NLM_F_REQUEST | flags, 0, 0 }, *body };

    if (send(fd, &request, sizeof(request), MSG_DONTWAIT) < 0)
        return fail_errno(error, errno, "sock_diag");
    return true;
}

/* The kernel works inside our calls, so what it has to say is there at once. */
static bool receive(int fd, Batch *batch, int *size, GError **error)
{
    *size = (int)recv(fd, batch, sizeof(*batch), MSG_DONTWAIT);
    if (*size < 0)
        return fail_errno(error, errno, "sock_diag");
    return true;
}

/* Returns the errno in an NLMSG_ERROR or NLMSG_DONE. */
static int errno_of(const struct nlmsghdr *header)
{
    return nlmsg_valid_hdr(header, sizeof(int)) ? -*(int *)nlmsg_data(header) : EBADMSG;
}

static Address read_address(uint8_t family, const uint32_t words[4], uint16_t port)
{
    Address address = { .ip.s6_addr32 = { 0, 0, htonl(0xffff), words[0] }, .port = ntohs(port) };

    if (family == AF_INET6)
        memcpy(&address.ip, words, sizeof(address.ip));
    return address;
}

static void write_address(uint8_t family, const Address *address, uint32_t words[4])
{
    if (family == AF_INET6)
        memcpy(words, &address->ip, sizeof(address->ip));
    else
        words[0] = address->ip.s6_addr32[3];
}

static const char *name_in(const char *const *names, size_t count, const struct nlattr *attribute,
                           unsigned first)
{
    unsigned index;

    if (!attribute || nla_len(attribute) != sizeof(uint16_t))
        return NULL;
    index = nla_get_u16(attribute) - first;
    return index < count ? names[index] : "unknown";
}

static struct nlattr *nested(const struct nlattr *nest, int type)
{
    return nest ? nla_find(nla_data(nest), nla_len(nest), type) : NULL;
}

static void read_tls(const struct nlattr *tls, DiagSocket *found)
{
    static const char *const versions[] = { "TLS1.2", "TLS1.3" };
    static const char *const places[] = { NULL, "software", "device", "device" };
    static const char *const ciphers[] = {
        "AES-128-GCM", "AES-256-GCM", "AES-128-CCM",  "CHACHA20-POLY1305",
        "SM4-GCM",     "SM4-CCM",     "ARIA-128-GCM", "ARIA-256-GCM",
    };

#define NAME(names, type, first) name_in(names, G_N_ELEMENTS(names), nested(tls, type), first)
    found->protocol = NAME(versions, TLS_INFO_VERSION, TLS_1_2_VERSION);
    found->cipher = NAME(ciphers, TLS_INFO_CIPHER, TLS_CIPHER_AES_GCM_128);
    found->send = NAME(places, TLS_INFO_TXCONF, TLS_CONF_BASE);
    found->receive = NAME(places, TLS_INFO_RXCONF, TLS_CONF_BASE);
#undef NAME
}

/*
 * This is where struct tcp_info has tcpi_bytes_acked and tcpi_bytes_received. The C library's
 * struct may lack them.
 */
#define BYTE_COUNTS_OFFSET 120

static void read_progress(const struct nlattr *tcp_info, uint32_t unread, DiagSocket *found)
{
    uint64_t counts[2];

    found->bytes_unread = unread;
    if (!tcp_info || (size_t)nla_len(tcp_info) < BYTE_COUNTS_OFFSET + sizeof(counts))
        return;
    memcpy(counts, (const uint8_t *)nla_data(tcp_info) + BYTE_COUNTS_OFFSET, sizeof(counts));
    found->bytes_sent = counts[0];
    found->bytes_received = counts[1];
    found->bytes_read = found->bytes_received - unread;
}

static void visit_socket(const Diag *diag, struct nlmsghdr *header, DiagVisitor visit, void *data)
{
    const struct inet_diag_msg *message = nlmsg_data(header);
    const struct inet_diag_sockid *id = &message->id;
    DiagSocket found = { 0 };

    /* One with no inode has been closed by its owner, and only lingers. */
    if (!nlmsg_valid_hdr(header, sizeof(*message)) || message->idiag_inode == 0)
        return;
    found.id = (SocketId){
        .cookie = (uint64_t)id->idiag_cookie[1] << 32 | id->idiag_cookie[0],
        .peer = read_address(message->idiag_family, id->idiag_dst, id->idiag_dport),
        .local = read_address(message->idiag_family, id->idiag_src, id->idiag_sport),
        .interface = id->idiag_if,
        .family = message->idiag_family,
        .protocol = diag->protocol,
    };
    found.inode = message->idiag_inode;
    read_tls(
        nested(nlmsg_find_attr(header, sizeof(*message), INET_DIAG_ULP_INFO), INET_ULP_INFO_TLS),
        &found);
    read_progress(nlmsg_find_attr(header, sizeof(*message), INET_DIAG_INFO), message->idiag_rqueue,
                  &found);
    visit(data, &found);
}

static bool start(Diag *diag, const struct inet_diag_req_v2 *request, GError **error)
{
    /* The kernel takes no new listing until one that was given up has been read to its end. */
    while (recv(diag->listing, NULL, 0, MSG_DONTWAIT) >= 0)
        ;
    diag->protocol = request->sdiag_protocol;
    return send_request(diag->listing, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, request, error);
}

bool diag_list_start(Diag *diag, uint8_t family, uint8_t protocol, bool with_tls, GError **error)
{
    const struct inet_diag_req_v2 request = {
        .sdiag_family = family,
        .sdiag_protocol = protocol,
        .idiag_ext = with_tls ? 1U << (INET_DIAG_INFO - 1) : 0,
        .idiag_states = OPEN_STATES,
    };

    return start(diag, &request, error);
}

static bool end_listing(const Diag *diag, int errnum, GError **error)
{
    if (errnum == ENOENT)
        return fail(error, CAUSE_UNSUPPORTED,
                    "this kernel cannot list connections: it needs CONFIG_INET_%s",
                    diag->protocol == IPPROTO_TCP
                        ? "DIAG, and \"modprobe tcp_diag\" must work"
                        : "UDP_DIAG, and \"modprobe udp_diag\" must work");
    if (errnum != 0)
        return fail_errno(error, errnum, "cannot list connections");
    return true;
}

bool diag_list_next(Diag *diag, DiagVisitor visit, void *data, bool *done, GError **error)
{
    Batch batch;
    int left;

    *done = false;
    if (!receive(diag->listing, &batch, &left, error))
        return false;
    for (struct nlmsghdr *at = &batch.header; nlmsg_ok(at, left); at = nlmsg_next(at, &left)) {
        if (at->nlmsg_type == NLMSG_DONE || at->nlmsg_type == NLMSG_ERROR) {
            *done = true;
            return end_listing(diag, errno_of(at), error);
        }
        if (at->nlmsg_type == SOCK_DIAG_BY_FAMILY && visit)
            visit_socket(diag, at, visit, data);
    }
    return true;
}

static bool explain_destroy(int errnum, GError **error)
{
    if (errnum == ENOENT || errnum == ESTALE)
        return fail(error, CAUSE_PEER_CLOSED, "the kernel has no such connection");
    if (errnum == EOPNOTSUPP)
        return fail(error, CAUSE_UNSUPPORTED,
                    "this kernel cannot close connections: it needs CONFIG_INET_DIAG_DESTROY");
    if (errnum != 0)
        return fail_errno(error, errnum, "SOCK_DESTROY");
    return true;
}

bool diag_destroy(Diag *diag, const SocketId *id, GError **error)
{
    struct inet_diag_req_v2 request = {
        .sdiag_family = id->family,
        .sdiag_protocol = id->protocol,
        .id.idiag_sport = htons(id->local.port),
        .id.idiag_dport = htons(id->peer.port),
        .id.idiag_if = id->interface,
        .id.idiag_cookie = { (uint32_t)id->cookie, (uint32_t)(id->cookie >> 32) },
    };
    Batch reply;
    int size;

    write_address(id->family, &id->local, request.id.idiag_src);
    write_address(id->family, &id->peer, request.id.idiag_dst);
    return send_request(diag->commands, SOCK_DESTROY, NLM_F_ACK, &request, error) &&
           receive(diag->commands, &reply, &size, error) &&
           explain_destroy(nlmsg_ok(&reply.header, size) ? errno_of(&reply.header) : EBADMSG,
                           error);
}

bool diag_probe_list(Diag *diag, GError **error)
{
    const struct inet_diag_req_v2 nothing = { .sdiag_family = AF_INET,
                                              .sdiag_protocol = IPPROTO_TCP };
    bool done;

    return start(diag, &nothing, error) && diag_list_next(diag, NULL, NULL, &done, error);
}

bool diag_probe_destroy(Diag *diag, GError **error)
{
    /* No socket has port 0 or cookie 0. */
    const SocketId nobody = { .family = AF_INET, .protocol = IPPROTO_TCP };
    g_autoptr(GError) answer = NULL;

    if (diag_destroy(diag, &nobody, &answer) || cause_of(answer) == CAUSE_PEER_CLOSED)
        return true;
    g_propagate_error(error, g_steal_pointer(&answer));
    return false;
}
