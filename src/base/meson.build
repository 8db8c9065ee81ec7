# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'address.c',
  'cache.c',
  'cause.c',
  'file.c',
  'handshake.c',
  'log.c',
  'loop.c',
  'notify.c',
  'outbox.c',
  'problems.c',
  'runtime.c',
  'secret.c',
  'text.c',
)
needs += dependency('threads')
