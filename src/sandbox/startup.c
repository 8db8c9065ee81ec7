// SPDX-License-Identifier: GPL-2.0-or-later
/* Sets up a child's signals and log, and exchanges its first messages. */
#include "sandbox/startup.h"

#include "base/log.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

void send_to_supervisor(const Message *message)
{
    if (message_send(FD_CHANNEL, message, 0) < 0)
        exit(EXIT_FAILURE);
}

static void log_to_supervisor(int priority, const char *text)
{
    LogBody body = { priority };

    send_to_supervisor(&(Message){ .type = MESSAGE_LOG,
                                   .body = &body,
                                   .tail = text,
                                   .tail_size = MIN(strlen(text), MESSAGE_MAX_LOG) });
}

static void log_from_glib(const char *domain, GLogLevelFlags level, const char *text, void *data)
{
    log_at(level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL) ? LOG_ERR : LOG_DEBUG, "%s", text);
    /* abort() would need to send a signal. */
    if (level & G_LOG_FLAG_FATAL)
        _Exit(EXIT_FAILURE);
}

/* Signals sent to every tlshd process, or from a terminal, are for the supervisor to act on. */
static void reset_signals(void)
{
    static const int ignored[] = { SIGHUP, SIGUSR1, SIGINT, SIGPIPE };
    sigset_t none;

    for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++)
        signal(ignored[i], SIG_IGN);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void startup_child(SandboxKind kind, Inbox *inbox, SetupBody *setup)
{
    static const char *const names[] = {
        [SANDBOX_WORKER] = "tlshd-worker", [SANDBOX_DTLS_WORKER] = "tlshd-worker",
        [SANDBOX_SIGNER] = "tlshd-signer", [SANDBOX_TOKEN] = "tlshd-signer",
        [SANDBOX_LOADER] = "tlshd-loader",
    };
    g_autoptr(GError) error = NULL;
    Message message;

    if (message_receive(FD_CHANNEL, inbox, &message, 0) < 0 || message.type != MESSAGE_SETUP) {
        log_error("--worker, --signer and --loader are for tlshd's own use");
        exit(EXIT_FAILURE);
    }
    *setup = *(const SetupBody *)message.body;
    inbox_clear(inbox);

    prctl(PR_SET_NAME, names[kind]);
    reset_signals();
    log_to_sink(log_to_supervisor);
    g_log_set_default_handler(log_from_glib, NULL);
    if (!sandbox_enter(kind, setup, &error)) {
        log_error("%s", error->message);
        exit(EXIT_FAILURE);
    }
    send_to_supervisor(&(Message){ .type = MESSAGE_READY });
}

int startup_serve(SandboxKind kind, void (*on_message)(const Message *message, void *data),
                  void *data)
{
    static Inbox inbox;
    SetupBody setup;
    Message message;
    int result;

    startup_child(kind, &inbox, &setup);
    while ((result = message_receive(FD_CHANNEL, &inbox, &message, 0)) == 0) {
        on_message(&message, data);
        inbox_clear(&inbox);
    }
    return result == -EPIPE ? EXIT_SUCCESS : EXIT_FAILURE;
}
