// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds NSS and its functions with dlopen(). */
#include "tls/nss/library.h"

#include <dlfcn.h>
#include <string.h>

NssLibrary nss;

static bool ready;
static GError *load_error;

static bool find_functions(void *library, GError **error)
{
    static const struct {
        const char *name;
        void *pointer;
    } functions[] = {
#define NSS_ROW(name) { #name, (void *)&nss.name },
        NSS_FUNCTIONS(NSS_ROW)
#undef NSS_ROW
    };

    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
        void *function = dlsym(library, functions[i].name);

        if (!function)
            return fail(error, CAUSE_UNSUPPORTED, "it lacks %s", functions[i].name);
        memcpy(functions[i].pointer, (void *)&function, sizeof(function));
    }
    return true;
}

static bool load(GError **error)
{
    /* The rest of NSS, and NSPR, come with it. */
    void *library = dlopen("libssl3.so", RTLD_NOW | RTLD_LOCAL);

    if (!library)
        return fail(error, CAUSE_UNSUPPORTED, "%s", dlerror());
    if (!find_functions(library, error))
        return false;
    if (!nss.NSS_VersionCheck(NSS_MIN_VERSION))
        return fail(error, CAUSE_UNSUPPORTED, "it is older than " NSS_MIN_VERSION);
    return nss_check(nss.NSS_NoDB_Init(NULL), CAUSE_UNSUPPORTED, "it does not start", error);
}

void nss_prepare(void)
{
    ready = load(&load_error);
}

bool nss_is_ready(GError **error)
{
    if (!ready)
        return fail(error, CAUSE_UNSUPPORTED,
                    "DTLS 1.3 needs NSS (libnss3), but %s; install it, or set dtls.version=1.2",
                    load_error ? load_error->message : "this process did not load it");
    return true;
}

const char *nss_error_name(void)
{
    const char *name = nss.PR_ErrorToName(nss.PR_GetError());

    return name ? name : "an unknown NSS error";
}

bool nss_check(SECStatus status, Cause cause, const char *what, GError **error)
{
    if (status != SECSuccess)
        return fail(error, cause, "%s: %s", what, nss_error_name());
    return true;
}
