// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns the errors of GnuTLS into causes and sentences. */
#pragma once

#include "tls/session/session.h"

/* Fails @session with the cause behind GnuTLS's error @result. */
void gtls_fail(Session *session, int result);
