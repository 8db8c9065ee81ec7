// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the command line of tlshdctl probe, and runs the stages in turn. */
#include "ctl/command.h"
#include "base/fd.h"
#include "base/loop.h"
#include "base/text.h"
#include "ctl/probe/psk.h"
#include "ctl/probe/report.h"
#include "ctl/probe/signer.h"
#include "ctl/probe/wire.h"
#include "ipc/ask.h"

#include <string.h>

#define NFS_PORT 2049
#define NVME_PORT 4420
#define MAX_TIMEOUT_S 3600

static struct {
    char *config;
    char *xprtsec;
    gboolean nvme;
    char *psk;
    int timeout_s;
} given = { .timeout_s = 10 };

static const GOptionEntry options[] = {
    { "config", 'c', 0, G_OPTION_ARG_FILENAME, (void *)&given.config,
      "Read FILE, not the daemon's configuration", "FILE" },
    { "xprtsec", 0, 0, G_OPTION_ARG_STRING, (void *)&given.xprtsec,
      "As in mount; mtls if this host has a certificate", "tls|mtls" },
    { "nvme", 0, 0, G_OPTION_ARG_NONE, &given.nvme, "Probe an NVMe/TCP target, not an NFS server",
      NULL },
    { "psk", 0, 0, G_OPTION_ARG_STRING, (void *)&given.psk,
      "With --nvme, the PSK's serial or identity, or its subsystem's NQN", "KEY" },
    { "timeout", 0, 0, G_OPTION_ARG_INT, &given.timeout_s, "Wait this long for each step (10)",
      "SECONDS" },
    { 0 },
};

static void probe_clear(Probe *probe)
{
    g_clear_pointer(&probe->session, session_free);
    g_clear_pointer(&probe->snapshot, snapshot_unref);
    g_free(probe->config_path);
    g_free(probe->config_note);
    secret_free(probe->psk);
    g_free(probe->psk_identity);
    fd_clear(&probe->signer);
    lookup_client_clear(&probe->lookups);
    fd_clear(&probe->fd);
    g_clear_error(&probe->error);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Probe, probe_clear)

static int check_options(GError **error)
{
    if (given.xprtsec && !g_str_equal(given.xprtsec, "tls") && !g_str_equal(given.xprtsec, "mtls"))
        return fail_usage(error, "--xprtsec must be tls or mtls");
    if (given.nvme ? given.xprtsec : given.psk)
        return fail_usage(error, "--xprtsec is for NFS, and --psk is for --nvme");
    if (given.timeout_s < 1 || given.timeout_s > MAX_TIMEOUT_S)
        return fail_usage(error, "--timeout must be from 1 to %d seconds", MAX_TIMEOUT_S);
    return EXIT_SUCCESS;
}

/* The host may be written as in a mount command: "[fd00::1]", "nfs.example:/export". */
static int read_target(Probe *probe, const Invocation *invocation, GError **error)
{
    g_autofree char *copy = g_strdup(invocation->arguments[0]);
    char *host = copy, *path = strstr(copy, ":/");
    guint64 port = given.nvme ? NVME_PORT : NFS_PORT;
    Address literal;

    if (path && path[2] != '/')
        *path = '\0';
    if (strchr(host, ':') && !address_parse(&literal, host))
        return fail_usage(
            error, "%s is not a host name or address; put a space between the host and the port",
            host);
    if (*host == '[' && g_str_has_suffix(host, "]")) {
        host[strlen(host) - 1] = '\0';
        host++;
    }
    if (!*host || strlen(host) >= PEER_NAME_SIZE)
        return fail_usage(error, "The host must have 1 to %d bytes", PEER_NAME_SIZE - 1);
    if (invocation->n_arguments > 1 &&
        !g_ascii_string_to_unsigned(invocation->arguments[1], 10, 1, UINT16_MAX, &port, NULL))
        return fail_usage(error, "%s is not a port from 1 to 65535", invocation->arguments[1]);
    TEXT_SET(probe->params.peer_name, host);
    probe->port = (uint16_t)port;
    return EXIT_SUCCESS;
}

/* The server's address decides which section applies, and so whether there is a certificate. */
static void settle_mode(Probe *probe)
{
    const Profile *profile = config_profile(probe->snapshot->config, &probe->params);

    if (!given.nvme && !given.xprtsec && !profile->certificate[IDENTITY_CLASSICAL] &&
        !profile->certificate[IDENTITY_POST_QUANTUM])
        probe->params.mode = MODE_UNAUTH;
}

static bool begin(Probe *probe, ProbeStage stage)
{
    probe->stage = stage;
    probe->params.deadline_us = loop_now_us() + probe->timeout_us;
    return true;
}

static bool attempt(Probe *probe, GError **error)
{
    if ((given.nvme && !probe_find_psk(probe, given.psk, error)) ||
        !(begin(probe, STAGE_CONNECT) && probe_connect(probe, error)))
        return false;
    /* The kernel's NVMe host gives the daemon no name. */
    if (given.nvme)
        *probe->params.peer_name = '\0';
    settle_mode(probe);
    if (!begin(probe, STAGE_CREDENTIALS) || !probe_part_with_keys(probe, error))
        return false;
    if (config_needs_fetch(probe->snapshot->config))
        probe->lookups = lookup_client_open(probe->snapshot);
    return probe_confine(error) &&
           (given.nvme || (begin(probe, STAGE_STARTTLS) && probe_start_tls(probe, error))) &&
           begin(probe, STAGE_HANDSHAKE) && probe_shake_hands(probe, error) &&
           begin(probe, STAGE_REQUEST) && probe_request(probe, error);
}

static int run(const Invocation *invocation, GError **error)
{
    g_auto(Probe) probe = { .params.role = ROLE_CLIENT, .signer = -1, .lookups.fd = -1, .fd = -1 };
    bool ok;

    if (check_options(error) != EXIT_SUCCESS ||
        read_target(&probe, invocation, error) != EXIT_SUCCESS)
        return EXIT_USAGE;
    probe.config_path = given.config ? g_strdup(given.config) : ask_config_path(&probe.config_note);
    probe.snapshot = snapshot_load_once(probe.config_path, error);
    if (!probe.snapshot)
        return EXIT_FAILURE;
    probe.timeout_us = (uint64_t)given.timeout_s * SEC;
    if (given.nvme)
        probe.params.mode = MODE_PSK;
    else
        probe.params.mode = g_strcmp0(given.xprtsec, "tls") == 0 ? MODE_UNAUTH : MODE_X509;
    ok = attempt(&probe, &probe.error);
    if (invocation->json)
        probe_print_json(&probe);
    else
        probe_print(&probe);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command command_probe = {
    .name = "probe",
    .synopsis = "HOST [PORT]",
    .summary = "Try a handshake with an NFS server or NVMe target, and show each check",
    .min_arguments = 1,
    .max_arguments = 2,
    .options = options,
    .run = run,
};
