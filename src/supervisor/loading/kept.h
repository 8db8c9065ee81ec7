// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The service manager keeps the public part of the snapshot across a restart. A trust store or CRL
 * may lie on the very mount that waits for a handshake, and this is then the only way to have it.
 */
#pragma once

/* Returns the descriptor that an earlier run of this very executable has left, or -1. */
int kept_snapshot_take(void);

/* Has the manager keep a copy of @exported_fd, in place of the one before. */
void kept_snapshot_replace(int exported_fd);
