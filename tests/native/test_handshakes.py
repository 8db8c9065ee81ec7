# SPDX-License-Identifier: GPL-2.0-or-later
"""Each role and mode, against OpenSSL."""

import errno
import socket
import subprocess

import pytest
from support import openssl
from support.daemon import expect
from support.nvme import Psk

TLS_TX, TLS_RX = 1, 2


@pytest.fixture
def tlshd(shared_tlshd):
    return shared_tlshd


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.9"])
def test_server_with_a_client_certificate(tlshd, pki, address):
    request = tlshd.serve(openssl.client(pki.ca, pki.client), address=address).succeeded()
    assert request.peer_id == 1 and request.peer_error is None
    assert request.options.keys() >= {TLS_TX, TLS_RX}
    expect(request.record, role="server", mode="x509", peer=address, identity="CN=client")
    assert tlshd.session(request)["identity"] == "CN=client"


def test_server_without_a_client_certificate(tlshd, pki):
    assert tlshd.serve(openssl.client(pki.ca)).succeeded().peer_id == 0


def test_server_refuses_an_expired_client(tlshd, pki):
    expired = pki.ca.issue_client(days=(-9, -2))
    request = tlshd.serve(openssl.client(pki.ca, expired)).failed("cert-expired")
    assert (request.status, request.peer_id, request.options) == (errno.EACCES, 0, {})
    assert tlshd.session(request) is None


def test_server_with_another_program_as_its_client(tlshd):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        argv = ["openssl", "s_client", "-connect", "{}:{}".format(*listener.getsockname())]
        with subprocess.Popen(argv, stdin=subprocess.PIPE):
            tlshd.request("server", sock=listener.accept()[0]).succeeded()


@pytest.mark.parametrize("mode", ["unauth", "x509"])
def test_client(tlshd, pki, mode):
    server = openssl.server(pki.server, pki.ca if mode == "x509" else None)
    request = tlshd.connect(server, mode).succeeded()
    assert request.peer_error is None
    expect(request.record, role="client", mode=mode, identity="CN=server")


def test_client_refuses_another_name(tlshd, pki):
    tlshd.connect(openssl.server(pki.server), peer_name="other.test").failed("cert-name")


def test_psk_in_both_roles(tlshd):
    psk = Psk()
    tlshd.serve(openssl.psk_client(psk), "psk").failed("psk-unknown", psk.identity)
    serial = tlshd.keys.add("psk", psk.identity, psk.secret)
    assert tlshd.serve(openssl.psk_client(psk), "psk").succeeded().peer_id == serial
    request = tlshd.connect(openssl.psk_server(psk), "psk", psks=[serial], peer_name="")
    assert request.succeeded().peer_id == serial


def test_the_key_log_is_private_and_holds_only_the_peers(stopped_tlshd, pki):
    path = stopped_tlshd.directory / "keys"
    stopped_tlshd.environment["SSLKEYLOGFILE"] = str(path)
    stopped_tlshd.start().serve(openssl.client(pki.ca)).succeeded()
    assert path.stat().st_mode & 0o777 == 0o600
    assert path.read_text().count("CLIENT_HANDSHAKE_TRAFFIC_SECRET") == 1


def test_check_passes(tlshd):
    tlshd.check()
