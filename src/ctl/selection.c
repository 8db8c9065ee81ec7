// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/selection.h"

#include "base/address.h"
#include "base/text.h"
#include "config/rules.h"
#include "ctl/daemon.h"

#include <string.h>

#define SHA256_DIGITS 64

/* A session must match one value of each option that is given. */
static char **peers, **identities, **issuers, **serials, **fingerprints, **tags;
static gboolean flagged, unjudged, over_limit;

/* These are --issuer and --serial, which match as deny.issuer and deny.serial do. */
typedef struct {
    GPtrArray *entries; /* The rules point to these. */
    RuleSet *rules;
    GHashTable *bare_serials; /* These came without an issuer, and so match under any. */
} Rules;

const GOptionEntry selection_options[] = {
    { "peer", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&peers, "Only those with this IP address",
      "ADDRESS" },
    { "identity", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&identities,
      "Only those with this subject or PSK identity", "TEXT" },
    { "issuer", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&issuers,
      "Only those whose peer's certificate has this issuer", "NAME" },
    { "serial", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&serials,
      "Only those whose peer's certificate has this serial number", "HEX" },
    { "fingerprint", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&fingerprints,
      "Only those whose peer's certificate has this SHA-256", "HEX" },
    { "tag", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&tags, "Only those with this tag", "TAG" },
    { "flagged", 0, 0, G_OPTION_ARG_NONE, &flagged, "Only those that would now be refused", NULL },
    { "over-limit", 0, 0, G_OPTION_ARG_NONE, &over_limit, "Only those whose keys are past a limit",
      NULL },
    { "unjudged", 0, 0, G_OPTION_ARG_NONE, &unjudged, "Only those that tlshd did not make", NULL },
    { 0 },
};

bool selection_is_given(const Invocation *invocation)
{
    return invocation->n_arguments > 0 || peers || identities || issuers || serials ||
           fingerprints || tags || flagged || unjudged || over_limit;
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

/* A listing shows an unprintable byte as \xNN, which RFC 4514 and so the rules write as \NN. */
static char *spell_name(const char *text)
{
    GString *name = g_string_new("");

    for (; *text; text++) {
        g_string_append_c(name, *text);
        if (*text != '\\' || !text[1])
            continue;
        text++;
        if (*text != 'x')
            g_string_append_c(name, *text);
    }
    return g_string_free(name, false);
}

static void rules_clear(Rules *chosen)
{
    rules_free(chosen->rules);
    g_ptr_array_unref(chosen->entries);
    g_hash_table_unref(chosen->bare_serials);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rules, rules_clear)

static bool add_rules(Rules *chosen, RuleKind kind, const char *option, char **values,
                      GError **error)
{
    for (; values && *values; values++) {
        g_autoptr(GError) mistake = NULL;
        g_autofree char *value = spell_name(*values);
        const char *issuer = "";
        g_autofree char *serial = kind == RULE_SERIAL ? rule_serial_term(*values, &issuer) : NULL;

        if (serial && !*issuer) {
            g_hash_table_add(chosen->bare_serials, g_steal_pointer(&serial));
            continue;
        }
        ini_add(chosen->entries, "", 0, option, NULL, value);
        if (!rules_add(&chosen->rules, kind, chosen->entries->pdata[chosen->entries->len - 1],
                       &mistake)) {
            g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "%s \"%s\": %s", option,
                        *values, mistake->message);
            return false;
        }
    }
    return true;
}

static bool has_issuer(GVariant *session, const Rules *chosen)
{
    const char *shown = reply_text(session, "issuer");
    g_autofree char *issuer = shown ? spell_name(shown) : NULL;

    return rules_find(chosen->rules, RULE_ISSUER, issuer);
}

static bool has_serial(GVariant *session, const Rules *chosen)
{
    const char *serial = reply_text(session, "serial"), *rest;
    g_autofree char *term = serial ? rule_serial_term(serial, &rest) : NULL;
    g_autofree char *shown =
        serial ? g_strjoin(" ", serial, reply_text(session, "issuer"), NULL) : NULL;
    g_autofree char *whole = shown ? spell_name(shown) : NULL;

    return (term && g_hash_table_contains(chosen->bare_serials, term)) ||
           rules_find(chosen->rules, RULE_SERIAL, whole);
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

static bool is_chosen(GVariant *session, char **ids, const Rules *chosen)
{
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, reply_number(session, "id"));

    return allows(ids, id) && allows(peers, reply_text(session, "peer")) &&
           allows(identities, reply_text(session, "identity")) &&
           (!issuers || has_issuer(session, chosen)) && (!serials || has_serial(session, chosen)) &&
           allows(fingerprints, reply_text(session, "fingerprint")) &&
           (!tags || has_tag(session)) && (!flagged || reply_text(session, "flag")) &&
           (!over_limit || reply_text(session, "over_limit")) &&
           (!unjudged || !reply_text(session, "role"));
}

/* A connection from release 2.1.0 has no issuer or serial until it has been rechecked. */
static char *explain_unknown_issuers(const GPtrArray *sessions)
{
    for (unsigned i = 0; (issuers || serials) && i < sessions->len; i++) {
        if (reply_text(sessions->pdata[i], "fingerprint") &&
            !reply_text(sessions->pdata[i], "serial"))
            return g_strdup(
                "tlshd does not know the issuer and serial of some older sessions yet; see tlshdctl status");
    }
    return NULL;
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
    g_auto(Rules) chosen = { ini_new(), NULL,
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };

    if (!respell(ids, spell_id, "the id of a session", error) ||
        !respell(peers, spell_peer, "an IP address without a port", error) ||
        !respell(identities, spell_text, "an identity", error) ||
        !respell(fingerprints, spell_fingerprint, "a SHA-256 fingerprint of 64 hex digits",
                 error) ||
        !respell(tags, spell_text, "a tag", error) ||
        !add_rules(&chosen, RULE_ISSUER, "--issuer", issuers, error) ||
        !add_rules(&chosen, RULE_SERIAL, "--serial", serials, error))
        return EXIT_USAGE;
    reply = daemon_ask(CONTROL_SESSIONS, NULL, error);
    if (!reply)
        return EXIT_UNREACHABLE;
    selection->incomplete = g_strdup(reply_text(reply, "incomplete"));
    selection->sessions = reply_list(reply, "sessions");
    if (!selection->incomplete)
        selection->incomplete = explain_unknown_issuers(selection->sessions);
    for (unsigned i = selection->sessions->len; i-- > 0;) {
        if (!is_chosen(selection->sessions->pdata[i], ids, &chosen))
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
