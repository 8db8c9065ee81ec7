# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'credentials.c',
  'findings.c',
  'host.c',
)
