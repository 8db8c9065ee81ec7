// SPDX-License-Identifier: GPL-2.0-or-later
/* What the real seccomp filter refuses, on whichever architecture this runs. */
#include "base/direct.h"
#include "kdtls/uapi/kdtls.h"
#include "sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/net.h>
#include <linux/tls.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NO_FD (-1)

typedef struct {
    const char *name;
    long (*call)(void);
    unsigned allowed_to; /* a bit for each SandboxKind */
} Case;

static long read_a_file(void)
{
    return open("/dev/null", O_RDONLY);
}

static long write_a_file(void)
{
    return open("/dev/null", O_WRONLY);
}

static long make_a_socket(void)
{
    return socket(AF_INET, SOCK_STREAM, 0);
}

static long set_tls_keys(void)
{
    return direct_setsockopt(NO_FD, SOL_TLS, TLS_TX, "", 0);
}

static long set_dtls_keys(void)
{
    return direct_setsockopt(NO_FD, SOL_KDTLS, KDTLS_TX, "", 0);
}

static long get_tls_keys(void)
{
    char keys;
    socklen_t size = sizeof(keys);

    return getsockopt(NO_FD, SOL_TLS, TLS_TX, &keys, &size);
}

static long set_another_option(void)
{
    return direct_setsockopt(NO_FD, SOL_SOCKET, SO_KEEPALIVE, "", 0);
}

static long make_a_stream_pair(void)
{
    int pair[2];

    return direct_socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, pair);
}

static long make_a_datagram_pair(void)
{
    int pair[2];

    return direct_socketpair(AF_UNIX, SOCK_DGRAM, pair);
}

static long map_data(void)
{
    return mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED ? -1 : 0;
}

static long map_code(void)
{
    return mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED ? -1 : 0;
}

static long make_data_code(void)
{
    return mprotect(NULL, 0, PROT_EXEC);
}

#ifdef SYS_socketcall
/* The last argument means nothing to the kernel. It is what the filter wants of the direct call. */
static long set_another_option_indirectly(void)
{
    const long arguments[] = { NO_FD, SOL_SOCKET, SO_KEEPALIVE, 0, 0 };

    return syscall(SYS_socketcall, SYS_SETSOCKOPT, arguments, KDTLS_TX);
}
#endif

#define KIND(name) (1U << SANDBOX_##name)

static const Case cases[] = {
    { "read-a-file", read_a_file, KIND(LOADER) },
    { "write-a-file", write_a_file, 0 },
    { "make-a-socket", make_a_socket, 0 },
    { "set-tls-keys", set_tls_keys, KIND(WORKER) },
    { "set-dtls-keys", set_dtls_keys, KIND(DTLS_WORKER) },
    { "get-tls-keys", get_tls_keys, 0 },
    { "set-another-option", set_another_option, 0 },
#ifdef SYS_socketcall
    { "set-another-option-indirectly", set_another_option_indirectly, 0 },
#endif
    { "make-a-stream-pair", make_a_stream_pair, KIND(LOADER) },
    { "make-a-datagram-pair", make_a_datagram_pair, 0 },
    { "map-data", map_data, ~0U },
#ifdef __s390x__
    { "map-code", map_code, ~0U },
#else
    { "map-code", map_code, KIND(LOADER) },
#endif
    { "make-data-code", make_data_code, 0 },
};

enum {
    ALLOWED,
    REFUSED,
    NO_FILTER
};

static int outcome(const Case *tried, SandboxKind kind)
{
    pid_t child = fork();
    int status;

    /* The sanitizers' own exit makes calls that the filter refuses. */
    if (child == 0) {
        if (!sandbox_load_filter(kind, NULL))
            syscall(SYS_exit_group, NO_FILTER);
        syscall(SYS_exit_group, tried->call() < 0 && errno == EPERM ? REFUSED : ALLOWED);
    }
    g_assert_cmpint(waitpid(child, &status, 0), ==, child);
    g_assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void test_case(const void *data)
{
    static const SandboxKind kinds[] = { SANDBOX_WORKER, SANDBOX_DTLS_WORKER, SANDBOX_SIGNER,
                                         SANDBOX_PROBE, SANDBOX_LOADER };
    const Case *tried = data;

    /* A token's signer may make all these calls, which shows that nothing else refuses them. */
    g_assert_cmpint(outcome(tried, SANDBOX_TOKEN), ==, ALLOWED);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        g_assert_cmpint(outcome(tried, kinds[i]), ==,
                        tried->allowed_to & 1U << kinds[i] ? ALLOWED : REFUSED);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/filter/", cases[i].name, NULL);

        g_test_add_data_func(path, &cases[i], test_case);
    }
    return g_test_run();
}
