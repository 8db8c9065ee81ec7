// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The default priority string may be a name, as @SYSTEM is on Fedora and RHEL and under any
 * allow-list. GnuTLS looks at the policy's file each time that it meets a name, and drops the whole
 * policy if it cannot, as in a sandbox. So the name is resolved once and never shown to it again.
 * GnuTLS has no call that returns what a name stands for, but its debug log says it.
 */
#include "tls/session/system_priority.h"

#include "creds/x509.h"

#include <string.h>

#define RESOLVED "selected priority string: "
#define RESOLVED_LOG_LEVEL 2

static struct {
    bool loaded;
    int result;
    gnutls_priority_t priority;
    char *resolved; /* This is NULL if the default is no name. */
} policy;

static void on_log(int level, const char *line)
{
    if (!policy.resolved && g_str_has_prefix(line, RESOLVED))
        policy.resolved = g_strchomp(g_strdup(line + strlen(RESOLVED)));
}

void system_priority_load(void)
{
    if (policy.loaded)
        return;
    policy.loaded = true;
    gnutls_global_set_log_function(on_log);
    gnutls_global_set_log_level(RESOLVED_LOG_LEVEL);
    policy.result = gnutls_priority_init(&policy.priority, NULL, NULL);
    gnutls_global_set_log_level(0);
    gnutls_global_set_log_function(NULL);
}

gnutls_priority_t system_priority_get(GError **error)
{
    system_priority_load();
    if (!x509_check(policy.result, CAUSE_NO_COMMON_ALGORITHM, "the system's crypto policy", error))
        return NULL;
    return policy.priority;
}

static bool listed(int (*get_list)(gnutls_priority_t, const unsigned **), unsigned wanted)
{
    gnutls_priority_t priority = system_priority_get(NULL);
    const unsigned *list;

    for (int i = priority ? get_list(priority, &list) : 0; i-- > 0;) {
        if (list[i] == wanted)
            return true;
    }
    return false;
}

bool system_priority_has_cipher(gnutls_cipher_algorithm_t cipher)
{
    return listed(gnutls_priority_cipher_list, cipher);
}

bool system_priority_has_group(gnutls_group_t group)
{
    return listed(gnutls_priority_group_list, group);
}

bool system_priority_has_signature(gnutls_sign_algorithm_t signature)
{
    return listed(gnutls_priority_sign_list, signature);
}

/* GnuTLS would silently drop the end of a longer string, which is where our limits are. */
static bool fits(const char *text, GError **error)
{
    g_auto(GStrv) words = g_strsplit(text, ":", -1);

    if (g_strv_length(words) > GNUTLS_MAX_ALGORITHM_NUM)
        return fail(
            error, CAUSE_NO_COMMON_ALGORITHM,
            "the system's crypto policy is too long: with tlshd's own it has %u keywords, and GnuTLS reads %d",
            g_strv_length(words), GNUTLS_MAX_ALGORITHM_NUM);
    return true;
}

gnutls_priority_t system_priority_new(const char *changes, GError **error)
{
    g_autofree char *text = NULL;
    gnutls_priority_t priority;
    int result;

    if (!system_priority_get(error))
        return NULL;
    text = policy.resolved ? g_strjoin(":", policy.resolved, changes, NULL) : g_strdup(changes);
    if (!fits(text, error))
        return NULL;
    result = gnutls_priority_init2(&priority, text, NULL,
                                   policy.resolved ? 0 : GNUTLS_PRIORITY_INIT_DEF_APPEND);
    if (!x509_check(result, CAUSE_NO_COMMON_ALGORITHM,
                    "the system's crypto policy leaves nothing that the kernel can use", error))
        return NULL;
    return priority;
}
