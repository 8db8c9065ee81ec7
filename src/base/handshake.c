// SPDX-License-Identifier: GPL-2.0-or-later
/* The names of roles and modes, and the upkeep of an Outcome. */
#include "base/handshake.h"

#include "base/text.h"

const char *role_name(Role role)
{
    return role == ROLE_CLIENT ? "client" : "server";
}

const char *mode_name(Mode mode)
{
    static const char *const names[N_MODES] = { "unauth", "psk", "x509" };

    return (unsigned)mode < N_MODES ? names[mode] : "unknown";
}

void outcome_set_error(Outcome *outcome, const GError *error)
{
    outcome->cause = cause_of(error);
    outcome->certified = false;
    TEXT_SET(outcome->detail, error->message);
}

void certificate_id_terminate(CertificateId *id)
{
    TEXT_TERMINATE(id->issuer);
    TEXT_TERMINATE(id->serial);
    TEXT_TERMINATE(id->fingerprint);
}

bool outcome_sanitize(Outcome *outcome)
{
    TEXT_TERMINATE(outcome->ocsp);
    TEXT_TERMINATE(outcome->protocol);
    TEXT_TERMINATE(outcome->suite);
    TEXT_TERMINATE(outcome->group);
    TEXT_TERMINATE(outcome->alpn);
    TEXT_TERMINATE(outcome->identity);
    TEXT_TERMINATE(outcome->local_identity);
    TEXT_TERMINATE(outcome->server_name);
    TEXT_TERMINATE(outcome->section);
    TEXT_TERMINATE(outcome->tags);
    TEXT_TERMINATE(outcome->detail);
    certificate_id_terminate(&outcome->certificate);
    return outcome->cause < N_CAUSES;
}
