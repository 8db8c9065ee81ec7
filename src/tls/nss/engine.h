// SPDX-License-Identifier: GPL-2.0-or-later
/* DTLS 1.3 handshakes by NSS, as far as the rest of the daemon knows them. */
#pragma once

#include "tls/session/session.h"

extern const Engine engine_nss;
