// SPDX-License-Identifier: GPL-2.0-or-later
/* tlshdctl verify judges a file of certificates as the daemon would judge a peer that sent them. */
#include "base/loop.h"
#include "base/text.h"
#include "ctl/command.h"
#include "ctl/lookups.h"
#include "ctl/peer_options.h"
#include "ctl/peer_report.h"
#include "ipc/ask.h"

#include <string.h>

#define MAX_FILE_BYTES MIB
#define LOOKUP_PATIENCE_US (30 * SEC)

static struct {
    char *config;
    char *time;
} given;

static const GOptionEntry options[] = {
    { "config", 'c', 0, G_OPTION_ARG_FILENAME, (void *)&given.config,
      "Read FILE, not the daemon's configuration", "FILE" },
    { "time", 0, 0, G_OPTION_ARG_STRING, (void *)&given.time,
      "Judge at this time in UTC, such as \"2030-01-31 12:00:00\"", "TIME" },
    { 0 },
};

static int read_time(int64_t *when, GError **error)
{
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GString) text = g_string_new(given.time);
    g_autoptr(GDateTime) parsed = NULL;

    if (!given.time)
        return EXIT_SUCCESS;
    /* Messages write times with this ending. */
    g_string_replace(text, " UTC", "Z", 1);
    if (text->len == strlen("2030-01-31"))
        g_string_append(text, " 00:00:00");
    parsed = g_date_time_new_from_iso8601(text->str, utc);
    if (!parsed || g_date_time_to_unix(parsed) <= 0)
        return fail_usage(error, "%s is not a time such as \"2030-01-31 12:00:00\"", given.time);
    *when = g_date_time_to_unix(parsed);
    return EXIT_SUCCESS;
}

/* The daemon puts its own file in order before it sends it, so that such a file may be given. */
static void put_leaf_first(GPtrArray *certificates)
{
    X509 *first = certificates->pdata[0];

    for (unsigned i = 1; X509_check_ca(first) && i < certificates->len; i++) {
        if (!X509_check_ca(certificates->pdata[i])) {
            g_ptr_array_insert(certificates, 0, g_ptr_array_steal_index(certificates, i));
            return;
        }
    }
}

static Peer *read_peer(const char *path, GError **error)
{
    g_autoptr(Stamps) stamps = stamps_new();
    g_autoptr(Secret) file = file_read(path, MAX_FILE_BYTES, stamps, error);
    g_autoptr(GPtrArray) certificates = file ? chain_read_certificates(file, error) : NULL;

    if (file && !certificates)
        g_prefix_error(error, "%s: ", path);
    if (!certificates)
        return NULL;
    put_leaf_first(certificates);
    return peer_of_certificates(certificates, error);
}

/* Says what was left out for want of --address or --name, or NULL. */
static const char *omission(const Snapshot *snapshot, const Verdict *verdict,
                            const HandshakeParams *params)
{
    if (params->role == ROLE_CLIENT && !verdict->applies[CHECK_DANE] &&
        !verdict->applies[CHECK_NAME])
        return "the server's name was not checked; give --name";
    if (address_is_known(&params->peer))
        return NULL;
    if (verdict->profile->bind_address || snapshot->config->profiles->len > N_ROLES ||
        rules_have_kind(verdict->profile->allow, RULE_ADDRESS) ||
        rules_have_kind(verdict->profile->deny, RULE_ADDRESS))
        return "the result may depend on the peer's address; give --address";
    return NULL;
}

static char *join_warnings(const char *caveat, const char *omitted)
{
    if (caveat && omitted)
        return g_strconcat(caveat, "; ", omitted, NULL);
    return g_strdup(caveat ? caveat : omitted);
}

/* What was passed over in the configuration, the trust store and the CRLs can explain a verdict. */
static GPtrArray *find_problems(const Snapshot *snapshot, const Profile *profile)
{
    const Credential *crls = snapshot_credential(snapshot, profile, SLOT_CRL);
    GPtrArray *problems = problems_new();

    for (unsigned i = 0; i < snapshot->problems->len; i++) {
        const Problem *problem = snapshot->problems->pdata[i];

        if (problem->kind == PROBLEM_CONFIG_DOUBTFUL)
            problems_add(problems, problem->kind, "%s", problem->text);
    }
    problems_extend(problems, snapshot_credential(snapshot, profile, SLOT_ANCHORS)->warnings);
    if (crls)
        problems_extend(problems, crls->warnings);
    return problems;
}

static void print_text(const Snapshot *snapshot, const Peer *peer, const Verdict *verdict,
                       const char *warning)
{
    g_autoptr(GPtrArray) problems = find_problems(snapshot, verdict->profile);
    const GError *failure = verdict_error(verdict);
    const CauseInfo *info = cause_info(cause_of(failure));

    output_field("Settings", "%s [%s]", snapshot->config->path, verdict->profile->section);
    peer_report_print(peer, verdict);
    for (unsigned i = 0; i < problems->len; i++)
        output_field("Warning", "%s", ((const Problem *)problems->pdata[i])->text);
    if (warning)
        output_field("Warning", "%s", warning);
    if (!failure) {
        output_field("Result", "accepted");
        return;
    }
    output_field("Result", "refused [%s]: %s", info->name, failure->message);
    output_field("Remedy", "%s", info->remedy);
}

