// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/privileges.h"

#include "base/log.h"
#include "kernel/capability.h"
#include "kernel/keyring.h"

#include <unistd.h>

bool privileges_check(GError **error)
{
    static const struct {
        unsigned capability;
        bool only_as_root;
        const char *text;
    } needs[] = {
        { CAP_NET_ADMIN, false, "CAP_NET_ADMIN in the initial user namespace, for the upcall" },
        { CAP_SETUID, true, "CAP_SETUID, to run its children as another user" },
        { CAP_SETGID, true, "CAP_SETGID, to run its children in another group" },
        /* Without it all would seem well, and no worker could ever be replaced. */
        { CAP_KILL, true, "CAP_KILL, to end its children" },
    };
    g_autoptr(GString) missing = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(needs); i++) {
        if ((!needs[i].only_as_root || geteuid() == 0) && !capability_is_held(needs[i].capability))
            g_string_append_printf(missing, "%s%s", missing->len ? "; and " : "", needs[i].text);
    }
    if (missing->len != 0)
        return fail(error, CAUSE_UNSUPPORTED, "tlshd needs %s", missing->str);
    return true;
}

void privileges_log_missing(void)
{
    if (geteuid() != 0) {
        log_info("tlshd is not root, so it serves no NVMe, and its workers have no empty root");
        return;
    }
    if (!capability_is_held(CAP_SYS_CHROOT))
        log_info("Without CAP_SYS_CHROOT, workers have no empty root");
    if (!capability_is_held(CAP_DAC_READ_SEARCH) && !capability_is_held(CAP_DAC_OVERRIDE))
        log_info(
            "Without CAP_DAC_READ_SEARCH, tlshd cannot read files that only another user may read");
    if (!capability_is_held(CAP_LEASE))
        log_info("Without CAP_LEASE, tlshd cannot see that another user's file is half written");
    if (keyrings_are_forbidden())
        log_info("The system call keyctl is forbidden, so no PSK can be used, and so no NVMe");
    if (keyrings_are_hidden())
        log_info("/proc/keys is masked, so NVMe's keyring cannot be found; see TLSHD_PROC_KEYS");
}
