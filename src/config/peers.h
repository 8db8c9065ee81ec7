// SPDX-License-Identifier: GPL-2.0-or-later
/* This index of the headings of peer sections finds the sections that apply to a handshake. */
#pragma once

#include "config/profile.h"

#define PEERS_MAX_SECTIONS 1000

typedef struct Peers Peers;

Peers *peers_new(void);
void peers_free(Peers *peers);

/* Files @profile under @selectors, the words of its heading after the role. Sets its by_sni. */
MUST_CHECK bool peers_add(Peers *peers, Profile *profile, char **selectors, GError **error);

/* Adds to @profiles those whose headings match @params, the most specific first. */
void peers_match(const Peers *peers, const HandshakeParams *params, GPtrArray *profiles);

/* Returns the section for a client's SNI, or NULL. */
const Profile *peers_match_sni(const Peers *peers, const char *server_name);
