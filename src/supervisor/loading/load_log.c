// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/loading/load_log.h"

#include "base/log.h"
#include "base/text.h"

void load_log_problems(const GPtrArray *problems, const GPtrArray *known)
{
    for (unsigned i = 0; i < problems->len; i++) {
        const Problem *problem = problems->pdata[i];

        if (!known || !problems_contain(known, problem->text))
            problem_log(problem->kind, problem->text);
    }
}

static void log_identity(Credential *credential)
{
    const Identity *identity = credential_identity(credential, NULL);
    g_autoptr(GBytes) serial = NULL;
    g_autofree char *digits = NULL;
    g_autofree char *end = NULL;
    const X509 *leaf;

    if (!identity)
        return;
    leaf = identity->certificates->pdata[0];
    serial = serial_bytes(X509_get0_serialNumber(leaf));
    digits = text_hex(g_bytes_get_data(serial, NULL), g_bytes_get_size(serial));
    end = text_date(certificate_validity(leaf).until);
    log_info("Loaded %s: \"%s\" with serial %s, valid until %s", credential->source,
             identity->subject, digits, end);
}

/* @old had the same settings, or is NULL. */
static void log_credential(const Credential *old, Credential *credential)
{
    const char *changed = old ? stamps_find_change(old->stamps, credential->stamps) : NULL;

    if (credential->error || stamps_half_written(credential->stamps))
        return;
    if (credential->key || credential->token) {
        if (!old || old->error || !g_variant_equal(old->data, credential->data))
            log_identity(credential);
    } else if (changed && !g_str_has_suffix(credential->source, changed)) {
        log_info("Loaded %s, in which %s has changed", credential->source, changed);
    } else if (changed || !old) {
        log_info("Loaded %s", credential->source);
    }
}

static void log_credentials(const Snapshot *previous, const Snapshot *next)
{
    g_autoptr(GHashTable) by_source = g_hash_table_new(g_str_hash, g_str_equal);

    for (unsigned i = 0; i < previous->credentials->len; i++) {
        Credential *old = previous->credentials->pdata[i];

        g_hash_table_insert(by_source, old->source, old);
    }
    for (unsigned i = 0; i < next->credentials->len; i++) {
        Credential *credential = next->credentials->pdata[i];

        log_credential(g_hash_table_lookup(by_source, credential->source), credential);
    }
}

static void log_policy_change(const Snapshot *previous, const Snapshot *next)
{
    const char *changed = stamps_find_change(previous->stamps, next->stamps);
    const char *tag_file = stamps_find_change(previous->other_stamps, next->other_stamps);

    if (previous->config_is_stale || g_strcmp0(changed, next->config->path) == 0)
        log_info("Loaded the configuration from %s", next->config->path);
    else if (changed || tag_file)
        log_info("Loaded the configuration, as %s has changed", tag_file ? tag_file : changed);
}

void load_log_snapshot(const Snapshot *previous, const Snapshot *next, LoadReason reason)
{
    bool is_requested = reason == LOAD_REQUESTED;

    load_log_problems(next->problems, is_requested || !previous ? NULL : previous->problems);
    if (previous)
        log_credentials(previous, next);
    if (next->config_is_stale) {
        if (problems_count(next->problems, SEVERITY_ERROR) > 0 &&
            (is_requested || (previous && !previous->config_is_stale)))
            problem_log(PROBLEM_CONFIG_STALE, "The last good configuration stays in use");
    } else if (is_requested || !previous) {
        log_info("Loaded the configuration from %s", next->config->path);
    } else {
        log_policy_change(previous, next);
    }
}
