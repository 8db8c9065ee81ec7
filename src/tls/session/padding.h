// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * When a socket gets TLS_RX_EXPECT_NO_PAD, with which the kernel decrypts straight into the
 * reader's pages and saves a copy. A padded record then has to be decrypted twice.
 *
 * kTLS never pads, so our client says so in an extension of its ClientHello. Both Finished messages
 * cover that, and a server that does not know the extension ignores it. A server sends no answer,
 * because a client could make no use of one:
 *
 * - The NVMe host reads with read_sock(), on which the option has no effect.
 * - The NFS client reads a reply that nobody waits for any more into ITER_DISCARD, which has no
 *   pages to decrypt into. Linux 6.12 and 7.3 then abort the connection, and other programs' I/O
 *   on the mount fails with EBADMSG. Interrupting the listing of a large directory is enough.
 */
#pragma once

#include "tls/session/session.h"

/* Returns whether a session that is starting should tell its peer that it never pads. */
bool padding_announce_none(const Session *session);

/* Returns whether the settings and the peer of a session that has succeeded call for the option. */
bool padding_expect_none(const Session *session);

/*
 * Returns whether a kernel with this release, as uname(2) gives it, is known to keep data intact
 * with the option. Older ones put the bytes of a padded record in the wrong place (CVE-2026-74611).
 */
bool padding_kernel_is_safe(const char *release);
