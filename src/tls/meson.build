# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'alerts.c',
  'ciphers.c',
  'context.c',
  'cookie.c',
  'dtls.c',
  'dtls_engines.c',
  'failure.c',
  'greeter.c',
  'greeting.c',
  'hello.c',
  'padding.c',
  'record.c',
  'session.c',
  'session_credentials.c',
  'session_lookups.c',
  'system_priority.c',
  'wire.c',
  'gnutls/credentials.c',
  'gnutls/datagram.c',
  'gnutls/engine.c',
  'gnutls/failure.c',
  'gnutls/psk_choice.c',
  'gnutls/resume.c',
  'gnutls/stream.c',
  'gnutls/tickets.c',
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
