// SPDX-License-Identifier: GPL-2.0-or-later
/* Prints a peer's certificates and the checks on them, for probe and verify. */
#pragma once

#include "ctl/output.h"
#include "verify/judge.h"

/* Either of @peer and @verdict may be NULL. */
void peer_report_print(const Peer *peer, const Verdict *verdict);

/* Adds the members "chain", "checks" and "tags". */
void peer_report_add_json(JsonBuilder *json, const Peer *peer, const Verdict *verdict);

/* Adds the members "result", "cause" and "detail". @failure is NULL for success. */
void peer_report_add_json_result(JsonBuilder *json, const GError *failure);
