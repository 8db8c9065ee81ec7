// SPDX-License-Identifier: GPL-2.0-or-later
/* Files of one or more certificates or CRLs. */
#pragma once

#include "base/cause.h"
#include "base/secret.h"

/* The DER of each certificate in a PEM, DER or PKCS #7 file, as GBytes. Never empty. */
MUST_CHECK GPtrArray *bundle_certificates(const Secret *file, GError **error);

/* The DER of each CRL in a PEM or DER file, as GBytes. Never empty. */
MUST_CHECK GPtrArray *bundle_crls(const Secret *file, GError **error);
