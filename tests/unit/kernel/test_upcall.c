// SPDX-License-Identifier: GPL-2.0-or-later
#include "kernel/upcall.h"

#include <errno.h>
#include <netlink/genl/genl.h>

/* The numbers are those of the kernel's linux/handshake.h. */
enum {
    SOCKFD = 1,
    MESSAGE_TYPE = 3,
    TIMEOUT,
    AUTH_MODE,
    PEER_IDENTITY,
    CERTIFICATE,
    PEERNAME,
    KEYRING
};

static struct nl_msg *reply_new(uint32_t type, uint32_t mode)
{
    struct nl_msg *reply = nlmsg_alloc();

    genlmsg_put(reply, 0, 0, 30, 0, 0, 2, 1);
    nla_put_u32(reply, SOCKFD, 7);
    nla_put_u32(reply, MESSAGE_TYPE, type);
    nla_put_u32(reply, AUTH_MODE, mode);
    return reply;
}

static UpcallRequest parse(struct nl_msg *reply)
{
    UpcallRequest request;

    g_assert_cmpint(upcall_parse_reply(nlmsg_hdr(reply), nlmsg_hdr(reply)->nlmsg_len - 1, &request),
                    ==, -EBADMSG);
    g_assert_cmpint(upcall_parse_reply(nlmsg_hdr(reply), nlmsg_hdr(reply)->nlmsg_len, &request), ==,
                    0);
    g_assert_cmpint(request.fd, ==, 7);
    nlmsg_free(reply);
    return request;
}

static void test_x509_client(void)
{
    struct nl_msg *reply = reply_new(1, 3);
    struct nlattr *nest = nla_nest_start(reply, CERTIFICATE | NLA_F_NESTED);
    UpcallRequest request;

    nla_put_u32(reply, 1, 100);
    nla_put_u32(reply, 2, 200);
    nla_nest_end(reply, nest);
    nla_put_string(reply, PEERNAME, "nfs.test");
    nla_put_string(reply, 99, "from a later kernel");
    request = parse(reply);
    g_assert_true(request.understood && request.role == ROLE_CLIENT && request.mode == MODE_X509);
    g_assert_cmpint(request.certificate, ==, 100);
    g_assert_cmpint(request.private_key, ==, 200);
    g_assert_cmpstr(request.peer_name, ==, "nfs.test");
}

static void test_several_psks(void)
{
    struct nl_msg *reply = reply_new(2, 2);
    UpcallRequest request;

    for (uint32_t serial = 0; serial < 8; serial++)
        nla_put_u32(reply, PEER_IDENTITY, serial);
    nla_put_u32(reply, KEYRING, 9);
    nla_put_u32(reply, TIMEOUT, 1500);
    request = parse(reply);
    g_assert_true(request.understood && request.role == ROLE_SERVER && request.mode == MODE_PSK);
    g_assert_cmpuint(request.n_psks, ==, UPCALL_MAX_PSKS);
    g_assert_cmpint(request.psks[0], ==, 1);
    g_assert_cmpint(request.keyring, ==, 9);
    g_assert_cmpuint(request.timeout_ms, ==, 1500);
}

/* These still yield their socket, so that they can be answered. */
static void test_not_understood(void)
{
    g_autofree char *name = g_strnfill(PEER_NAME_SIZE, 'a');
    struct nl_msg *too_long = reply_new(1, 1), *longest = reply_new(1, 1);

    g_assert_false(parse(reply_new(3, 1)).understood);
    g_assert_false(parse(reply_new(1, 4)).understood);
    nla_put_string(too_long, PEERNAME, name);
    g_assert_false(parse(too_long).understood);
    nla_put_string(longest, PEERNAME, name + 1);
    g_assert_true(parse(longest).understood);
}

static void test_error(void)
{
    struct {
        struct nlmsghdr header;
        struct nlmsgerr error;
    } reply = { { .nlmsg_len = sizeof(reply), .nlmsg_type = NLMSG_ERROR }, { .error = -EAGAIN } };
    UpcallRequest request;

    g_assert_cmpint(upcall_parse_reply(&reply, sizeof(reply), &request), ==, -EAGAIN);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/upcall/x509-client", test_x509_client);
    g_test_add_func("/upcall/several-psks", test_several_psks);
    g_test_add_func("/upcall/not-understood", test_not_understood);
    g_test_add_func("/upcall/error", test_error);
    return g_test_run();
}
