# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'alerts.c',
  'ciphers.c',
  'claims.c',
  'context.c',
  'gnutls_credentials.c',
  'gnutls_engine.c',
  'gnutls_failure.c',
  'gnutls_resume.c',
  'hello.c',
  'judge.c',
  'session.c',
  'twin.c',
  'verify.c',
)
