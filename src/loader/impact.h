// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds out which verdicts on live peers a new snapshot could change. */
#pragma once

#include "creds/snapshot.h"

Impact impact_between(const Snapshot *before, const Snapshot *now);
