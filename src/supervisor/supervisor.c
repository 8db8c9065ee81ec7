// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/supervisor.h"

#include "base/log.h"
#include "kernel/keyring.h"
#include "kernel/ktls.h"
#include "supervisor/admission.h"
#include "supervisor/child.h"
#include "supervisor/listener.h"
#include "supervisor/namespaces.h"
#include "supervisor/oversight.h"
#include "supervisor/pool.h"
#include "supervisor/report.h"
#include "supervisor/request.h"
#include "supervisor/signing.h"
#include "supervisor/store.h"
#include "supervisor/tokens.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#define TICK_US SEC

static void give_up(Supervisor *supervisor, const char *why)
{
    log_error("Cannot start: %s", why);
    supervisor->stopping = true;
    sd_event_exit(supervisor->loop, EXIT_FAILURE);
}

void supervisor_child_started(Supervisor *supervisor, bool ok)
{
    g_autoptr(GError) error = NULL;

    if (supervisor->listener || supervisor->stopping)
        return;
    if (!ok) {
        give_up(supervisor, "a child process failed");
        return;
    }
    if (spawner_starting(supervisor->spawner) > 0)
        return;
    supervisor->listener = listener_new(supervisor, &error);
    if (supervisor->listener)
        supervisor->namespaces = namespaces_new(supervisor, &error);
    if (!supervisor->namespaces) {
        give_up(supervisor, error->message);
        return;
    }
    tokens_tend(supervisor->tokens);
    log_info("tlshd %s is ready%s", TLSHD_VERSION,
             gnutls_fips140_mode_enabled() ? ", with GnuTLS in FIPS mode" : "");
    sd_notify(false, "READY=1");
}

bool supervisor_reload(Supervisor *supervisor)
{
    bool ok = store_reload(supervisor->store);

    /* GnuTLS reads the system's crypto policy only before the sandbox closes. */
    pool_renew(supervisor->pool);
    tokens_renew(supervisor->tokens);
    namespaces_tend(supervisor->namespaces);
    return ok;
}

static int on_reload(sd_event_source *source, const struct signalfd_siginfo *info, void *supervisor)
{
    supervisor_reload(supervisor);
    return 0;
}

static int on_stop(sd_event_source *source, const struct signalfd_siginfo *info, void *data)
{
    Supervisor *supervisor = data;

    supervisor->stopping = true;
    return sd_event_exit(supervisor->loop, EXIT_SUCCESS);
}

static int on_tick(sd_event_source *source, uint64_t now_us, void *data)
{
    Supervisor *supervisor = data;

    store_refresh(supervisor->store, NULL);
    pool_tend(supervisor->pool);
    signing_tend(supervisor->signing);
    tokens_tend(supervisor->tokens);
    namespaces_tend(supervisor->namespaces);
    spawner_reap_orphans(supervisor->spawner);
    oversight_tend(supervisor);
    ticket_key_tend(&supervisor->ticket_key, now_us);
    reporter_tend(supervisor->reporter);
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
    return loop_check(result, error) &&
           loop_check(sd_event_set_watchdog(supervisor->loop, true), error) &&
           loop_add_timer(supervisor->loop, NULL, loop_now_us() + TICK_US, on_tick, supervisor,
                          error);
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

static bool start(Supervisor *supervisor, const char *config_path, GError **error)
{
    /* Keys pass through this process. */
    prctl(PR_SET_DUMPABLE, 0);
    /* Huge pages would round small heaps up to 2 MiB. Children inherit this. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    supervisor->requests = g_hash_table_new(g_int64_hash, g_int64_equal);
    supervisor->admission = admission_new(raise_descriptor_limit());
    supervisor->keyrings = keyrings_new();
    ticket_key_tend(&supervisor->ticket_key, loop_now_us());
    supervisor->reporter = reporter_new();
    supervisor->pool = pool_new(supervisor);
    supervisor->signing = signing_new(supervisor);
    supervisor->tokens = tokens_new(supervisor);
    if (!start_loop(supervisor, error))
        return false;
    supervisor->store = store_new(config_path, error);
    supervisor->upcall = supervisor->store ? upcall_open(error) : NULL;
    if (!supervisor->upcall || !ktls_probe(error) || !oversight_start(supervisor, error))
        return false;
    supervisor->spawner = spawner_new(supervisor, error);
    return supervisor->spawner && signing_start(supervisor->signing, error) &&
           pool_start(supervisor->pool, error);
}

static void stop(Supervisor *supervisor)
{
    supervisor->stopping = true;
    sd_notify(false, "STOPPING=1");
    namespaces_free(supervisor->namespaces);
    listener_free(supervisor->listener);
    request_stop_all(supervisor);
    oversight_stop(supervisor);
    signing_free(supervisor->signing);
    tokens_free(supervisor->tokens);
    pool_free(supervisor->pool);
    spawner_free(supervisor->spawner);
    reporter_free(supervisor->reporter);
    admission_free(supervisor->admission);
    keyrings_free(supervisor->keyrings);
    explicit_bzero(&supervisor->ticket_key, sizeof(supervisor->ticket_key));
    upcall_free(supervisor->upcall);
    store_free(supervisor->store);
    g_hash_table_unref(supervisor->requests);
    sd_event_unref(supervisor->loop);
}

int supervisor_main(const char *config_path)
{
    g_autoptr(GError) error = NULL;
    Supervisor supervisor = { 0 };
    int status = EXIT_FAILURE;

    if (start(&supervisor, config_path, &error))
        status = sd_event_loop(supervisor.loop) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    else
        log_error("Cannot start: %s", error->message);
    stop(&supervisor);
    return status;
}
