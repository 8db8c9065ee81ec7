// SPDX-License-Identifier: GPL-2.0-or-later
/* From causes to the alerts that we send, and from the peer's alerts to causes. */
#pragma once

#include "tls/session.h"

/* False if the peer is to get no alert for @cause. */
bool alerts_for_cause(Cause cause, gnutls_alert_description_t *alert);

/* Fails @session for having received @alert. */
void alerts_received(Session *session, gnutls_alert_description_t alert);

/* A remark for a failure that an older GnuTLS's SHA-256 binder could explain; else empty. */
const char *alerts_psk_hash_remark(const Session *session);
