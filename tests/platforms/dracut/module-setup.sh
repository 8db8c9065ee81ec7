#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2154 # dracut sets the variables

installkernel() {
	instmods nvmet-tcp configfs
}

install() {
	inst_multiple ip
	inst_simple "$moddir/names" /etc/nvme/names
	inst_script "$moddir/connect" /usr/sbin/connect-root
	inst_hook initqueue/settled 50 "$moddir/queue.sh"
	dracut_need_initqueue
}
