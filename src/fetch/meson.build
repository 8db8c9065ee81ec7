# SPDX-License-Identifier: GPL-2.0-or-later
# This is a program of its own, so that the daemon links neither libcurl nor libunbound.
tlshd_fetch = executable(
  'tlshd-fetch',
  'client.c',
  'crl_download.c',
  'crl_schedule.c',
  'http.c',
  'main.c',
  'ocsp_query.c',
  'tasks.c',
  'tlsa_query.c',
  dependencies: [layer['ipc'], layer['verify'], libcurl, libunbound],
  install: true,
  install_dir: sbindir,
)
