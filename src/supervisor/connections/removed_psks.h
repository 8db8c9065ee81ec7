// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * With close_removed_psk, closes the connections whose PSK has left the kernel's keyrings. The
 * kernel tells nobody of that, so each PSK that is in use is looked for again every few seconds.
 */
#pragma once

#include "kernel/keyring.h"
#include "supervisor/connections/closer.h"
#include "supervisor/loading/loader.h"

typedef struct RemovedPsks RemovedPsks;

/* It works on the registry and the scanner of @closer. */
RemovedPsks *removed_psks_new(const Closer *closer, const Loader *loader, Keyrings *keyrings);
void removed_psks_free(RemovedPsks *removed);

/* Call it once a second. */
void removed_psks_tick(RemovedPsks *removed);
