// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/probe/report.h"

#include "ctl/peer_report.h"
#include "tls/gnutls/engine.h"

static const char *const stage_names[N_STAGES] = {
    "credentials", "connect", "starttls", "handshake", "request",
};

/* The session keeps only certificates that it has accepted. Returns NULL if there were none. */
static Peer *shown_by_server(const Probe *probe)
{
    gnutls_session_t tls = probe->session ? gtls_session(probe->session) : NULL;
    unsigned length = 0;
    const gnutls_datum_t *chain =
        tls && probe->params.mode != MODE_PSK ? gnutls_certificate_get_peers(tls, &length) : NULL;

    return chain && length > 0 ? peer_parse(chain, length, NULL) : NULL;
}

static const char *remedy(const Probe *probe)
{
    Cause cause = cause_of(probe->error);

    if (!probe->error || probe->stage == STAGE_CREDENTIALS)
        return NULL;
    if (probe->stage == STAGE_CONNECT)
        return "Check the name, the port and the firewall, and that the server is running.";
    if (probe->stage == STAGE_STARTTLS)
        return "Check that the port is NFS's; for an NVMe target, add --nvme.";
    if (cause == CAUSE_PEER_CLOSED && probe->session && gtls_peer_was_silent(probe->session))
        return "Check that the server is set up for TLS and that its tlshd runs; then read its log.";
    return cause_info(cause)->remedy;
}

static const char *or_null(const char *text)
{
    return *text ? text : NULL;
}

static const char *sent_identity(const Probe *probe)
{
    return probe->session ? or_null(probe->session->outcome.local_identity) : NULL;
}

static void print_session(const Probe *probe)
{
    const Session *session = probe->session;
    const Outcome *outcome = &session->outcome;
    g_autoptr(Peer) peer = shown_by_server(probe);

    output_field("Settings", "%s [%s]", probe->snapshot->config->path, session->profile->section);
    peer_report_print(peer, session->verdict);
    if (probe->psk_identity)
        output_field("PSK", "%s", probe->psk_identity);
    else if (sent_identity(probe))
        output_field("We sent", "%s", outcome->local_identity);
    else if (*outcome->protocol)
        output_field("We sent", "no certificate%s",
                     probe->params.mode == MODE_X509 ? ", as the server asked for none" : "");
    if (*outcome->protocol)
        output_field("Handshake", "%s %s %s%s%s", outcome->protocol, outcome->suite, outcome->group,
                     *outcome->alpn ? ", ALPN " : "", outcome->alpn);
    if (!probe->error && *outcome->detail)
        output_field("Warning", "%s", outcome->detail);
}

static void print_result(const Probe *probe)
{
    const CauseInfo *info = cause_info(cause_of(probe->error));

    if (!probe->error) {
        output_field("Result", "ok: the server answered a request over TLS");
        return;
    }
    if (probe->stage < STAGE_HANDSHAKE)
        output_field("Result", "failed: %s", probe->error->message);
    else if (!info->refused_by)
        output_field("Result", "failed [%s]: %s", info->name, probe->error->message);
    else
        output_field("Result", "refused by %s [%s]: %s",
                     g_str_equal(info->refused_by, "peer") ? "the server" : "this host", info->name,
                     probe->error->message);
    if (remedy(probe))
        output_field("Remedy", "%s", remedy(probe));
}

void probe_print(const Probe *probe)
{
    static const char *const services[N_MODES] = {
        [MODE_UNAUTH] = "NFS with xprtsec=tls",
        [MODE_PSK] = "NVMe/TCP",
        [MODE_X509] = "NFS with xprtsec=mtls",
    };
    const char *name = probe->params.peer_name;

    if (probe->addressed)
        output_field("Server", "%s (%s%s%s)", address_text(&probe->params.peer).text, name,
                     *name ? ", " : "", services[probe->params.mode]);
    if (probe->config_note)
        output_field("Note", "%s", probe->config_note);
    if (probe->session)
        print_session(probe);
    else
        output_field("Settings", "%s", probe->snapshot->config->path);
    print_result(probe);
}

static void add_handshake(JsonBuilder *json, const Probe *probe)
{
    static const Outcome none;
    const Outcome *outcome = probe->session ? &probe->session->outcome : &none;

    output_json_text(json, "section", probe->session ? probe->session->profile->section : NULL);
    output_json_text(json, "local_identity", sent_identity(probe));
    output_json_text(json, "psk_identity", probe->psk_identity);
    output_json_text(json, "protocol", or_null(outcome->protocol));
    output_json_text(json, "suite", or_null(outcome->suite));
    output_json_text(json, "group", or_null(outcome->group));
    output_json_text(json, "alpn", or_null(outcome->alpn));
    output_json_text(json, "warning", probe->error ? NULL : or_null(outcome->detail));
}

void probe_print_json(const Probe *probe)
{
    g_autoptr(JsonBuilder) json = json_builder_new();
    g_autoptr(Peer) peer = shown_by_server(probe);
    AddressText host = address_host(&probe->params.peer);

    json_builder_begin_object(json);
    peer_report_add_json_result(json, probe->error);
    output_json_text(json, "stage", stage_names[probe->stage]);
    output_json_text(json, "refused_by", cause_info(cause_of(probe->error))->refused_by);
    output_json_text(json, "remedy", remedy(probe));
    output_json_text(json, "peer", probe->addressed ? host.text : NULL);
    output_json_number(json, "peer_port", probe->port);
    output_json_text(json, "mode", mode_name(probe->params.mode));
    output_json_text(json, "config", probe->snapshot->config->path);
    output_json_text(json, "note", probe->config_note);
    add_handshake(json, probe);
    peer_report_add_json(json, peer, probe->session ? probe->session->verdict : NULL);
    json_builder_end_object(json);
    output_json(json);
}
