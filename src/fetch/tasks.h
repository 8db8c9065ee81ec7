// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Runs each download or lookup in a process of its own, which ends with it. So a task may block, a
 * deadline always holds, and whatever a server does to one task reaches no other.
 *
 * Tasks for the same server wait in one line, of which only a few run at a time. A dead server
 * therefore delays only the tasks in its own line.
 */
#pragma once

#include "base/cursor.h"
#include "ipc/message.h"

#include <systemd/sd-event.h>

typedef struct Tasks Tasks;

typedef struct {
    /* This runs in the new process. It fills in @answer, and returns the answer's tail or NULL. */
    GBytes *(*run)(void *data, AnswerBody *answer, GError **error);

    /* This is called once, perhaps at once. If the task could not run or died, the cause is
     * CAUSE_INTERNAL. */
    void (*done)(void *data, const AnswerBody *answer, Cursor tail);

    void *data;
    unsigned timeout_s;
    bool is_urgent; /* It goes ahead of those that are not. */
} TaskOrder;

Tasks *tasks_new(sd_event *loop);
void tasks_add(Tasks *tasks, const char *line, const TaskOrder *order);
