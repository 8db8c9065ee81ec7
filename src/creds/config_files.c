// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the files in order, and warns of those that look like drop-in files and are not read. */
#include "creds/config_files.h"

#include "base/file.h"
#include "config/parse.h"

#include <errno.h>

#define OWN_DIRECTORY SYSCONFDIR "/tlshd"
#define DEFAULT_DIRECTORY OWN_DIRECTORY "/config.d"
#define SUFFIX ".conf"
/* Each file costs every handshake one stat(). */
#define MAX_FILES 256
#define MAX_ENTRIES 10000 /* This bounds the directory, whatever the names in it. */

typedef struct {
    Snapshot *snapshot;
    GArray *files; /* Each is a ConfigFile, which points into the two arrays below. */
    GPtrArray *paths;
    GPtrArray *contents; /* Each is a Secret. */
    size_t bytes;
    bool is_incomplete;
} ConfigReading;

static bool is_default(const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);

    return g_str_equal(absolute, SNAPSHOT_OLD_PATH) || g_str_equal(absolute, SNAPSHOT_DEFAULT_PATH);
}

static void note_unreadable(ConfigReading *reading, const char *text)
{
    problems_add(reading->snapshot->problems, PROBLEM_CONFIG_UNREADABLE, "%s", text);
    reading->is_incomplete = true;
}

/* Takes @path. */
static bool read_file(ConfigReading *reading, char *path)
{
    g_autoptr(GError) error = NULL;
    Secret *content = file_read(path, CONFIG_MAX_BYTES, reading->snapshot->stamps, &error);
    ConfigFile file = { .path = path };

    g_ptr_array_add(reading->paths, path);
    if (!content) {
        note_unreadable(reading, error->message);
        return false;
    }
    g_ptr_array_add(reading->contents, content);
    file.text = (const char *)content->data;
    file.size = content->size;
    g_array_append_val(reading->files, file);
    reading->bytes += content->size;
    return true;
}

/* Editors, Ansible and Kubernetes keep what is not finished under such names. */
static bool is_hidden(const char *name)
{
    return *name == '.';
}

static void read_drop_ins(ConfigReading *reading, const char *directory)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) names =
        file_list(directory, MAX_ENTRIES, reading->snapshot->stamps, &error);

    /* Anything but an absent directory may hide a rule. */
    if (!names && file_state(directory).error != ENOENT)
        note_unreadable(reading, error->message);
    for (unsigned i = 0; names && i < names->len; i++) {
        const char *name = names->pdata[i];

        if (is_hidden(name))
            continue;
        if (!g_str_has_suffix(name, SUFFIX)) {
            problems_add(reading->snapshot->problems, PROBLEM_CONFIG_IGNORED,
                         "%s/%s: is not read, because its name does not end in " SUFFIX, directory,
                         name);
            continue;
        }
        read_file(reading, g_build_filename(directory, name, NULL));
        if (reading->files->len > 1 + MAX_FILES || reading->bytes > CONFIG_MAX_BYTES) {
            g_autofree char *text = g_strdup_printf(
                "%s: is over the limit of %d files, or of %zu MiB for the whole configuration",
                directory, MAX_FILES, CONFIG_MAX_BYTES / MIB);

            note_unreadable(reading, text);
            return;
        }
    }
}

static void warn_of_place(const char *place, const char *directory, Stamps *stamps,
                          GPtrArray *problems)
{
    g_autoptr(GPtrArray) names = file_list(place, MAX_ENTRIES, stamps, NULL);

    for (unsigned i = 0; names && i < names->len; i++) {
        if (!is_hidden(names->pdata[i]) && g_str_has_suffix(names->pdata[i], SUFFIX))
            problems_add(problems, PROBLEM_CONFIG_IGNORED,
                         "%s/%s: is not read, because drop-in files belong in %s", place,
                         (const char *)names->pdata[i], directory);
    }
}

static void warn_of_other_places(Snapshot *snapshot, const char *directory)
{
    static const char *const places[] = { OWN_DIRECTORY "/conf.d", OWN_DIRECTORY "/tlshd.conf.d",
                                          OWN_DIRECTORY ".conf.d", OWN_DIRECTORY ".d" };
    g_autoptr(Stamps) unwatched = stamps_new();

    if (!g_str_equal(directory, DEFAULT_DIRECTORY)) {
        warn_of_place(DEFAULT_DIRECTORY, directory, snapshot->other_stamps, snapshot->problems);
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        warn_of_place(places[i], directory, snapshot->other_stamps, snapshot->problems);
    /* This one changes with every renewed certificate, which is no change of the configuration. */
    warn_of_place(OWN_DIRECTORY, directory, unwatched, snapshot->problems);
}

static const char *choose_default(Stamps *stamps)
{
    if (!file_is_absent(SNAPSHOT_OLD_PATH))
        return SNAPSHOT_OLD_PATH;
    stamps_add(stamps, SNAPSHOT_OLD_PATH);
    return SNAPSHOT_DEFAULT_PATH;
}

Config *config_files_read(Snapshot *snapshot, const char *path, const ConfigFile *candidate,
                          LoadReason reason)
{
    g_autoptr(GArray) files = g_array_new(false, false, sizeof(ConfigFile));
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) contents = g_ptr_array_new_with_free_func((GDestroyNotify)secret_free);
    ConfigReading reading = { snapshot, files, paths, contents, 0, false };
    g_autofree char *directory = NULL;

    if (!path)
        path = choose_default(snapshot->stamps);
    if (candidate)
        g_array_append_vals(files, candidate, 1);
    else if (!read_file(&reading, g_strdup(path)))
        return NULL;

    directory = is_default(path) ? g_strdup(DEFAULT_DIRECTORY) : g_strconcat(path, ".d", NULL);
    read_drop_ins(&reading, directory);
    warn_of_other_places(snapshot, directory);
    if (reason == LOAD_CHECK)
        return config_parse_anyway((ConfigFile *)files->data, files->len, snapshot->problems);
    if (reading.is_incomplete)
        return NULL;
    return config_parse((ConfigFile *)files->data, files->len, snapshot->problems);
}
