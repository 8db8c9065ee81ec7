// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/children/jail.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/runtime.h"
#include "kernel/capability.h"
#include "supervisor/background.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>

#define USER "tlshd"

/* A name service may be down, or may itself be waiting for the storage that needs us. */
#define LOOKUP_US (5 * SEC)

/* Leaves the uid at 0 if there is no such user. */
static void look_up_user(void *data)
{
    const struct passwd *entry = getpwnam(USER);
    struct passwd *ids = data;

    if (entry)
        *ids = (struct passwd){ .pw_uid = entry->pw_uid, .pw_gid = entry->pw_gid };
}

static bool choose_user(SetupBody *setup, GError **error)
{
    g_autoptr(Background) lookup = NULL;
    const struct passwd *user;

    setup->change_user = geteuid() == 0;
    if (!setup->change_user)
        return true;
    lookup = background_start(look_up_user, g_new0(struct passwd, 1), g_free, error);
    if (!lookup)
        return false;
    user = background_wait(lookup, loop_now_us() + LOOKUP_US);
    if (user && user->pw_uid != 0) {
        setup->uid = user->pw_uid;
        setup->gid = user->pw_gid;
        return true;
    }
    if (user)
        log_warning(
            "There is no unprivileged user " USER
            ", so workers run as nobody. Run systemd-sysusers, or add a system user of that name.");
    else
        log_warning(
            "The name service does not answer for the user " USER
            ", so workers run as nobody. Run systemd-sysusers, and put \"files\" first in nsswitch.conf.");
    setup->uid = NOBODY;
    setup->gid = NOBODY;
    return true;
}

/* Nothing can ever be created in a directory that has been removed. */
static bool make_empty_root(Jail *jail, GError **error)
{
    g_autofree char *path = runtime_path("empty-XXXXXX");

    if (!runtime_create(error))
        return false;
    if (!mkdtemp(path))
        return fail_errno(error, errno, path);
    jail->empty_root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    jail->setup.has_empty_root = jail->empty_root >= 0 && rmdir(path) == 0;
    if (!jail->setup.has_empty_root)
        return fail_errno(error, errno, path);
    return true;
}

/* A container may have nowhere to write. The filter alone then keeps the children from files. */
static void choose_root(Jail *jail)
{
    g_autoptr(GError) error = NULL;

    /* Only root's children still have the capability after exec. */
    if (geteuid() != 0 || !capability_is_held(CAP_SYS_CHROOT) || make_empty_root(jail, &error))
        return;
    fd_clear(&jail->empty_root);
    log_warning("Workers have no empty root: %s. Give this daemon a writable RUNTIME_DIRECTORY",
                error->message);
}

static void open_keylog(Jail *jail, const char *path)
{
    if (!path || !*path)
        return;
    jail->keylog = open(
        path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW | O_NONBLOCK, 0600);
    jail->setup.has_keylog = jail->keylog >= 0;
    if (jail->setup.has_keylog)
        log_warning("SSLKEYLOGFILE is set: whoever reads %s can decrypt every connection", path);
    else
        log_error("SSLKEYLOGFILE %s: %s. Under the systemd unit, only /run/tlshd is writable.",
                  path, g_strerror(errno));
}

bool jail_prepare(Jail *jail, const char *keylog_path, GError **error)
{
    if (!choose_user(&jail->setup, error))
        return false;
    open_keylog(jail, keylog_path);
    choose_root(jail);
    return true;
}

void jail_clear(Jail *jail)
{
    fd_clear(&jail->empty_root);
    fd_clear(&jail->keylog);
}
