# SPDX-License-Identifier: GPL-2.0-or-later
"""DTLS 1.3 against wolfSSL, in both roles, on paths that are narrow, slow or lossy."""

import errno
import random

import pytest
from support import system
from support.daemon import pair_of
from support.dtls import LOOPBACK, LossyPath

pytestmark = [pytest.mark.needs("kdtls", "wolfssl"), pytest.mark.long, pytest.mark.timeout(600)]

PATHS = {
    "narrow": lambda: {"lose": lambda _, __, data: len(data) > 548},
    "slow": lambda: {"lose": lambda _, __, data: len(data) > 1232, "delay_s": 0.3},
    "lossy": lambda: {"lose": lambda *_, dice=random.Random(1): dice.random() < 0.15},  # noqa: B008
}


def start(dtls, role, host=LOOPBACK, settings=None, timeout_s=60, **path):
    """Our end has `role`, and is a listener if that is "server". Both ends have long chains."""
    other = "server" if role == "client" else "client"
    dtls.configure(**{role: pair_of(dtls.long_chain(role)) | (settings or {})})
    theirs, identity = dtls.end(host), dtls.long_chain(other)
    ours = dtls.end(host) if role == "client" else dtls.listener(host, timeout_s=timeout_s)
    dtls.path = dtls.own(
        LossyPath(*((ours, theirs) if role == "client" else (theirs, ours)), **path)
    )
    theirs.sock.settimeout(None)
    fd, files = theirs.sock.fileno(), (dtls.pki.ca.cert_file, identity.cert_file, identity.key_file)
    peer = dtls.program(system.product("wolfssl") / "peer", other, fd, *files, pass_fds=[fd])
    return ours.start("client", timeout_s=timeout_s) if role == "client" else ours, peer


def converse(dtls, role, ours, peer):
    end = ours.keyed("1.3") if role == "client" else dtls.own(ours.accept(60))
    peer.says(b"connected")
    dtls.path.lose = lambda *_: False
    end.echoed()


@pytest.mark.parametrize("host", [LOOPBACK, "::1"])
@pytest.mark.parametrize("role", ["client", "server"])
@pytest.mark.parametrize("path", PATHS)
def test_path(dtls, path, role, host):
    converse(dtls, role, *start(dtls, role, host, **PATHS[path]()))
    sent = dtls.path.seen[role]
    assert max(map(len, sent)) <= 1200 and len(sent) < 150


def test_the_servers_first_acks_are_lost(dtls):
    """wolfSSL repeats its flight under new numbers, and forgets the old ones."""

    def lose(sender, _, data):
        """Its ACKs are in epoch 3. They are lost until the client has repeated itself 4 times."""
        if sender == "client" and data[0] & 0xE3 == 0x22:
            repeats.append(len(data))
        return sender == "server" and data[0] & 0xE3 == 0x23 and sum(repeats) < 5 * flight_bytes

    repeats, flight_bytes = [], 3500
    ours, peer = start(dtls, "server", lose=lose)
    converse(dtls, "server", ours, peer)
    assert sum(repeats) > 5 * flight_bytes


def test_hybrid_group_as_client(dtls):
    """Its ClientHello takes two datagrams, and this server wants the cookie in the first."""
    ours, _ = start(dtls, "client", settings={"tls.groups": "X25519MLKEM768"}, timeout_s=6)
    assert ours.status() == errno.ETIMEDOUT
    assert "X25519MLKEM768" in dtls.tlshd.handshake("client", cause="timeout")["MESSAGE"]
