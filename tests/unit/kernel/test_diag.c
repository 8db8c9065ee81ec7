// SPDX-License-Identifier: GPL-2.0-or-later
/* Answers that the kernels under test never give. A socket pair stands in for netlink. */
#include "kernel/diag.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <linux/tls.h>
#include <netlink/attr.h>
#include <netlink/msg.h>

static Diag *fake_diag(int *kernel)
{
    int pair[2];

    g_assert_cmpint(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair), ==, 0);
    *kernel = pair[1];
    return diag_new(dup(pair[0]), pair[0]);
}

static void answer(int kernel, struct nl_msg *message)
{
    g_assert_cmpint(write(kernel, nlmsg_hdr(message), nlmsg_hdr(message)->nlmsg_len), >, 0);
    nlmsg_free(message);
}

static void answer_errno(int kernel, int errnum)
{
    struct nl_msg *message = nlmsg_alloc_simple(NLMSG_ERROR, 0);
    struct nlmsgerr body = { .error = -errnum };

    nlmsg_append(message, &body, sizeof(body), NLMSG_ALIGNTO);
    answer(kernel, message);
}

static void test_kernel_without_destroy(void)
{
    g_autoptr(GError) error = NULL;
    int kernel;
    g_autoptr(Diag) diag = fake_diag(&kernel);

    answer_errno(kernel, ENOENT);
    g_assert_true(diag_probe_destroy(diag, NULL));
    answer_errno(kernel, EOPNOTSUPP);
    g_assert_false(diag_probe_destroy(diag, &error));
    g_assert_error(error, CAUSE_ERROR, CAUSE_UNSUPPORTED);
    g_assert_nonnull(strstr(error->message, "CONFIG_INET_DIAG_DESTROY"));
    close(kernel);
}

static void keep(void *copy, const DiagSocket *found)
{
    *(DiagSocket *)copy = *found;
}

static void test_offload_in_one_direction(void)
{
    struct inet_diag_msg body = { AF_INET, .id.idiag_cookie = { 2, 1 }, .idiag_inode = 9 };
    struct nl_msg *message = nlmsg_alloc_simple(SOCK_DIAG_BY_FAMILY, 0);
    struct nlattr *ulp, *tls;
    DiagSocket found = { 0 };
    bool done;
    int kernel;
    g_autoptr(Diag) diag = fake_diag(&kernel);

    nlmsg_append(message, &body, sizeof(body), NLMSG_ALIGNTO);
    ulp = nla_nest_start(message, INET_DIAG_ULP_INFO);
    tls = nla_nest_start(message, INET_ULP_INFO_TLS);
    nla_put_u16(message, TLS_INFO_VERSION, TLS_1_2_VERSION);
    nla_put_u16(message, TLS_INFO_CIPHER, 999);
    nla_put_u16(message, TLS_INFO_TXCONF, TLS_CONF_HW);
    nla_put_u16(message, TLS_INFO_RXCONF, TLS_CONF_SW);
    nla_nest_end(message, tls);
    nla_nest_end(message, ulp);

    g_assert_true(diag_list_start(diag, AF_INET, IPPROTO_TCP, true, NULL));
    answer(kernel, message);
    g_assert_true(diag_list_next(diag, keep, &found, &done, NULL));
    g_assert_false(done);
    g_assert_cmpuint(found.id.cookie, ==, 0x100000002);
    g_assert_cmpstr(found.protocol, ==, "TLS1.2");
    g_assert_cmpstr(found.cipher, ==, "unknown");
    g_assert_cmpstr(found.send, ==, "device");
    g_assert_cmpstr(found.receive, ==, "software");
    close(kernel);
}

static void test_bytes_read(void)
{
    struct inet_diag_msg body = { AF_INET, .idiag_rqueue = 80, .idiag_inode = 9 };
    /* As in linux/tcp.h, which cannot be included beside libnl's headers. */
    const struct {
        uint8_t states[8];
        uint32_t older_fields[24];
        uint64_t pacing_rate, max_pacing_rate, bytes_acked, bytes_received;
    } info = { .bytes_received = 500 };
    struct nl_msg *message = nlmsg_alloc_simple(SOCK_DIAG_BY_FAMILY, 0);
    DiagSocket found = { 0 };
    bool done;
    int kernel;
    g_autoptr(Diag) diag = fake_diag(&kernel);

    nlmsg_append(message, &body, sizeof(body), NLMSG_ALIGNTO);
    nla_put(message, INET_DIAG_INFO, sizeof(info), &info);
    g_assert_true(diag_list_start(diag, AF_INET, IPPROTO_TCP, true, NULL));
    answer(kernel, message);
    g_assert_true(diag_list_next(diag, keep, &found, &done, NULL));
    g_assert_cmpuint(found.bytes_read, ==, 420);
    g_assert_cmpuint(found.bytes_unread, ==, 80);
    close(kernel);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/diag/kernel_without_destroy", test_kernel_without_destroy);
    g_test_add_func("/diag/offload_in_one_direction", test_offload_in_one_direction);
    g_test_add_func("/diag/bytes_read", test_bytes_read);
    return g_test_run();
}
