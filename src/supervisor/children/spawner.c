// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/children/spawner.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define N_PASSED (FD_KEYLOG - FD_CHANNEL + 1)

Spawner *spawner_new(sd_event *loop, StartHandler on_started, void *owner)
{
    static const char *const ours_alone[] = { "NOTIFY_SOCKET", "LISTEN_FDS" };
    Spawner *spawner = g_new(Spawner, 1);

    *spawner = (Spawner){ loop,
                          on_started,
                          owner,
                          JAIL_INIT,
                          .environment = g_get_environ(),
                          .pids = g_hash_table_new(NULL, NULL) };
    for (size_t i = 0; i < G_N_ELEMENTS(ours_alone); i++)
        spawner->environment = g_environ_unsetenv(spawner->environment, ours_alone[i]);
    return spawner;
}

void spawner_free(Spawner *spawner)
{
    if (!spawner)
        return;
    jail_clear(&spawner->jail);
    g_strfreev(spawner->environment);
    g_hash_table_unref(spawner->pids);
    g_free(spawner);
}

bool spawner_prepare(Spawner *spawner, const char *keylog_path, GError **error)
{
    return jail_prepare(&spawner->jail, keylog_path, error);
}

/* A token's module needs its files and devices. */
static bool needs_files(ChildKind kind)
{
    return kind == CHILD_TOKEN_SIGNER || kind == CHILD_LOADER;
}

/* Puts @fds at FD_CHANNEL and after it, and closes all above them. A -1 leaves a gap. */
static bool keep_only(int fds[N_PASSED])
{
    const int first_free = FD_CHANNEL + N_PASSED;

    for (int i = 0; i < N_PASSED; i++) {
        if (fds[i] >= 0 && (fds[i] = fcntl(fds[i], F_DUPFD, first_free)) < 0)
            return false;
    }
    for (int i = 0; i < N_PASSED; i++) {
        if (fds[i] < 0)
            close(FD_CHANNEL + i);
        else if (dup2(fds[i], FD_CHANNEL + i) < 0)
            return false;
    }
    return syscall(SYS_close_range, first_free, ~0U, 0) == 0;
}

/*
 * GLib and posix_spawn() wait until the program has been executed. That takes for ever if it is on
 * the very disk that is waiting for a handshake.
 */
pid_t spawner_run(Spawner *spawner, ChildKind kind, const char *lane, int channel, int replies,
                  GError **error)
{
    static const char *const flags[] = {
        [CHILD_WORKER] = "--worker",
        [CHILD_KEY_SIGNER] = "--signer",
        [CHILD_TOKEN_SIGNER] = "--signer",
        [CHILD_LOADER] = "--loader",
    };
    const char *argv[] = { "tlshd", flags[kind], kind == CHILD_TOKEN_SIGNER ? "token" : lane,
                           NULL };
    int fds[N_PASSED] = { channel, replies, needs_files(kind) ? -1 : spawner->jail.empty_root,
                          kind == CHILD_WORKER ? spawner->jail.keylog : -1 };
    pid_t pid = fork();

    if (pid < 0) {
        g_set_error(error, CAUSE_ERROR, CAUSE_OVERLOAD, "cannot start a child process: %s",
                    g_strerror(errno));
        return 0;
    }
    if (pid == 0) {
        /* That is this very version, even after an upgrade has replaced the file. */
        if (keep_only(fds))
            execve("/proc/self/exe", (char *const *)argv, spawner->environment);
        _exit(EXIT_NOT_EXECUTED + errno);
    }
    g_hash_table_add(spawner->pids, GINT_TO_POINTER(pid));
    return pid;
}

SetupBody spawner_setup(const Spawner *spawner, ChildKind kind)
{
    SetupBody setup = spawner->jail.setup;

    setup.keeps_groups = kind == CHILD_TOKEN_SIGNER;
    setup.has_empty_root &= !needs_files(kind);
    return setup;
}

void spawner_forget(Spawner *spawner, pid_t pid)
{
    g_hash_table_remove(spawner->pids, GINT_TO_POINTER(pid));
}

void spawner_reap_orphans(const Spawner *spawner)
{
    for (;;) {
        siginfo_t info = { 0 };

        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid == 0 ||
            g_hash_table_contains(spawner->pids, GINT_TO_POINTER(info.si_pid)))
            return;
        waitpid(info.si_pid, NULL, WNOHANG);
    }
}
