// SPDX-License-Identifier: GPL-2.0-or-later
/* This says which alert a peer gets when its handshake fails on our side. */
#pragma once

#include "base/cause.h"

#include <gnutls/gnutls.h>

/* Returns false if the peer is to get no alert for @cause. */
bool alerts_for_cause(Cause cause, gnutls_alert_description_t *alert);
