# SPDX-License-Identifier: GPL-2.0-or-later
# 'LAYER/NAME' is the program LAYER/test_NAME.c, linked with that layer of src/.
unit_tests = [
  'base/address',
  'base/cache',
  'base/cause',
  'base/cursor',
  'base/file',
  'base/nvme_identity',
  'base/text',
  'check/check',
  'config/config',
  'config/rules',
  'creds/certificate',
  'creds/reload',
  'creds/token',
  'ipc/channel',
  'ipc/control',
  'kernel/diag',
  'kernel/kdtls',
  'kernel/upcall',
  'supervisor/ticket_key',
  'policy/tags',
  'sandbox/filter',
  'supervisor/registry',
  'supervisor/stats',
  'tls/padding',
  'tls/record',
  'tls/session',
  'verify/judge',
  'verify/names',
  'verify/respell',
]

foreach path : unit_tests
  parts = path.split('/')
  program = executable(
    path.underscorify(),
    parts[0] / 'test_' + parts[1] + '.c',
    dependencies: layer[parts[0]],
    build_by_default: false,
  )
  test(path.underscorify(), program, protocol: 'tap')
endforeach
