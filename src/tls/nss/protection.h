// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A Protection has the keys of one epoch and direction. NSS does not tell what kdtls needs to take
 * over, so we read it from the records that pass.
 */
#pragma once

#include "tls/nss/library.h"
#include "tls/wire/record.h"

/* Starts out zeroed, and without keys. */
typedef struct {
    SSLAeadContext *aead;
    SSLMaskingContext *mask;
} Protection;

typedef struct {
    uint64_t sequence;
    uint8_t type;
    Cursor content; /* This lasts until the next protection_open(). */
} Opened;

MUST_CHECK bool protection_init(Protection *protection, uint16_t suite, PK11SymKey *secret);
void protection_clear(Protection *protection);

/*
 * Returns false without keys, or if @record is not authentic. For application data it gives only
 * the type.
 */
MUST_CHECK bool protection_open(const Protection *protection, const Record *record, Opened *opened);

/* protection_seal() adds this many bytes to the content. */
#define PROTECTION_OVERHEAD 22

/* Returns the record, or NULL. */
GByteArray *protection_seal(const Protection *protection, unsigned epoch, uint64_t sequence,
                            uint8_t type, Cursor content);
