# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'anchors.c',
  'crl.c',
  'identity.c',
  'material.c',
  'material_identity.c',
  'snapshot.c',
  'tag_files.c',
  'token.c',
  'x509.c',
)
