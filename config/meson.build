# SPDX-License-Identifier: GPL-2.0-or-later
install_emptydir(sysconfdir / 'tlshd' / 'tags.d')
meson.add_install_script('install-config', files('config'), sysconfdir)
