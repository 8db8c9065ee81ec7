# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'calls.c',
  'dtls_hellos.c',
  'job.c',
  'recheck.c',
  'worker.c',
)
