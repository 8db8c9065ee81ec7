# SPDX-License-Identifier: GPL-2.0-or-later
# json-glib brings in GIO, so nothing that the daemon links may need this layer.
needs += dependency('json-glib-1.0', version: '>= 1.6')

sources = files(
  'connect.c',
  'daemon.c',
  'kill.c',
  'listen.c',
  'metrics.c',
  'output.c',
  'probe.c',
  'probe_keys.c',
  'probe_report.c',
  'probe_signer.c',
  'probe_wire.c',
  'relay.c',
  'reload.c',
  'selection.c',
  'sessions.c',
  'status.c',
  'tunnel.c',
)

install_data(
  'tlshdctl.bash',
  rename: 'tlshdctl',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
