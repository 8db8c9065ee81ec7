// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The privileged process. It takes requests from the kernel, holds each socket until it has
 * answered for it exactly once, and does for the children what needs keys or keyrings. It never
 * reads from a peer, never waits for a file or a child, and believes a child only about that
 * child's own requests.
 *
 * This file starts the parts, gives each its turn once a second, and stops them. A part uses only
 * those listed after it, and reports upwards through handlers:
 *
 *   control/      the socket that tlshdctl talks to
 *   requests/     a request from ACCEPT to DONE, and the pool of workers
 *   connections/  live connections: recording, rechecking and closing them
 *   fetching/     what tlshd-fetch does for us: CRL downloads, OCSP and DNS
 *   signing/      the signers
 *   loading/      noticing changed files, and having them loaded
 *   children/     starting, hearing and ending child processes
 *   stats, lock, background
 */
#pragma once

/* Runs the daemon. @config_path is NULL for the default. Returns the exit status. */
int supervisor_main(const char *config_path);
