// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A stamp records what a path looked like when it was read, so that a later change can be noticed.
 */
#pragma once

#include "base/file_guard.h"
#include "base/pack.h"

typedef struct {
    char *path;
    FileState state;
    bool had_writer; /* A program was in the middle of writing it. */
} Stamp;

typedef struct {
    GArray *files;             /* The elements are Stamp. */
    _Atomic bool is_unsettled; /* Equal states would prove nothing. */
    int64_t expires_at;        /* This and the rest are Unix times, or 0 for never. */
    int64_t valid_from;        /* This is the latest expiry that had passed already. */
    int64_t retry_at;
} Stamps;

Stamps *stamps_new(void);
void stamps_free(Stamps *stamps);

FileState file_state(const char *path);

/* Records @path as it is now, which may be missing. The result lasts until the next is added. */
Stamp *stamps_add(Stamps *stamps, const char *path);

bool stamps_have(const Stamps *stamps, const char *path);

/* Returns whether a program is writing the open file. If none is, none can until @fd is closed. */
bool file_has_writer(int fd);

/* Makes stamps_changed() true, for a change that no file shows. */
void stamps_expire(Stamps *stamps);

/* Makes it true once the clock has crossed @unix_time, which it can do backwards when it is set. */
void stamps_expire_at(Stamps *stamps, int64_t unix_time);

/* Returns whether reading the paths again could give something else. Costs one stat() each. */
bool stamps_changed(const Stamps *stamps);

/*
 * Returns whether a path was passed over as an obstacle, long enough ago to be worth another try.
 */
bool stamps_want_retry(const Stamps *stamps);

/* Returns whether a program was in the middle of writing one of the files. */
bool stamps_half_written(const Stamps *stamps);

/*
 * Returns whether this thread passes over one of the paths because its file system does not answer.
 */
bool stamps_hung(const Stamps *stamps);

/* Returns the first path that is new in @now, or differs from its state in @before; or NULL. */
const char *stamps_find_change(const Stamps *before, const Stamps *now);

void stamps_pack(const Stamps *stamps, Secret **pack);
void stamps_unpack(Stamps *stamps, Unpack *unpack);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stamps, stamps_free)
