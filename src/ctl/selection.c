// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/selection.h"

#include "base/address.h"
#include "base/text.h"
#include "ctl/daemon.h"

#include <string.h>

#define SHA256_DIGITS 64

/* A session must match one value of each option that is given. */
static char **peers, **identities, **fingerprints, **tags;
static gboolean flagged;

const GOptionEntry selection_options[] = {
    { "peer", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&peers, "Only those with this IP address",
      "ADDRESS" },
    { "identity", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&identities,
      "Only those with this subject or PSK identity", "TEXT" },
    { "fingerprint", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&fingerprints,
      "Only those whose peer's certificate has this SHA-256", "HEX" },
    { "tag", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&tags, "Only those with this tag", "TAG" },
    { "flagged", 0, 0, G_OPTION_ARG_NONE, &flagged, "Only those that would now be refused", NULL },
    G_OPTION_ENTRY_NULL,
};

bool selection_is_given(const Invocation *invocation)
{
    return invocation->n_arguments > 0 || peers || identities || fingerprints || tags || flagged;
}

/* These spell a value as the daemon does, or return NULL if it is none. */
static char *spell_id(const char *text)
{
    guint64 id;

    if (!g_ascii_string_to_unsigned(text, 10, 1, INT64_MAX, &id, NULL))
        return NULL;
    return g_strdup_printf("%" G_GUINT64_FORMAT, id);
}

static char *spell_peer(const char *text)
{
    Address address = { 0 };

    return address_parse(&address, text) ? g_strdup(address_host(&address).text) : NULL;
}

static char *spell_text(const char *text)
{
    return *text ? text_escape(text, strlen(text)) : NULL;
}

/* Takes the forms that openssl and certtool print, with or without their label. */
static char *spell_fingerprint(const char *text)
{
    g_autofree char *lower = g_strstrip(g_ascii_strdown(text, -1));
    g_autoptr(GString) digits = g_string_new(strchr(lower, '=') ? strchr(lower, '=') + 1 : lower);

    g_string_replace(digits, "sha256:", "", 1);
    g_string_replace(digits, ":", "", 0);
    if (digits->len != SHA256_DIGITS || strspn(digits->str, "0123456789abcdef") != digits->len)
        return NULL;
    return g_strdup(digits->str);
}

static bool respell(char **values, char *(*spell)(const char *), const char *what, GError **error)
{
    for (; values && *values; values++) {
        char *spelt = spell(*values);

        if (!spelt) {
            g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "\"%s\" is not %s",
                        *values, what);
            return false;
        }
        g_free(*values);
        *values = spelt;
    }
    return true;
}

static bool allows(char **values, const char *value)
{
    return !values || (value && g_strv_contains((const char *const *)values, value));
}

static bool has_tag(GVariant *session)
{
    g_autofree const char **own = NULL;

    g_variant_lookup(session, "tags", "^a&s", &own);
    for (const char **tag = own; tag && *tag; tag++) {
        if (allows(tags, *tag))
            return true;
    }
    return false;
}

static bool is_chosen(GVariant *session, char **ids)
{
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, reply_number(session, "id"));

    return allows(ids, id) && allows(peers, reply_text(session, "peer")) &&
           allows(identities, reply_text(session, "identity")) &&
           allows(fingerprints, reply_text(session, "fingerprint")) &&
           (!tags || has_tag(session)) && (!flagged || reply_text(session, "flag"));
}

static int by_id(const void *a, const void *b)
{
    int64_t first = reply_number(*(GVariant *const *)a, "id");
    int64_t second = reply_number(*(GVariant *const *)b, "id");

    return (first > second) - (first < second);
}

int selection_fetch(Selection *selection, const Invocation *invocation, GError **error)
{
    g_auto(GStrv) ids = invocation->n_arguments ? g_strdupv(invocation->arguments) : NULL;
    g_autoptr(GVariant) reply = NULL;

    if (!respell(ids, spell_id, "the id of a session", error) ||
        !respell(peers, spell_peer, "an IP address without a port", error) ||
        !respell(identities, spell_text, "an identity", error) ||
        !respell(fingerprints, spell_fingerprint, "a SHA-256 fingerprint of 64 hex digits",
                 error) ||
        !respell(tags, spell_text, "a tag", error))
        return EXIT_USAGE;
    reply = daemon_ask(CONTROL_SESSIONS, NULL, error);
    if (!reply)
        return EXIT_UNREACHABLE;
    selection->incomplete = g_strdup(reply_text(reply, "incomplete"));
    selection->sessions = reply_list(reply, "sessions");
    for (unsigned i = selection->sessions->len; i-- > 0;) {
        if (!is_chosen(selection->sessions->pdata[i], ids))
            g_ptr_array_remove_index_fast(selection->sessions, i);
    }
    g_ptr_array_sort(selection->sessions, by_id);
    return EXIT_SUCCESS;
}

void selection_clear(Selection *selection)
{
    g_clear_pointer(&selection->sessions, g_ptr_array_unref);
    g_clear_pointer(&selection->incomplete, g_free);
}
