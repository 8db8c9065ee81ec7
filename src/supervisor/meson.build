# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'admission.c',
  'calls.c',
  'child.c',
  'jail.c',
  'listener.c',
  'namespaces.c',
  'pool.c',
  'report.c',
  'request.c',
  'request_keys.c',
  'signing.c',
  'store.c',
  'supervisor.c',
  'token.c',
  'tokens.c',
)
