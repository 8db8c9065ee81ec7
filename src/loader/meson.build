# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'impact.c',
  'loader_child.c',
)
