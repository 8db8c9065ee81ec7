// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the algorithms and options that the system's crypto policy gives GnuTLS's sessions. */
#pragma once

#include "base/cause.h"

#include <gnutls/gnutls.h>

/*
 * Reads the policy, which then holds for the life of the process. A process that gives up its files
 * must call this first; the functions below call it for any other. It resets GnuTLS's log function.
 */
void system_priority_load(void);

/* Each is false if the policy does not load. */
bool system_priority_has_cipher(gnutls_cipher_algorithm_t cipher);
bool system_priority_has_group(gnutls_group_t group);
bool system_priority_has_signature(gnutls_sign_algorithm_t signature);

/* Returns the policy itself, which the caller only borrows. */
MUST_CHECK gnutls_priority_t system_priority_get(GError **error);

/* Returns the policy with @changes, which are written as in a priority string. */
MUST_CHECK gnutls_priority_t system_priority_new(const char *changes, GError **error);
