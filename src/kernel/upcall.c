// SPDX-License-Identifier: GPL-2.0-or-later
#include "kernel/upcall.h"

#include "base/fd.h"

#include <errno.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

/* From linux/handshake.h, which Debian 12's headers lack. */
enum {
    FAMILY_VERSION = 1,
    HANDLER_CLASS_TLSHD = 1
};
enum {
    COMMAND_ACCEPT = 2,
    COMMAND_DONE
};
enum {
    WIRE_CLIENT_HELLO = 1,
    WIRE_SERVER_HELLO
};
enum {
    WIRE_UNAUTH = 1,
    WIRE_PSK,
    WIRE_X509
};
enum {
    ACCEPT_SOCKFD = 1,
    ACCEPT_HANDLER_CLASS,
    ACCEPT_MESSAGE_TYPE,
    ACCEPT_TIMEOUT,
    ACCEPT_AUTH_MODE,
    ACCEPT_PEER_IDENTITY,
    ACCEPT_CERTIFICATE,
    ACCEPT_PEERNAME,
    ACCEPT_KEYRING,
};
enum {
    X509_CERTIFICATE = 1,
    X509_PRIVATE_KEY
};
enum {
    DONE_STATUS = 1,
    DONE_SOCKFD,
    DONE_REMOTE_AUTH
};

#define REPLY_MAX 8192
#define COMMAND_MAX 128

/*
 * This is room for the notifications of a long restart. When it is full, the kernel fails requests.
 */
#define SUBSCRIPTION_BUFFER (32 * 1024 * 1024)

struct Upcall {
    struct nl_sock *socket;
    int family;
};

Upcall *upcall_open(GError **error)
{
    g_autoptr(Upcall) upcall = g_new0(Upcall, 1);
    int result;

    upcall->socket = nl_socket_alloc();
    result = upcall->socket ? genl_connect(upcall->socket) : -NLE_NOMEM;
    if (result >= 0)
        result = upcall->family = genl_ctrl_resolve(upcall->socket, "handshake");
    if (result == -NLE_OBJ_NOTFOUND) {
        g_set_error(
            error, CAUSE_ERROR, CAUSE_UNSUPPORTED,
            "this kernel has no handshake upcall: it needs CONFIG_NET_HANDSHAKE, from Linux 6.4 on");
        return NULL;
    }
    if (result < 0) {
        g_set_error(error, CAUSE_ERROR, CAUSE_INTERNAL, "generic netlink: %s", nl_geterror(result));
        return NULL;
    }
    nl_socket_disable_auto_ack(upcall->socket);
    return g_steal_pointer(&upcall);
}

void upcall_free(Upcall *upcall)
{
    if (!upcall)
        return;
    nl_socket_free(upcall->socket);
    g_free(upcall);
}

void upcall_set_debug(unsigned level)
{
    nl_debug = (int)level;
}

int upcall_subscribe(Upcall *upcall, GError **error)
{
    const struct sockaddr_nl any = { .nl_family = AF_NETLINK };
    const int on = 1, size = SUBSCRIPTION_BUFFER;
    AUTO_FD int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_GENERIC);
    int group;

    nl_socket_enable_auto_ack(upcall->socket);
    group = genl_ctrl_resolve_grp(upcall->socket, "handshake", "tlshd");
    nl_socket_disable_auto_ack(upcall->socket);
    if (group < 0) {
        g_set_error(error, CAUSE_ERROR, CAUSE_INTERNAL, "netlink group tlshd: %s",
                    nl_geterror(group));
        return -1;
    }
    /* Without NETLINK_NO_ENOBUFS, one overrun stops delivery until the socket has been emptied. */
    if (fd < 0 || bind(fd, (const struct sockaddr *)&any, sizeof(any)) < 0 ||
        setsockopt(fd, SOL_NETLINK, NETLINK_NO_ENOBUFS, &on, sizeof(on)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)) < 0 ||
        setsockopt(fd, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, &group, sizeof(group)) < 0) {
        cause_set_errno(error, errno,
                        errno == EPERM ? "tlshd needs CAP_NET_ADMIN in the initial user namespace"
                                       : "cannot subscribe to handshake requests");
        return -1;
    }
    return fd_steal(&fd);
}

void upcall_drain(int subscription)
{
    struct mmsghdr discarded[8] = { 0 };

    while (recvmmsg(subscription, discarded, G_N_ELEMENTS(discarded), MSG_DONTWAIT, NULL) ==
           (int)G_N_ELEMENTS(discarded))
        ;
}

static uint32_t number(const struct nlattr *attribute)
{
    return nla_len(attribute) == sizeof(uint32_t) ? nla_get_u32(attribute) : 0;
}

static void parse_certificate(const struct nlattr *nest, UpcallRequest *request)
{
    struct nlattr *attribute;
    int left;

    nla_for_each_nested (attribute, nest, left) {
        if (nla_type(attribute) == X509_CERTIFICATE)
            request->certificate = (int32_t)number(attribute);
        else if (nla_type(attribute) == X509_PRIVATE_KEY)
            request->private_key = (int32_t)number(attribute);
    }
}

