// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds a server's TLSA records, and blocks meanwhile. DNSSEC is validated here, and not by the
 * resolver.
 */
#pragma once

#include "config/config.h"
#include "ipc/message.h"

/*
 * Returns a Tlsa with usable records. It fails with CAUSE_DANE_REQUIRED only if the DNS proves that
 * there are none, or that the zone is not signed.
 */
MUST_CHECK GBytes *tlsa_query(const Config *config, const HandshakeParams *params,
                              AnswerBody *answer, GError **error);
