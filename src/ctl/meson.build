# SPDX-License-Identifier: GPL-2.0-or-later
# json-glib brings in GIO, so nothing that the daemon links may need this layer.
needs += [dependency('json-glib-1.0', version: '>= 1.6'), dependency('zlib')]

sources = files(
  'config.c',
  'daemon.c',
  'kill.c',
  'load_psks.c',
  'lookups.c',
  'metrics.c',
  'output.c',
  'peer_options.c',
  'peer_report.c',
  'psk_file.c',
  'reconnect.c',
  'reload.c',
  'reply.c',
  'selection.c',
  'sessions.c',
  'status.c',
  'verify.c',
  'probe/command.c',
  'probe/psk.c',
  'probe/report.c',
  'probe/signer.c',
  'probe/wire.c',
  'tunnel/connect.c',
  'tunnel/listen.c',
  'tunnel/relay.c',
  'tunnel/tunnel.c',
)

install_data(
  'tlshdctl.bash',
  rename: 'tlshdctl',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
