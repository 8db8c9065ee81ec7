# SPDX-License-Identifier: GPL-2.0-or-later
executable(
  'nfstlskey',
  'main.c',
  'store.c',
  dependencies: [layer['creds'], layer['kernel']],
  install: true,
  install_dir: sbindir,
)
