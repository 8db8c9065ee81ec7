# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'algorithms.c',
  'build.c',
  'changes.c',
  'config.c',
  'dn.c',
  'ini.c',
  'keys.c',
  'names.c',
  'origin.c',
  'parse.c',
  'peers.c',
  'profile.c',
  'rule_syntax.c',
  'rules.c',
  'suggest.c',
  'units.c',
)
