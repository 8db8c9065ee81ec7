// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A Jail has what children need from the supervisor to confine themselves: a user, a root directory
 * and a key log.
 */
#pragma once

#include "ipc/message.h"

typedef struct {
    SetupBody setup;
    /* This is -1 if we may not chroot; the system call filter still keeps files away. */
    int empty_root;
    int keylog; /* This is -1 unless SSLKEYLOGFILE is set. */
} Jail;

#define JAIL_INIT { .empty_root = -1, .keylog = -1 }

/* Call jail_clear() whether or not this succeeds. @keylog_path may be NULL. */
MUST_CHECK bool jail_prepare(Jail *jail, const char *keylog_path, GError **error);
void jail_clear(Jail *jail);
