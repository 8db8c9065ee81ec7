# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'decide.c',
  'facts.c',
  'filters.c',
  'tag_syntax.c',
  'tags.c',
)
needs += dependency('yaml-0.1')
