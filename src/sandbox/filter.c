// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The system calls that a child keeps. All others fail with EPERM. Killing instead would turn a
 * library's harmless look at a file, in some later version, into an outage.
 */
#include "sandbox/sandbox.h"

#include "kdtls/uapi/kdtls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/net.h>
#include <linux/tls.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

G_DEFINE_AUTO_CLEANUP_FREE_FUNC(scmp_filter_ctx, seccomp_release, NULL)

#define TCP_WORKER (1U << SANDBOX_WORKER)
#define DTLS_WORKER (1U << SANDBOX_DTLS_WORKER)
#define WORKER (TCP_WORKER | DTLS_WORKER)
#define SIGNER (1U << SANDBOX_SIGNER)
#define PROBE (1U << SANDBOX_PROBE)
#define LOADER (1U << SANDBOX_LOADER)
#define ALL (WORKER | SIGNER | PROBE | LOADER)

typedef struct {
    unsigned kinds;
    int call;
    struct scmp_arg_cmp only; /* .op is 0 for any arguments */
} Permit;

#define ANY(kinds, name) { kinds, SCMP_SYS(name), { 0 } }
#define IF(kinds, name, argument, value)                                                           \
    { kinds, SCMP_SYS(name), { argument, SCMP_CMP_EQ, value, 0 } }
#define NO_EXEC(kinds, name) { kinds, SCMP_SYS(name), { 2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0 } }
#define READ_ONLY(name, argument)                                                                  \
    { LOADER, SCMP_SYS(name), { argument, SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, 0 } }
#define LOADER_FCNTL(command) IF(LOADER, fcntl, 1, command), IF(LOADER, fcntl64, 1, command)

/* libseccomp skips the calls that an architecture lacks. */
static const Permit permits[] = {
    /* These manage memory, but can never make new code. */
    ANY(ALL, brk),
#ifdef __s390x__
    ANY(ALL & ~LOADER, mmap), /* It passes its arguments in memory, where no filter sees them. */
#else
    NO_EXEC(ALL & ~LOADER, mmap),
#endif
    NO_EXEC(ALL & ~LOADER, mmap2),
    NO_EXEC(ALL, mprotect),
    ANY(ALL, mremap),
    ANY(ALL, munmap),
    ANY(ALL, madvise),

    /* The C library and GnuTLS's random generator need these. */
    ANY(ALL, clock_gettime),
    ANY(ALL, clock_gettime64),
    ANY(ALL, gettimeofday),
    ANY(ALL, time),
    ANY(ALL, getrandom),
    ANY(ALL, getpid),
    ANY(ALL, gettid),
    ANY(ALL, futex),
    ANY(ALL, futex_time64),
    ANY(ALL, rt_sigprocmask),
    ANY(ALL, rt_sigreturn),
    ANY(ALL, restart_syscall),
    ANY(ALL, exit),
    ANY(ALL, exit_group),
    ANY(ALL, close),

    /* The signer has only the supervisor to talk to. A worker also has its peers' sockets. */
    IF(SIGNER, recvmsg, 0, FD_CHANNEL),
    IF(SIGNER, sendmsg, 0, FD_CHANNEL),
    ANY(WORKER, recvmsg),
    ANY(WORKER, recvfrom),
    ANY(WORKER, recv),
    ANY(WORKER, sendmsg),

    /* These are for the event loop, and for waiting for the answer to a call. */
    ANY(WORKER, epoll_ctl),
    ANY(WORKER, epoll_wait),
    ANY(WORKER, epoll_pwait),
    ANY(WORKER, epoll_pwait2),
    ANY(WORKER, timerfd_create),
    ANY(WORKER, timerfd_settime),
    ANY(WORKER, timerfd_settime64),
    ANY(WORKER, read),
    ANY(WORKER, poll),
    ANY(WORKER, ppoll),
    ANY(WORKER, ppoll_time64),

    /* This finds a snapshot's size. */
    ANY(WORKER, lseek),
    ANY(WORKER, _llseek),

    /* Keys go in. There is no getsockopt() for them, which would give any socket's keys back. */
    IF(TCP_WORKER, setsockopt, 1, SOL_TLS),

    /* Some kernels corrupt data with TLS_RX_EXPECT_NO_PAD. */
    ANY(TCP_WORKER, uname),

    /* kdtls shares its level with IP's options, but no other option has these numbers. */
    IF(DTLS_WORKER, setsockopt, 2, KDTLS_TX),
    IF(DTLS_WORKER, setsockopt, 2, KDTLS_RX),
    IF(DTLS_WORKER, setsockopt, 2, KDTLS_FINAL_FLIGHT),
    IF(DTLS_WORKER, setsockopt, 2, KDTLS_HOLD),
    IF(DTLS_WORKER, setsockopt, 2, KDTLS_MAX_PAYLOAD),
    IF(DTLS_WORKER, setsockopt, 2, KDTLS_HANDSHAKE_KEY),
    IF(DTLS_WORKER, setsockopt, 2, KDTLS_PEER),
    IF(DTLS_WORKER, setsockopt, 2, KDTLS_REPLY),
    IF(DTLS_WORKER, setsockopt, 2, KDTLS_ADMIT),
    IF(DTLS_WORKER, getsockopt, 2, KDTLS_NEXT_HELLO),

    IF(WORKER, write, 0, FD_KEYLOG),

    /* The loader reads files, and takes leases on them. */
    READ_ONLY(open, 1),
    READ_ONLY(openat, 2),
    ANY(LOADER, read),
    ANY(LOADER, pread64),
    ANY(LOADER, lseek),
    ANY(LOADER, _llseek),
    ANY(LOADER, getdents64),
    ANY(LOADER, stat),
    ANY(LOADER, stat64),
    ANY(LOADER, fstat),
    ANY(LOADER, fstat64),
    ANY(LOADER, newfstatat),
    ANY(LOADER, fstatat64),
    ANY(LOADER, statx),
    ANY(LOADER, fstatfs),
    ANY(LOADER, fstatfs64),
    ANY(LOADER, access),
    ANY(LOADER, faccessat),
    ANY(LOADER, clock_nanosleep),
    ANY(LOADER, clock_nanosleep_time64),
    /* There is no F_SETOWN, with which it could signal any process. */
    LOADER_FCNTL(F_SETSIG),
    LOADER_FCNTL(F_SETLEASE),
    LOADER_FCNTL(F_ADD_SEALS),
    LOADER_FCNTL(F_SETFD),
    LOADER_FCNTL(F_GETFL),

    /* It writes the snapshot, and asks GnuTLS about its policy in a session with itself. */
    ANY(LOADER, memfd_create),
    ANY(LOADER, write),
    ANY(LOADER, uname),
    IF(LOADER, socketpair, 1, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC),
    ANY(LOADER, sendmsg),
    ANY(LOADER, recvmsg),
    ANY(LOADER, recvfrom),
    ANY(LOADER, recv),

    /* Some distributions keep the system's trust store behind a p11-kit module. */
    ANY(LOADER, mmap),
    ANY(LOADER, mmap2),
    ANY(LOADER, getuid),
    ANY(LOADER, geteuid),

    /* A probe has its server, its signer and its output. */
    ANY(PROBE, recvmsg),
    ANY(PROBE, recvfrom),
    ANY(PROBE, recv),
    ANY(PROBE, sendmsg),
    ANY(PROBE, sendto),
    ANY(PROBE, send),
    ANY(PROBE, poll),
    ANY(PROBE, ppoll),
    ANY(PROBE, ppoll_time64),
    IF(PROBE, write, 0, STDOUT_FILENO),
    IF(PROBE, write, 0, STDERR_FILENO),
};

