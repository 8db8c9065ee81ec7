# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'ask.c',
  'channel.c',
  'control.c',
  'descriptor.c',
  'dict.c',
  'fetch_socket.c',
  'message.c',
  'parcel.c',
  'sealed.c',
)
