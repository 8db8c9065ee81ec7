// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/oversight.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/runtime.h"
#include "supervisor/control.h"
#include "supervisor/revoker.h"
#include "supervisor/stats.h"
#include "supervisor/store.h"
#include "supervisor/survey.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <time.h>

/*
 * Daemons in several network namespaces may share the runtime directory. Each has a registry of its
 * own, named after its namespace's cookie, and locks the byte at that offset. Cookies start at 1,
 * which leaves byte 0 for the one control socket.
 */
#define CONTROL_BYTE 0

static bool claim(Oversight *oversight, uint64_t byte, GError **error)
{
    struct flock range = { .l_type = F_WRLCK, .l_start = (off_t)byte, .l_len = 1 };
    g_autofree char *path = runtime_path("lock");

    if (oversight->lock < 0) {
        if (!runtime_create(error))
            return false;
        oversight->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    }
    if (oversight->lock >= 0 && fcntl(oversight->lock, F_OFD_SETLK, &range) == 0)
        return true;
    if (errno == EAGAIN)
        return fail(error, CAUSE_UNSUPPORTED, "another tlshd holds %s", path);
    return fail_errno(error, errno, path);
}

static char *lament(const char *loss, const GError *error)
{
    char *text =
        g_strdup_printf("%s: %s. Give this daemon its own RUNTIME_DIRECTORY", loss, error->message);

    log_warning("%s", text);
    return text;
}

static void open_registry(Supervisor *supervisor, uint64_t netns)
{
    g_autofree char *name = g_strdup_printf("connections-%" PRIu64, netns);
    g_autofree char *path = runtime_path(name);
    g_autoptr(GError) error = NULL;

    if (!claim(supervisor->oversight, netns, &error))
        supervisor->oversight->save_error =
            lament("Connections cannot be revoked after a restart", error);
    supervisor->registry = registry_new(error ? NULL : path);
}

/* This is not tried again, or we would take the socket from a daemon that is only restarting. */
static void open_control(Supervisor *supervisor)
{
    Oversight *oversight = supervisor->oversight;
    g_autoptr(GError) error = NULL;

    if (claim(oversight, CONTROL_BYTE, &error))
        supervisor->control = control_new(supervisor, &error);
    if (error)
        g_free(lament("tlshdctl cannot reach this daemon", error));
}

static void probe_kernel(Oversight *oversight, Diag *diag)
{
    if (!diag_probe_list(diag, &oversight->list_error))
        oversight->close_error = g_error_copy(oversight->list_error);
    if (oversight->close_error || !diag_probe_destroy(diag, &oversight->close_error))
        log_warning("Revoked peers keep their live connections, because %s",
                    oversight->close_error->message);
}

bool oversight_start(Supervisor *supervisor, GError **error)
{
    g_autoptr(Diag) diag = diag_open(error);

    if (!diag)
        return false;
    supervisor->oversight = g_new0(Oversight, 1);
    supervisor->oversight->lock = -1;
    supervisor->stats = stats_new();
    probe_kernel(supervisor->oversight, diag);
    open_registry(supervisor, diag_netns(diag));
    supervisor->survey = survey_new(supervisor->loop, supervisor->registry, error);
    if (!supervisor->survey)
        return false;
    survey_add_namespace(supervisor->survey, g_steal_pointer(&diag), NULL);
    supervisor->revoker = revoker_new(supervisor);
    open_control(supervisor);
    return true;
}

void oversight_stop(Supervisor *supervisor)
{
    Oversight *oversight = supervisor->oversight;

    if (!oversight)
        return;
    control_free(supervisor->control);
    revoker_free(supervisor->revoker);
    survey_free(supervisor->survey);
    registry_free(supervisor->registry);
    stats_free(supervisor->stats);
    fd_clear(&oversight->lock);
    g_free(oversight->save_error);
    g_clear_error(&oversight->list_error);
    g_clear_error(&oversight->close_error);
    g_free(oversight);
}

void oversight_tend(Supervisor *supervisor)
{
    registry_tidy(supervisor->registry);
    survey_tend(supervisor->survey);
    revoker_tend(supervisor->revoker);
}

void oversight_record(const Request *request, const Message *verdict)
{
    const Supervisor *supervisor = request->supervisor;
    const VerdictBody *body = verdict->body;
    const Outcome *outcome = &body->outcome;
    const Terms *terms = &request->terms;
    const Link link = {
        diag_cookie(request->fd, SO_COOKIE),
        diag_cookie(request->fd, SO_NETNS_COOKIE),
        time(NULL),
        terms->peer,
        terms->local,
    };
    const Description description = {
        .role = terms->role,
        .mode = terms->mode,
        .datagram = terms->datagram,
        .expires = body->expires,
        .text = {
            [PARTY_PEER_NAME] = terms->peer_name,
            [PARTY_PROTOCOL] = outcome->protocol,
            [PARTY_SUITE] = outcome->suite,
            [PARTY_GROUP] = outcome->group,
            [PARTY_ALPN] = outcome->alpn,
            [PARTY_IDENTITY] = outcome->identity,
            [PARTY_LOCAL_IDENTITY] = outcome->local_identity,
            [PARTY_TAGS] = outcome->tags,
        },
        .chain = { verdict->tail, verdict->tail_size },
    };

    /* The files may have changed while the handshake ran. Then it is due at once. */
    revoker_note_judged(registry_add(supervisor->registry, &link, &description),
                        request->generation, request->accepted_us);
}
