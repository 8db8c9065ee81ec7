# SPDX-License-Identifier: GPL-2.0-or-later
install_emptydir(sysconfdir / 'tlshd' / 'config.d')
install_emptydir(sysconfdir / 'tlshd' / 'tags.d')
meson.add_install_script('install-config', files('config'), sysconfdir)
install_data('alerts.yml', install_dir: get_option('datadir') / 'tlshd/prometheus')
