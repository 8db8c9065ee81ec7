// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the directory of tag files. */
#pragma once

#include "config/config.h"
#include "policy/tags.h"

/*
 * Always returns a set, and adds what is wrong to @problems. The directory is recorded in
 * @directory_stamps and the files in @file_stamps. Sets *@usable to whether the rules of @config
 * can rely on the set: they name no tag, or every file is good and every tag is there.
 */
Tags *tag_files_load(const Config *config, Stamps *directory_stamps, Stamps *file_stamps,
                     bool *usable, GPtrArray *problems);

/* Fails if a tag that a rule of @config names looks half written. */
MUST_CHECK bool tag_files_look_finished(const Config *config, const Tags *was, const Tags *now,
                                        GError **error);
