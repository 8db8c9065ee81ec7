// SPDX-License-Identifier: GPL-2.0-or-later
/* The checks on the names in a peer's certificate. */
#pragma once

#include "verify/path.h"

/* @name is a DNS name or an address. */
bool names_check_server(const Peer *peer, const Path *path, const char *name, GError **error);

/* Returns whether the certificate lists @address as a subject alternative name. */
bool names_check_address(const Peer *peer, const Address *address, GError **error);

/* RFC 9289, section 5.2.1. @name is the server's, or NULL for a client. */
bool names_check_no_wildcard(const Peer *peer, const char *name, GError **error);
