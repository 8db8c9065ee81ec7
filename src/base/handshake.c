// SPDX-License-Identifier: GPL-2.0-or-later
/* This file has the names of roles and modes, and the upkeep of an Outcome. */
#include "base/handshake.h"

#include "base/text.h"

#define MEMBER(name) offsetof(Outcome, name), sizeof(((Outcome *)NULL)->name)

const SessionFieldInfo session_fields[N_SESSION_FIELDS] = {
    [SESSION_PROTOCOL] = { "protocol", "TLSHD_PROTOCOL", false, MEMBER(protocol) },
    [SESSION_SUITE] = { "suite", "TLSHD_SUITE", true, MEMBER(suite) },
    [SESSION_GROUP] = { "group", "TLSHD_GROUP", true, MEMBER(group) },
    [SESSION_ALPN] = { "alpn", "TLSHD_ALPN", true, MEMBER(alpn) },
    [SESSION_IDENTITY] = { "identity", "TLSHD_IDENTITY", true, MEMBER(identity) },
    [SESSION_LOCAL_IDENTITY] = { "local_identity", "TLSHD_LOCAL_IDENTITY", true,
                                 MEMBER(local_identity) },
    [SESSION_TAGS] = { "tags", "TLSHD_TAGS", false, MEMBER(tags) },
    [SESSION_ISSUER] = { "issuer", "TLSHD_ISSUER", true, MEMBER(certificate.issuer) },
    [SESSION_SERIAL] = { "serial", "TLSHD_SERIAL", true, MEMBER(certificate.serial) },
    [SESSION_SERVER_NAME] = { "sni", "TLSHD_SNI", false, MEMBER(server_name) },
};

const char *outcome_field(const Outcome *outcome, SessionField field)
{
    return (const char *)outcome + session_fields[field].offset;
}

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
    for (SessionField i = 0; i < N_SESSION_FIELDS; i++)
        ((char *)outcome)[session_fields[i].offset + session_fields[i].size - 1] = '\0';
    TEXT_TERMINATE(outcome->ocsp);
    TEXT_TERMINATE(outcome->section);
    TEXT_TERMINATE(outcome->detail);
    certificate_id_terminate(&outcome->certificate);
    return outcome->cause < N_CAUSES;
}
