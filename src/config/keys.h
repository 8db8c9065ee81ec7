// SPDX-License-Identifier: GPL-2.0-or-later
/* The table of sections and keys, and the parsers of their values. */
#pragma once

#include "base/handshake.h"

/* The kind of section that a key belongs in. */
typedef enum {
    SCOPE_DEBUG,
    SCOPE_AUTHENTICATE,
    SCOPE_LIMITS,
    SCOPE_FETCH,
    SCOPE_PROFILE
} Scope;

typedef struct {
    const char *name;
    Scope scope;
    Role role; /* for SCOPE_PROFILE */
} Section;

typedef enum {
    KEY_LENIENT = 1 << 0,  /* a bad value is only a warning, as ktls-utils accepts any */
    KEY_PRIVATE = 1 << 1,  /* workers are not shown the value */
    KEY_CLASSIC = 1 << 2,  /* a profile's key that ktls-utils has too */
    KEY_IDENTITY = 1 << 3, /* names our certificate or its key */
    KEY_RULE = 1 << 4,     /* has no parser: each line adds to a RuleSet */
    KEY_CLIENT = 1 << 5,   /* only for that role */
    KEY_SERVER = 1 << 6,
    KEY_REPEATED = 1 << 7, /* each line adds to an array of strings */
} KeyFlags;

/* How a key keeps peers out. A saved file that has lost such a line waits for a reload. */
typedef enum {
    GUARD_NONE,
    GUARD_TEXT,      /* by any value */
    GUARD_ON,        /* by a switch that is on */
    GUARD_OFF,       /* by a switch that is off */
    GUARD_SUBSET,    /* by the algorithms that it leaves out */
    GUARD_LEVEL,     /* by a higher value of an enumeration */
    GUARD_EACH_FILE, /* by each of its lines */
    GUARD_EACH_RULE,
    GUARD_LAST_RULE, /* by the list as a whole, since a shorter list lets fewer in */
} Guard;

typedef struct {
    Scope scope;
    const char *name;
    bool (*parse)(const char *value, void *field, GError **error);
    size_t offset;             /* in Profile for SCOPE_PROFILE, else in Config */
    const char *default_value; /* as it would be written; NULL to leave the field zero */
    KeyFlags flags;
    Guard guard;
} Key;

/* Both end with a NULL name. */
extern const Section config_sections[];
extern const Key config_keys[];

/* The section that a heading of these @words opens, or is a peer section of; else NULL. */
const Section *section_find(char **words);

/* Here as in headings, names match whatever their case. */
const Key *key_find(Scope scope, const char *name);

/* Whether any doubt about @key, such as an empty or repeated value, is an error. */
bool key_is_strict(const Key *key);
