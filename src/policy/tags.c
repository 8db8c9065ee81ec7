// SPDX-License-Identifier: GPL-2.0-or-later
/* Joins the definitions of all tag files into one set, and finds the tags of a certificate. */
#include "policy/tags.h"

#include "base/problems.h"
#include "policy/filters.h"
#include "policy/tag_syntax.h"

#include <string.h>

#define NOT "not "

typedef struct {
    const Filter *filter;
    bool wanted;
} Condition;

typedef struct {
    char *name;
    char *path;
    char **written; /* These are its conditions, as they stand in the file. */
    GArray *conditions;
} Tag;

struct Tags {
    GVariant *files;
    GHashTable *filters; /* The keys are the filters' names. */
    GTree *tags;         /* The keys are the tags' names. */
};

static void tag_free(void *data)
{
    Tag *tag = data;

    g_free(tag->name);
    g_free(tag->path);
    g_strfreev(tag->written);
    g_array_unref(tag->conditions);
    g_free(tag);
}

static int compare_names(const void *a, const void *b, void *unused)
{
    return strcmp(a, b);
}

static bool add_filter(Tags *tags, const Definition *definition, GError **error)
{
    Filter *filter;

    if (g_hash_table_contains(tags->filters, definition->name))
        return config_error(error, "is defined twice; rename one");
    if (!definition->type)
        return config_error(error, "has no type");
    filter = filter_new(definition->type, definition->pattern, definition->list, error);
    if (filter)
        g_hash_table_insert(tags->filters, g_strdup(definition->name), filter);
    return filter != NULL;
}

static bool add_condition(const Tags *tags, GArray *conditions, const char *text, GError **error)
{
    bool inverted = g_str_has_prefix(text, NOT);
    const char *name = text + (inverted ? strlen(NOT) : 0);
    Condition condition = { g_hash_table_lookup(tags->filters, name), !inverted };

    if (conditions->len == TAGS_MAX_CONDITIONS)
        return config_error(error, "is over the limit of %d filters", TAGS_MAX_CONDITIONS);
    if (!condition.filter)
        return config_error(error, "the filter \"%.80s\" is in no file, or has a mistake", name);
    g_array_append_val(conditions, condition);
    return true;
}

static bool add_tag(Tags *tags, const char *path, const Definition *definition, GError **error)
{
    g_autoptr(GArray) conditions = g_array_new(false, false, sizeof(Condition));
    const Tag *rival = g_tree_lookup(tags->tags, definition->name);
    Tag *tag;

    if (rival)
        return config_error(error, "is also defined in %s; rename one", rival->path);
    if (!definition->list)
        return config_error(error, "has no list of filters");
    for (char **text = definition->list; *text; text++) {
        if (!add_condition(tags, conditions, *text, error))
            return false;
    }
    tag = g_new(Tag, 1);
    *tag = (Tag){ g_strdup(definition->name), g_strdup(path), g_strdupv(definition->list),
                  g_steal_pointer(&conditions) };
    g_tree_insert(tags->tags, tag->name, tag);
    return true;
}

static bool add(Tags *tags, const char *path, const Definition *definition, GError **error)
{
    if (!name_is_tag(definition->name))
        return config_error(error, "a name has 1 to 255 letters, digits, - and _");
    if (definition->is_tag)
        return add_tag(tags, path, definition, error);
    return add_filter(tags, definition, error);
}

static void define(Tags *tags, const char *path, const Definition *definition, GPtrArray *problems)
{
    g_autoptr(GError) error = NULL;
    const char *text = NULL;

    if (!add(tags, path, definition, &error))
        text = error->message;
    else if (!definition->is_tag)
        text = filter_doubt(g_hash_table_lookup(tags->filters, definition->name));
    if (text)
        problems_add(problems, error ? PROBLEM_TAGS_INVALID : PROBLEM_TAGS_DOUBTFUL,
                     "%s:%u: %s \"%.80s\": %s", path, definition->line,
                     definition->is_tag ? "tag" : "filter", definition->name, text);
}

typedef struct {
    const char *path;
    GPtrArray *definitions;
} File;

static void file_clear(void *file)
{
    g_ptr_array_unref(((File *)file)->definitions);
}

