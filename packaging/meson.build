# SPDX-License-Identifier: GPL-2.0-or-later
install_data(
  'dracut/initramfs.conf',
  'dracut/module-setup.sh',
  'dracut/prepare',
  install_dir: prefix / 'lib/dracut/modules.d/94tlshd',
)
