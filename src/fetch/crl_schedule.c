// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps a timer for each CRL, which the outcome of its last download sets. */
#include "fetch/crl_schedule.h"

#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "creds/crl_urls.h"
#include "fetch/crl_download.h"

#include <string.h>

/* A failed download is tried again after the first time, which doubles up to the second. */
#define FIRST_RETRY_S 2
#define LAST_RETRY_S 300

/* A CA that is late with its next list is asked this often. */
#define OVERDUE_S 60

/* The hosts of a site may have started together, so each varies its delay by this fraction. */
#define JITTER 0.2

struct CrlSchedule {
    sd_event *loop;
    Tasks *tasks;
    CrlFailureHandler on_failures;
    void *owner;
    Snapshot *snapshot;
    /* This maps a path to its ScheduledCrl. A running task has a reference too. */
    GHashTable *entries;
};

typedef struct {
    CrlSchedule *schedule;
    char *path, *url;
    CrlState state;
    sd_event_source *timer;
    bool is_running;
    bool is_wanted_again; /* A refresh came while it ran, and may be for a newer list. */
    int64_t retry_s;
    char *failure;
} ScheduledCrl;

static void entry_clear(void *data)
{
    ScheduledCrl *entry = data;

    loop_remove(&entry->timer);
    g_free(entry->path);
    g_free(entry->url);
    g_free(entry->failure);
}

static void entry_unref(void *entry)
{
    g_rc_box_release_full(entry, entry_clear);
}

static void report_failures(const CrlSchedule *schedule)
{
    g_autoptr(GList) entries = g_hash_table_get_values(schedule->entries);
    g_autoptr(GString) lines = g_string_new("");

    for (const GList *item = entries; item; item = item->next) {
        const ScheduledCrl *entry = item->data;

        if (!entry->failure)
            continue;
        text_append_escaped(lines, entry->failure, strlen(entry->failure));
        g_string_append_c(lines, '\n');
    }
    schedule->on_failures(schedule->owner, lines->str);
}

static void set_failure(ScheduledCrl *entry, const char *why)
{
    g_autofree char *failure = why ? g_strconcat(entry->url, ": ", why, NULL) : NULL;

    if (g_strcmp0(failure, entry->failure) == 0)
        return;
    if (failure && !entry->failure)
        log_warning("Cannot download %s", failure);
    else if (!failure)
        log_info("%s works again", entry->url);
    g_free(entry->failure);
    entry->failure = g_steal_pointer(&failure);
    report_failures(entry->schedule);
}

/* Going by half of the time that is left makes the tries more frequent as nextUpdate comes near. */
static int64_t next_delay_s(ScheduledCrl *entry)
{
    int64_t delay_s = entry->schedule->snapshot->config->fetch_interval_s;
    int64_t left_s = entry->state.next_update - time(NULL);

    delay_s = MIN(delay_s, left_s > 0 ? MAX(left_s / 2, FIRST_RETRY_S) : OVERDUE_S);
    if (!entry->failure) {
        entry->retry_s = 0;
        return delay_s;
    }
    entry->retry_s = CLAMP(2 * entry->retry_s, FIRST_RETRY_S, LAST_RETRY_S);
    return MIN(delay_s, entry->retry_s);
}

/* This runs in the task's own process. The state travels back as the answer's tail. */
static GBytes *run_download(void *data, AnswerBody *answer, GError **error)
{
    ScheduledCrl *entry = data;

    if (!crl_download(entry->schedule->snapshot, entry->path, &entry->state, error))
        entry->state.modified = 0;
    return g_bytes_new(&entry->state, sizeof(entry->state));
}

