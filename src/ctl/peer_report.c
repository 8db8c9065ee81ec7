// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/peer_report.h"

#include "base/text.h"

static void print_certificate(const Peer *peer, unsigned position)
{
    const X509 *certificate = peer->chain->pdata[position];
    g_autofree char *label = g_strdup_printf("Cert %u", position + 1);
    g_autofree char *subject = certificate_subject(certificate);
    g_autofree char *issuer = certificate_issuer(certificate);
    g_autofree char *serial = certificate_serial(certificate);
    g_autofree char *from = text_date(certificate_validity(certificate).from);
    g_autofree char *until = text_date(certificate_validity(certificate).until);
    g_auto(GStrv) names = certificate_alt_names(certificate);
    g_autofree char *all_names = g_strjoinv(", ", names);
    g_autofree char *digest = peer_fingerprint(peer, position);

    output_field(label, "%s", subject);
    output_field("", "issued by %s", issuer);
    output_field("", "serial %s", serial);
    output_field("", "valid from %s to %s", from, until);
    if (*all_names)
        output_field("", "names %s", all_names);
    output_field("", "SHA-256 %s", digest);
}

static void print_checks(const Verdict *verdict)
{
    g_autofree char *tags = g_strjoinv(", ", verdict->tags);
    const char *label = "Checks";

    for (Check check = 0; check < N_CHECKS; check++) {
        const GError *failure = verdict->failure[check];

        if (!verdict->applies[check])
            continue;
        output_field(label, "%-12s %s%s", check_name(check), failure ? "FAILED: " : "ok",
                     failure ? failure->message : "");
        label = "";
    }
    if (*tags)
        output_field("Tags", "%s", tags);
}

void peer_report_print(const Peer *peer, const Verdict *verdict)
{
    for (unsigned i = 0; peer && i < peer->chain->len; i++)
        print_certificate(peer, i);
    if (verdict)
        print_checks(verdict);
}

static void begin_array(JsonBuilder *json, const char *name)
{
    json_builder_set_member_name(json, name);
    json_builder_begin_array(json);
}

static void add_texts(JsonBuilder *json, const char *name, char **texts)
{
    begin_array(json, name);
    for (; texts && *texts; texts++)
        output_json_text(json, NULL, *texts);
    json_builder_end_array(json);
}

static void add_certificate(JsonBuilder *json, const Peer *peer, unsigned position)
{
    const X509 *certificate = peer->chain->pdata[position];
    g_autofree char *subject = certificate_subject(certificate);
    g_autofree char *issuer = certificate_issuer(certificate);
    g_autofree char *serial = certificate_serial(certificate);
    g_autofree char *digest = peer_fingerprint(peer, position);
    g_auto(GStrv) names = certificate_alt_names(certificate);

    json_builder_begin_object(json);
    output_json_text(json, "subject", subject);
    output_json_text(json, "issuer", issuer);
    output_json_text(json, "serial", serial);
    output_json_number(json, "not_before", certificate_validity(certificate).from);
    output_json_number(json, "not_after", certificate_validity(certificate).until);
    add_texts(json, "names", names);
    output_json_text(json, "fingerprint", digest);
    json_builder_end_object(json);
}

void peer_report_add_json_result(JsonBuilder *json, const GError *failure)
{
    output_json_text(json, "result", failure ? "failed" : "ok");
    output_json_text(json, "cause", failure ? cause_info(cause_of(failure))->name : NULL);
    output_json_text(json, "detail", failure ? failure->message : NULL);
}

void peer_report_add_json(JsonBuilder *json, const Peer *peer, const Verdict *verdict)
{
    begin_array(json, "chain");
    for (unsigned i = 0; peer && i < peer->chain->len; i++)
        add_certificate(json, peer, i);
    json_builder_end_array(json);
    begin_array(json, "checks");
    for (Check check = 0; verdict && check < N_CHECKS; check++) {
        if (!verdict->applies[check])
            continue;
        json_builder_begin_object(json);
        output_json_text(json, "name", check_name(check));
        peer_report_add_json_result(json, verdict->failure[check]);
        json_builder_end_object(json);
    }
    json_builder_end_array(json);
    add_texts(json, "tags", verdict ? verdict->tags : NULL);
}
