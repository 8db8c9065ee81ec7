# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's NFS client and server, with our daemon on both ends."""

import os

import pytest
from support import daemon, net


@pytest.mark.parametrize("xprtsec", ["tls", "mtls"])
def test_mount(tlshd, pki, nfs_client, ktls, upcalls, xprtsec):
    with nfs_client.mount(xprtsec, path=f"/{xprtsec}") as mount:
        mount.compare_data(300000)
        assert ktls["TlsCurrTxSw"] >= 2
    ktls.assert_keyed(2)
    assert upcalls.statuses(2) == [0, 0]

    mutual = xprtsec == "mtls"
    common = {"result": "ok", "status": "0", "protocol": "TLS1.3", "peer": net.ADDRESS}
    client = tlshd.handshake(
        "client",
        **common,
        mode="x509" if mutual else "unauth",
        peer_port="2049",
        peer_name=net.NAME,
        identity=pki.server.subject,
        local_identity=pki.client.subject if mutual else None,
        cause=None,
    )
    tlshd.handshake(
        "server",
        **common,
        mode="x509",
        identity=pki.client.subject if mutual else None,
        suite=client["TLSHD_SUITE"],
        group=client["TLSHD_GROUP"],
    )
    assert int(client["TLSHD_DURATION_USEC"]) > 0
    assert not mutual or pki.client.subject in client["MESSAGE"]


def test_client_without_a_certificate_gets_no_peer_id(tlshd, nfs_client):
    with nfs_client.mount("tls") as mount:
        tlshd.handshake("server", result="ok", identity=None)
        os.listdir(mount.path / "tls")
        with pytest.raises(PermissionError):
            os.listdir(mount.path / "mtls")


def test_our_daemon_in_each_of_two_namespaces(tlshd, other_daemon, nfs_client, ktls):
    far = other_daemon(daemon.OURS).start()
    far_ktls = net.Ktls(net.FAR)
    nfs_client.works("mtls", net.ADDRESS6, "/mtls", netns=net.FAR)
    far.handshake("client", result="ok", peer=net.ADDRESS6)
    tlshd.handshake("server", result="ok", peer=net.FAR_ADDRESS6)
    ktls.assert_keyed(1)
    far_ktls.assert_keyed(1)
