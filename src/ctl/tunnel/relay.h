// SPDX-License-Identifier: GPL-2.0-or-later
/* Copies data through a socket on which the kernel speaks TLS or DTLS. */
#pragma once

#include "base/cause.h"

/* Copies between standard input and output and the keyed @fd, until close_notify ends both ways. */
MUST_CHECK bool relay_run(int fd, bool datagram, GError **error);