static void on_downloaded(void *data, const AnswerBody *answer, Cursor tail)
{
    ScheduledCrl *entry = data;
    double delay_s;

    entry->is_running = false;
    if (tail.size == sizeof(entry->state))
        memcpy(&entry->state, tail.data, tail.size);
    entry->state.next_update = MAX(entry->state.next_update, 0);
    set_failure(entry, answer->cause == CAUSE_NONE ? NULL : answer->detail);
    delay_s = entry->is_wanted_again
                  ? 0
                  : (double)next_delay_s(entry) * g_random_double_range(1 - JITTER, 1);
    entry->is_wanted_again = false;
    loop_set_timer(entry->timer, loop_now_us() + (uint64_t)(delay_s * SEC));
    entry_unref(entry);
}

static int on_due(sd_event_source *source, uint64_t now_us, void *data)
{
    ScheduledCrl *entry = data;
    g_autoptr(GUri) url =
        g_uri_parse(entry->url, G_URI_FLAGS_PARSE_RELAXED | G_URI_FLAGS_ENCODED, NULL);
    g_autofree char *line = g_strdup_printf("crl %s %d", g_uri_get_host(url), g_uri_get_port(url));

    entry->is_running = true;
    tasks_add(entry->schedule->tasks, line,
              &(TaskOrder){ run_download, on_downloaded, g_rc_box_acquire(entry),
                            CRL_DOWNLOAD_TIMEOUT_S + 120, false });
    return 0;
}

static void make_due(ScheduledCrl *entry)
{
    entry->state.modified = 0;
    if (entry->is_running)
        entry->is_wanted_again = true;
    else
        loop_set_timer(entry->timer, loop_now_us());
}

static ScheduledCrl *entry_new(CrlSchedule *schedule, const CrlDownload *download)
{
    ScheduledCrl *entry = g_rc_box_new0(ScheduledCrl);
    g_autoptr(GError) error = NULL;

    entry->schedule = schedule;
    entry->path = g_strdup(download->path);
    entry->url = g_strdup(download->urls[0]);
    if (!loop_add_timer(schedule->loop, &entry->timer, loop_now_us(), on_due, entry, &error))
        g_error("%s", error->message);
    return entry;
}

static void add_section(CrlSchedule *schedule, const Profile *profile, GHashTable *before,
                        bool has_new_interval)
{
    g_autoptr(GPtrArray) downloads = crl_urls_list(schedule->snapshot, profile);

    for (unsigned i = 0; i < downloads->len; i++) {
        const CrlDownload *download = downloads->pdata[i];
        ScheduledCrl *known = g_hash_table_lookup(before, download->path), *entry;

        if (g_hash_table_contains(schedule->entries, download->path))
            continue;
        entry = known ? g_rc_box_acquire(known) : entry_new(schedule, download);
        g_hash_table_insert(schedule->entries, entry->path, entry);
        /* The new snapshot may have the CA that was missing. */
        if (known && (known->failure || has_new_interval))
            make_due(known);
    }
}

static GHashTable *entries_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_unref);
}

void crl_schedule_update(CrlSchedule *schedule, Snapshot *snapshot)
{
    g_autoptr(GHashTable) before = schedule->entries;
    g_autoptr(Snapshot) previous = schedule->snapshot;
    bool has_new_interval =
        previous && previous->config->fetch_interval_s != snapshot->config->fetch_interval_s;

    schedule->snapshot = snapshot_ref(snapshot);
    schedule->entries = entries_new();
    for (unsigned i = 0; i < snapshot->config->profiles->len; i++)
        add_section(schedule, snapshot->config->profiles->pdata[i], before, has_new_interval);
    report_failures(schedule);
}

void crl_schedule_refresh(CrlSchedule *schedule)
{
    g_autoptr(GList) entries = g_hash_table_get_values(schedule->entries);

    for (const GList *item = entries; item; item = item->next)
        make_due(item->data);
}

CrlSchedule *crl_schedule_new(sd_event *loop, Tasks *tasks, CrlFailureHandler on_failures,
                              void *owner)
{
    CrlSchedule *schedule = g_new(CrlSchedule, 1);

    *schedule = (CrlSchedule){ loop, tasks, on_failures, owner, NULL, entries_new() };
    return schedule;
}
