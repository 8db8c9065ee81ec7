// SPDX-License-Identifier: GPL-2.0-or-later
/* Asks about the privileges of this process. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>

/* Returns whether @capability, such as CAP_NET_ADMIN, is in the effective set. */
bool capability_is_held(unsigned capability);
