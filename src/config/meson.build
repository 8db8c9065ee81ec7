# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'algorithms.c',
  'config.c',
  'ini.c',
  'keys.c',
)
