// SPDX-License-Identifier: GPL-2.0-or-later
/* This file has the table of sections and keys, and the parsers of their values. */
#pragma once

#include "base/handshake.h"

/* A Scope is the kind of section that a key belongs in. */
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
    Role role; /* This is set for SCOPE_PROFILE. */
} Section;

typedef enum {
    KEY_LENIENT = 1 << 0,  /* A bad value is only a warning, since ktls-utils accepts any. */
    KEY_PRIVATE = 1 << 1,  /* Workers are not shown the value. */
    KEY_CLASSIC = 1 << 2,  /* This is a profile's key that ktls-utils has too. */
    KEY_IDENTITY = 1 << 3, /* The key names our certificate or its private key. */
    KEY_RULE = 1 << 4,     /* The key has no parser. Each line adds to a RuleSet. */
    KEY_CLIENT = 1 << 5,   /* The key is only for the client role. */
    KEY_SERVER = 1 << 6,
    KEY_REPEATED = 1 << 7, /* Each line adds to an array of strings. */
} KeyFlags;

/*
 * This says how a key keeps peers out. A saved file that has lost such a line waits for a reload.
 */
typedef enum {
    GUARD_NONE,
    GUARD_TEXT,      /* Any value keeps peers out. */
    GUARD_ON,        /* The switch keeps peers out when it is on. */
    GUARD_OFF,       /* The switch keeps peers out when it is off. */
    GUARD_SUBSET,    /* The algorithms that it leaves out keep peers out. */
    GUARD_LEVEL,     /* A higher value of the enumeration keeps more peers out. */
    GUARD_EACH_FILE, /* Each of its lines keeps peers out. */
    GUARD_EACH_RULE,
    /* Only the list as a whole keeps peers out, since a shorter list lets fewer in. */
    GUARD_LAST_RULE,
} Guard;

typedef struct {
    Scope scope;
    const char *name;
    bool (*parse)(const char *value, void *field, GError **error);
    size_t offset; /* This is within Profile for SCOPE_PROFILE, and otherwise within Config. */
    const char *default_value; /* This is as a person would write it. NULL leaves the field zero. */
    KeyFlags flags;
    Guard guard;
} Key;

/* Both end with a NULL name. */
extern const Section config_sections[];
extern const Key config_keys[];

/* Returns the section that a heading of these @words opens, or is a peer section of; else NULL. */
const Section *section_find(char **words);

/* Finds a key. Here, as in headings, upper and lower case are the same. */
const Key *key_find(Scope scope, const char *name);

/* Returns whether any doubt about @key, such as an empty or repeated value, is an error. */
bool key_is_strict(const Key *key);
