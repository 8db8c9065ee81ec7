# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'capability.c',
  'diag.c',
  'kdtls.c',
  'keyring.c',
  'ktls.c',
  'netns.c',
  'psk_search.c',
  'socket.c',
  'upcall.c',
)