/* Nobody can list what every vendor's module needs, so a token's signer has a list of refusals. */
/* clang-format off */
static const int denied_to_tokens[] = {
    /* These would reach other programs and processes. */
    SCMP_SYS(execve), SCMP_SYS(execveat), SCMP_SYS(kill), SCMP_SYS(pidfd_open), SCMP_SYS(ptrace),
    SCMP_SYS(process_vm_readv), SCMP_SYS(process_vm_writev),
    /* These would reach the keyrings. */
    SCMP_SYS(add_key), SCMP_SYS(keyctl), SCMP_SYS(request_key),
    /* These open large parts of the kernel that no token needs. */
    SCMP_SYS(bpf), SCMP_SYS(io_uring_setup), SCMP_SYS(mount), SCMP_SYS(perf_event_open),
    SCMP_SYS(setns), SCMP_SYS(unshare), SCMP_SYS(userfaultfd),
};
/* clang-format on */

static int add_permit(scmp_filter_ctx filter, const Permit *permit)
{
    return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, permit->call, permit->only.op ? 1 : 0,
                                  &permit->only);
}

static int add_rules(scmp_filter_ctx filter, SandboxKind kind)
{
    int result = 0;

    if (kind == SANDBOX_TOKEN) {
        for (size_t i = 0; result == 0 && i < G_N_ELEMENTS(denied_to_tokens); i++)
            result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), denied_to_tokens[i], 0);
        return result;
    }
    for (size_t i = 0; result == 0 && i < G_N_ELEMENTS(permits); i++) {
        if (permits[i].kinds & 1U << kind)
            result = add_permit(filter, &permits[i]);
    }
    return result;
}

#ifdef SYS_socketcall
/*
 * Where there is a socketcall(2), libseccomp permits each socket call that way too, and applies the
 * rule's test to registers that then mean nothing. A second filter takes that back.
 */
static int add_socketcall_rules(scmp_filter_ctx filter, SandboxKind kind)
{
    int result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(socketcall), 1,
                                  SCMP_A0_32(SCMP_CMP_MASKED_EQ, UINT32_MAX, SYS_SETSOCKOPT));

    if (result < 0)
        return result;
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(socketcall), 1,
                            SCMP_A0_32(SCMP_CMP_MASKED_EQ, UINT32_MAX, SYS_SOCKETPAIR));
}
#endif

static bool load(uint32_t otherwise, int (*add)(scmp_filter_ctx, SandboxKind), SandboxKind kind,
                 GError **error)
{
    g_auto(scmp_filter_ctx) filter = seccomp_init(otherwise);
    int result =
        filter ? seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) : -ENOMEM;

    if (result == 0)
        result = add(filter, kind);
    if (result == 0)
        result = seccomp_load(filter);
    if (result != 0)
        return fail_errno(error, -result, "cannot load the seccomp filter");
    return true;
}

bool sandbox_load_filter(SandboxKind kind, GError **error)
{
    if (kind == SANDBOX_TOKEN)
        return load(SCMP_ACT_ALLOW, add_rules, kind, error);
#ifdef SYS_socketcall
    if (!load(SCMP_ACT_ALLOW, add_socketcall_rules, kind, error))
        return false;
#endif
    return load(SCMP_ACT_ERRNO(EPERM), add_rules, kind, error);
}
