# SPDX-License-Identifier: GPL-2.0-or-later
"""Kernels that lack a feature, or get it late. They start with no modules loaded."""

import os

import pytest
from support import daemon, keyring, nvme, openssl, peers
from support.pki import DER
from support.system import run

pytestmark = pytest.mark.machine("fresh")


def complaint(other_daemon):
    process = other_daemon(daemon.OURS, netns=None)
    process.spawn("-s", "-c", process.config)
    assert process.process.wait(60) > 0
    return process.stderr.read_text()


@pytest.mark.machine("no-upcall", append="initcall_blacklist=handshake_init")
def test_kernel_without_the_upcall(other_daemon):
    assert "CONFIG_NET_HANDSHAKE" in complaint(other_daemon)


def test_kernel_without_ktls(other_daemon, swap_file):
    swap_file("/run/modprobe.d/no-tls.conf", "install tls /bin/false\n")
    assert not os.path.exists("/sys/module/tls")
    assert "CONFIG_TLS" in complaint(other_daemon)


def test_nvme_keyring_appears_after_the_daemon(tlshd, keys, request):
    assert not keyring.find(".nvme")
    request.getfixturevalue("nvme_target").listen()
    psk = nvme.Psk()
    psk.store(keys)
    peers.nvme_client(openssl.psk_client(psk)).close()
    tlshd.handshake("server", result="ok", identity=psk.identity)


@pytest.mark.kernel("7.3", "the mount options cert_serial and privkey_serial")
def test_certificate_by_serial_from_a_late_nfs_keyring(tlshd, pki, keys, request):
    def mount_options(certificate, key):
        ring = keyring.find(".nfs")
        serials = [keys.add("user", os.urandom(8).hex(), der, ring) for der in (certificate, key)]
        return [f"cert_serial={serials[0]}", f"privkey_serial={serials[1]}"]

    assert not keyring.find(".nfs")
    run("modprobe", "nfs")
    nfs_client = request.getfixturevalue("nfs_client")
    for name in ("first", "second"):
        identity = pki.ca.issue_client(name)
        certificate = identity.certificate.public_bytes(DER)
        tlshd.forget()
        nfs_client.works(path="/mtls", options=mount_options(certificate, identity.key_bytes(DER)))
        tlshd.handshake("server", result="ok", identity=identity.subject)

    tlshd.forget()
    nfs_client.refused(options=mount_options(certificate, b"not a key"))
    tlshd.handshake("client", cause="no-credentials", status="EACCES")
