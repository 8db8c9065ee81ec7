// SPDX-License-Identifier: GPL-2.0-or-later
/* The kernel's reply to ACCEPT. */
#include "fuzz.h"
#include "kernel/upcall.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree void *aligned = g_memdup2(data, size);
    UpcallRequest request;

    if (upcall_parse_reply(aligned, size, &request) == 0) {
        g_assert(request.fd >= 0 && request.n_psks <= UPCALL_MAX_PSKS);
        g_assert(memchr(request.peer_name, '\0', sizeof(request.peer_name)));
    }
    return 0;
}
