# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'filter.c',
  'sandbox.c',
  'startup.c',
)
