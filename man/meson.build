# SPDX-License-Identifier: GPL-2.0-or-later
install_man(
  'kdtls.7',
  'kdtls-tunnel.8',
  'nfstlskey.8',
  'tlshd.8',
  'tlshd.conf.5',
  'tlshd-tags.5',
  'tlshdctl.8',
)
if with_fetch
  install_man('tlshd-fetch.8')
endif
