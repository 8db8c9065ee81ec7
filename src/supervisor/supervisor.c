// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/supervisor.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/notify.h"
#include "kernel/ktls.h"
#include "supervisor/connections/connections.h"
#include "supervisor/control/commands.h"
#include "supervisor/control/health.h"
#include "supervisor/loading/loader.h"
#include "supervisor/lock.h"
#include "supervisor/privileges.h"
#include "supervisor/requests/handshake_log.h"
#include "supervisor/requests/listener.h"
#include "supervisor/requests/namespaces.h"
#include "supervisor/requests/request.h"
#include "supervisor/requests/worker_calls.h"
#include "supervisor/signing/key_signer.h"
#include "supervisor/signing/tokens.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define TICK_US SEC

static void give_up(Supervisor *supervisor, const char *why)
{
    log_error("Cannot start: %s", why);
    supervisor->is_stopping = true;
    sd_event_exit(supervisor->loop, EXIT_FAILURE);
}

/* Requests are taken only once the first children are all ready. */
static void on_child_started(void *owner, bool ok)
{
    Supervisor *supervisor = owner;
    g_autoptr(GError) error = NULL;

    if (supervisor->is_serving || supervisor->is_stopping)
        return;
    if (!ok) {
        give_up(supervisor, "a child process failed");
        return;
    }
    if (supervisor->spawner->starting > 0)
        return;
    supervisor->listener = listener_new(supervisor, &error);
    if (supervisor->listener)
        supervisor->namespaces = namespaces_new(supervisor, &error);
    if (!supervisor->namespaces) {
        give_up(supervisor, error->message);
        return;
    }
    supervisor->is_serving = true;
    /* If the manager has room for only one descriptor, the listener's has it by now. */
    notify_drop_other_fds();
    loader_keep_snapshots(supervisor->loader);
    health_tick(supervisor->health);
    tokens_tick(supervisor->tokens);
    log_info("tlshd %s is ready%s", TLSHD_VERSION,
             gnutls_fips140_mode_enabled() ? ", with GnuTLS in FIPS mode" : "");
    notify_send("READY=1");
}

static int on_reload(sd_event_source *source, const struct signalfd_siginfo *info, void *supervisor)
{
    loader_reload(((Supervisor *)supervisor)->loader, NULL);
    return 0;
}

static int on_stop(sd_event_source *source, const struct signalfd_siginfo *info, void *data)
{
    Supervisor *supervisor = data;

    supervisor->is_stopping = true;
    return sd_event_exit(supervisor->loop, EXIT_SUCCESS);
}

static int on_tick(sd_event_source *source, uint64_t now_us, void *data)
{
    Supervisor *supervisor = data;

    loader_refresh(supervisor->loader);
    pool_tick(supervisor->pool);
    key_signer_tick(supervisor->key_signer);
    /* A daemon that cannot start is started over and over, and must not try a PIN each time. */
    if (supervisor->is_serving) {
        tokens_tick(supervisor->tokens);
        namespaces_tick(supervisor->namespaces);
        health_tick(supervisor->health);
    }
    spawner_reap_orphans(supervisor->spawner);
    lookups_update(supervisor->lookups, false);
    connections_tick(supervisor->connections);
    ticket_key_tick(&supervisor->ticket_key, now_us);
    handshake_log_tick(supervisor->handshake_log);
    if (g_hash_table_size(supervisor->requests) == 0)
        keyrings_release(supervisor->keyrings);
    loop_set_timer(source, loop_now_us() + TICK_US);
    return 0;
}

static bool start_loop(Supervisor *supervisor, GError **error)
{
    static const struct {
        int number;
        sd_event_signal_handler_t handler;
    } signals[] = {
        { SIGHUP, on_reload },
        { SIGUSR1, on_reload },
        { SIGTERM, on_stop },
        { SIGINT, on_stop },
    };
    sigset_t blocked;
    int result = sd_event_new(&supervisor->loop);

    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        sigaddset(&blocked, signals[i].number);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    for (size_t i = 0; result >= 0 && i < G_N_ELEMENTS(signals); i++)
        result = sd_event_add_signal(supervisor->loop, NULL, signals[i].number, signals[i].handler,
                                     supervisor);
    return loop_check(result, error) && notify_start_watchdog(supervisor->loop, error);
}

