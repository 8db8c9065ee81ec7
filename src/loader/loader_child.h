// SPDX-License-Identifier: GPL-2.0-or-later
/* The loader process reads and parses the files once, hands the supervisor a snapshot, and ends. */
#pragma once

/* Returns the exit status. */
int loader_child_main(void);
