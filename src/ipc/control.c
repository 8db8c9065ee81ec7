// SPDX-License-Identifier: GPL-2.0-or-later
/* This file has the control socket's address, frames and requests. */
#include "ipc/control.h"

#include "base/runtime.h"

#include <string.h>
#include <sys/socket.h>

/* Verbs go by name, since an upgrade replaces tlshdctl before the daemon restarts. */
#define REQUEST_TYPE "(sat)"

static const char *const verbs[N_CONTROL_VERBS] = {
    [CONTROL_STATUS] = "status",           [CONTROL_SESSIONS] = "sessions",
    [CONTROL_RELOAD] = "reload",           [CONTROL_KILL] = "kill",
    [CONTROL_CONFIG_PATH] = "config-path", [CONTROL_ENVIRONMENT] = "environment",
    [CONTROL_DRY_RUN] = "dry-run",         [CONTROL_SETTINGS] = "settings",
};

bool control_address(struct sockaddr_un *address, GError **error)
{
    g_autofree char *path = runtime_path("control");

    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    if (g_strlcpy(address->sun_path, path, sizeof(address->sun_path)) >= sizeof(address->sun_path))
        return fail(error, CAUSE_UNSUPPORTED, "%s is longer than the %zu bytes of a socket's path",
                    path, sizeof(address->sun_path) - 1);
    return true;
}

GBytes *control_frame(GVariant *value)
{
    g_autoptr(GVariant) owned = g_variant_ref_sink(value);
    ControlSize size = (ControlSize)g_variant_get_size(owned);
    uint8_t *frame = g_malloc(sizeof(size) + size);

    memcpy(frame, &size, sizeof(size));
    if (size > 0)
        memcpy(frame + sizeof(size), g_variant_get_data(owned), size);
    return g_bytes_new_take(frame, sizeof(size) + size);
}

GVariant *control_request(ControlVerb verb, const GArray *ids)
{
    return g_variant_new("(s@at)", verbs[verb],
                         g_variant_new_fixed_array(G_VARIANT_TYPE_UINT64, ids ? ids->data : NULL,
                                                   ids ? ids->len : 0, sizeof(uint64_t)));
}

static bool read_verb(GVariant *request, ControlVerb *verb, GError **error)
{
    const char *name;

    if (!g_variant_is_normal_form(request))
        return fail(error, CAUSE_PROTOCOL_ERROR, "The request is malformed");
    g_variant_get_child(request, 0, "&s", &name);
    for (*verb = 0; *verb < N_CONTROL_VERBS; ++*verb) {
        if (g_str_equal(name, verbs[*verb]))
            return true;
    }
    return fail(error, CAUSE_UNSUPPORTED,
                "The running tlshd, version " TLSHD_VERSION ", does not know the request \"%.40s\"",
                name);
}

GArray *control_parse_request(const void *bytes, size_t size, ControlVerb *verb, GError **error)
{
    g_autoptr(GBytes) aligned = g_bytes_new(bytes, size);
    g_autoptr(GVariant) request =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(REQUEST_TYPE), aligned, false));
    g_autoptr(GVariant) list = NULL;
    const uint64_t *ids;
    size_t count;

    if (!read_verb(request, verb, error))
        return NULL;
    list = g_variant_get_child_value(request, 1);
    ids = g_variant_get_fixed_array(list, &count, sizeof(*ids));
    return g_array_append_vals(g_array_new(false, false, sizeof(*ids)), ids, (unsigned)count);
}
