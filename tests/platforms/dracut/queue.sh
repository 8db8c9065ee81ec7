#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-or-later
[ -e /sys/class/nvme/nvme0 ] || connect-root
