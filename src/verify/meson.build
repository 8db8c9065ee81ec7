# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'claims.c',
  'constraints.c',
  'dane.c',
  'judge.c',
  'names.c',
  'ocsp.c',
  'path.c',
  'peer.c',
  'respell.c',
  'revocation.c',
  'validate.c',
)
