# SPDX-License-Identifier: GPL-2.0-or-later
kdtls_tunnel = executable(
  'kdtls-tunnel',
  'device.c',
  'explain.c',
  'main.c',
  'settings.c',
  'show.c',
  'up.c',
  dependencies: [layer['ctl'], dependency('gio-2.0')],
  install: true,
  install_dir: sbindir,
)
