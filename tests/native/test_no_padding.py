# SPDX-License-Identifier: GPL-2.0-or-later
"""Which clients say that they never pad. tests/vm/test_padding.py shows what a server then does."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from kernel import PATIENCE_S
from support import net, peers

EXTENSION = b"\xff\x6b\x00\x0ano padding"


def first_flight(tlshd, **terms):
    request = tlshd.request("client", peer_name=net.NAME, **terms)
    flight = request.peer.recv(65536)
    assert net.NAME.encode() in flight, "not a ClientHello"
    # A fatal handshake_failure ends the request.
    version = b"\xfe\xfd" + bytes(7) + b"\1" if terms.get("datagram") else b"\3\3"
    request.peer.send(b"\x15" + version + b"\0\2\2\x28")
    request.failed("peer-refused")
    return flight


@pytest.mark.parametrize(
    ("value", "says_so"), [(None, True), ("Auto", True), ("on", True), ("0", False), ("no", False)]
)
def test_setting(stopped_tlshd, value, says_so):
    stopped_tlshd.configure(client={"tls.expect_no_padding": value})
    assert (EXTENSION in first_flight(stopped_tlshd.start())) == says_so


def test_unknown_value(stopped_tlshd):
    stopped_tlshd.configure(client={"tls.expect_no_padding": "maybe"})
    result = stopped_tlshd.check(status=1)
    assert "is not auto, yes or no" in result.stdout + result.stderr


def test_not_over_dtls(stopped_tlshd):
    stopped_tlshd.configure(client={"dtls.version": "1.2"})
    assert EXTENSION not in first_flight(stopped_tlshd.start(), datagram=True)


def test_not_from_a_probe(stopped_tlshd):
    # The leak check traces its own process, which a probe's seccomp filter forbids.
    stopped_tlshd.environment["LSAN_OPTIONS"] = "detect_leaks=0"
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(PATIENCE_S)
        arguments = ("probe", "-c", stopped_tlshd.config, *listener.getsockname())
        probe = pool.submit(stopped_tlshd.ctl, *arguments, status=1)
        with listener.accept()[0] as sock:
            peers.rpc_answer_probe(sock)
            flight = sock.recv(65536)
        probe.result()
    assert b"sunrpc" in flight
    assert EXTENSION not in flight
