# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'anchors.c',
  'bundle.c',
  'chain.c',
  'crl.c',
  'identity.c',
  'identity_settings.c',
  'material.c',
  'private_key.c',
  'snapshot.c',
  'tag_files.c',
  'token.c',
  'x509.c',
)
