// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/reload.h"

#include "supervisor/loader.h"
#include "supervisor/requests/namespaces.h"
#include "supervisor/requests/pool.h"
#include "supervisor/signing/tokens.h"

bool reload_all(Supervisor *supervisor)
{
    bool ok = loader_reload(supervisor->loader);

    /* Before that, the children have only just started, and no token has been asked. */
    if (supervisor->is_serving) {
        /* GnuTLS reads the system's crypto policy only before the sandbox closes. */
        pool_renew(supervisor->pool);
        tokens_renew(supervisor->tokens);
        namespaces_tend(supervisor->namespaces);
    }
    return ok;
}
