// SPDX-License-Identifier: GPL-2.0-or-later
/* The process that reads and parses the files, once, and hands the supervisor a snapshot. */
#pragma once

/* Returns the exit status. */
int loader_child_main(void);
