# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'address.c',
  'cache.c',
  'cause.c',
  'direct.c',
  'file.c',
  'file_guard.c',
  'handshake.c',
  'log.c',
  'loop.c',
  'notify.c',
  'nvme_identity.c',
  'outbox.c',
  'pack.c',
  'problems.c',
  'runtime.c',
  'secret.c',
  'stamps.c',
  'text.c',
)
needs += dependency('threads')
