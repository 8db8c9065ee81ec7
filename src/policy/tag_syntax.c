// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libyaml's events are read against the one shape that a file may have, so nothing nests or
 * expands.
 */
#include "policy/tag_syntax.h"

#include "base/text.h"

#include <stdint.h>
#include <string.h>
#include <yaml.h>

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event; /* This is the latest event. */
    GPtrArray *definitions;
    bool in_tags;
} Reader;

static void definition_free(void *data)
{
    Definition *definition = data;

    g_free(definition->name);
    g_free(definition->type);
    g_free(definition->pattern);
    g_strfreev(definition->list);
    g_free(definition);
}

static const char *scalar(const Reader *reader)
{
    return (const char *)reader->event.data.scalar.value;
}

static bool advance(Reader *reader, GError **error)
{
    yaml_event_delete(&reader->event);
    if (!yaml_parser_parse(&reader->parser, &reader->event))
        return config_error(error, "not valid YAML: %s%s",
                            reader->parser.problem ? reader->parser.problem : "out of memory",
                            reader->parser.error == YAML_READER_ERROR
                                ? "; save it as UTF-8"
                                : "; indent with spaces, and put patterns in plain quotes");
    if (reader->event.type == YAML_ALIAS_EVENT)
        return config_error(error, "aliases are not supported; quote a pattern that starts with *");
    if (reader->event.type != YAML_SCALAR_EVENT ||
        strlen(scalar(reader)) == reader->event.data.scalar.length)
        return true;
    return config_error(error, "the text has a NUL in it");
}

static bool expect(const Reader *reader, yaml_event_type_t type, const char *what, GError **error)
{
    if (reader->event.type != type)
        return config_error(error, "expected %s", what);
    return true;
}

/* Returns whether the value is empty, as it is after "tags:" with all below it commented out. */
static bool at_nothing(const Reader *reader)
{
    return reader->event.type == YAML_SCALAR_EVENT && !*scalar(reader) &&
           reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
}

/* Calls @read_pair at each key of the mapping that comes next. */
static bool read_mapping(Reader *reader, const char *what,
                         bool (*read_pair)(Reader *reader, GError **error), GError **error)
{
    if (!advance(reader, error))
        return false;
    if (at_nothing(reader))
        return true;
    if (!expect(reader, YAML_MAPPING_START_EVENT, what, error))
        return false;
    while (advance(reader, error)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return true;
        if (!expect(reader, YAML_SCALAR_EVENT, what, error) || !read_pair(reader, error))
            return false;
    }
    return false;
}

static bool read_text(Reader *reader, char **text, GError **error)
{
    if (*text)
        return config_error(error, "%s is given twice", scalar(reader));
    if (!advance(reader, error) || !expect(reader, YAML_SCALAR_EVENT, "one value", error))
        return false;
    *text = at_nothing(reader) ? NULL : g_strdup(scalar(reader));
    return true;
}

static bool read_list(Reader *reader, char ***list, GError **error)
{
    g_autoptr(GStrvBuilder) items = g_strv_builder_new();

    if (*list)
        return config_error(error, "%s is given twice", scalar(reader));
    if (!advance(reader, error) ||
        !expect(reader, YAML_SEQUENCE_START_EVENT, "a list, with \"- \" before each item", error))
        return false;
    while (advance(reader, error)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT) {
            *list = g_strv_builder_end(items);
            return true;
        }
        if (!expect(reader, YAML_SCALAR_EVENT, "a name", error))
            return false;
        g_strv_builder_add(items, scalar(reader));
    }
    return false;
}

static bool read_property(Reader *reader, GError **error)
{
    Definition *definition = reader->definitions->pdata[reader->definitions->len - 1];
    const char *key = scalar(reader);

    if (g_str_equal(key, definition->is_tag ? "filter" : "purpose"))
        return read_list(reader, &definition->list, error);
    if (!definition->is_tag && g_str_equal(key, "type"))
        return read_text(reader, &definition->type, error);
    if (!definition->is_tag && g_str_equal(key, "pattern"))
        return read_text(reader, &definition->pattern, error);
    return config_error(error, "unknown key \"%.80s\"; %s", key,
                        definition->is_tag ? "a tag has only filter"
                                           : "a filter has type, and pattern or purpose");
}

static bool read_definition(Reader *reader, GError **error)
{
    Definition *definition = g_new0(Definition, 1);

    definition->is_tag = reader->in_tags;
    definition->name = g_strdup(scalar(reader));
    definition->line = (unsigned)reader->event.start_mark.line + 1;
    g_ptr_array_add(reader->definitions, definition);
    return read_mapping(reader, reader->in_tags ? "\"filter:\"" : "\"type:\"", read_property,
                        error);
}

static bool read_part(Reader *reader, GError **error)
{
    reader->in_tags = g_str_equal(scalar(reader), "tags");
    if (!reader->in_tags && !g_str_equal(scalar(reader), "filters"))
        return config_error(error, "unknown key \"%.80s\"; a file has filters and tags",
                            scalar(reader));
    return read_mapping(reader, "a name and a colon", read_definition, error);
}

static bool read_stream(Reader *reader, GError **error)
{
    while (advance(reader, error)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (reader->event.type == YAML_DOCUMENT_START_EVENT &&
            !read_mapping(reader, "\"filters:\" or \"tags:\"", read_part, error))
            return false;
    }
    return false;
}

GPtrArray *tag_syntax_parse(const char *path, GBytes *text, GError **error)
{
    Reader reader = { .definitions = g_ptr_array_new_with_free_func(definition_free) };
    size_t size;
    const uint8_t *data = g_bytes_get_data(text, &size);

    if (!yaml_parser_initialize(&reader.parser))
        g_error("out of memory");
    yaml_parser_set_input_string(&reader.parser, size ? data : (const uint8_t *)"", size);
    if (!read_stream(&reader, error)) {
        yaml_mark_t at = reader.parser.error ? reader.parser.problem_mark : reader.event.start_mark;

        g_prefix_error(error, "%s:%zu: %s", path, at.line + 1,
                       memmem(data, size, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE))
                           ? "the file has a no-break space, which YAML takes for text: "
                           : "");
        g_clear_pointer(&reader.definitions, g_ptr_array_unref);
    }
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return reader.definitions;
}
