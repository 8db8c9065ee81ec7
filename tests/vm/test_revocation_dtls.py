# SPDX-License-Identifier: GPL-2.0-or-later
"""DTLS connections are listed and revoked as those over TCP are."""

import contextlib
import socket

import pytest
from support import ctl, daemon
from support.ctl import has
from support.dtls import udp_socket
from support.system import PATIENCE_S

pytestmark = pytest.mark.needs("kdtls")


def on_a_named_port(host):
    """As a server's is. Unlike a port that the kernel chose, it outlasts SOCK_DESTROY."""
    with udp_socket(host) as chosen:
        family, address = chosen.family, chosen.getsockname()
    sock = socket.socket(family, socket.SOCK_DGRAM)
    sock.bind(address)
    sock.settimeout(PATIENCE_S)
    return sock


def test_revoked_peer_gets_no_more_records_through(dtls, tlshd, pki, monkeypatch):
    monkeypatch.setattr("support.dtls.udp_socket", on_a_named_port)
    spared, spared_server = dtls.pair(host="::1")
    spared.keyed().talks_to(spared_server.keyed())
    stolen = pki.ca.issue_client("stolen")
    dtls.configure(client=daemon.pair_of(stolen))
    thief, server = dtls.pair()
    thief.keyed().talks_to(server.keyed())
    tlshd.restart()
    (session,) = ctl.sessions(identity="CN=stolen")
    has(session, transport="udp", role="server", local_port=server.address[1])
    assert session["protocol"].startswith("DTLS")

    tlshd.configure(server={"x509.crl": pki.ca.crl_file(stolen)})
    with pytest.raises(ConnectionAbortedError):
        server.recv()
    daemon.expect(tlshd.message("was closed"), cause="cert-revoked", identity="CN=stolen")
    with pytest.raises(OSError):
        server.send(b"secret")

    # The socket keeps its port and its keys. What the thief sends arrives before the others' talk.
    with contextlib.suppress(OSError):
        thief.send(b"still here")
    spared.talks_to(spared_server)
    server.sock.setblocking(False)
    with pytest.raises(OSError):
        server.recv()

    (session,) = ctl.sessions(local="::1", role="client")
    ctl.call("kill", session["id"])
    with pytest.raises(ConnectionAbortedError):
        spared.recv()
