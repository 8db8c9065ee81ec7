// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A worker is the process that talks to peers. It does many handshakes at once, in one role, in a
 * sandbox.
 */
#pragma once

/* @lane names the role and transport; only "dtls-" at its start matters here. It may be NULL. */
int worker_main(const char *lane);
