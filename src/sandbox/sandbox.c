// SPDX-License-Identifier: GPL-2.0-or-later
/* These are the stages before the seccomp filter, in the order in which they must run. */
#include "sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <keyutils.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_GROUPS 1024

/* The largest CRLs that are allowed take about half of this. */
#define LOADER_MAX_BYTES ((rlim_t)1 << 30)

#define LOADER (1U << SANDBOX_LOADER)
#define PROBE (1U << SANDBOX_PROBE)
#define ALL (~0U)

/* The session keyring survives exec. A container may forbid keyctl, as our filter will anyway. */
static bool leave_keyrings(const SetupBody *setup)
{
    return keyctl_join_session_keyring(NULL) >= 0 || errno == EPERM || errno == ENOSYS ||
           errno == EDQUOT;
}

static bool close_stdio(const SetupBody *setup)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    return null >= 0 && dup2(null, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0 &&
           dup2(null, STDERR_FILENO) >= 0 && close(null) == 0;
}

static bool leave_file_system(const SetupBody *setup)
{
    return !setup->has_empty_root ||
           (fchdir(FD_EMPTY_ROOT) == 0 && chroot(".") == 0 && close(FD_EMPTY_ROOT) == 0);
}

/* The service's own groups, other than root's, are how an administrator opens a token to it. */
static bool set_groups(const SetupBody *setup)
{
    gid_t groups[MAX_GROUPS];
    int count = setup->keeps_groups ? getgroups(MAX_GROUPS, groups) : 0;
    size_t kept = 0;

    if (count < 0)
        return false;
    for (int i = 0; i < count; i++) {
        if (groups[i] != 0)
            groups[kept++] = groups[i];
    }
    return setgroups(kept, groups) == 0;
}

static bool change_user(const SetupBody *setup)
{
    return !setup->change_user ||
           (set_groups(setup) && setresgid(setup->gid, setup->gid, setup->gid) == 0 &&
            setresuid(setup->uid, setup->uid, setup->uid) == 0);
}

/* This thins the ambient set too, which is all that a supervisor other than root passes on. */
static bool keep_capabilities(uint32_t wanted)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = { 0 };
    struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = { 0 };

    if (syscall(SYS_capget, &header, held) < 0)
        return false;
    kept[0].permitted = kept[0].effective = held[0].effective & wanted;
    return syscall(SYS_capset, &header, kept) == 0;
}

static bool drop_capabilities(const SetupBody *setup)
{
    return keep_capabilities(0);
}

/* A container may grant only CAP_DAC_OVERRIDE. The filter lets no file be opened for writing. */
static bool keep_reading(const SetupBody *setup)
{
    return keep_capabilities(CAP_TO_MASK(CAP_DAC_READ_SEARCH) | CAP_TO_MASK(CAP_DAC_OVERRIDE) |
                             CAP_TO_MASK(CAP_LEASE));
}

/* ASan reserves terabytes. An administrator's lower limit stays. */
static bool bound_memory(const SetupBody *setup)
{
    extern void __asan_init(void) __attribute__((weak)); /* NOLINT */
    struct rlimit limit;

    if (getrlimit(RLIMIT_DATA, &limit) < 0)
        return false;
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, LOADER_MAX_BYTES);
    return __asan_init || setrlimit(RLIMIT_DATA, &limit) == 0;
}

static bool forbid_inspection(const SetupBody *setup)
{
    const struct rlimit zero = { 0, 0 };

    return prctl(PR_SET_DUMPABLE, 0) == 0 && setrlimit(RLIMIT_CORE, &zero) == 0;
}

/* A change of user resets this. If the supervisor is gone already, the closed channel tells. */
static bool die_with_supervisor(const SetupBody *setup)
{
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}

static const struct {
    const char *failure;
    bool (*run)(const SetupBody *setup);
    unsigned kinds;
} stages[] = {
    { "cannot leave the session keyring", leave_keyrings, ALL },
    { "cannot close standard input and output", close_stdio, ~PROBE },
    { "cannot leave the file system", leave_file_system, ~(PROBE | LOADER) },
    { "cannot change user (that needs CAP_SETUID and CAP_SETGID)", change_user, ~LOADER },
    { "cannot drop capabilities", drop_capabilities, ~LOADER },
    { "cannot drop capabilities", keep_reading, LOADER },
    { "cannot bound its memory", bound_memory, LOADER },
    { "cannot forbid tracing and core dumps", forbid_inspection, ALL },
    { "cannot tie its life to the supervisor's", die_with_supervisor, ~PROBE },
};

bool sandbox_enter(SandboxKind kind, const SetupBody *setup, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(stages); i++) {
        if (stages[i].kinds & 1U << kind && !stages[i].run(setup))
            return fail_errno(error, errno, stages[i].failure);
    }
    return sandbox_load_filter(kind, error);
}
