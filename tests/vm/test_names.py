# SPDX-License-Identifier: GPL-2.0-or-later
"""The name or address in a mount, against those in the server's certificate."""

import pytest
from support import daemon, net, openssl, peers


def openssl_server(pki, *names):
    return peers.rpc_server(openssl.server(pki.ca.issue_server(names=names), pki.ca))


@pytest.mark.parametrize("address", [net.ADDRESS, net.ADDRESS6])
def test_address_is_matched_and_not_sent(tlshd, pki, nfs_client, address):
    with openssl_server(pki, address) as server:
        nfs_client.works("mtls", address, port=server.port)
    assert [session["sni"] for session in server.sessions] == [None]
    tlshd.handshake("client", result="ok", peer=address)

    tlshd.forget()
    with openssl_server(pki, net.NAME, "192.0.2.77", "fd00::77") as server:
        nfs_client.refused("mtls", address, port=server.port)
    tlshd.handshake("client", cause="cert-name")


def test_wrong_name(tlshd, pki, nfs_client):
    with openssl_server(pki, "other.test", "192.0.2.77") as server:
        nfs_client.refused("mtls", net.NAME, port=server.port)
    record = tlshd.handshake("client", cause="cert-name", status="EACCES", peer_name=net.NAME)
    assert tlshd.messages(net.NAME, "other.test", "192.0.2.77") == [record]


def test_servers_address_does_not_stand_in_for_its_name(tlshd, pki, nfs_client):
    with openssl_server(pki, net.ADDRESS) as server:
        nfs_client.refused("mtls", net.NAME, port=server.port)
    tlshd.handshake("client", cause="cert-name")


def test_wildcard_covers_one_label(tlshd, pki, nfs_client):
    with openssl_server(pki, "*.lab.test") as server:
        nfs_client.refused("mtls", "a.b.lab.test", port=server.port)
        tlshd.handshake("client", cause="cert-name")
        nfs_client.works("mtls", "a.lab.test", port=server.port)


def test_ktls_utils_sends_an_ipv6_address_as_sni(tlshd, other_daemon, nfs_client):
    other_daemon(daemon.KTLS_UTILS).start()
    nfs_client.refused("mtls", net.ADDRESS6, netns=net.FAR)
    message = tlshd.handshake("server", cause="bad-sni", peer=net.FAR_ADDRESS6)["MESSAGE"]
    assert "by name" in message and "upgrade" in message
    nfs_client.works("mtls", net.NAME, netns=net.FAR)
