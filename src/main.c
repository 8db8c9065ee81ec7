// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads tlshd's command line. The same executable is the supervisor and each of its children. */
#include "base/log.h"
#include "check/check.h"
#include "creds/libcrypto.h"
#include "loader/loader_child.h"
#include "signer/signer.h"
#include "supervisor/supervisor.h"
#include "worker/worker.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define EXIT_USAGE 2

/* The program may be stored on a disk that cannot be read until it has made a handshake. */
static void lock_memory_if_asked(void)
{
    if (g_strcmp0(g_getenv("TLSHD_LOCK_MEMORY"), "1") == 0 && mlockall(MCL_CURRENT) < 0)
        log_error("TLSHD_LOCK_MEMORY: cannot lock the program in memory: %s. Raise LimitMEMLOCK=.",
                  g_strerror(errno));
}

int main(int argc, char **argv)
{
    g_autofree char *config_path = NULL;
    gboolean check = false, json = false, strict = false, to_stderr = false, version = false;
    const GOptionEntry entries[] = {
        { "check", 0, 0, G_OPTION_ARG_NONE, &check,
          "Check the configuration and the kernel, and exit", NULL },
        { "config", 'c', 0, G_OPTION_ARG_FILENAME, (void *)&config_path,
          "Read FILE, not the default configuration", "FILE" },
        { "json", 0, 0, G_OPTION_ARG_NONE, &json, "With --check, print JSON", NULL },
        { "stderr", 's', 0, G_OPTION_ARG_NONE, &to_stderr, "Log to standard error, not the journal",
          NULL },
        { "strict", 0, 0, G_OPTION_ARG_NONE, &strict, "With --check, fail on a warning too", NULL },
        { "version", 'v', 0, G_OPTION_ARG_NONE, &version, "Print the version and exit", NULL },
        { NULL, 0, 0, 0, NULL, NULL, NULL },
    };
    bool is_worker = argc > 1 && g_str_equal(argv[1], "--worker");
    g_autoptr(GOptionContext) options = NULL;
    g_autoptr(GError) error = NULL;

    lock_memory_if_asked();
    /* A worker for TCP never has a private key, and one for DTLS passes its key to NSS alone. */
    libcrypto_start(!is_worker);
    if (is_worker)
        return worker_main(argv[2]);
    if (argc > 1 && g_str_equal(argv[1], "--loader"))
        return loader_child_main();
    if (argc > 1 && g_str_equal(argv[1], "--signer"))
        return argc > 2 ? token_signer_main() : signer_main();

    options = g_option_context_new(NULL);
    g_option_context_set_summary(
        options, "Does TLS handshakes for the kernel's NFS and NVMe/TCP. See tlshd(8).");
    g_option_context_add_main_entries(options, entries, NULL);
    if (!g_option_context_parse(options, &argc, &argv, &error) || argc > 1) {
        log_error("%s%s; see tlshd --help", error ? error->message : "Unexpected argument ",
                  error ? "" : argv[1]);
        return EXIT_USAGE;
    }
    if ((json || strict) && !check) {
        log_error("--json and --strict go with --check; see tlshd --help");
        return EXIT_USAGE;
    }
    if (version) {
        printf("tlshd %s\n", TLSHD_VERSION);
        return EXIT_SUCCESS;
    }
    if (check) {
        /* GnuTLS would add the trial handshakes to the daemon's key log. */
        g_unsetenv("SSLKEYLOGFILE");
        return check_main(&(CheckOptions){ config_path, strict, json });
    }
    if (to_stderr)
        log_to_stderr();
    else
        log_to_system();
    return supervisor_main(config_path);
}
