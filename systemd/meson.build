# SPDX-License-Identifier: GPL-2.0-or-later
unit_dir = prefix / 'lib/systemd/system'
foreach unit : ['tlshd.service', 'tlshd-metrics.service']
  configure_file(
    input: unit,
    output: unit,
    configuration: {'sbindir': sbindir},
    install_dir: unit_dir,
  )
endforeach
install_data('tlshd-metrics.timer', install_dir: unit_dir)
install_data('tlshd.sysusers', rename: 'tlshd.conf', install_dir: prefix / 'lib/sysusers.d')
meson.add_install_script('add-user', prefix / 'lib/sysusers.d/tlshd.conf')
install_data(
  'drop-ins/namespaces.conf',
  'drop-ins/non-root.conf',
  'drop-ins/token.conf',
  install_dir: drop_in_dir,
)
