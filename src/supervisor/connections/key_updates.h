// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A TLS 1.3 peer may change its keys with a KeyUpdate, which none of the kernel's consumers can
 * follow. Most then drop the connection. But on a kernel that stops reading until it gets the new
 * key, the NFS client waits for ever, so we reset its connection and it makes a new one.
 *
 * The kernel counts KeyUpdates for a whole network namespace, and does not say which socket got
 * one. So when the count rises, we watch the NFS client's connections for data that stays unread.
 */
#pragma once

#include "supervisor/connections/closer.h"

typedef struct KeyUpdates KeyUpdates;

/* It works on the registry and the scanner of @closer. */
KeyUpdates *key_updates_new(const Closer *closer);
void key_updates_free(KeyUpdates *updates);

/* Call it once a second. */
void key_updates_tick(KeyUpdates *updates);
