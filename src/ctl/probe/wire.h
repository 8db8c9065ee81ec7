// SPDX-License-Identifier: GPL-2.0-or-later
/* These functions speak to the server for a probe. */
#pragma once

#include "ctl/probe/probe.h"

MUST_CHECK bool probe_connect(Probe *probe, GError **error);

/* RFC 9289's call that asks an RPC server to start TLS. */
MUST_CHECK bool probe_start_tls(Probe *probe, GError **error);
MUST_CHECK bool probe_shake_hands(Probe *probe, GError **error);

/* A TLS 1.3 client finishes before it is judged. Only an answer shows that it was accepted. */
MUST_CHECK bool probe_request(Probe *probe, GError **error);
