# SPDX-License-Identifier: GPL-2.0-or-later
# Each is a libFuzzer target, with its first inputs in seeds/NAME.
fuzzers = {
  'bundle': 'creds',
  'chain': 'verify',
  'config': 'config',
  'control': 'ipc',
  'framing': 'tls',
  'message': 'ipc',
  'netlink': 'kernel',
  'registry': 'supervisor',
  'tags': 'policy',
}

foreach name, under_test : fuzzers
  executable(name, name + '.c', dependencies: layer[under_test], link_args: '-fsanitize=fuzzer')
endforeach

# It exports its symbols, so that NSS finds its clock.
if nss.found()
  executable(
    'dtls13',
    'dtls13.c',
    dependencies: layer['tls'],
    link_args: '-fsanitize=fuzzer',
    export_dynamic: true,
  )
endif
