// SPDX-License-Identifier: GPL-2.0-or-later
/* tlshdctl sessions lists the chosen connections. */
#include "base/text.h"
#include "ctl/daemon.h"
#include "ctl/output.h"
#include "ctl/selection.h"

#include <inttypes.h>
#include <time.h>

static gboolean is_long;

static const GOptionEntry options[] = {
    { "long", 'l', 0, G_OPTION_ARG_NONE, &is_long,
      "Also show the issuer, serial and fingerprint of each peer's certificate", NULL },
    { 0 },
};

static const char *offload(GVariant *session)
{
    bool send = g_strcmp0(reply_text(session, "send"), "device") == 0;
    bool receive = g_strcmp0(reply_text(session, "receive"), "device") == 0;

    if (send)
        return receive ? "NIC" : "NIC-send";
    return receive ? "NIC-receive" : "software";
}

static char *join_tags(GVariant *session)
{
    g_auto(GStrv) tags = NULL;

    return g_variant_lookup(session, "tags", "^as", &tags) ? g_strjoinv(",", tags) : NULL;
}

/* Describes the bytes in the busier direction, and the limit that has been passed. */
static char *describe_use(GVariant *session)
{
    const char *limit = reply_text(session, "over_limit");
    int64_t bytes =
        MAX(reply_number(session, "bytes_sent"), reply_number(session, "bytes_received"));
    g_autofree char *size = output_size(bytes);

    if (g_strcmp0(reply_text(session, "transport"), "tcp") != 0)
        return NULL;
    return limit ? g_strdup_printf("%s,over-%s-limit", size, limit) : g_steal_pointer(&size);
}

/* The peer's own text comes last, where it cannot pass for another column. */
static void add_row(Table *table, GVariant *session)
{
    int64_t since = reply_number(session, "since");
    const char *namespace = reply_text(session, "namespace");
    const char *suite = reply_text(session, "suite");
    g_autofree char *id = g_strdup_printf("%" PRId64, reply_number(session, "id"));
    g_autofree char *peer = reply_endpoint(session, "peer", "peer_port");
    g_autofree char *local = reply_endpoint(session, "local", "local_port");
    g_autofree char *place = g_strjoin("@", local, namespace, NULL);
    g_autofree char *age = since ? output_duration(MAX(time(NULL) - since, 0)) : NULL;
    g_autofree char *tags = join_tags(session);
    g_autofree char *use = describe_use(session);

    TABLE_ADD(table, id, reply_text(session, "role"), place, peer, reply_text(session, "protocol"),
              suite ? suite : reply_text(session, "cipher"), offload(session), age, use,
              reply_text(session, "flag"), tags, reply_text(session, "identity"));
}

/* The issuer, serial and fingerprint look as they do in tlshdctl verify. */
static void print_certificate(GVariant *session)
{
    g_autofree char *label = g_strdup_printf("Session %" PRId64, reply_number(session, "id"));
    g_autofree char *until = text_date(reply_number(session, "expires"));

    if (!reply_text(session, "fingerprint"))
        return;
    output_line("%s", "");
    output_field(label, "%s", reply_text(session, "identity"));
    if (reply_text(session, "serial")) {
        output_field("", "issued by %s", reply_text(session, "issuer"));
        output_field("", "serial %s", reply_text(session, "serial"));
    }
    output_field("", "SHA-256 %s", reply_text(session, "fingerprint"));
    output_field("", "its chain expires on %s", until);
}

static void print_text(const Selection *selection)
{
    g_autoptr(Table) table = table_new();

    TABLE_ADD(table, "ID", "ROLE", "LOCAL", "PEER", "PROTOCOL", "SUITE", "CRYPTO", "AGE", "BYTES",
              "FLAG", "TAGS", "IDENTITY");
    for (unsigned i = 0; i < selection->sessions->len; i++)
        add_row(table, selection->sessions->pdata[i]);
    if (selection->sessions->len > 0)
        table_print(table);
    else
        output_line("No sessions.");
    for (unsigned i = 0; i < selection->sessions->len; i++) {
        GVariant *session = selection->sessions->pdata[i];

        if (reply_text(session, "flag_detail"))
            output_line("Session %" PRId64 " is flagged: %s", reply_number(session, "id"),
                        reply_text(session, "flag_detail"));
    }
    for (unsigned i = 0; is_long && i < selection->sessions->len; i++)
        print_certificate(selection->sessions->pdata[i]);
    if (selection->incomplete)
        output_line("The list is incomplete: %s", selection->incomplete);
}

static void print_json(const Selection *selection)
{
    GVariantBuilder dict = DICT_INIT, list = LIST_INIT;
    g_autoptr(GVariant) whole = NULL;

    for (unsigned i = 0; i < selection->sessions->len; i++)
        g_variant_builder_add_value(&list, selection->sessions->pdata[i]);
    dict_nest(&dict, "sessions", &list);
    dict_text(&dict, "incomplete", selection->incomplete);
    whole = g_variant_ref_sink(g_variant_builder_end(&dict));
    output_json_variant(whole);
}

static int run(const Invocation *invocation, GError **error)
{
    g_auto(Selection) selection = { 0 };
    int status = selection_fetch(&selection, invocation, error);

    if (status != EXIT_SUCCESS)
        return status;
    if (invocation->json)
        print_json(&selection);
    else
        print_text(&selection);
    return selection.incomplete ? EXIT_FAILURE : EXIT_SUCCESS;
}

const Command command_sessions = {
    .name = "sessions",
    .synopsis = "[ID...]",
    .summary = "List the live kernel TLS connections",
    .max_arguments = INT_MAX,
    .options = options,
    .shared_options = selection_options,
    .run = run,
};
