// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/lock.h"

#include "base/runtime.h"

#include <errno.h>
#include <fcntl.h>

/*
 * A registry locks the byte at its namespace's cookie. Cookies start at 1, which leaves byte 0 for
 * the control socket.
 */
#define CONTROL_BYTE 0

static bool claim(int *lock, uint64_t byte, GError **error)
{
    struct flock range = { .l_type = F_WRLCK, .l_start = (off_t)byte, .l_len = 1 };
    g_autofree char *path = runtime_path("lock");

    if (*lock < 0) {
        if (!runtime_create(error))
            return false;
        *lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    }
    if (*lock >= 0 && fcntl(*lock, F_OFD_SETLK, &range) == 0)
        return true;
    if (errno == EAGAIN)
        return fail(error, CAUSE_UNSUPPORTED, "another tlshd holds %s", path);
    return fail_errno(error, errno, path);
}

bool lock_claim_registry(int *lock, uint64_t netns, GError **error)
{
    return claim(lock, netns, error);
}

bool lock_claim_control(int *lock, GError **error)
{
    return claim(lock, CONTROL_BYTE, error);
}

char *lock_explain(const char *loss, const GError *error)
{
    return g_strdup_printf("%s: %s. Give this daemon a writable RUNTIME_DIRECTORY of its own", loss,
                           error->message);
}
