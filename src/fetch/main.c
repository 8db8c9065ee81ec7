// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * tlshd-fetch is the optional service that reaches the network for tlshd. This process only accepts
 * connections. Each gets a process of its own, and that starts one more for each download or
 * lookup.
 */
#include "base/fd.h"
#include "base/log.h"

#include "config/config.h"
#include "creds/libcrypto.h"
#include "fetch/client.h"
#include "fetch/http.h"
#include "ipc/fetch_socket.h"

#include <errno.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#define EXIT_USAGE 2
#define BACKLOG 64

/*
 * The daemon is root, but may not override permissions. So anyone can connect, and is then checked.
 */
static int listen_on(const char *path, GError **error)
{
    AUTO_FD int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    struct sockaddr_un address;
    struct stat old;

    if (!fetch_socket_address(&address, path, error))
        return -1;
    if (lstat(path, &old) == 0 && S_ISSOCK(old.st_mode))
        unlink(path);
    if (fd >= 0 && bind(fd, (const struct sockaddr *)&address, sizeof(address)) == 0 &&
        chmod(path, 0666) == 0 && listen(fd, BACKLOG) == 0)
        return fd_steal(&fd);
    cause_set_errno(error, errno, path);
    return -1;
}

/* The user tlshd is for a daemon that runs without root. */
static bool is_trusted(int fd)
{
    socklen_t size = sizeof(struct ucred);
    const struct passwd *daemon_user;
    struct ucred who;

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &who, &size) < 0)
        return false;
    if (who.uid == 0 || who.uid == geteuid())
        return true;
    daemon_user = getpwnam("tlshd");
    return daemon_user && who.uid == daemon_user->pw_uid;
}

static int serve(int listener)
{
    pid_t parent = getpid();

    signal(SIGCHLD, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    for (;;) {
        AUTO_FD int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        pid_t pid;

        if (fd < 0 && errno != EINTR && errno != ECONNABORTED) {
            log_error("Cannot accept a connection: %s", g_strerror(errno));
            return EXIT_FAILURE;
        }
        if (fd < 0 || !is_trusted(fd))
            continue;
        pid = fork();
        if (pid < 0)
            log_warning("Cannot serve a connection: %s", g_strerror(errno));
        if (pid != 0)
            continue;
        close(listener);
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
            _exit(EXIT_FAILURE);
        _exit(client_serve(fd_steal(&fd)));
    }
}

int main(int argc, char **argv)
{
    g_autofree char *path = NULL;
    gboolean version = false;
    const GOptionEntry entries[] = {
        { "socket", 0, 0, G_OPTION_ARG_FILENAME, (void *)&path,
          "Listen on PATH, not " FETCH_DEFAULT_SOCKET, "PATH" },
        { "version", 0, 0, G_OPTION_ARG_NONE, &version, "Print the version and exit", NULL },
        { 0 },
    };
    g_autoptr(GOptionContext) options = g_option_context_new(NULL);
    g_autoptr(GError) error = NULL;
    int listener;

    libcrypto_start(false);
    log_set_name("tlshd-fetch");
    g_option_context_set_summary(
        options, "Downloads CRLs, and makes OCSP and DNS queries, for tlshd. See tlshd-fetch(8).");
    g_option_context_add_main_entries(options, entries, NULL);
    if (!g_option_context_parse(options, &argc, &argv, &error) || argc > 1) {
        log_error("%s; see tlshd-fetch --help", error ? error->message : "It takes no arguments");
        return EXIT_USAGE;
    }
    if (version) {
        printf("tlshd-fetch %s\n", TLSHD_VERSION);
        return EXIT_SUCCESS;
    }

    /* A process that a server has taken over must not be able to trace the others. */
    prctl(PR_SET_DUMPABLE, 0);
    umask(0022);
    listener = http_start(&error) ? listen_on(path ? path : FETCH_DEFAULT_SOCKET, &error) : -1;
    if (listener < 0) {
        log_error("Cannot start: %s", error->message);
        return EXIT_FAILURE;
    }
    log_info("tlshd-fetch %s is ready", TLSHD_VERSION);
    sd_notify(true, "READY=1");
    return serve(listener);
}
