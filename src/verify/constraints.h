// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Checks name constraints further than libcrypto's validation of a path does. A name must be
 * permitted in the form in which tlshd goes on to use it, and by the CAs above the trust anchor
 * too. Each function checks against all the CAs further up @path, and names the one whose
 * constraints are broken.
 */
#pragma once

#include "creds/certificate.h"

/* Checks the certificate at @depth, as it is. */
bool constraints_check(const GPtrArray *path, unsigned depth, GError **error);

/*
 * Returns whether libcrypto refuses that certificate only for the way in which Windows writes
 * constraints.
 */
bool constraints_are_misread(const GPtrArray *path, unsigned depth);

/* Checks the peer's certificate, both as it is and with its names as the rules read them. */
bool constraints_check_leaf(const GPtrArray *path, GError **error);

/*
 * Checks the DNS name by which a server was matched. A wildcard that matched it may span an
 * excluded name.
 */
bool constraints_check_host(const GPtrArray *path, const char *host, GError **error);
