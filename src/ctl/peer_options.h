// SPDX-License-Identifier: GPL-2.0-or-later
/* These options name a peer on the command line, so that the section for it can be found. */
#pragma once

#include "base/handshake.h"

#include <glib.h>

extern const GOptionEntry peer_options[];

bool peer_options_are_given(void);

/* Fills in @params for a handshake with certificates. Returns an exit status. */
int peer_options_read(HandshakeParams *params, GError **error);
