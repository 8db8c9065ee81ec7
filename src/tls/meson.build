# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'alerts.c',
  'ciphers.c',
  'claims.c',
  'context.c',
  'dtls.c',
  'gnutls_credentials.c',
  'gnutls_datagram.c',
  'gnutls_engine.c',
  'gnutls_failure.c',
  'gnutls_resume.c',
  'greeter.c',
  'hello.c',
  'judge.c',
  'record.c',
  'session.c',
  'twin.c',
  'verify.c',
  'wire.c',
)

if nss.found()
  # Headers alone: nss/library.c loads the library in the processes that need it.
  needs += [nss.partial_dependency(compile_args: true).as_system(), dependency('dl')]
  sources += files(
    'nss/credentials.c',
    'nss/engine.c',
    'nss/failure.c',
    'nss/library.c',
    'nss/options.c',
    'nss/protection.c',
    'nss/transport.c',
  )
endif