/* Skips what newer kernels add. PEER_IDENTITY repeats, which nla_parse() would lose. */
static void parse_attribute(const struct nlattr *attribute, UpcallRequest *request, uint32_t *role,
                            uint32_t *mode)
{
    switch (nla_type(attribute)) {
    case ACCEPT_SOCKFD:
        if (nla_len(attribute) == sizeof(uint32_t))
            request->fd = (int)number(attribute);
        break;
    case ACCEPT_MESSAGE_TYPE:
        *role = number(attribute);
        break;
    case ACCEPT_TIMEOUT:
        request->timeout_ms = number(attribute);
        break;
    case ACCEPT_AUTH_MODE:
        *mode = number(attribute);
        break;
    case ACCEPT_PEER_IDENTITY:
        if (number(attribute) && request->n_psks < UPCALL_MAX_PSKS)
            request->psks[request->n_psks++] = (int32_t)number(attribute);
        break;
    case ACCEPT_CERTIFICATE:
        parse_certificate(attribute, request);
        break;
    case ACCEPT_PEERNAME:
        /* A name that was cut could be another host's. */
        if (nla_len(attribute) > 0 &&
            nla_strlcpy(request->peer_name, attribute, sizeof(request->peer_name)) >=
                sizeof(request->peer_name))
            request->understood = false;
        break;
    case ACCEPT_KEYRING:
        request->keyring = (int32_t)number(attribute);
        break;
    default:
        break;
    }
}

/* Returns 0 for an acknowledgement, 1 for a message with content, or a negative errno. */
static int parse_header(struct nlmsghdr *header, size_t size)
{
    if (size < sizeof(*header) || header->nlmsg_len < sizeof(*header) || header->nlmsg_len > size)
        return -EBADMSG;
    if (header->nlmsg_type != NLMSG_ERROR)
        return nlmsg_valid_hdr(header, GENL_HDRLEN) ? 1 : -EBADMSG;
    if (!nlmsg_valid_hdr(header, sizeof(int)) || *(int *)nlmsg_data(header) > 0)
        return -EBADMSG;
    return *(int *)nlmsg_data(header);
}

int upcall_parse_reply(void *reply, size_t size, UpcallRequest *request)
{
    struct nlmsghdr *header = reply;
    int result = parse_header(header, size), left;
    uint32_t role = 0, mode = 0;
    struct nlattr *attribute;

    *request = (UpcallRequest){ .fd = -1, .understood = true };
    if (result <= 0)
        return result < 0 ? result : -EBADMSG;
    nla_for_each_attr (attribute, nlmsg_attrdata(header, GENL_HDRLEN),
                       nlmsg_attrlen(header, GENL_HDRLEN), left)
        parse_attribute(attribute, request, &role, &mode);
    request->role = role == WIRE_SERVER_HELLO ? ROLE_SERVER : ROLE_CLIENT;
    if (mode == WIRE_UNAUTH)
        request->mode = MODE_UNAUTH;
    else
        request->mode = mode == WIRE_PSK ? MODE_PSK : MODE_X509;
    if (role < WIRE_CLIENT_HELLO || role > WIRE_SERVER_HELLO || mode < WIRE_UNAUTH ||
        mode > WIRE_X509)
        request->understood = false;
    return request->fd >= 0 ? 0 : -EBADMSG;
}

typedef union {
    struct nlmsghdr header;
    uint8_t bytes[REPLY_MAX];
} Reply;

static struct nl_msg *command_new(const Upcall *upcall, uint8_t command, int flags)
{
    struct nl_msg *message = nlmsg_alloc_size(COMMAND_MAX);

    if (!message || !genlmsg_put(message, NL_AUTO_PORT, NL_AUTO_SEQ, upcall->family, 0, flags,
                                 command, FAMILY_VERSION))
        g_error("out of memory");
    return message;
}

static void command_add(struct nl_msg *message, int type, uint32_t value)
{
    if (nla_put_u32(message, type, value) < 0)
        g_error("a netlink command is longer than COMMAND_MAX");
}

/*
 * Sends and frees @message, and returns the reply's size. The kernel runs a command inside the
 * send, so the one reply is there at once. Any process can write to our port, but only the kernel
 * as 0.
 */
static ssize_t command_run(Upcall *upcall, struct nl_msg *message, Reply *reply)
{
    int sent = nl_send_auto(upcall->socket, message);
    uint32_t sequence = nlmsg_hdr(message)->nlmsg_seq;

    nlmsg_free(message);
    if (sent < 0)
        return sent == -NLE_NOMEM ? -ENOMEM : -EIO;
    for (;;) {
        struct sockaddr_nl from = { .nl_pid = UINT32_MAX };
        socklen_t from_size = sizeof(from);
        ssize_t size = recvfrom(nl_socket_get_fd(upcall->socket), reply, sizeof(*reply),
                                MSG_DONTWAIT, (struct sockaddr *)&from, &from_size);

        if (size < 0)
            return errno == EAGAIN ? -ENOMSG : -errno;
        if (from.nl_pid == 0 && size >= NLMSG_HDRLEN && reply->header.nlmsg_seq == sequence)
            return size;
    }
}

int upcall_accept(Upcall *upcall, UpcallRequest *request)
{
    struct nl_msg *message = command_new(upcall, COMMAND_ACCEPT, 0);
    ssize_t size;
    Reply reply;

    command_add(message, ACCEPT_HANDLER_CLASS, HANDLER_CLASS_TLSHD);
    size = command_run(upcall, message, &reply);
    return size < 0 ? (int)size : upcall_parse_reply(&reply, (size_t)size, request);
}

int upcall_done(Upcall *upcall, int fd, int status, int32_t peer_id)
{
    struct nl_msg *message = command_new(upcall, COMMAND_DONE, NLM_F_ACK);
    ssize_t size;
    Reply reply;

    command_add(message, DONE_STATUS, (uint32_t)status);
    command_add(message, DONE_SOCKFD, (uint32_t)fd);
    if (peer_id)
        command_add(message, DONE_REMOTE_AUTH, (uint32_t)peer_id);
    size = command_run(upcall, message, &reply);
    return size < 0 ? (int)size : MIN(parse_header(&reply.header, (size_t)size), 0);
}
