// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Calls that hang for as long as the test says. Each has a description, such as "stat /etc/a.crl",
 * and hangs while a line of the file "hung" is the start of that.
 */
/* Under clang, fortification overloads open64(), which then has no one type to copy. */
#undef _FORTIFY_SOURCE

#include "stand_in.h"

#include "creds/crl.h"
#include "ipc/message.h"
#include "kernel/netns.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

STAND_IN(crl_index);
REAL(crl_index);
STAND_IN(execve);
REAL(execve);
STAND_IN(getpwnam);
STAND_IN(netns_find);
REAL(netns_find);
STAND_IN(open64);
REAL(open64);
STAND_IN(stat64);
REAL(stat64);

static bool is_hung(const char *call)
{
    g_autofree char *path = stand_in_path("hung"), *text = NULL;
    char *rest;

    if (!g_file_get_contents(path, &text, NULL, NULL))
        return false;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (g_str_has_prefix(call, line))
            return true;
    }
    return false;
}

static void hang_if_asked(const char *verb, const char *name)
{
    g_autofree char *call = g_strjoin(" ", verb, name, NULL);

    while (is_hung(call))
        g_usleep(G_USEC_PER_SEC / 20);
}

int stand_in_stat64(const char *path, struct stat64 *st)
{
    hang_if_asked("stat", path);
    return real_stat64(path, st);
}

int stand_in_open64(const char *path, int flags, ...)
{
    va_list arguments;
    mode_t mode;

    va_start(arguments, flags);
    mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    hang_if_asked("open", path);
    return real_open64(path, flags, mode);
}

GVariant *stand_in_crl_index(GBytes *der, const char *path, GError **error)
{
    GString *event = event_new("parse");

    event_add(event, "path", "%s", path);
    event_send(event, -1);
    hang_if_asked("parse", path);
    return real_crl_index(der, path, error);
}

static char *exec_hangs, *exec_fails;

__attribute__((constructor)) static void name_exec_faults(void)
{
    exec_hangs = stand_in_path("exec-hangs");
    exec_fails = stand_in_path("exec-fails");
}

/* This follows a fork and so may not allocate. It has files of its own for that reason. */
int stand_in_execve(const char *path, char *const argv[], char *const environment[])
{
    while (access(exec_hangs, F_OK) == 0)
        usleep(G_USEC_PER_SEC / 20);
    if (access(exec_fails, F_OK) != 0)
        return real_execve(path, argv, environment);
    errno = EACCES;
    return -1;
}

GArray *stand_in_netns_find(const char *pattern)
{
    hang_if_asked("netns", pattern);
    return real_netns_find(pattern);
}

/* When the tests run as root, the children become nobody, whatever users the host has. */
struct passwd *stand_in_getpwnam(const char *name)
{
    static struct passwd nobody = { .pw_uid = NOBODY, .pw_gid = NOBODY };

    hang_if_asked("user", name);
    return &nobody;
}