static GArray *parse_files(GVariant *contents, GPtrArray *problems)
{
    GArray *files = g_array_new(false, false, sizeof(File));
    unsigned total = 0;

    g_array_set_clear_func(files, file_clear);
    for (size_t i = 0; i < g_variant_n_children(contents); i++) {
        g_autoptr(GVariant) content = NULL;
        g_autoptr(GError) error = NULL;
        g_autoptr(GBytes) text = NULL;
        File file;

        g_variant_get_child(contents, i, "(^&ay@ay)", &file.path, &content);
        text = g_variant_get_data_as_bytes(content);
        file.definitions = tag_syntax_parse(file.path, text, &error);
        if (!file.definitions) {
            problems_add(problems, PROBLEM_TAGS_INVALID, "%s", error->message);
        } else if (total + file.definitions->len > TAGS_MAX_DEFINITIONS) {
            problems_add(problems, PROBLEM_TAGS_INVALID,
                         "%s: over the limit of %d filters and tags in all", file.path,
                         TAGS_MAX_DEFINITIONS);
            file_clear(&file);
        } else {
            total += file.definitions->len;
            g_array_append_val(files, file);
        }
    }
    return files;
}

static void define_all(Tags *tags, const GArray *files, bool is_tag, GPtrArray *problems)
{
    for (unsigned f = 0; f < files->len; f++) {
        const File *file = &g_array_index(files, File, f);

        for (unsigned i = 0; i < file->definitions->len; i++) {
            const Definition *definition = file->definitions->pdata[i];

            if (definition->is_tag == is_tag)
                define(tags, file->path, definition, problems);
        }
    }
}

Tags *tags_new(GVariant *files, GPtrArray *problems)
{
    Tags *tags = g_rc_box_new0(Tags);
    g_autoptr(GArray) parsed = NULL;

    tags->files = g_variant_ref_sink(files);
    /* This makes it flat, so that the paths that are borrowed from it stay where they are. */
    g_variant_get_data(files);
    tags->filters =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)filter_free);
    tags->tags = g_tree_new_full(compare_names, NULL, NULL, tag_free);
    parsed = parse_files(files, problems);
    /* Filters first: a tag may use those of any file. */
    define_all(tags, parsed, false, problems);
    define_all(tags, parsed, true, problems);
    return tags;
}

static void tags_clear(void *data)
{
    Tags *tags = data;

    g_tree_unref(tags->tags);
    g_hash_table_unref(tags->filters);
    g_variant_unref(tags->files);
}

Tags *tags_ref(Tags *tags)
{
    return g_rc_box_acquire(tags);
}

void tags_unref(Tags *tags)
{
    g_rc_box_release_full(tags, tags_clear);
}

GVariant *tags_files(const Tags *tags)
{
    return tags->files;
}

unsigned tags_count(const Tags *tags)
{
    return (unsigned)g_tree_nnodes(tags->tags);
}

bool tags_contain(const Tags *tags, const char *name)
{
    return g_tree_lookup(tags->tags, name) != NULL;
}

static bool tag_matches(const Tag *tag, const Facts *facts)
{
    for (unsigned i = 0; i < tag->conditions->len; i++) {
        const Condition *condition = &g_array_index(tag->conditions, Condition, i);

        if (filter_matches(condition->filter, facts) != condition->wanted)
            return false;
    }
    return true;
}

char **tags_match(const Tags *tags, const Facts *facts)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    GTreeNode *node = facts->has_certificate ? g_tree_node_first(tags->tags) : NULL;

    for (; node; node = g_tree_node_next(node)) {
        if (tag_matches(g_tree_node_value(node), facts))
            g_strv_builder_add(names, g_tree_node_key(node));
    }
    return g_strv_builder_end(names);
}

/* Returns whether @new has the condition of @old at @index, with none of its key usages gone. */
static bool keeps_condition(const Tag *old, unsigned index, const Tag *new)
{
    unsigned usages = filter_usages(g_array_index(old->conditions, Condition, index).filter);

    for (unsigned i = 0; i < new->conditions->len; i++) {
        if (g_str_equal(old->written[index], new->written[i]))
            return !(usages & ~filter_usages(g_array_index(new->conditions, Condition, i).filter));
    }
    return false;
}

bool tags_look_finished(const Tags *was, const Tags *now, const char *name, GError **error)
{
    const Tag *old = g_tree_lookup(was->tags, name), *new = g_tree_lookup(now->tags, name);

    for (unsigned i = 0; old && new && i < old->conditions->len; i++) {
        if (!keeps_condition(old, i, new))
            return config_error(
                error,
                "%s: tag \"%s\" has lost all or part of its filter \"%s\", which could let more peers in; reload tlshd if that is meant",
                new->path, name, old->written[i]);
    }
    return true;
}
