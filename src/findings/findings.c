// SPDX-License-Identifier: GPL-2.0-or-later
/* Settings that contradict each other or the system's crypto policy. */
#include "findings/findings.h"

#include "findings/credentials.h"
#include "tls/session/ciphers.h"

static void check_algorithms(const Snapshot *snapshot, const Profile *profile)
{
    /* With no groups, a section can only be meant for PSKs. */
    HandshakeParams params = { .role = profile->role,
                               .mode = profile->groups ? MODE_X509 : MODE_PSK };
    g_autoptr(GError) error = NULL;
    gnutls_priority_t priority = ciphers_priority_new(profile, &params, &error);

    if (priority)
        gnutls_priority_deinit(priority);
    else
        problems_add(snapshot->problems, PROBLEM_NO_ALGORITHMS, "%s: %s; allow another",
                     snapshot->config->path, error->message);
    if (profile->strict_rfc9289 && profile->alpn && !*profile->alpn)
        problems_add(snapshot->problems, PROBLEM_ALPN_CONFLICT,
                     "%s: [%s] rfc9289.strict needs ALPN, but tls.alpn is none; change one of them",
                     snapshot->config->path, profile->section);
}

static void check_choice_of_file(const Snapshot *snapshot)
{
    if (!g_str_equal(snapshot->config->path, SNAPSHOT_OLD_PATH))
        return;
    stamps_add(snapshot->stamps, SNAPSHOT_DEFAULT_PATH);
    if (!file_is_absent(SNAPSHOT_DEFAULT_PATH))
        problems_add(snapshot->problems, PROBLEM_CONFIG_SHADOWED,
                     "%s: is not read, because %s exists; remove one of the two",
                     SNAPSHOT_DEFAULT_PATH, SNAPSHOT_OLD_PATH);
}

void findings_add(Snapshot *snapshot)
{
    check_choice_of_file(snapshot);
    credentials_check(snapshot);
    for (unsigned i = 0; i < snapshot->config->profiles->len; i++)
        check_algorithms(snapshot, snapshot->config->profiles->pdata[i]);
}
