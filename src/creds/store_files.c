// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A directory may be plain or hashed, and may hold certificates and CRLs side by side. To pass over
 * a CRL lets more peers in, and so does trusting a backup of a CA that was removed. So every file
 * is searched for CRLs, but only those with a fitting name for certificates.
 */
#include "creds/store_files.h"

#include "base/problems.h"

#include <string.h>
#include <sys/stat.h>

#define MAX_FILES 10000

typedef struct {
    const StoreReader *reader;
    size_t bytes;
    unsigned objects;

    /* A hashed directory leads to each file twice. These hold what has been seen. */
    GHashTable *files;
    GHashTable *ders;
} StoreReading;

/*
 * Returns whether the name is like "ca.pem", or like those that openssl rehash makes: "9d66eef0.0"
 * and "9d66eef0.r0".
 */
static bool has_fitting_suffix(const char *path)
{
    static const char *const suffixes[] = { "pem", "crt", "cer", "cert", "der",
                                            "p7b", "p7c", "crl", NULL };
    g_autofree char *name = g_path_get_basename(path);
    const char *dot = strrchr(name, '.');
    g_autofree char *suffix = g_ascii_strdown(dot ? dot + 1 : "", -1);
    bool is_hashed = dot && (size_t)(dot - name) == strspn(name, G_CSET_DIGITS "abcdef") &&
                     g_ascii_string_to_unsigned(suffix + (*suffix == 'r'), 10, 0, 9999, NULL, NULL);

    return is_hashed || g_strv_contains(suffixes, suffix);
}

static void warn(const StoreReading *reading, ProblemKind kind, const char *path, const char *text)
{
    problems_add(reading->reader->warnings, kind, "%s %s: %s", reading->reader->setting, path,
                 text);
}

static void warn_of_stray_text(const StoreReading *reading, const char *path, const Secret *file,
                               const uint8_t *stray)
{
    g_autofree char *text = NULL;
    unsigned line = 1;

    for (const uint8_t *at = file->data; at < stray; at++)
        line += *at == '\n';
    text = g_strdup_printf(
        "line %u starts something that is not a CRL, and is skipped; fetch the file again", line);
    warn(reading, PROBLEM_FILE_DAMAGED, path, text);
}

static bool add_objects(StoreReading *reading, const GPtrArray *objects, const char *path,
                        GError **error)
{
    for (unsigned i = 0; i < objects->len; i++) {
        GBytes *der = objects->pdata[i];

        reading->objects++;
        if (!g_hash_table_add(reading->ders, g_bytes_ref(der)))
            continue;
        if (!reading->reader->add(reading->reader->data, der, path, error)) {
            g_prefix_error(error, "entry %u of %u: ", i + 1, objects->len);
            return false;
        }
    }
    return true;
}

/* A file that is not @required may hold something else. */
static bool parse_file(StoreReading *reading, const char *path, const Secret *file, bool required,
                       GError **error)
{
    g_autoptr(GError) nothing = NULL;
    g_auto(Bundle) bundle = { 0 };

    if (!bundle_parse(&bundle, reading->reader->kind, file, error))
        return false;
    if (!bundle_require_objects(&bundle, file, &nothing)) {
        /* A download that failed can leave an error page under the name of a CRL. */
        if (required ||
            (bundle.kind == BUNDLE_CRLS && !bundle.has_other_kind && has_fitting_suffix(path)))
            return config_error(error, "%s", nothing->message);
        if (!bundle.has_other_kind)
            warn(reading, PROBLEM_FILE_SKIPPED, path, nothing->message);
    } else if (bundle.kind == BUNDLE_CRLS && bundle.stray) {
        warn_of_stray_text(reading, path, file, bundle.stray);
    }
    return add_objects(reading, bundle.objects, path, error);
}

static bool read_file(StoreReading *reading, const char *path, bool required, GError **error)
{
    const StoreReader *reader = reading->reader;
    g_autoptr(Secret) file = file_read(path, reader->max_bytes, reader->stamps, error);

    if (!file)
        return false;
    reading->bytes += file->size;
    if (reading->bytes > reader->max_bytes)
        return config_error(error, "%s: is over the limit of %zu MiB for all these files together",
                            path, reader->max_bytes / MIB);
    if (parse_file(reading, path, file, required, error))
        return true;
    g_prefix_error(error, "%s: ", path);
    return false;
}

static bool read_member(StoreReading *reading, const char *directory, const char *name,
                        GError **error)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    bool wants_certificates = reading->reader->kind == BUNDLE_CERTIFICATES;
    FileState state = file_state(path);

    if (S_ISDIR(state.mode) || (state.error && file_is_absent(path))) {
        stamps_add(reading->reader->stamps, path);
        warn(reading, PROBLEM_FILE_SKIPPED, path,
             "is a directory or a broken link, and is skipped");
        return true;
    }
    if (wants_certificates && !has_fitting_suffix(name) && strpbrk(name, ".~#")) {
        warn(reading, PROBLEM_FILE_SKIPPED, path,
             "is not trusted, because of its name; rename it to end in .pem or .crt, or move it");
        return true;
    }
    if (!state.error &&
        !g_hash_table_add(reading->files,
                          g_strdup_printf("%s %ju %ju", directory, (uintmax_t)state.device,
                                          (uintmax_t)state.inode))) {
        stamps_add(reading->reader->stamps, path);
        return true;
    }
    return read_file(reading, path, false, error);
}

static bool read_directory(StoreReading *reading, const char *path, GError **error)
{
    g_autoptr(GPtrArray) names = file_list(path, MAX_FILES, reading->reader->stamps, error);
    unsigned objects_before = reading->objects;

    if (!names)
        return false;
    for (unsigned i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];

        /* Editors, rsync and Kubernetes keep what is not finished under such names. */
        if (*name != '.' && !read_member(reading, path, name, error))
            return false;
    }
    if (reading->objects <= objects_before)
        return config_error(error, "%s: the directory holds no %s", path,
                            bundle_noun(reading->reader->kind));
    return true;
}

bool store_files_read(const StoreReader *reader, char *const *paths, GError **error)
{
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) ders =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    StoreReading reading = { reader, .files = files, .ders = ders };

    for (; *paths; paths++) {
        bool ok = S_ISDIR(file_state(*paths).mode) ? read_directory(&reading, *paths, error)
                                                   : read_file(&reading, *paths, true, error);

        if (!ok) {
            g_prefix_error(error, "%s ", reader->setting);
            return false;
        }
    }
    return true;
}
