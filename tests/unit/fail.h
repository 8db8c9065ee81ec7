// SPDX-License-Identifier: GPL-2.0-or-later
/* Fails a test and lets it go on. GLib has g_test_fail_printf() only from 2.70. */
#pragma once

#include <glib.h>

#define test_fail(...) (g_test_message(__VA_ARGS__), g_test_fail())
