# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's side of tests/run and tests/demo. docs/development.md describes it."""
