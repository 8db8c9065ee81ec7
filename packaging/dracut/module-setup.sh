#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Puts tlshd into the initramfs, for disks on NVMe/TCP with TLS. docs/platforms.md says how to use it.
# shellcheck disable=SC2154 # dracut sets the variables

# It copies keys, so it is included only when asked for.
check() {
	require_binaries tlshd tlshdctl nvme || return 1
	return 255
}

depends() {
	echo systemd
}

installkernel() {
	hostonly='' instmods tls tcp_diag nvme-tcp gcm ccm chacha20poly1305 aesni-intel
}

install() {
	inst_multiple tlshd tlshdctl nvme "$systemdsystemunitdir"/{tlshd,modprobe@}.service
	inst_multiple -o /etc/tlshd.conf /etc/tlshd/config '/etc/tlshd/config.d/*.conf' \
		'/etc/tlshd/tags.d/*' /etc/tlshd/psks /etc/nvme/tls-keys \
		/etc/gnutls/config /etc/crypto-policies/back-ends/gnutls.config
	inst_script "$moddir/prepare" /usr/libexec/tlshd/prepare
	inst_simple "$moddir/initramfs.conf" "$systemdsystemunitdir/tlshd.service.d/initramfs.conf"
	grep '^tlshd:' "$dracutsysrootdir/etc/passwd" >>"$initdir/etc/passwd"
	grep '^tlshd:' "$dracutsysrootdir/etc/group" >>"$initdir/etc/group"
	$SYSTEMCTL -q --root "$initdir" add-wants initrd.target tlshd.service
}