/* Returns how many descriptors we may have. */
static size_t raise_descriptor_limit(void)
{
    struct rlimit limit = { 0, 0 };

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

/* This is not tried again, or we would take the socket from a daemon that is only restarting. */
static void open_control(Supervisor *supervisor)
{
    g_autoptr(GError) error = NULL;

    if (lock_claim_control(&supervisor->lock, &error))
        supervisor->control = control_new(supervisor->loop, commands_begin, supervisor, &error);
    if (error) {
        g_autofree char *text = lock_explain("tlshdctl cannot reach this daemon", error);

        log_warning("%s", text);
    }
}

static bool start_children(Supervisor *supervisor, GError **error)
{
    const SignatureSink sink = { worker_calls_deliver_signature, supervisor };
    Spawner *spawner = supervisor->spawner;

    supervisor->key_signer = key_signer_new(spawner, supervisor->loader, sink);
    supervisor->tokens = tokens_new(spawner, supervisor->loader, sink);
    supervisor->pool = pool_new(spawner, supervisor->loader, &worker_calls_handlers, supervisor);
    return spawner_prepare(spawner, supervisor->keylog_path, error) &&
           key_signer_start(supervisor->key_signer, error) && pool_start(supervisor->pool, error);
}

/* Everything that needs the configuration starts here, after the first load. */
static bool start_with_snapshot(Supervisor *supervisor, GError **error)
{
    if (!supervisor->loader->snapshot)
        return config_error(error, "the configuration cannot be used");
    if (!privileges_check(error))
        return false;
    privileges_log_missing();
    supervisor->upcall = upcall_open(error);
    if (!supervisor->upcall || !ktls_probe(error))
        return false;
    supervisor->lookups = lookups_new(supervisor->loop, supervisor->loader);
    supervisor->connections =
        connections_new(supervisor->spawner, supervisor->loader, supervisor->lookups,
                        supervisor->keyrings, supervisor->stats, &supervisor->lock, error);
    if (!supervisor->connections)
        return false;
    open_control(supervisor);
    return start_children(supervisor, error) &&
           loop_add_timer(supervisor->loop, NULL, loop_now_us() + TICK_US, on_tick, supervisor,
                          error);
}

static void on_loaded(void *owner, LoadReason reason)
{
    Supervisor *supervisor = owner;
    g_autoptr(GError) error = NULL;

    if (supervisor->is_stopping)
        return;
    if (!supervisor->connections && !start_with_snapshot(supervisor, &error)) {
        give_up(supervisor, error->message);
        return;
    }
    lookups_update(supervisor->lookups, reason == LOAD_REQUESTED);
    if (reason == LOAD_REQUESTED && loader_is_current(supervisor->loader))
        rechecker_note_reload(supervisor->connections->rechecker);
    /*
     * Until the daemon serves, the workers are new and no token has been opened, so there is
     * nothing to renew.
     */
    if (!supervisor->is_serving)
        return;
    if (reason == LOAD_REQUESTED) {
        /*
         * A worker reads the system's crypto policy only before it enters its sandbox, so a reload
         * replaces the workers.
         */
        pool_renew(supervisor->pool);
        tokens_renew(supervisor->tokens);
        namespaces_refresh(supervisor->namespaces);
    } else {
        tokens_tick(supervisor->tokens);
        namespaces_tick(supervisor->namespaces);
    }
    rechecker_tick(supervisor->connections->rechecker);
}

static bool start(Supervisor *supervisor, const char *config_path, GError **error)
{
    supervisor->keylog_path = g_strdup(g_getenv("SSLKEYLOGFILE"));
    /* GnuTLS would create that file itself, following links and readable by all. */
    g_unsetenv("SSLKEYLOGFILE");
    /* Keys pass through this process. */
    prctl(PR_SET_DUMPABLE, 0);
    /* Huge pages would round small heaps up to 2 MiB. Children inherit this. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    supervisor->requests = g_hash_table_new(g_int64_hash, g_int64_equal);
    supervisor->admission = admission_new(raise_descriptor_limit());
    supervisor->keyrings = keyrings_new();
    ticket_key_tick(&supervisor->ticket_key, loop_now_us());
    supervisor->handshake_log = handshake_log_new();
    supervisor->stats = stats_new();
    supervisor->health = health_new(supervisor);
    if (!start_loop(supervisor, error))
        return false;
    supervisor->spawner = spawner_new(supervisor->loop, on_child_started, supervisor);
    supervisor->loader = loader_new(supervisor->spawner, config_path, on_loaded, supervisor, error);
    return supervisor->loader != NULL;
}

static void stop(Supervisor *supervisor)
{
    supervisor->is_stopping = true;
    notify_send("STOPPING=1");
    namespaces_free(supervisor->namespaces);
    listener_free(supervisor->listener);
    request_stop_all(supervisor);
    control_free(supervisor->control);
    health_free(supervisor->health);
    connections_free(supervisor->connections);
    lookups_free(supervisor->lookups);
    fd_clear(&supervisor->lock);
    key_signer_free(supervisor->key_signer);
    tokens_free(supervisor->tokens);
    pool_free(supervisor->pool);
    loader_free(supervisor->loader);
    spawner_free(supervisor->spawner);
    handshake_log_free(supervisor->handshake_log);
    stats_free(supervisor->stats);
    admission_free(supervisor->admission);
    keyrings_free(supervisor->keyrings);
    explicit_bzero(&supervisor->ticket_key, sizeof(supervisor->ticket_key));
    upcall_free(supervisor->upcall);
    g_free(supervisor->keylog_path);
    g_hash_table_unref(supervisor->requests);
    sd_event_unref(supervisor->loop);
}

int supervisor_main(const char *config_path)
{
    g_autoptr(GError) error = NULL;
    Supervisor supervisor = { .lock = -1 };
    int status = EXIT_FAILURE;

    if (start(&supervisor, config_path, &error))
        status = sd_event_loop(supervisor.loop) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    else
        log_error("Cannot start: %s", error->message);
    stop(&supervisor);
    return status;
}
