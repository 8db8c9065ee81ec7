// SPDX-License-Identifier: GPL-2.0-or-later
/* This engine does DTLS 1.3 handshakes with NSS. */
#pragma once

#include "tls/session/session.h"

extern const Engine engine_nss;
