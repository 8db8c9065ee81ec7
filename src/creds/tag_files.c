// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the tag files within their limits, and decides whether the rules can rely on them. */
#include "creds/tag_files.h"

#include "base/problems.h"

#define DEFAULT_DIRECTORY SYSCONFDIR "/tlshd/tags.d"
#define MAX_FILES 256
/* This limit is for the directory, whatever the names of its entries. */
#define MAX_ENTRIES 10000
#define MAX_MIB 1 /* This limit is for all files together. */
#define MAX_BYTES (MAX_MIB * MIB)

static const char *directory_of(const Config *config)
{
    return config->tags_directory ? config->tags_directory : DEFAULT_DIRECTORY;
}

/* Editors leave locks such as ".#a.yaml", which are links to nothing. */
static bool is_tag_file(const char *name)
{
    return !g_str_has_prefix(name, ".#") &&
           (g_str_has_suffix(name, ".yaml") || g_str_has_suffix(name, ".yml"));
}

static GPtrArray *list_files(const Config *config, Stamps *stamps, GPtrArray *problems)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) names = file_list(directory_of(config), MAX_ENTRIES, stamps, &error);

    if (error && (config->tags_directory || !file_is_absent(directory_of(config))))
        problems_add(problems, PROBLEM_TAGS_INVALID, "%s: tags_directory %s", config->path,
                     error->message);
    for (unsigned i = 0; names && i < names->len; i++) {
        if (is_tag_file(names->pdata[i]))
            g_ptr_array_add(paths, g_build_filename(directory_of(config), names->pdata[i], NULL));
    }
    if (paths->len > MAX_FILES) {
        problems_add(problems, PROBLEM_TAGS_INVALID,
                     "%s: over the limit of %d tag files; merge some", directory_of(config),
                     MAX_FILES);
        g_ptr_array_set_size(paths, 0);
    }
    return paths;
}

static GVariant *read_files(const GPtrArray *paths, Stamps *stamps, GPtrArray *problems)
{
    GVariantBuilder files;
    size_t total = 0;

    g_variant_builder_init(&files, G_VARIANT_TYPE(TAG_FILES_TYPE));
    for (unsigned i = 0; i < paths->len && total <= MAX_BYTES; i++) {
        const char *path = paths->pdata[i];
        g_autoptr(GError) error = NULL;
        g_autoptr(Secret) file = file_read(path, MAX_BYTES, stamps, &error);

        total += file ? file->size : 0;
        if (!file)
            problems_add(problems, PROBLEM_TAGS_INVALID, "%s", error->message);
        else if (total > MAX_BYTES)
            problems_add(problems, PROBLEM_TAGS_INVALID,
                         "%s: over the limit of %d MiB for all tag files", path, MAX_MIB);
        else
            g_variant_builder_add(
                &files, "(^ay@ay)", path,
                g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, file->data, file->size, 1));
    }
    return g_variant_builder_end(&files);
}

/* If some file is @broken, no tag is sure, and one error says so for all rules. */
static bool serves_rules(const Config *config, const Tags *tags, bool broken, GPtrArray *problems)
{
    g_autoptr(GPtrArray) rules = config_tag_rules(config);
    bool usable = true;

    for (unsigned i = 0; i < rules->len && (usable || !broken); i++) {
        const Rule *rule = rules->pdata[i];
        g_autofree char *reason = NULL;

        if (!broken && tags_contain(tags, rule->terms[0]))
            continue;
        if (broken)
            reason = g_strdup_printf(
                "the rule names the tag \"%s\", but a file in %s did not load; fix that file first",
                rule->terms[0], directory_of(config));
        else
            reason = g_strdup_printf("no file in %s defines the tag \"%s\"", directory_of(config),
                                     rule->terms[0]);
        problems_add(problems, PROBLEM_TAGS_INVALID, "%s:%u: [%s] %s: %s", rule->entry->path,
                     rule->entry->line, rule->entry->section, rule->entry->key, reason);
        usable = false;
    }
    return usable;
}

Tags *tag_files_load(const Config *config, Stamps *directory_stamps, Stamps *file_stamps,
                     bool *usable, GPtrArray *problems)
{
    unsigned errors_before = problems_count(problems, SEVERITY_ERROR);
    g_autoptr(GPtrArray) paths = NULL;
    Tags *tags;

    paths = list_files(config, directory_stamps, problems);
    tags = tags_new(read_files(paths, file_stamps, problems), problems);
    *usable = serves_rules(config, tags, problems_count(problems, SEVERITY_ERROR) > errors_before,
                           problems);
    return tags;
}

static bool has_file(GVariant *list, GVariant *file)
{
    for (size_t i = 0; i < g_variant_n_children(list); i++) {
        g_autoptr(GVariant) each = g_variant_get_child_value(list, i);

        if (g_variant_equal(each, file))
            return true;
    }
    return false;
}

/* The first half of the pattern CN=*,O=Site is a wider one. */
static bool files_end_whole(GVariant *was, GVariant *now, GError **error)
{
    for (size_t i = 0; i < g_variant_n_children(now); i++) {
        g_autoptr(GVariant) file = g_variant_get_child_value(now, i);
        g_autoptr(GVariant) content = NULL;
        g_autofree char *path = NULL;
        const char *text;
        size_t size;

        g_variant_get(file, "(^ay@ay)", &path, &content);
        text = g_variant_get_fixed_array(content, &size, 1);
        if (size > 0 && text[size - 1] != '\n' && !has_file(was, file))
            return config_error(
                error,
                "%s: the last line has no newline, so the file may be cut short; add a newline, or reload tlshd",
                path);
    }
    return true;
}

bool tag_files_look_finished(const Config *config, const Tags *was, const Tags *now, GError **error)
{
    g_autoptr(GPtrArray) rules = config_tag_rules(config);

    for (unsigned i = 0; i < rules->len; i++) {
        if (!tags_look_finished(was, now, ((const Rule *)rules->pdata[i])->terms[0], error))
            return false;
    }
    return rules->len == 0 || files_end_whole(tags_files(was), tags_files(now), error);
}
