# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'pkcs11.c',
  'signer.c',
  'token_signer.c',
)