static void print_json(const Snapshot *snapshot, const Peer *peer, const Verdict *verdict,
                       const char *warning)
{
    g_autoptr(GPtrArray) problems = find_problems(snapshot, verdict->profile);
    g_autoptr(JsonBuilder) json = json_builder_new();

    json_builder_begin_object(json);
    peer_report_add_json_result(json, verdict_error(verdict));
    output_json_text(json, "remedy", cause_info(cause_of(verdict_error(verdict)))->remedy);
    output_json_text(json, "section", verdict->profile->section);
    output_json_text(json, "warning", warning);
    json_builder_set_member_name(json, "problems");
    json_builder_begin_array(json);
    for (unsigned i = 0; i < problems->len; i++) {
        const Problem *problem = problems->pdata[i];

        json_builder_begin_object(json);
        output_json_text(json, "name", problem_info(problem->kind)->name);
        output_json_text(json, "text", problem->text);
        json_builder_end_object(json);
    }
    json_builder_end_array(json);
    peer_report_add_json(json, peer, verdict);
    json_builder_end_object(json);
    output_json(json);
}

static GBytes *look_up(const Snapshot *snapshot, const HandshakeParams *params,
                       const OcspSubject *subject, const Peer *peer, GError **error)
{
    g_auto(LookupClient) client = lookup_client_open(snapshot);

    return lookup_client_ask(&client, params, subject, peer, loop_now_us() + LOOKUP_PATIENCE_US,
                             error);
}

static void add_ocsp(Verdict *verdict, const Snapshot *snapshot, const HandshakeParams *params,
                     const Peer *peer)
{
    OcspSubject subject = ocsp_check_subject(verdict->ocsp, verdict->profile);
    g_autoptr(GError) no_response = NULL;
    g_autoptr(GBytes) response =
        subject.has_responder ? look_up(snapshot, params, &subject, peer, &no_response) : NULL;

    if (response)
        ocsp_check_add(verdict->ocsp, snapshot, cursor_of_bytes(response), &no_response);
    verdict_add_ocsp(verdict, no_response);
}

/* DNS and OCSP can only say how things are now, so they are left out for any other time. */
static Verdict *judge_with_lookups(const Snapshot *snapshot, const HandshakeParams *params,
                                   Evidence evidence)
{
    bool wants_tlsa = dane_governs(snapshot->config, params) && !evidence.time;
    g_autofree char *name = wants_tlsa ? dane_name(snapshot->config, params, NULL) : NULL;
    g_autoptr(GError) no_records = NULL;
    g_autoptr(GBytes) records = name ? look_up(snapshot, params, NULL, NULL, &no_records) : NULL;
    g_autofree Tlsa *tlsa = records ? dane_records_copy(cursor_of_bytes(records)) : NULL;
    Verdict *verdict;

    evidence.tlsa = tlsa;
    verdict = judge_peer(snapshot, params, &evidence);
    if (no_records &&
        (cause_of(no_records) != CAUSE_DANE_REQUIRED || verdict->failure[CHECK_DANE])) {
        g_clear_error(&verdict->failure[CHECK_DANE]);
        verdict->applies[CHECK_DANE] = true;
        verdict->failure[CHECK_DANE] = g_steal_pointer(&no_records);
    }
    if (verdict->ocsp && !evidence.time)
        add_ocsp(verdict, snapshot, params, evidence.peer);
    return verdict;
}

static int run(const Invocation *invocation, GError **error)
{
    Evidence evidence = { .alpn_pending = true };
    g_autoptr(Snapshot) snapshot = NULL;
    g_autofree char *note = NULL;
    g_autoptr(Peer) peer = NULL;
    g_autoptr(Verdict) verdict = NULL;
    g_autofree char *warning = NULL;
    HandshakeParams params = { 0 };

    if (peer_options_read(&params, error) != EXIT_SUCCESS ||
        read_time(&evidence.time, error) != EXIT_SUCCESS)
        return EXIT_USAGE;
    evidence.peer = peer = read_peer(invocation->arguments[0], error);
    if (!given.config)
        given.config = ask_config_path(&note);
    if (note && !invocation->json)
        output_field("Note", "%s", note);
    snapshot = peer ? snapshot_load_once(given.config, error) : NULL;
    if (!snapshot)
        return EXIT_USAGE;
    verdict = judge_with_lookups(snapshot, &params, evidence);
    warning = join_warnings(verdict->caveat, omission(snapshot, verdict, &params));
    if (invocation->json)
        print_json(snapshot, peer, verdict, warning);
    else
        print_text(snapshot, peer, verdict, warning);
    return verdict_error(verdict) ? EXIT_FAILURE : EXIT_SUCCESS;
}

const Command command_verify = {
    .name = "verify",
    .synopsis = "CHAIN",
    .summary = "Say whether a peer with the certificates in this file would get in",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = options,
    .shared_options = peer_options,
    .run = run,
};
