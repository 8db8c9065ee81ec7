# SPDX-License-Identifier: GPL-2.0-or-later
"""What the VM tests share. docs/development.md has a table of it."""
