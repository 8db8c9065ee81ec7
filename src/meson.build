# SPDX-License-Identifier: GPL-2.0-or-later
# Each folder is a library. Dependencies point one way, from the later to the earlier.
src = include_directories('.')

layers = [
  ['base', [], [glib, systemd]],
  ['config', ['base'], []],
  ['policy', ['config'], []],
  ['creds', ['policy'], [gnutls, libcrypto, p11kit]],
  ['verify', ['creds'], []],
  ['ipc', ['base'], []],
  ['kernel', ['base'], [keyutils, libnl]],
  ['tls', ['verify'], []],
  ['findings', ['kernel', 'tls'], []],
  ['sandbox', ['ipc'], [keyutils, seccomp]],
  ['signer', ['creds', 'sandbox'], []],
  ['loader', ['findings', 'sandbox'], []],
  ['worker', ['kernel', 'sandbox', 'tls'], []],
  ['supervisor', ['findings', 'ipc'], []],
  ['check', ['supervisor'], []],
  ['ctl', ['kernel', 'signer', 'tls'], []],
]

layer = {}
foreach entry : layers
  name = entry[0]
  needs = entry[2]
  foreach earlier : entry[1]
    needs += layer[earlier]
  endforeach

  subdir(name) # sets sources, and may add to needs
  archive = static_library(name, sources, include_directories: src, dependencies: needs)
  layer += {
    name: declare_dependency(link_with: archive, include_directories: src, dependencies: needs),
  }
endforeach

tlshd = executable(
  'tlshd',
  'main.c',
  dependencies: [
    layer['check'],
    layer['loader'],
    layer['signer'],
    layer['supervisor'],
    layer['worker'],
  ],
  install: true,
  install_dir: sbindir,
)

tlshdctl = executable(
  'tlshdctl',
  'ctl/main.c',
  dependencies: layer['ctl'],
  install: true,
  install_dir: sbindir,
)

subdir('nfstlskey')
subdir('tunnel')
if with_fetch
  subdir('fetch')
endif
