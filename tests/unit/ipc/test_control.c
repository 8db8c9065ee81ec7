// SPDX-License-Identifier: GPL-2.0-or-later
/* Control requests at their limits, and the escaping of replies. */
#include "ipc/control.h"

static GArray *parse(GVariant *request, size_t cut, ControlVerb *verb, GError **error)
{
    g_autoptr(GBytes) frame = control_frame(request);
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(frame, &size);

    return control_parse_request(bytes + sizeof(ControlSize), size - sizeof(ControlSize) - cut,
                                 verb, error);
}

static void test_largest_request(void)
{
    g_autoptr(GArray) ids = g_array_new(false, true, sizeof(uint64_t));
    g_autoptr(GVariant) request = NULL;
    g_autoptr(GArray) parsed = NULL;
    ControlVerb verb;

    g_array_set_size(ids, CONTROL_MAX_IDS);
    g_array_index(ids, uint64_t, CONTROL_MAX_IDS - 1) = UINT64_MAX;
    request = g_variant_ref_sink(control_request(CONTROL_KILL, ids));
    g_assert_cmpuint(g_variant_get_size(request), <=, CONTROL_MAX_REQUEST);
    parsed = parse(request, 0, &verb, NULL);
    g_assert_cmpint(verb, ==, CONTROL_KILL);
    g_assert_cmpmem(parsed->data, parsed->len * sizeof(uint64_t), ids->data,
                    ids->len * sizeof(uint64_t));
}

static void test_bad_requests(void)
{
    g_autoptr(GError) unknown = NULL;
    g_autoptr(GError) cut = NULL;
    ControlVerb verb;

    g_assert_null(parse(g_variant_new_parsed("('dance', @at [])"), 0, &verb, &unknown));
    g_assert_error(unknown, CAUSE_ERROR, CAUSE_UNSUPPORTED);
    g_assert_null(parse(control_request(CONTROL_RELOAD, NULL), 1, &verb, &cut));
    g_assert_error(cut, CAUSE_ERROR, CAUSE_PROTOCOL_ERROR);
    g_assert_null(control_parse_request("", 0, &verb, NULL));
}

static void test_text_is_escaped(void)
{
    GVariantBuilder builder = DICT_INIT;
    g_autoptr(GVariant) dict = NULL;
    const char *text;

    dict_text(&builder, "name", "a\n\xff\x1b");
    dict = g_variant_ref_sink(g_variant_builder_end(&builder));
    g_assert_true(g_variant_lookup(dict, "name", "&s", &text));
    g_assert_cmpstr(text, ==, "a\\x0a\\xff\\x1b");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/control/largest_request", test_largest_request);
    g_test_add_func("/control/bad_requests", test_bad_requests);
    g_test_add_func("/control/text_is_escaped", test_text_is_escaped);
    return g_test_run();
}
