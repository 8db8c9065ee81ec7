// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A snapshot is a configuration together with all the files that it names, loaded. It never
 * changes: a reload builds the next one beside it, and running handshakes keep their own.
 */
#pragma once

#include "config/config.h"
#include "config/parse.h"
#include "creds/credential.h"
#include "policy/tags.h"

/* ktls-utils before 1.3 reads the first, and later versions the second. The first wins here. */
#define SNAPSHOT_OLD_PATH SYSCONFDIR "/tlshd.conf"
#define SNAPSHOT_DEFAULT_PATH SYSCONFDIR "/tlshd/config"

typedef struct {
    Config *config;
    Tags *tags;
    GPtrArray *slots;       /* There are N_SLOTS for each profile. Each is a Credential or NULL. */
    GPtrArray *credentials; /* This has each of those credentials once. */
    unsigned security_bits; /* The system's crypto policy asks this of keys and signatures. */

    /* Only the supervisor has these. */
    Stamps *stamps; /* These are of the configuration files, and the directory of tag files. */
    Stamps *other_stamps; /* No request waits for these: tag files, and places that are not read. */
    GPtrArray *problems;  /* The elements are Problem. */
    GArray *expiries; /* This has the int64_t time at which each slot's credential expires, or 0. */
    /*
     * This is the previous configuration, because the new one is invalid, looks unfinished or waits
     * for a reload.
     */
    bool config_is_stale;
} Snapshot;

typedef enum {
    LOAD_REQUESTED, /* Read everything again, and apply what it says. */
    LOAD_AUTOMATIC, /* A file has changed. Distrust what looks half written. */
    LOAD_CHECK, /* Only list the problems. Go on past errors, and be stricter with credentials. */
} LoadReason;

/* Returns an empty snapshot, for snapshot_load() to fill. */
Snapshot *snapshot_new(void);

/*
 * Loads @path, or the default file if that is NULL. What does not load is taken from @previous,
 * if given, as far as that is safe. Adds all that is wrong to @problems, which the snapshot keeps.
 * Returns NULL only if there is neither a usable file nor a @previous.
 */
Snapshot *snapshot_load(const char *path, const Snapshot *previous, LoadReason reason,
                        GPtrArray *problems);

/* This does the same as a reload of @previous, if @candidate took the place of its main file. */
Snapshot *snapshot_load_candidate(const ConfigFile *candidate, const Snapshot *previous,
                                  GPtrArray *problems);

/* Loads @path likewise for a tool, and fails with the first error if it cannot be used. */
MUST_CHECK Snapshot *snapshot_load_once(const char *path, GError **error);

/*
 * Returns a new array of the Stamps of all its files. Given @params it has only those of the
 * section that governs, and not each tag file and each certificate for SNI, so it does not grow
 * with them.
 */
GPtrArray *snapshot_stamps(const Snapshot *snapshot, const HandshakeParams *params);

/* Returns NULL if @profile leaves @slot empty. */
Credential *snapshot_credential(const Snapshot *snapshot, const Profile *profile, Slot slot);

/* Fails, naming the file, if @profile fills @slot but nothing good has ever loaded from there. */
MUST_CHECK bool snapshot_require(const Snapshot *snapshot, const Profile *profile, Slot slot,
                                 GError **error);

/* Returns how many of the certificates of @identity its peers need; see identity_needed(). */
unsigned snapshot_identity_needed(const Snapshot *snapshot, const Profile *profile,
                                  const Identity *identity);

/*
 * Returns why peers will refuse @identity now, or NULL if the dates of those certificates are good.
 */
char *snapshot_identity_problem(const Snapshot *snapshot, const Profile *profile,
                                const Identity *identity);

/* Returns everything but the private keys, for workers. Equal snapshots give equal bytes. */
GBytes *snapshot_export(const Snapshot *snapshot);

/* If @whole_config is not NULL, it takes the place of the exported one, which withholds keys. */
Snapshot *snapshot_import(GBytes *exported, Config *whole_config);

Snapshot *snapshot_ref(Snapshot *snapshot);
void snapshot_unref(Snapshot *snapshot);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_unref)
