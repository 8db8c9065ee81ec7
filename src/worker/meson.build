# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'calls.c',
  'job.c',
  'listener.c',
  'recheck.c',
  'worker.c',
)
