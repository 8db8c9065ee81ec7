#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0-or-later
#
# What tests/demo runs in the guest. The one machine is both client and server.
set -euo pipefail

heading() { printf '\n== %s\n' "$*"; }
show() {
	echo "# $*"
	"$@"
}

certificate() {
	openssl genpkey -algorithm EC -pkeyopt group:P-256 -out "/etc/tlshd/$1.key"
	openssl req -quiet -x509 -config /dev/null -subj "/CN=$1" -key "/etc/tlshd/$1.key" \
		-out "/etc/tlshd/$1.pem" "${@:2}"
}

start_daemon() {
	heading "Starting tlshd on Linux $(uname -r)"
	certificate ca -addext basicConstraints=critical,CA:true
	for role in client server; do
		certificate $role -CA /etc/tlshd/ca.pem -CAkey /etc/tlshd/ca.key \
			-addext "subjectAltName=DNS:$role.test"
		echo "[authenticate.$role]"
		echo "x509.truststore = /etc/tlshd/ca.pem"
		echo "x509.certificate = /etc/tlshd/$role.pem"
		echo "x509.private_key = /etc/tlshd/$role.key"
	done >/etc/tlshd/config
	echo 127.0.0.1 server.test >>/etc/hosts
	show cat /etc/tlshd/config
	show systemctl start tlshd
}

use_nfs() {
	heading "NFS with mutual TLS"
	mount --mkdir -t tmpfs export /srv/export
	echo '/srv/export *(rw,fsid=0,no_root_squash,no_subtree_check,xprtsec=mtls)' >/etc/exports
	show cat /etc/exports
	show systemctl start nfs-server
	show mount -t nfs4 -o xprtsec=mtls server.test:/ /mnt
	show cp /tmp/data /mnt/data
	show umount /mnt
	show cmp /tmp/data /srv/export/data
	echo "The server holds what the client wrote."
}

# nvme_target SUBSYSTEM: serves /dev/shm/disk on port 4420, with TLS.
nvme_target() (
	truncate -s 16M /dev/shm/disk
	mountpoint -q /sys/kernel/config || mount -t configfs configfs /sys/kernel/config
	cd /sys/kernel/config/nvmet
	mkdir -p "subsystems/$1/namespaces/1" ports/1
	echo 1 >"subsystems/$1/attr_allow_any_host"
	for setting in device_path=/dev/shm/disk buffered_io=1 enable=1; do
		echo "${setting#*=}" >"subsystems/$1/namespaces/1/${setting%=*}"
	done
	for setting in trtype=tcp adrfam=ipv4 traddr=127.0.0.1 trsvcid=4420 tsas=tls1.3; do
		echo "${setting#*=}" >"ports/1/addr_${setting%=*}"
	done
	ln -s "$PWD/subsystems/$1" ports/1/subsystems/
)

use_nvme() {
	local host=nqn.2024-01.test:host subsystem=nqn.2024-01.test:disk
	heading "NVMe/TCP with a pre-shared key"
	modprobe -a nvme-tcp nvmet-tcp
	nvme_target $subsystem
	show nvme gen-tls-key --hostnqn=$host --subsysnqn=$subsystem --identity=1 --insert |
		grep -v ^NVMeTLSkey
	show nvme connect --tls -t tcp -a 127.0.0.1 -s 4420 -n $subsystem --hostnqn=$host
	timeout 60 sh -c 'until [ -b /dev/nvme0n1 ]; do sleep 0.2; done'
	show dd if=/tmp/data of=/dev/nvme0n1 bs=256K oflag=direct status=none
	show nvme disconnect -n $subsystem
	show cmp -n 1M /tmp/data /dev/shm/disk
	echo "The target holds what the host wrote."
}

use_dtls() {
	heading "DTLS 1.3 on a UDP socket, encrypted by the kernel"
	show insmod "$PRODUCTS/kdtls/$(uname -r)/kdtls.ko"
	echo '# echo "Hello, client." | tlshdctl listen --udp 4433 &'
	echo "Hello, client." | tlshdctl listen --udp 4433 >/tmp/heard &
	timeout 60 sh -c 'until ss -Hlun sport 4433 | grep -q .; do sleep 0.2; done'
	echo "Hello, server." | show tlshdctl connect --udp --timeout 60 server.test 4433
	wait $!
	echo "The server heard: $(grep Hello /tmp/heard)"
	show grep -E 'Dtls(Keyed|TxRecords|RxRecords|DecryptError)' /proc/net/kdtls_stat
}

# The second host is a network namespace. Its device is made here, so that our one daemon serves it.
use_tunnel() {
	local branch=(ip netns exec branch)
	heading "An IP tunnel, encrypted by the kernel"
	show kdtls-tunnel up hub0 --address 10.9.0.1/24 --accept CN=client --allow 10.9.0.2
	ip netns add branch
	ip link add dtls0 type kdtls
	ip link set dtls0 netns branch
	show "${branch[@]}" kdtls-tunnel up dtls0 --address 10.9.0.2/24 --connect server.test --allow 10.9.0.0/24
	show "${branch[@]}" ping -c 2 10.9.0.1
	busybox httpd -p 10.9.0.1:80 -h /tmp
	show "${branch[@]}" busybox wget -q -O /tmp/copy http://10.9.0.1/data
	show cmp /tmp/data /tmp/copy
	echo "The branch has the hub's file."
	show kdtls-tunnel show
}

head -c 1M /dev/urandom >/tmp/data
start_daemon
use_nfs
use_nvme
use_dtls
use_tunnel

heading "The daemon's log"
journalctl --sync
show journalctl --no-pager -o cat -t tlshd
heading "The kernel's kTLS counters"
show grep -E 'Tls(TxSw|RxSw|DecryptError)' /proc/net/tls_stat
