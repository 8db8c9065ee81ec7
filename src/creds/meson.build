# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'anchors.c',
  'crl.c',
  'identity.c',
  'material.c',
  'snapshot.c',
  'x509.c',
)
