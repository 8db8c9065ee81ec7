# SPDX-License-Identifier: GPL-2.0-or-later
unit_dir = prefix / 'lib/systemd/system'
units = ['kdtls-tunnel@.service', 'tlshd.service', 'tlshd-metrics.service', 'tlshd-psks.service']
users = ['tlshd']
if with_fetch
  units += 'tlshd-fetch.service'
  users += 'tlshd-fetch'
endif

foreach unit : units
  configure_file(
    input: unit,
    output: unit,
    configuration: {'sbindir': sbindir},
    install_dir: unit_dir,
  )
endforeach
install_data('tlshd-metrics.timer', install_dir: unit_dir)
foreach user : users
  install_data(user + '.sysusers', rename: user + '.conf', install_dir: prefix / 'lib/sysusers.d')
  meson.add_install_script('add-user', prefix / 'lib/sysusers.d' / user + '.conf')
endforeach

install_data(
  'drop-ins/namespaces.conf',
  'drop-ins/non-root.conf',
  'drop-ins/token.conf',
  install_dir: drop_in_dir,
)
