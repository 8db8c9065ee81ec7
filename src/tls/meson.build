# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'dtls_engines.c',
  'handshake.c',
  'hello_answer.c',
  'gnutls/credentials.c',
  'gnutls/datagram.c',
  'gnutls/engine.c',
  'gnutls/failure.c',
  'gnutls/psk_choice.c',
  'gnutls/resume.c',
  'gnutls/stream.c',
  'gnutls/tickets.c',
  'session/ciphers.c',
  'session/context.c',
  'session/credentials.c',
  'session/dtls.c',
  'session/failure.c',
  'session/hello_reader.c',
  'session/lookups.c',
  'session/padding.c',
  'session/session.c',
  'session/system_priority.c',
  'wire/alerts.c',
  'wire/cookie.c',
  'wire/hello.c',
  'wire/record.c',
  'wire/wire.c',
)

if nss.found()
  # Headers alone: nss/library.c loads the library in the processes that need it.
  needs += [nss.partial_dependency(compile_args: true).as_system(), dependency('dl')]
  sources += files(
    'nss/credentials.c',
    'nss/engine.c',
    'nss/failure.c',
    'nss/flight.c',
    'nss/library.c',
    'nss/options.c',
    'nss/protection.c',
    'nss/remote_key.c',
    'nss/transport.c',
  )
endif
