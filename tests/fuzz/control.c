// SPDX-License-Identifier: GPL-2.0-or-later
/* A request on the control socket. */
#include "ipc/control.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    ControlVerb verb = N_CONTROL_VERBS;
    g_autoptr(GArray) ids = control_parse_request(data, size, &verb, &error);

    g_assert(!ids != !error);
    g_assert(!ids || (verb < N_CONTROL_VERBS && ids->len <= size / sizeof(uint64_t)));
    return 0;
}
