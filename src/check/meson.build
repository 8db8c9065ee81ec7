# SPDX-License-Identifier: GPL-2.0-or-later
sources = files(
  'check.c',
  'report.c',
  'trial.c',
  'trial_peer.c',
  'trials.c',
)
