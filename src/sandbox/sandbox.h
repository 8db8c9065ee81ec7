// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A child enters the sandbox before it reads a byte from anyone but the supervisor. It gives up, in
 * order: the keyrings, the file system, root, capabilities, being traced or dumped, and most system
 * calls.
 */
#pragma once

#include "ipc/message.h"

typedef enum {
    SANDBOX_WORKER,
    SANDBOX_DTLS_WORKER,
    SANDBOX_SIGNER,
    /* This is for a signer whose module needs files, devices, sockets and threads. */
    SANDBOX_TOKEN,
    SANDBOX_LOADER, /* It keeps its user, and the right to read any file. */
    SANDBOX_PROBE,  /* This is for tlshdctl probe, which is nobody's child and keeps its output. */
} SandboxKind;

/* A failure leaves the process half confined; it must exit. */
MUST_CHECK bool sandbox_enter(SandboxKind kind, const SetupBody *setup, GError **error);

/* Runs the last stage alone. It is in filter.c. */
MUST_CHECK bool sandbox_load_filter(SandboxKind kind, GError **error);
