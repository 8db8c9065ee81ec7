// SPDX-License-Identifier: GPL-2.0-or-later
#include "creds/credential.h"

Credential *credential_new(const char *source)
{
    Credential *credential = g_rc_box_new0(Credential);

    credential->source = g_strdup(source);
    credential->cause = CAUSE_NO_CREDENTIALS;
    credential->stamps = stamps_new();
    credential->warnings = problems_new();
    return credential;
}

static void credential_clear(void *data)
{
    Credential *credential = data;

    g_free(credential->source);
    g_clear_pointer(&credential->data, g_variant_unref);
    g_free(credential->error);
    secret_free(credential->key);
    token_identity_unref(credential->token);
    token_identity_unref(credential->asked);
    stamps_free(credential->stamps);
    g_ptr_array_unref(credential->warnings);
    anchors_free(credential->anchors);
    g_clear_pointer(&credential->crls, g_ptr_array_unref);
    identity_free(credential->identity);
}

Credential *credential_ref(Credential *credential)
{
    return credential ? g_rc_box_acquire(credential) : NULL;
}

void credential_unref(Credential *credential)
{
    if (credential)
        g_rc_box_release_full(credential, credential_clear);
}

/* As one flat block the data takes far less memory than as a tree. */
bool credential_set_data(Credential *credential, GVariant *data)
{
    if (!data)
        return false;
    credential->data = g_variant_ref_sink(data);
    g_variant_get_data(data);
    return true;
}

void credential_keep_newer_crls(Credential *credential, Credential *previous, Credential *anchors)
{
    GVariant *both;

    if (!credential->data || !previous->data || credential->data == previous->data)
        return;
    both =
        crls_keep_newer(credential_crls(credential), credential_crls(previous),
                        anchors->data ? credential_anchors(anchors) : NULL, credential->warnings);
    if (!both)
        return;
    g_clear_pointer(&credential->crls, g_ptr_array_unref);
    g_variant_unref(credential->data);
    credential_set_data(credential, both);
}

bool credential_awaits_token(const Credential *credential)
{
    return credential->asked && !credential->asked->chain && !credential->asked->error;
}

bool credential_awaits_download(const Credential *credential)
{
    return credential->error && credential->cause == CAUSE_CRL_UNAVAILABLE;
}

const char *credential_fallback_text(const Credential *credential)
{
    if (credential->data)
        return "the last good version stays in use";
    return "handshakes that need it are refused";
}

Credential *credential_new_identity(const char *source, GVariant *chain, Secret *key)
{
    Credential *credential = credential_new(source);

    credential_set_data(credential, chain);
    credential->key = key;
    return credential;
}

Credential *credential_new_anchors(const char *source, GVariant *index)
{
    Credential *credential = credential_new(source);

    credential_set_data(credential, index);
    return credential;
}

GVariant *credential_export(const Credential *credential)
{
    /* An identity's source names its key, which a worker needs to know only to report an error. */
    return g_variant_new("(^ay^ayumv)",
                         credential->key || credential->token ? "" : credential->source,
                         credential->data ? "" : credential->error,
                         credential->data ? CAUSE_NONE : credential->cause, credential->data);
}

Credential *credential_import(GVariant *exported)
{
    const char *source, *error;
    Credential *credential;
    GVariant *data;
    unsigned cause;

    g_variant_get(exported, "(^&ay^&ayumv)", &source, &error, &cause, &data);
    credential = credential_new(source);
    credential->cause = (Cause)cause;
    credential->data = data;
    credential->error = data ? NULL : g_strdup(error);
    return credential;
}

Anchors *credential_anchors(Credential *credential)
{
    if (!credential->anchors)
        credential->anchors = anchors_new(credential->data);
    return credential->anchors;
}

const GPtrArray *credential_crls(Credential *credential)
{
    if (!credential->crls)
        credential->crls = crls_new(credential->data);
    return credential->crls;
}

const Identity *credential_identity(Credential *credential, GError **error)
{
    if (!credential->identity)
        credential->identity = identity_new(credential->data, error);
    return credential->identity;
}
