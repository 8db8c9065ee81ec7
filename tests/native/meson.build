# SPDX-License-Identifier: GPL-2.0-or-later
# The whole daemon, except that the linker sends calls to these functions to stand_ins/.
replaced = [
  'capability_is_held',
  'crl_index',
  'diag_destroy',
  'diag_list_next',
  'diag_list_start',
  'diag_open',
  'diag_probe_destroy',
  'diag_probe_list',
  'diag_read_counts',
  'direct_setsockopt',
  'execve',
  'getpwnam',
  'handshake_log_add',
  'kdtls_check',
  'keyring_find_psk',
  'keyring_key_is_gone',
  'keyring_key_name',
  'keyring_list',
  'keyring_read',
  'keyrings_are_hidden',
  'keyrings_get',
  'log_record',
  'netns_find',
  'open64',
  'pwritev64v2',
  'sd_event_loop',
  'stat64',
  'upcall_accept',
  'upcall_done',
  'upcall_drain',
  'upcall_open',
  'upcall_subscribe',
  'worker_main',
]
wrap_flags = []
foreach name : replaced
  wrap_flags += '-Wl,--wrap=' + name
endforeach

all_layers = []
foreach name, dependency : layer
  all_layers += dependency
endforeach

native_tlshd = executable(
  'tlshd',
  '../../src/main.c',
  'stand_ins/clock.c',
  'stand_ins/diag.c',
  'stand_ins/fake_worker.c',
  'stand_ins/hangs.c',
  'stand_ins/keyring.c',
  'stand_ins/process.c',
  'stand_ins/records.c',
  'stand_ins/turns.c',
  'stand_ins/upcall.c',
  dependencies: all_layers,
  link_args: wrap_flags,
  build_by_default: false,
)

python = find_program('python3', required: false)
if python.found()
  test(
    'native',
    python,
    args: [files('run'), meson.project_build_root(), '--tap'],
    depends: [native_tlshd, tlshdctl, kdtls_tunnel] + (with_fetch ? [tlshd_fetch] : []),
    protocol: 'tap',
    suite: 'native',
    priority: 1,
    timeout: 1200,
  )
else
  test('native', find_program('echo'), args: '1..0 # SKIP python3 is missing', protocol: 'tap')
endif
