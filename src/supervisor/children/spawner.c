// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/children/spawner.h"

#include <sys/wait.h>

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

/* /proc/self/exe is this very version, even after an upgrade has replaced the file. */
pid_t spawner_run(Spawner *spawner, ChildKind kind, const char *lane, int channel, int replies,
                  GError **error)
{
    static const char *const flags[] = {
        [CHILD_WORKER] = "--worker",
        [CHILD_KEY_SIGNER] = "--signer",
        [CHILD_TOKEN_SIGNER] = "--signer",
        [CHILD_LOADER] = "--loader",
    };
    const char *argv[] = { "/proc/self/exe", "tlshd", flags[kind],
                           kind == CHILD_TOKEN_SIGNER ? "token" : lane, NULL };
    /* In the order of FD_CHANNEL and those after it. */
    const int offered[] = { channel, replies, needs_files(kind) ? -1 : spawner->jail.empty_root,
                            kind == CHILD_WORKER ? spawner->jail.keylog : -1 };
    int sources[G_N_ELEMENTS(offered)], targets[G_N_ELEMENTS(offered)];
    g_autoptr(GError) cause = NULL;
    size_t count = 0;
    pid_t pid;

    for (size_t i = 0; i < G_N_ELEMENTS(offered); i++) {
        if (offered[i] >= 0) {
            sources[count] = offered[i];
            targets[count++] = FD_CHANNEL + (int)i;
        }
    }
    if (!g_spawn_async_with_pipes_and_fds(NULL, argv, (const char *const *)spawner->environment,
                                          G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO,
                                          NULL, NULL, -1, -1, -1, sources, targets, count, &pid,
                                          NULL, NULL, NULL, &cause)) {
        g_set_error(error, CAUSE_ERROR, CAUSE_OVERLOAD, "cannot start a child process: %s",
                    cause->message);
        return 0;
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
